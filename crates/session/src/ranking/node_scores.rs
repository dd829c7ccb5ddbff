//! Every node's score and room for one shape, recomputed only for the nodes that changed.

use std::rc::Rc;

use basalt_model::{Interner, Model, Node, NodeId, Resources, Shape, fingerprint};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::framework::Framework;

/// More pods of one shape than any node takes, and few enough to sum without care.
const MOST_SLOTS: u32 = 1 << 20;
const MOST_CONSTRAINTS: usize = 256;

pub(super) struct NodeScores {
    accepted: Accepted,
    cells: Vec<Cell>,
    slots: u64,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    score: f32,
    /// How many more pods of the shape have room on the node.
    slots: u32,
}

/// The nodes that pass the filters.
#[derive(Clone, Default)]
struct Accepted {
    /// The node clock that it is true for.
    as_of: u64,
    nodes: FixedBitSet,
}

/// Spares a new shape most of its scan: filters run once for equal constraints, and scores once for equal nodes.
#[derive(Default)]
pub(super) struct ScoreCache {
    by_constraints: FxHashMap<u64, Accepted>,
    likenesses: Interner<Likeness>,
    by_node: Vec<Option<Rc<Likeness>>>,
    as_of: u64,
}

/// All that a cell depends on, for a node that passes the filters.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    allocatable: Resources,
    free: Resources,
    scoring_used: [i128; 2],
    score_basis: u64,
}

impl ScoreCache {
    pub(super) fn scores(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> NodeScores {
        self.catch_up(model, framework);
        let accepted = self.accepted(model, framework, shape);
        let mut cells = vec![Cell::default(); model.nodes.span()];
        let (mut known, mut last) = (FxHashMap::default(), (None, Cell::default()));
        for index in accepted.nodes.ones() {
            let likeness = self.by_node[index].as_ref().map(Rc::as_ptr);
            if likeness != last.0 {
                let compute = || Cell::of(framework, shape, &model.nodes[NodeId::from_index(index)]);
                last = (likeness, *known.entry(likeness).or_insert_with(compute));
            }
            cells[index] = last.1;
        }
        NodeScores { accepted, slots: cells.iter().map(|cell| u64::from(cell.slots)).sum(), cells }
    }

    fn catch_up(&mut self, model: &Model, framework: &Framework) {
        self.by_node.resize(model.nodes.span(), None);
        for id in model.nodes_changed_since(self.as_of) {
            self.by_node[id.index()] = model.nodes.get(id).map(|node| {
                self.likenesses.intern(Likeness {
                    allocatable: node.spec.allocatable.clone(),
                    free: node.free.clone(),
                    scoring_used: node.scoring_used,
                    score_basis: framework.score_basis(node),
                })
            });
        }
        self.as_of = model.node_clock();
    }

    fn accepted(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> Accepted {
        if self.by_constraints.len() >= MOST_CONSTRAINTS {
            self.by_constraints.clear();
        }
        let requests = framework.filters_read_requests().then_some(shape.id);
        let key = fingerprint((requests, shape.node_rules()));
        let accepted = self.by_constraints.entry(key).or_default();
        accepted.catch_up(model, framework, shape, |_, _| {});
        accepted.clone()
    }
}

impl Accepted {
    /// `changed` hears of each node that has changed in any way, and gets the node itself if it passes.
    fn catch_up(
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

impl Cell {
    fn of(framework: &Framework, shape: &Shape, node: &Node) -> Self {
        if !shape.request.fits_in(&node.free) {
            return Self::default();
        }
        Self { score: framework.score(shape, node) as f32, slots: shape.request.times_in(&node.free).min(MOST_SLOTS) }
    }
}

impl NodeScores {
    pub(super) fn catch_up(&mut self, model: &Model, framework: &Framework, shape: &Shape) {
        self.cells.resize(model.nodes.span(), Cell::default());
        self.accepted.catch_up(model, framework, shape, |id, node| {
            let cell = node.map(|node| Cell::of(framework, shape, node)).unwrap_or_default();
            let old = std::mem::replace(&mut self.cells[id.index()], cell);
            self.slots = self.slots + u64::from(cell.slots) - u64::from(old.slots);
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
        self.cells.get(node.index()).map_or(0, |cell| cell.slots.into())
    }

    /// `None` if the node has no room for the shape, or rejects it.
    pub(super) fn score(&self, node: NodeId) -> Option<f32> {
        self.cells.get(node.index()).filter(|cell| cell.slots > 0).map(|cell| cell.score)
    }
}
