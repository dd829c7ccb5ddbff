//! Whether any node could take a shape, whoever were evicted.

use basalt_model::{JobId, Model, Node, NodeId, Resources, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use super::labelled::NodesByLabel;
use crate::framework::Framework;

const MOST_SHAPES: usize = 1 << 16;

/// For each shape, a node that could take it if it were empty, or the knowledge that there is none.
#[derive(Default)]
pub(crate) struct FeasibleNodeCache {
    found: FxHashMap<u64, NodeId>,
    /// With the reading of the node clock at which there was none.
    none: FxHashMap<u64, u64>,
    by_label: NodesByLabel,
    /// Every node that has been found for some shape. While none of them changes, no shape loses its last node.
    witnesses: FxHashSet<NodeId>,
    /// What a gang's minimum requests, if it would fit on empty nodes. It is forgotten when the job or any node changes.
    pub(crate) on_empty_nodes: FxHashMap<JobId, Option<Resources>>,
}

impl FeasibleNodeCache {
    pub(crate) fn is_witness(&self, node: NodeId) -> bool {
        self.witnesses.contains(&node)
    }

    pub(crate) fn find(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> Option<NodeId> {
        let known = self.found.get(&shape.id).and_then(|node| model.nodes.get(*node));
        if let Some(node) = known.filter(|node| framework.could_take(shape, node)) {
            return Some(node.id);
        }
        if self.found.len() + self.none.len() > MOST_SHAPES {
            *self = Self { witnesses: std::mem::take(&mut self.witnesses), ..Self::default() };
        }
        let could_take = |node: &&Node| framework.could_take(shape, node);
        let node = match (self.none.remove(&shape.id), self.by_label.few(model, framework, shape)) {
            (_, Some(few)) => few.into_iter().map(|node| &model.nodes[node]).find(could_take),
            (Some(as_of), None) => {
                let changed = model.nodes_changed_since(as_of).filter_map(|node| model.nodes.get(node));
                changed.filter(|node| node.spec_stamp > as_of).find(could_take)
            }
            (None, None) => model.nodes.values().find(could_take),
        };
        let Some(node) = node else {
            self.none.insert(shape.id, model.node_clock());
            return None;
        };
        self.witnesses.insert(node.id);
        self.found.insert(shape.id, node.id);
        Some(node.id)
    }
}
