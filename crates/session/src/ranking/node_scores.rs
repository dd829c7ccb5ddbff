//! Every node's score and room for one shape, recomputed only for the nodes that changed.

use std::rc::Rc;

use basalt_model::{Model, Node, NodeId, Shape};
use rustc_hash::FxHashMap;

use super::accepted::{Accepted, constraints_of};
use super::likeness::Likenesses;
use crate::framework::Framework;

/// More pods of one shape than any node takes, and few enough to sum without care.
pub(super) const MOST_SLOTS: u32 = 1 << 20;
const MOST_CONSTRAINTS: usize = 256;

pub(super) struct NodeScores {
    accepted: Accepted,
    cells: Vec<Cell>,
    slots: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    score: f32,
    /// How many more pods of the shape have room on the node.
    slots: u32,
}

/// Spares a new shape most of its scan: filters run once for equal constraints, and scores once for equal nodes.
#[derive(Default)]
pub(super) struct ScoreCache {
    by_constraints: FxHashMap<u64, Accepted>,
    pub(super) likenesses: Likenesses,
}

impl ScoreCache {
    pub(super) fn scores(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> NodeScores {
        self.likenesses.catch_up(model, framework);
        let accepted = self.accepted(model, framework, shape);
        let mut cells = vec![Cell::default(); model.nodes.span()];
        let (mut known, mut last) = (FxHashMap::default(), (None, Cell::default()));
        for index in accepted.nodes.ones() {
            let likeness = self.likenesses.of(NodeId::from_index(index)).map(Rc::as_ptr);
            if likeness != last.0 {
                let compute = || Cell::of(framework, shape, &model.nodes[NodeId::from_index(index)]);
                last = (likeness, *known.entry(likeness).or_insert_with(compute));
            }
            cells[index] = last.1;
        }
        NodeScores { accepted, slots: cells.iter().map(|cell| cell.slots()).sum(), cells }
    }

    fn accepted(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> Accepted {
        if self.by_constraints.len() >= MOST_CONSTRAINTS {
            self.by_constraints.clear();
        }
        let accepted = self.by_constraints.entry(constraints_of(framework, shape)).or_default();
        accepted.catch_up(model, framework, shape, |_, _| {});
        accepted.clone()
    }
}

impl Cell {
    pub(super) fn of(framework: &Framework, shape: &Shape, node: &Node) -> Self {
        if !shape.request.fits_in(&node.free) {
            return Self::default();
        }
        Self { score: framework.score(shape, node) as f32, slots: shape.request.times_in(&node.free).min(MOST_SLOTS) }
    }

    pub(super) fn slots(self) -> u64 {
        self.slots.into()
    }

    pub(super) fn score(self) -> Option<f32> {
        (self.slots > 0).then_some(self.score)
    }
}

impl NodeScores {
    pub(super) fn catch_up(&mut self, model: &Model, framework: &Framework, shape: &Shape) {
        self.cells.resize(model.nodes.span(), Cell::default());
        self.accepted.catch_up(model, framework, shape, |id, node| {
            let cell = node.map(|node| Cell::of(framework, shape, node)).unwrap_or_default();
            let old = std::mem::replace(&mut self.cells[id.index()], cell);
            self.slots = self.slots + cell.slots() - old.slots();
        });
    }

    pub(super) fn bytes(&self) -> usize {
        self.cells.capacity() * size_of::<Cell>()
    }

    /// How many pods of the shape have room in the cluster.
    pub(super) fn slots(&self) -> u64 {
        self.slots
    }

    pub(super) fn slots_on(&self, node: NodeId) -> u64 {
        self.cells.get(node.index()).map_or(0, |cell| cell.slots())
    }

    /// `None` if the node has no room for the shape, or rejects it.
    pub(super) fn score(&self, node: NodeId) -> Option<f32> {
        self.cells.get(node.index())?.score()
    }
}
