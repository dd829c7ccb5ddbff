//! The best node for a shape, from verdicts and scores that are recomputed only for the nodes that changed.

use std::collections::BinaryHeap;
use std::hash::{Hash, Hasher};

use basalt_model::{Model, Node, NodeId, Shape};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHasher};

use crate::roster::Roster;
use crate::{NodeSet, Probes, Scoring};

/// The bytes that all rankings may take. Past it, the half that was used least recently goes.
const BUDGET: usize = 64 << 20;
/// With few nodes, the budget alone would keep the shapes of long-gone pods.
const MOST_SHAPES: usize = 4096;
const LINES_PER_SHAPE: usize = 16;
/// More pods of one shape than any node takes, and few enough to sum without care.
const MOST_SLOTS: u32 = 1 << 20;

#[derive(Default)]
pub(crate) struct Rankings {
    shapes: FxHashMap<u64, Ranking>,
    uses: u64,
    /// An estimate that only grows between two recounts.
    bytes: usize,
}

#[derive(Default)]
struct Ranking {
    /// The node clock that the cells are true for.
    as_of: u64,
    accepted: FixedBitSet,
    cells: Vec<Cell>,
    slots: u64,
    /// Most recently used last.
    lines: Vec<Line>,
    last_used: u64,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    score: f32,
    /// How many more pods of the shape have room on the node.
    slots: u32,
}

/// The nodes of one scope that probes with one key have not rejected, best first. Outdated entries are dropped as
/// they come up, and a node that changes is entered anew.
struct Line {
    key: (u64, u64),
    as_of: u64,
    heap: BinaryHeap<Candidate>,
}

/// The score, and then the lower id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate(u64);

impl Candidate {
    fn new(score: f32, node: NodeId) -> Self {
        let bits = score.to_bits();
        let ordered = if score.is_sign_negative() { !bits } else { bits | 1 << 31 };
        Self(u64::from(ordered) << 32 | u64::from(!(node.index() as u32)))
    }

    fn node(self) -> NodeId {
        NodeId::from_index(!(self.0 as u32) as usize)
    }
}

impl Rankings {
    /// How many pods of the shape have room, if no probe objects.
    pub(crate) fn slots(&mut self, model: &Model, roster: &Roster, shape: &Shape, scope: Option<&NodeSet>) -> u64 {
        let ranking = self.current(model, roster, shape);
        let slots = |node: &NodeId| ranking.cells.get(node.index()).map_or(0, |cell| u64::from(cell.slots));
        scope.map_or(ranking.slots, |scope| scope.nodes().iter().map(slots).sum())
    }

    /// The node with the highest score among those that have room and pass the probes.
    pub(crate) fn best(
        &mut self,
        model: &Model,
        roster: &Roster,
        shape: &Shape,
        scope: Option<&NodeSet>,
        probes: &Probes<'_>,
    ) -> Option<NodeId> {
        let ranking = self.current(model, roster, shape);
        if ranking.slots == 0 {
            return None;
        }
        if let Some(few) = probes.only() {
            let few = few.iter().copied().filter(|node| scope.is_none_or(|scope| scope.contains(*node)));
            return ranking.best_among(model, few, probes);
        }
        if probes.all.iter().any(|entry| matches!(entry.scoring, Scoring::Relative { .. })) {
            return ranking.best_among(model, in_scope(model, scope), probes);
        }
        let before = ranking.bytes();
        let best = ranking.best_in_line(model, scope, probes);
        self.bytes += ranking.bytes().saturating_sub(before);
        best
    }

    fn current(&mut self, model: &Model, roster: &Roster, shape: &Shape) -> &mut Ranking {
        if self.bytes > BUDGET || self.shapes.len() > MOST_SHAPES {
            self.shed();
        }
        self.uses += 1;
        let ranking = self.shapes.entry(shape.id).or_default();
        ranking.last_used = self.uses;
        if ranking.as_of != model.node_clock() {
            let before = ranking.cells.capacity();
            ranking.catch_up(model, roster, shape);
            self.bytes += (ranking.cells.capacity() - before) * size_of::<Cell>();
        }
        ranking
    }

    fn shed(&mut self) {
        let recount = |shapes: &FxHashMap<u64, Ranking>| shapes.values().map(Ranking::bytes).sum::<usize>();
        if recount(&self.shapes) > BUDGET / 4 * 3 || self.shapes.len() > MOST_SHAPES {
            let mut uses: Vec<u64> = self.shapes.values().map(|ranking| ranking.last_used).collect();
            let middle = uses.len() / 2;
            let oldest_kept = *uses.select_nth_unstable(middle).1;
            self.shapes.retain(|_, ranking| ranking.last_used >= oldest_kept);
        }
        self.bytes = recount(&self.shapes);
    }
}

impl Ranking {
    fn bytes(&self) -> usize {
        let entries: usize = self.lines.iter().map(|line| line.heap.capacity()).sum();
        self.cells.capacity() * size_of::<Cell>() + entries * size_of::<Candidate>()
    }

    fn catch_up(&mut self, model: &Model, roster: &Roster, shape: &Shape) {
        let span = model.nodes.span();
        self.cells.resize(span, Cell::default());
        self.accepted.grow(span);
        if self.as_of == 0 {
            model.nodes.ids().for_each(|id| self.recompute(id, model, roster, shape));
        } else {
            model.nodes_changed_since(self.as_of).for_each(|id| self.recompute(id, model, roster, shape));
        }
        self.as_of = model.node_clock();
    }

    fn recompute(&mut self, id: NodeId, model: &Model, roster: &Roster, shape: &Shape) {
        let mut cell = Cell::default();
        if let Some(node) = model.nodes.get(id) {
            if node.spec_stamp > self.as_of {
                self.accepted.set(id.index(), roster.accepts(shape, node).is_ok());
            }
            if self.accepted.contains(id.index()) && shape.request.fits_in(&node.free) {
                let slots = shape.request.times_in(&node.free).min(MOST_SLOTS);
                cell = Cell { score: roster.score(shape, node) as f32, slots };
            }
        }
        let old = std::mem::replace(&mut self.cells[id.index()], cell);
        self.slots = self.slots + u64::from(cell.slots) - u64::from(old.slots);
    }

    fn best_in_line(&mut self, model: &Model, scope: Option<&NodeSet>, probes: &Probes<'_>) -> Option<NodeId> {
        let mut hasher = FxHasher::default();
        probes.all.iter().for_each(|entry| (entry.plugin, entry.probe.key()).hash(&mut hasher));
        let key = (scope.map_or(0, |scope| scope.id), hasher.finish());
        let is_steady = probes.all.iter().any(|entry| matches!(entry.scoring, Scoring::Steady));
        let cells = &self.cells;
        let candidate = |id: NodeId| {
            let cell = cells.get(id.index()).filter(|cell| cell.slots > 0)?;
            let extra = if is_steady { probes.steady_score(&model.nodes[id]) as f32 } else { 0.0 };
            Some(Candidate::new(cell.score + extra, id))
        };
        let size = scope.map_or(cells.len(), |scope| scope.nodes().len());
        let known = self.lines.iter().rposition(|line| line.key == key).map(|index| self.lines.remove(index));
        // Building a line anew is cheaper than entering a good part of its nodes one by one.
        let is_close = |line: &Line| model.nodes_changed_since(line.as_of).nth(size / 4).is_none();
        let mut heap = match known.filter(|line| line.heap.len() <= 2 * size && is_close(line)) {
            Some(Line { mut heap, as_of, .. }) => {
                let changed =
                    model.nodes_changed_since(as_of).filter(|id| scope.is_none_or(|scope| scope.contains(*id)));
                changed.filter_map(candidate).for_each(|entry| heap.push(entry));
                heap
            }
            None => in_scope(model, scope).filter_map(candidate).collect(),
        };
        while heap
            .peek()
            .is_some_and(|top| candidate(top.node()) != Some(*top) || !probes.pass(&model.nodes[top.node()]))
        {
            heap.pop();
        }
        let best = heap.peek().map(|top| top.node());
        if self.lines.len() >= LINES_PER_SHAPE {
            self.lines.remove(0);
        }
        self.lines.push(Line { key, as_of: model.node_clock(), heap });
        best
    }

    fn best_among(&self, model: &Model, ids: impl Iterator<Item = NodeId>, probes: &Probes<'_>) -> Option<NodeId> {
        let has_room = |id: &NodeId| self.cells.get(id.index()).is_some_and(|cell| cell.slots > 0);
        let nodes: Vec<&Node> =
            ids.filter(has_room).map(|id| &model.nodes[id]).filter(|node| probes.pass(node)).collect();
        let base = |node: &&Node| self.cells[node.id.index()].score + probes.steady_score(node) as f32;
        let mut totals: Vec<f32> = nodes.iter().map(base).collect();
        for entry in &probes.all {
            let Scoring::Relative { weight, normalise } = entry.scoring else { continue };
            let raw: Vec<f64> = nodes.iter().map(|node| entry.probe.score(node)).collect();
            let lowest = raw.iter().copied().fold(f64::INFINITY, f64::min);
            let highest = raw.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            for (total, raw) in totals.iter_mut().zip(raw).filter(|(_, raw)| !raw.is_nan()) {
                *total += (weight * normalise(raw, lowest, highest)) as f32;
            }
        }
        nodes.iter().zip(totals).map(|(node, total)| Candidate::new(total, node.id)).max().map(Candidate::node)
    }
}

/// The ids may be of removed nodes.
pub(crate) fn in_scope<'a>(model: &Model, scope: Option<&'a NodeSet>) -> impl Iterator<Item = NodeId> + use<'a> {
    let everywhere = if scope.is_none() { model.nodes.span() } else { 0 };
    (0..everywhere).map(NodeId::from_index).chain(scope.into_iter().flat_map(|scope| scope.nodes().iter().copied()))
}
