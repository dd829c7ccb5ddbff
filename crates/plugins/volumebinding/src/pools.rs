//! The storage pools that drivers publish, and what claims are about to take from them.
//!
//! A pool's figure falls only once a volume is made. So a claim draws on it from its pod's placement until it is bound.

use std::sync::Arc;

use basalt_api::{CsiStorageCapacity, Quantity, Text};
use basalt_model::{Model, Node};
use basalt_storage::{Anchors, ByPlace, ClaimName, NodesByLabel};
use rustc_hash::FxHashMap;

/// A volume that is to be made for a node.
#[derive(Clone, PartialEq)]
pub(crate) struct Draw {
    pub(crate) class: Text,
    pub(crate) node: Text,
    pub(crate) size: Quantity,
}

#[derive(Clone, Default)]
pub(crate) struct Pools {
    /// By class, and in it by namespace and name.
    published: FxHashMap<Text, ByPlace<(Text, Text), Arc<CsiStorageCapacity>>>,
    draws: FxHashMap<ClaimName, Draw>,
    /// The sum of the draws' sizes in nanobytes, by class and node.
    drawn: FxHashMap<Text, FxHashMap<Text, i128>>,
}

/// `None` for a pool that no node reaches.
pub(crate) fn anchors(pool: &CsiStorageCapacity) -> Option<Anchors<'_>> {
    pool.node_topology.as_ref().map(Anchors::of_selector)
}

pub(crate) fn largest_volume(pool: &CsiStorageCapacity) -> Option<Quantity> {
    pool.maximum_volume_size.or(pool.capacity)
}

/// What all new volumes together may take. A driver that gives only the largest volume sets no limit.
pub(crate) fn size(pool: &CsiStorageCapacity) -> Quantity {
    pool.capacity.map_or(Quantity::MAX, |capacity| capacity.max(pool.maximum_volume_size.unwrap_or(capacity)))
}

fn reaches(pool: &CsiStorageCapacity, node: &Node) -> bool {
    pool.node_topology.as_ref().is_some_and(|topology| topology.matches(&node.spec.labels))
}

fn key(pool: &CsiStorageCapacity) -> (Text, Text) {
    (pool.metadata.namespace.clone(), pool.metadata.name.clone())
}

impl Pools {
    pub(crate) fn insert(&mut self, pool: &Arc<CsiStorageCapacity>, anchors: &Anchors<'_>) {
        self.published.entry(pool.storage_class_name.clone()).or_default().insert(anchors, &key(pool), pool);
    }

    pub(crate) fn remove(&mut self, pool: &CsiStorageCapacity, anchors: &Anchors<'_>) {
        let Some(of_class) = self.published.get_mut(&pool.storage_class_name) else { return };
        of_class.remove(anchors, &key(pool));
        if of_class.is_empty() {
            self.published.remove(&pool.storage_class_name);
        }
    }

    pub(crate) fn serving<'a>(
        &'a self,
        class: &str,
        node: &'a Node,
    ) -> impl Iterator<Item = &'a Arc<CsiStorageCapacity>> + use<'a> {
        let buckets = self.published.get(class).into_iter().flat_map(|pools| pools.buckets(&node.spec.labels));
        buckets.flat_map(|bucket| bucket.values()).filter(|pool| reaches(pool, node))
    }

    /// Returns the draw that has ended, if any.
    pub(crate) fn set_draw(&mut self, claim: &ClaimName, new: Option<Draw>) -> Option<Draw> {
        if self.draws.get(claim) == new.as_ref() {
            return None;
        }
        let old = self.draws.remove(claim);
        if let Some(old) = &old {
            self.count(old, -old.size.nanos());
        }
        if let Some(new) = new {
            self.count(&new, new.size.nanos());
            self.draws.insert(claim.clone(), new);
        }
        old
    }

    fn count(&mut self, draw: &Draw, change: i128) {
        let nodes = self.drawn.entry(draw.class.clone()).or_default();
        let sum = nodes.entry(draw.node.clone()).or_default();
        *sum += change;
        if *sum == 0 {
            nodes.remove(&draw.node);
        }
        if nodes.is_empty() {
            self.drawn.remove(&draw.class);
        }
    }

    pub(crate) fn is_drawn_on(&self, class: &str) -> bool {
        self.drawn.contains_key(class)
    }

    /// The sum of the draws for the nodes that reach the pool, in nanobytes.
    pub(crate) fn drawn(&self, model: &Model, index: &NodesByLabel, pool: &CsiStorageCapacity) -> i128 {
        let Some(by_node) = self.drawn.get(&pool.storage_class_name) else { return 0 };
        let drawn_for = |node: &Node| by_node.get(&node.name).filter(|_| reaches(pool, node));
        match anchors(pool).and_then(|anchors| index.few(&anchors)) {
            Some(few) => few.into_iter().filter_map(|node| drawn_for(model.nodes.get(node)?)).sum(),
            None => by_node.keys().filter_map(|name| drawn_for(&model.nodes[model.node_named(name)?])).sum(),
        }
    }
}
