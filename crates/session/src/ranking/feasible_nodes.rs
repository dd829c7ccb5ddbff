//! Whether any node could take a shape, whoever were evicted.

use basalt_model::{JobId, Model, NodeId, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::framework::Framework;

const MOST_SHAPES: usize = 1 << 16;

/// For each shape, a node that could take it if it were empty, or the knowledge that there is none.
#[derive(Default)]
pub(crate) struct FeasibleNodeCache {
    found: FxHashMap<u64, NodeId>,
    none: FxHashSet<u64>,
    /// Whether a gang's minimum would fit on the empty cluster. It is forgotten when the job or any node changes.
    pub(crate) fits_when_empty: FxHashMap<JobId, bool>,
}

impl FeasibleNodeCache {
    pub(crate) fn nodes_changed(&mut self) {
        self.none.clear();
        self.fits_when_empty.clear();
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
