//! Whether any node could take a shape, whoever were evicted.

use basalt_model::{JobId, Model, NodeId, Resources, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::framework::Framework;

const MOST_SHAPES: usize = 1 << 16;

/// For each shape, a node that could take it if it were empty, or the knowledge that there is none.
#[derive(Default)]
pub(crate) struct FeasibleNodeCache {
    found: FxHashMap<u64, NodeId>,
    none: FxHashSet<u64>,
    /// What a gang's minimum requests, if it would fit on empty nodes. It is forgotten when the job or any node changes.
    pub(crate) on_empty_nodes: FxHashMap<JobId, Option<Resources>>,
}

impl FeasibleNodeCache {
    pub(crate) fn nodes_changed(&mut self) {
        self.none.clear();
        self.on_empty_nodes.clear();
    }

    pub(crate) fn find(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> Option<NodeId> {
        let known = self.found.get(&shape.id).and_then(|node| model.nodes.get(*node));
        if let Some(node) = known.filter(|node| framework.could_take(shape, node)) {
            return Some(node.id);
        }
        if self.none.contains(&shape.id) {
            return None;
        }
        if self.found.len() + self.none.len() > MOST_SHAPES {
            *self = Self::default();
        }
        let Some(node) = model.nodes.values().find(|node| framework.could_take(shape, node)) else {
            self.none.insert(shape.id);
            return None;
        };
        self.found.insert(shape.id, node.id);
        Some(node.id)
    }
}
