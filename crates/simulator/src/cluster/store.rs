//! The API server's store: objects with versions, and the changes that watchers have yet to see.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use basalt_api::{Kind, Object, ObjectRef, Operation, Pod, Text, Time, Write, WriteError};
use serde_json::{Value, json};

use crate::manifests::{key, uid};

/// Looks up an object of one kind, as its own type.
macro_rules! lookup {
    ($store:expr, $kind:ident, $namespace:expr, $name:expr) => {
        match $store.get(&basalt_api::ObjectRef::named(basalt_api::Kind::$kind, &$namespace[..], &$name[..])) {
            Some(basalt_api::Object::$kind(object)) => Some(object.clone()),
            _ => None,
        }
    };
}

pub(super) struct Change {
    pub(super) before: Option<Object>,
    pub(super) after: Option<Object>,
}

#[derive(Default)]
pub(super) struct Store {
    pub(super) now: Time,
    pub(super) changes: VecDeque<Change>,
    objects: BTreeMap<ObjectRef, Object>,
    version: u64,
}

impl Store {
    /// A UID in the reference must match.
    pub(super) fn get(&self, reference: &ObjectRef) -> Option<&Object> {
        let object = self.objects.get(&ObjectRef { uid: Text::default(), ..reference.clone() })?;
        (reference.uid.is_empty() || reference.uid == object.metadata().uid).then_some(object)
    }

    pub(super) fn pod(&self, reference: &ObjectRef) -> Option<Arc<Pod>> {
        match self.get(reference)? {
            Object::Pod(pod) => Some(pod.clone()),
            _ => None,
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    pub(super) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        let from_kind = self.objects.range(ObjectRef::named(kind, "", "")..).map(|(_, object)| object);
        from_kind.take_while(move |object| object.kind() == kind)
    }

    pub(super) fn in_namespace(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Object> {
        let onwards = self.objects.range(ObjectRef::named(kind, namespace, "")..);
        onwards.take_while(move |(key, _)| key.kind == kind && key.namespace == namespace).map(|(_, object)| object)
    }

    /// Creates or replaces the object, and returns its new version.
    pub(super) fn put(&mut self, mut object: Object) -> Text {
        self.version += 1;
        let version = Text::from(self.version.to_string());
        let metadata = object.metadata_mut();
        metadata.resource_version = version.clone();
        metadata.creation_timestamp.get_or_insert(self.now);
        if metadata.uid.is_empty() {
            metadata.uid = uid(2, self.version);
        }
        let before = self.objects.insert(key(&object), object.clone());
        self.changes.push_back(Change { before, after: Some(object) });
        version
    }

    pub(super) fn update_pod(&mut self, reference: &ObjectRef, change: impl FnOnce(&mut Pod)) {
        if let Some(mut pod) = self.pod(reference) {
            change(Arc::make_mut(&mut pod));
            self.put(Object::Pod(pod));
        }
    }

    pub(super) fn remove(&mut self, reference: &ObjectRef) {
        if let Some(key) = self.get(reference).map(key) {
            self.changes.push_back(Change { before: self.objects.remove(&key), after: None });
        }
    }

    /// Answers as the API server would.
    pub(super) fn write(&mut self, write: Write) -> Result<Text, WriteError> {
        let Write { target, operation, .. } = write;
        let current = self.get(&target).cloned();
        match (operation, current) {
            (Operation::Create(manifest), None) => Ok(self.put(decode(target.kind, manifest)?)),
            (Operation::Create(_), Some(_)) => Err(refusal(409, format!("{} {target} already exists", target.kind))),
            (_, None) => Err(refusal(404, format!("{} {target} not found", target.kind))),
            (Operation::Patch(patch), Some(current)) => self.patch(&current, &patch, &patch),
            (Operation::PatchStatus(patch), Some(current)) => {
                self.patch(&current, &patch, &json!({"status": patch["status"]}))
            }
            (Operation::Delete, Some(current)) => {
                self.remove(&target);
                Ok(current.metadata().resource_version.clone())
            }
        }
    }

    fn patch(&mut self, current: &Object, preconditions: &Value, patch: &Value) -> Result<Text, WriteError> {
        let metadata = current.metadata();
        for (field, actual) in [("resourceVersion", &metadata.resource_version), ("uid", &metadata.uid)] {
            if preconditions["metadata"][field].as_str().is_some_and(|wanted| !wanted.is_empty() && wanted != actual) {
                return Err(refusal(409, format!("{} {} has been modified", current.kind(), current.reference())));
            }
        }
        let mut manifest = current.to_value();
        json_patch::merge(&mut manifest, patch);
        let patched = decode(current.kind(), manifest)?;
        Ok(if patched == *current { metadata.resource_version.clone() } else { self.put(patched) })
    }
}

fn decode(kind: Kind, manifest: Value) -> Result<Object, WriteError> {
    Object::from_value(kind, manifest).map_err(|error| refusal(422, error.to_string()))
}

fn refusal(status: u16, message: String) -> WriteError {
    WriteError { status: Some(status), message }
}
