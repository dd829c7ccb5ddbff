//! The API server's store: objects with versions, and the updates that watchers have yet to see.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use basalt_api::{Event, Kind, Object, ObjectRef, Pod, Text, Time};
use serde_json::{Map, Value};

/// Looks up an object of one kind, as its own type.
macro_rules! lookup {
    ($server:expr, $kind:ident, $namespace:expr, $name:expr) => {
        match $server.get(&basalt_api::ObjectRef::named(basalt_api::Kind::$kind, &$namespace[..], &$name[..])) {
            Some(basalt_api::Object::$kind(object)) => Some(object.clone()),
            _ => None,
        }
    };
}

/// Names an object whatever its UID.
pub fn key(object: &Object) -> ObjectRef {
    let metadata = object.metadata();
    ObjectRef::named(object.kind(), metadata.namespace.clone(), metadata.name.clone())
}

/// UIDs that sort in the order of their making. Each maker has its own `series`.
pub fn uid(series: u8, number: u64) -> Text {
    format!("sim-{series}-{number:010}").into()
}

#[derive(Clone)]
pub struct Update {
    pub before: Option<Object>,
    pub after: Option<Object>,
}

impl Update {
    /// What a watcher hears.
    pub fn into_event(self) -> Option<Event> {
        self.after.map(Event::Applied).or_else(|| Some(Event::Deleted(self.before?.reference())))
    }
}

#[derive(Clone)]
struct Stored {
    object: Object,
    /// An object that came as JSON keeps the fields that scheduling does not read.
    manifest: Option<Arc<Value>>,
}

#[derive(Clone, Default)]
pub struct ApiServer {
    pub now: Time,
    updates: VecDeque<Update>,
    objects: BTreeMap<ObjectRef, Stored>,
    version: u64,
}

impl ApiServer {
    /// A UID in the reference must match.
    pub fn get(&self, reference: &ObjectRef) -> Option<&Object> {
        self.stored(reference).map(|stored| &stored.object)
    }

    /// The whole manifest of an object that was written as JSON.
    pub fn manifest(&self, reference: &ObjectRef) -> Option<&Value> {
        self.stored(reference)?.manifest.as_deref()
    }

    pub fn pod(&self, reference: &ObjectRef) -> Option<Arc<Pod>> {
        match self.get(reference)? {
            Object::Pod(pod) => Some(pod.clone()),
            _ => None,
        }
    }

    /// By kind, namespace and name.
    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().map(|stored| &stored.object)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        let onwards = self.objects.range(ObjectRef::named(kind, "", "")..);
        onwards.take_while(move |(key, _)| key.kind == kind).map(|(_, stored)| &stored.object)
    }

    pub(crate) fn in_namespace(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Object> {
        let onwards = self.objects.range(ObjectRef::named(kind, namespace, "")..);
        onwards.take_while(move |(key, _)| key.kind == kind && key.namespace == namespace).map(|(_, it)| &it.object)
    }

    /// How many times an object has been created or changed.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn next_update(&mut self) -> Option<Update> {
        self.updates.pop_front()
    }

    pub(crate) fn has_updates(&self) -> bool {
        !self.updates.is_empty()
    }

    /// Creates or replaces the object, and returns its new version.
    pub fn put(&mut self, object: Object) -> Text {
        self.store(object, None)
    }

    /// The same for an object in JSON, all of whose fields are kept.
    pub fn put_manifest(&mut self, kind: Kind, manifest: Value) -> Result<Text, serde_json::Error> {
        Ok(self.store(Object::from_value(kind, &manifest)?, Some(manifest)))
    }

    /// Does nothing if the pod is gone.
    pub fn update_pod(&mut self, reference: &ObjectRef, change: impl FnOnce(&mut Pod)) {
        let Some(Stored { object: before @ Object::Pod(pod), manifest }) = self.stored(reference) else { return };
        let mut pod = Pod::clone(pod);
        change(&mut pod);
        let after = Object::Pod(Arc::new(pod));
        let mut manifest = manifest.as_deref().cloned();
        if let Some(manifest) = &mut manifest {
            json_patch::merge(manifest, &difference(&before.to_value(), &after.to_value()));
        }
        self.store(after, manifest);
    }

    pub fn remove(&mut self, reference: &ObjectRef) {
        if let Some(key) = self.get(reference).map(key) {
            let before = self.objects.remove(&key).map(|stored| stored.object);
            self.updates.push_back(Update { before, after: None });
        }
    }

    fn stored(&self, reference: &ObjectRef) -> Option<&Stored> {
        let stored = self.objects.get(&ObjectRef { uid: Text::default(), ..reference.clone() })?;
        (reference.uid.is_empty() || reference.uid == stored.object.metadata().uid).then_some(stored)
    }

    fn store(&mut self, mut object: Object, mut manifest: Option<Value>) -> Text {
        self.version += 1;
        let version = Text::from(self.version.to_string());
        let metadata = object.metadata_mut();
        metadata.resource_version = version.clone();
        let created = *metadata.creation_timestamp.get_or_insert(self.now);
        if metadata.uid.is_empty() {
            metadata.uid = uid(2, self.version);
        }
        if let Some(written) = manifest.as_mut().and_then(|manifest| manifest.get_mut("metadata")?.as_object_mut()) {
            written.insert("resourceVersion".into(), version.as_str().into());
            written.insert("uid".into(), metadata.uid.as_str().into());
            written.entry("creationTimestamp").or_insert_with(|| created.to_string().into());
        }
        let stored = Stored { object: object.clone(), manifest: manifest.map(Arc::new) };
        let before = self.objects.insert(key(&object), stored).map(|stored| stored.object);
        self.updates.push_back(Update { before, after: Some(object) });
        version
    }
}

/// The JSON merge patch that turns one value into the other.
fn difference(before: &Value, after: &Value) -> Value {
    let (Value::Object(before), Value::Object(after)) = (before, after) else { return after.clone() };
    let mut patch = Map::new();
    for (key, old) in before.iter().filter(|(key, _)| !after.contains_key(*key)) {
        // A map that became empty is left out of the typed form, but may hold fields that the type lacks.
        patch.insert(key.clone(), if old.is_object() { difference(old, &Map::new().into()) } else { Value::Null });
    }
    for (key, new) in after.iter().filter(|(key, new)| before.get(*key) != Some(new)) {
        patch.insert(key.clone(), difference(before.get(key).unwrap_or(&Value::Null), new));
    }
    patch.into()
}
