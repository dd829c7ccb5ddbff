//! Finds the nodes that every score treats alike.

use std::rc::Rc;

use basalt_model::{Interner, Model, NodeId, Resources};

use crate::framework::Framework;

/// All that a node's score and room depend on, once it passes the filters.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Likeness {
    allocatable: Resources,
    pub(super) free: Resources,
    scoring_used: [i128; 2],
    score_basis: u64,
}

/// Nodes that are alike share one `Rc`.
#[derive(Default)]
pub(super) struct Likenesses {
    interned: Interner<Likeness>,
    by_node: Vec<Option<Rc<Likeness>>>,
    as_of: u64,
}

impl Likenesses {
    pub(super) fn of(&self, node: NodeId) -> Option<&Rc<Likeness>> {
        self.by_node.get(node.index())?.as_ref()
    }

    pub(super) fn catch_up(&mut self, model: &Model, framework: &Framework) {
        self.by_node.resize(model.nodes.span(), None);
        for id in model.nodes_changed_since(self.as_of) {
            self.by_node[id.index()] = model.nodes.get(id).map(|node| {
                self.interned.intern(Likeness {
                    allocatable: node.spec.allocatable.clone(),
                    free: node.free.clone(),
                    scoring_used: node.scoring_used,
                    score_basis: framework.score_basis(node),
                })
            });
        }
        self.as_of = model.node_clock();
    }
}
