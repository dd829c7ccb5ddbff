//! The best node for a shape, from what is cached for the shapes in use.

mod feasible_nodes;
mod max_tree;
mod node_scores;
mod ranked_nodes;

use std::cmp::Reverse;

use basalt_model::{Model, Node, NodeId, Shape};
use rustc_hash::FxHashMap;

pub(crate) use self::feasible_nodes::FeasibleNodeCache;
use self::max_tree::OrderedScore;
use self::node_scores::{NodeScores, ScoreCache};
use self::ranked_nodes::{Query, RankedNodes};
use crate::framework::Framework;
use crate::{NodeSet, Probes, Scoring};

/// The bytes that all rankings may take. Past it, the half that was used least recently goes.
const BUDGET: usize = 64 << 20;
/// With few nodes, the budget alone would keep the shapes of long-gone pods.
const MOST_SHAPES: usize = 4096;

#[derive(Default)]
pub(crate) struct Rankings {
    shapes: FxHashMap<u64, Ranking>,
    score_cache: ScoreCache,
    uses: u64,
    /// An estimate that only grows between two recounts.
    bytes: usize,
}

struct Ranking {
    scores: NodeScores,
    lines: RankedNodes,
    last_used: u64,
}

impl Rankings {
    /// How many pods of the shape have room, if no probe objects.
    pub(crate) fn slots(
        &mut self,
        model: &Model,
        framework: &Framework,
        shape: &Shape,
        scope: Option<&NodeSet>,
    ) -> u64 {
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
        let Ranking { scores, lines, .. } = self.current(model, framework, shape);
        if scores.slots() == 0 {
            return None;
        }
        if let Some(few) = probes.only() {
            let few = few.iter().copied().filter(|node| scope.is_none_or(|scope| scope.contains(*node)));
            return best_among(model, scores, few, probes);
        }
        if probes.all.iter().any(|entry| matches!(entry.scoring, Scoring::Relative { .. })) {
            return best_among(model, scores, in_scope(model, scope), probes);
        }
        let (best, bytes) = lines.best(&Query { model, scores, scope, probes });
        self.bytes += bytes;
        best
    }

    fn current(&mut self, model: &Model, framework: &Framework, shape: &Shape) -> &mut Ranking {
        if self.bytes > BUDGET || self.shapes.len() > MOST_SHAPES {
            self.shed();
        }
        self.uses += 1;
        let ranking = self.shapes.entry(shape.id).or_insert_with(|| {
            let scores = self.score_cache.scores(model, framework, shape);
            self.bytes += scores.bytes();
            Ranking { scores, lines: RankedNodes::default(), last_used: 0 }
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
        self.bytes = self.recount();
    }

    fn recount(&self) -> usize {
        self.shapes.values().map(|ranking| ranking.scores.bytes() + ranking.lines.bytes()).sum()
    }
}

/// Compares the nodes directly, for scores that no line can keep.
fn best_among(
    model: &Model,
    scores: &NodeScores,
    ids: impl Iterator<Item = NodeId>,
    probes: &Probes<'_>,
) -> Option<NodeId> {
    let roomy = ids.filter_map(|id| scores.score(id).map(|score| (&model.nodes[id], score)));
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
