//! Nodes by their labels, so that a shape which only a few may take needs no scan.

use std::collections::BTreeSet;

use basalt_api::Text;
use basalt_model::{Model, NodeId, Shape};
use rustc_hash::FxHashMap;

use crate::framework::Framework;

const FEW_NODES: usize = 8;
/// Shapes that select by further keys are ranked.
const MOST_KEYS: usize = 32;

/// By the keys that shapes have asked about.
#[derive(Default)]
pub(super) struct NodesByLabel(FxHashMap<Text, Values>);

#[derive(Default)]
struct Values {
    as_of: u64,
    by_node: Vec<Option<Text>>,
    nodes: FxHashMap<Text, BTreeSet<NodeId>>,
}

impl NodesByLabel {
    /// The sorted nodes that have some label which the filters require for the shape, if they are few.
    pub(super) fn few(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> Option<Vec<NodeId>> {
        for (key, value) in framework.required_labels(shape) {
            if self.0.len() == MOST_KEYS && !self.0.contains_key(key) {
                continue;
            }
            let values = self.0.entry(key.clone()).or_default();
            values.catch_up(model, key);
            let nodes = values.nodes.get(value);
            if nodes.is_none_or(|nodes| nodes.len() <= FEW_NODES) {
                return Some(nodes.into_iter().flatten().copied().collect());
            }
        }
        None
    }
}

impl Values {
    fn catch_up(&mut self, model: &Model, key: &str) {
        self.by_node.resize(model.nodes.span(), None);
        for id in model.nodes_changed_since(self.as_of) {
            let node = model.nodes.get(id);
            if node.is_some_and(|node| node.spec_stamp <= self.as_of) {
                continue;
            }
            let new = node.and_then(|node| node.spec.labels.get(key)).map(Text::from);
            if let Some(old) = std::mem::replace(&mut self.by_node[id.index()], new.clone())
                && self.nodes.get_mut(&old).is_some_and(|nodes| nodes.remove(&id) && nodes.is_empty())
            {
                self.nodes.remove(&old);
            }
            if let Some(new) = new {
                self.nodes.entry(new).or_default().insert(id);
            }
        }
        self.as_of = model.node_clock();
    }
}
