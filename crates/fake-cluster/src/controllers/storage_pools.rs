//! Stands in for a CSI driver that publishes how much room its pools have left.

use std::sync::Arc;

use basalt_api::{Kind, Object, ObjectRef, PersistentVolume, PersistentVolumeClaim, Quantity, Text};
use basalt_storage::stock;
use rustc_hash::FxHashMap;

use crate::server::ApiServer;

pub(super) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

#[derive(Clone, Default)]
pub(super) struct StoragePools {
    /// The pool and the size of each volume that was made in one.
    drawn: FxHashMap<Text, (ObjectRef, Quantity)>,
    returned: Vec<(ObjectRef, Quantity)>,
}

impl StoragePools {
    /// Takes a new volume from the first pool that its node reaches and that can hold it.
    pub(super) fn draw(&mut self, server: &mut ApiServer, claim: &PersistentVolumeClaim, volume: &PersistentVolume) {
        let node = claim.metadata.annotations.get(SELECTED_NODE).and_then(|name| lookup!(server, Node, "", name));
        let (Some(node), size) = (node, stock::capacity(volume)) else { return };
        let holds = |pool: &&Object| {
            matches!(pool, Object::CsiStorageCapacity(pool)
                if pool.storage_class_name == volume.spec.storage_class_name
                    && pool.capacity >= Some(size)
                    && pool.node_topology.as_ref().is_some_and(|reach| reach.matches(&node.metadata.labels)))
        };
        let Some(pool) = server.of_kind(Kind::CsiStorageCapacity).find(holds).map(Object::reference) else { return };
        resize(server, &pool, |left| left.saturating_sub(size));
        self.drawn.insert(volume.metadata.name.clone(), (pool, size));
    }

    pub(super) fn forget(&mut self, volume: &Text) {
        self.returned.extend(self.drawn.remove(volume));
    }

    pub(super) fn refill(&mut self, server: &mut ApiServer) {
        for (pool, size) in self.returned.drain(..) {
            resize(server, &pool, |left| left.saturating_add(size));
        }
    }
}

fn resize(server: &mut ApiServer, pool: &ObjectRef, change: impl FnOnce(Quantity) -> Quantity) {
    if let Some(mut pool) = lookup!(server, CsiStorageCapacity, pool.namespace, pool.name) {
        Arc::make_mut(&mut pool).capacity = pool.capacity.map(change);
        server.put(Object::CsiStorageCapacity(pool));
    }
}
