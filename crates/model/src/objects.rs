//! The latest of every object that is neither a pod, a node nor a queue.

use std::sync::Arc;

use basalt_api::{self as api, Kind, Object, Text};
use rustc_hash::FxHashMap;

type ByName = FxHashMap<Text, Object>;

#[derive(Default)]
pub struct Objects {
    /// By kind, then namespace.
    kinds: [FxHashMap<Text, ByName>; Kind::ALL.len()],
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
    /// The namespace of a cluster-scoped object is empty.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        self.kinds[kind as usize].get(namespace)?.get(name)
    }

    /// In no particular order.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.kinds[kind as usize].values().flat_map(ByName::values)
    }

    /// In no particular order.
    pub fn in_namespace(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Object> {
        self.kinds[kind as usize].get(namespace).into_iter().flat_map(ByName::values)
    }

    lookups! {
        namespaced: claim PersistentVolumeClaim, resource_claim ResourceClaim, pod_group PodGroup;
        cluster: volume PersistentVolume, storage_class StorageClass, csi_driver CsiDriver, csi_node CsiNode,
            namespace Namespace, priority_class PriorityClass, device_class DeviceClass
    }

    /// Returns the object that it replaces.
    pub fn insert(&mut self, object: Object) -> Option<Object> {
        let metadata = object.metadata();
        let in_namespace = self.kinds[object.kind() as usize].entry(metadata.namespace.clone()).or_default();
        in_namespace.insert(metadata.name.clone(), object)
    }

    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) -> Option<Object> {
        let namespaces = &mut self.kinds[kind as usize];
        let in_namespace = namespaces.get_mut(namespace)?;
        let removed = in_namespace.remove(name);
        if in_namespace.is_empty() {
            namespaces.remove(namespace);
        }
        removed
    }
}
