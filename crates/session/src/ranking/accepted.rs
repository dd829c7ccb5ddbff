//! Which nodes pass the filters for a shape.

use basalt_model::{Model, Node, NodeId, Shape, fingerprint};
use fixedbitset::FixedBitSet;

use crate::framework::Framework;

/// Equal for shapes that the filters treat alike.
pub(super) fn constraints_of(framework: &Framework, shape: &Shape) -> u64 {
    fingerprint((framework.filters_read_requests().then_some(shape.id), shape.node_rules()))
}

#[derive(Clone, Default)]
pub(super) struct Accepted {
    /// The node clock that it is true for.
    as_of: u64,
    pub(super) nodes: FixedBitSet,
}

impl Accepted {
    /// `changed` hears of each node that has changed in any way, and gets the node itself if it passes.
    pub(super) fn catch_up(
        &mut self,
        model: &Model,
        framework: &Framework,
        shape: &Shape,
        mut changed: impl FnMut(NodeId, Option<&Node>),
    ) {
        self.nodes.grow(model.nodes.span());
        for id in model.nodes_changed_since(self.as_of) {
            let node = model.nodes.get(id).filter(|node| match node.spec_stamp > self.as_of {
                true => framework.accepts(shape, node).is_ok(),
                false => self.nodes.contains(id.index()),
            });
            self.nodes.set(id.index(), node.is_some());
            changed(id, node);
        }
        self.as_of = model.node_clock();
    }
}
