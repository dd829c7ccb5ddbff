//! The best node for a shape, from what is cached for the shapes in use.

mod accepted;
mod feasible_nodes;
mod labelled;
mod likeness;
mod max_tree;
mod node_scores;
mod ranked_nodes;
mod room_index;
mod shortlist;

use std::cmp::Reverse;

use basalt_model::{Model, Node, NodeId, Shape};
use rustc_hash::FxHashMap;

use self::accepted::constraints_of;
pub(crate) use self::feasible_nodes::FeasibleNodeCache;
use self::labelled::NodesByLabel;
use self::max_tree::OrderedScore;
use self::node_scores::{Cell, NodeScores, ScoreCache};
use self::ranked_nodes::{Query, RankedNodes};
use self::room_index::RoomIndex;
use crate::framework::Framework;
use crate::{NodeSet, Probes, Scoring};

/// The bytes that all rankings may take. Past it, the half that was used least recently goes.
const BUDGET: usize = 64 << 20;
/// With few nodes, the budget alone would keep the shapes of long-gone pods.
const MOST_SHAPES: usize = 4096;
const MOST_INDEXES: usize = 16;
/// With fewer nodes, or fewer shapes under one set of constraints, ranking them all is as cheap as an index.
const LEAST_NODES_TO_INDEX: usize = 32;
const LEAST_SHAPES_TO_INDEX: usize = 8;

#[derive(Default)]
pub(crate) struct Rankings {
    shapes: FxHashMap<u64, Ranking>,
    score_cache: ScoreCache,
    by_label: NodesByLabel,
    /// By constraints: how many shapes have been ranked, and the index once there have been enough.
    ranked: FxHashMap<u64, usize>,
    indexes: FxHashMap<u64, RoomIndex>,
    /// The steps that each shape has cost in an index. Once they would have paid for a ranking, it gets one.
    spent: FxHashMap<u64, usize>,
    uses: u64,
    /// An estimate that only grows between two recounts.
    bytes: usize,
}

struct Ranking {
    scores: NodeScores,
    ranked_nodes: RankedNodes,
    last_used: u64,
}

impl Rankings {
    /// How many pods of the shape have room, if no probe objects. It may stop counting at `enough`.
    pub(crate) fn slots(
        &mut self,
        model: &Model,
        framework: &Framework,
        shape: &Shape,
        scope: Option<&NodeSet>,
        enough: u64,
    ) -> u64 {
        if let Some(few) = self.few_cells(model, framework, shape, scope) {
            return few.iter().map(|(_, cell)| cell.slots()).sum();
        }
        if scope.is_none()
            && let Some((index, spent)) = self.index_for(model, framework, shape)
        {
            return index.slots(model, shape, enough, spent);
        }
        let scores = &self.current(model, framework, shape).scores;
        scope.map_or(scores.slots(), |scope| scope.nodes().iter().map(|node| scores.slots_on(*node)).sum())
    }

    /// The node with the highest score among those that have room and pass the probes.
    pub(crate) fn best(
        &mut self,
        model: &Model,
        framework: &Framework,
        shape: &Shape,
        scope: Option<&NodeSet>,
        probes: &Probes<'_>,
    ) -> Option<NodeId> {
        if let Some(few) = self.few_cells(model, framework, shape, scope) {
            return best_among(model, few.into_iter().filter_map(|(id, cell)| Some((id, cell.score()?))), probes);
        }
        let only_filters =
            probes.only().is_none() && probes.all.iter().all(|entry| matches!(entry.scoring, Scoring::None));
        if scope.is_none()
            && only_filters
            && let Some((index, spent)) = self.index_for(model, framework, shape)
        {
            return index.best(model, framework, (shape, probes), spent);
        }
        let Ranking { scores, ranked_nodes, .. } = self.current(model, framework, shape);
        if scores.slots() == 0 {
            return None;
        }
        let scored = |node| Some((node, scores.score(node)?));
        if let Some(few) = probes.only() {
            let few = few.iter().copied().filter(|node| scope.is_none_or(|scope| scope.contains(*node)));
            return best_among(model, few.filter_map(scored), probes);
        }
        if probes.all.iter().any(|entry| matches!(entry.scoring, Scoring::Relative { .. })) {
            return best_among(model, in_scope(model, scope).filter_map(scored), probes);
        }
        let (best, bytes) = ranked_nodes.best(&Query { model, scores, scope, probes });
        self.bytes += bytes;
        best
    }

    /// Nodes that stand for all, each with how many it stands for. At least `few` of each kind stand for themselves.
    pub(crate) fn representatives(
        &mut self,
        model: &Model,
        framework: &Framework,
        shape: &Shape,
        few: usize,
    ) -> Option<Vec<(NodeId, usize)>> {
        let constraints = constraints_of(framework, shape);
        let has_place = self.indexes.len() < MOST_INDEXES / 2 || self.indexes.contains_key(&constraints);
        (model.nodes.len() >= LEAST_NODES_TO_INDEX && has_place)
            .then(|| self.index(model, framework, shape).0.representatives(model, &shape.request, few))
    }

    /// The nodes in the scope that accept the shape, if a label leaves only a few. Such a shape needs no ranking.
    fn few_cells(
        &mut self,
        model: &Model,
        framework: &Framework,
        shape: &Shape,
        scope: Option<&NodeSet>,
    ) -> Option<Vec<(NodeId, Cell)>> {
        if self.shapes.contains_key(&shape.id) {
            return None;
        }
        let few = self.by_label.few(model, framework, shape)?.into_iter().map(|node| &model.nodes[node]);
        let accepting =
            few.filter(|node| scope.is_none_or(|it| it.contains(node.id)) && framework.accepts(shape, node).is_ok());
        Some(accepting.map(|node| (node.id, Cell::of(framework, shape, node))).collect())
    }

    /// The index that answers for the shape while it has no ranking, and the steps that the shape has cost there.
    fn index_for(
        &mut self,
        model: &Model,
        framework: &Framework,
        shape: &Shape,
    ) -> Option<(&mut RoomIndex, &mut usize)> {
        if self.shapes.contains_key(&shape.id) {
            return None;
        }
        let constraints = constraints_of(framework, shape);
        if model.nodes.len() < LEAST_NODES_TO_INDEX
            || self.ranked.get(&constraints).is_none_or(|shapes| *shapes < LEAST_SHAPES_TO_INDEX)
        {
            return None;
        }
        if self.indexes.len() >= MOST_INDEXES && !self.indexes.contains_key(&constraints) {
            (self.indexes, self.ranked) = Default::default();
            return None;
        }
        Some(self.index(model, framework, shape)).filter(|(_, spent)| **spent < model.nodes.len())
    }

    fn index(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> (&mut RoomIndex, &mut usize) {
        if self.spent.len() > MOST_SHAPES {
            self.spent.clear();
        }
        self.score_cache.likenesses.catch_up(model, framework);
        let index = self.indexes.entry(constraints_of(framework, shape)).or_default();
        index.catch_up(model, framework, shape, &self.score_cache.likenesses);
        (index, self.spent.entry(shape.id).or_default())
    }

    fn current(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> &mut Ranking {
        if self.bytes > BUDGET || self.shapes.len() > MOST_SHAPES {
            self.shed();
        }
        self.uses += 1;
        let ranking = self.shapes.entry(shape.id).or_insert_with(|| {
            let scores = self.score_cache.scores(model, framework, shape);
            *self.ranked.entry(constraints_of(framework, shape)).or_default() += 1;
            self.bytes += scores.bytes();
            Ranking { scores, ranked_nodes: RankedNodes::default(), last_used: 0 }
        });
        ranking.last_used = self.uses;
        let before = ranking.scores.bytes();
        ranking.scores.catch_up(model, framework, shape);
        self.bytes += ranking.scores.bytes() - before;
        ranking
    }

    fn shed(&mut self) {
        if self.recount() > BUDGET / 4 * 3 || self.shapes.len() > MOST_SHAPES {
            let mut uses: Vec<u64> = self.shapes.values().map(|ranking| ranking.last_used).collect();
            let middle = uses.len() / 2;
            let oldest_kept = *uses.select_nth_unstable(middle).1;
            self.shapes.retain(|_, ranking| ranking.last_used >= oldest_kept);
        }
        self.ranked.retain(|constraints, _| self.indexes.contains_key(constraints));
        self.bytes = self.recount();
    }

    fn recount(&self) -> usize {
        self.shapes.values().map(|ranking| ranking.scores.bytes() + ranking.ranked_nodes.bytes()).sum()
    }
}

/// Compares the nodes directly, for scores that no order can keep.
fn best_among(model: &Model, roomy: impl Iterator<Item = (NodeId, f32)>, probes: &Probes<'_>) -> Option<NodeId> {
    let roomy = roomy.map(|(id, score)| (&model.nodes[id], score));
    let passing = roomy.filter(|(node, _)| probes.pass(node));
    let (nodes, mut totals): (Vec<&Node>, Vec<f32>) =
        passing.map(|(node, score)| (node, score + probes.steady_score(node) as f32)).unzip();
    for entry in &probes.all {
        let Scoring::Relative { weight, normalise } = entry.scoring else { continue };
        let raw: Vec<f64> = nodes.iter().map(|node| entry.probe.score(node)).collect();
        let lowest = raw.iter().copied().fold(f64::INFINITY, f64::min);
        let highest = raw.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        for (total, raw) in totals.iter_mut().zip(raw).filter(|(_, raw)| !raw.is_nan()) {
            *total += (weight * normalise(raw, lowest, highest)) as f32;
        }
    }
    let best = nodes.iter().zip(totals).max_by_key(|(node, total)| (OrderedScore::new(*total), Reverse(node.id)));
    best.map(|(node, _)| node.id)
}

/// The ids may be of removed nodes.
pub(crate) fn in_scope<'a>(model: &Model, scope: Option<&'a NodeSet>) -> impl Iterator<Item = NodeId> + use<'a> {
    let everywhere = if scope.is_none() { model.nodes.span() } else { 0 };
    (0..everywhere).map(NodeId::from_index).chain(scope.into_iter().flat_map(|scope| scope.nodes().iter().copied()))
}
