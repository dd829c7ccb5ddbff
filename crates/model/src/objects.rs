//! The latest of every object that is neither a pod, a node nor a queue.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{self as api, Kind, Object, ObjectRef, Text};
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// By the hash of the name that the object itself holds.
type ByName = HashTable<Object>;
type ByNamespace = FxHashMap<Text, ByName>;

#[derive(Clone, Default)]
pub struct Objects {
    /// Copies of the model share the objects of a kind until they change.
    built_in: [Rc<ByNamespace>; Kind::BUILT_IN.len()],
    custom: FxHashMap<Kind, ByNamespace>,
    unlistable: BTreeMap<Kind, String>,
    /// Named without their UID, each with its error.
    undecodable: BTreeMap<ObjectRef, String>,
}

macro_rules! lookups {
    (namespaced: $($method:ident $kind:ident),*; cluster: $($cluster_method:ident $cluster_kind:ident),*) => {
        $(pub fn $method(&self, namespace: &str, name: &str) -> Option<&Arc<api::$kind>> {
            match self.get(Kind::$kind, namespace, name)? {
                Object::$kind(object) => Some(object),
                _ => None,
            }
        })*
        $(pub fn $cluster_method(&self, name: &str) -> Option<&Arc<api::$cluster_kind>> {
            match self.get(Kind::$cluster_kind, "", name)? {
                Object::$cluster_kind(object) => Some(object),
                _ => None,
            }
        })*
    };
}

impl Objects {
    fn of_kind(&self, kind: Kind) -> Option<&ByNamespace> {
        kind.position().map_or_else(|| self.custom.get(&kind), |position| Some(&*self.built_in[position]))
    }

    fn of_kind_mut(&mut self, kind: Kind) -> &mut ByNamespace {
        match kind.position() {
            Some(position) => Rc::make_mut(&mut self.built_in[position]),
            None => self.custom.entry(kind).or_default(),
        }
    }

    /// The namespace of a cluster-scoped object is empty.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        self.of_kind(kind)?.get(namespace)?.find(FxBuildHasher.hash_one(name), |it| it.metadata().name == name)
    }

    /// In no particular order.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.of_kind(kind).into_iter().flat_map(FxHashMap::values).flatten()
    }

    /// In no particular order.
    pub fn in_namespace(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Object> {
        self.of_kind(kind).and_then(|namespaces| namespaces.get(namespace)).into_iter().flatten()
    }

    lookups! {
        namespaced: claim PersistentVolumeClaim, resource_claim ResourceClaim, pod_group PodGroup;
        cluster: volume PersistentVolume, storage_class StorageClass, csi_driver CsiDriver, csi_node CsiNode,
            namespace Namespace, priority_class PriorityClass, device_class DeviceClass
    }

    /// By kind, namespace and name.
    pub fn sorted(&self) -> Vec<&Object> {
        let mut objects: Vec<&Object> = self
            .built_in
            .iter()
            .map(Rc::as_ref)
            .chain(self.custom.values())
            .flat_map(FxHashMap::values)
            .flatten()
            .collect();
        objects.sort_by_key(|object| (object.kind(), &object.metadata().namespace, &object.metadata().name));
        objects
    }

    /// Why the kind cannot be listed, so that objects of it may exist unseen.
    pub fn unlistable(&self, kind: Kind) -> Option<&str> {
        self.unlistable.get(&kind).map(String::as_str)
    }

    /// The objects of the kind that exist but cannot be read, each with its error. Pods and nodes are not listed.
    pub fn undecodable(&self, kind: Kind) -> impl Iterator<Item = (&ObjectRef, &str)> {
        let from_kind = self.undecodable.range(ObjectRef::named(kind, "", "")..);
        from_kind.take_while(move |(object, _)| object.kind == kind).map(|(object, error)| (object, error.as_str()))
    }

    /// The kinds that are unlistable or have an undecodable object, some more than once.
    pub(crate) fn doubted_kinds(&self) -> impl Iterator<Item = Kind> {
        self.unlistable.keys().copied().chain(self.undecodable.keys().map(|object| object.kind))
    }

    /// Says whether that changed anything.
    pub fn set_unlistable(&mut self, kind: Kind, error: Option<String>) -> bool {
        set(&mut self.unlistable, kind, error)
    }

    /// Says whether that changed anything.
    pub fn set_undecodable(&mut self, object: &ObjectRef, error: Option<String>) -> bool {
        set(&mut self.undecodable, ObjectRef { uid: Text::default(), ..object.clone() }, error)
    }

    /// Returns the object that it replaces.
    pub fn insert(&mut self, object: Object) -> Option<Object> {
        let metadata = object.metadata();
        let in_namespace = self.of_kind_mut(object.kind()).entry(metadata.namespace.clone()).or_default();
        let hash = |object: &Object| FxBuildHasher.hash_one(object.metadata().name.as_str());
        if let Some(known) = in_namespace.find_mut(hash(&object), |it| it.metadata().name == metadata.name) {
            return Some(std::mem::replace(known, object));
        }
        in_namespace.insert_unique(hash(&object), object, hash);
        None
    }

    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) -> Option<Object> {
        let namespaces = self.of_kind_mut(kind);
        let in_namespace = namespaces.get_mut(namespace)?;
        let entry = in_namespace.find_entry(FxBuildHasher.hash_one(name), |it| it.metadata().name == name);
        let (removed, _) = entry.ok()?.remove();
        if in_namespace.is_empty() {
            namespaces.remove(namespace);
        }
        Some(removed)
    }
}

fn set<K: Ord>(errors: &mut BTreeMap<K, String>, key: K, error: Option<String>) -> bool {
    match error {
        Some(error) => errors.insert(key, error.clone()) != Some(error),
        None => errors.remove(&key).is_some(),
    }
}
