//! The best node for a shape, from what is cached for the shapes in use.

use std::cmp::Reverse;

use basalt_model::{Model, Node, NodeId, Shape};
use rustc_hash::FxHashMap;

use super::chart::{Chart, Charter};
use super::ladder::Rung;
use super::lines::{Lines, Query};
use crate::roster::Roster;
use crate::{NodeSet, Probes, Scoring};

/// The bytes that all rankings may take. Past it, the half that was used least recently goes.
const BUDGET: usize = 64 << 20;
/// With few nodes, the budget alone would keep the shapes of long-gone pods.
const MOST_SHAPES: usize = 4096;

#[derive(Default)]
pub(crate) struct Rankings {
    shapes: FxHashMap<u64, Ranking>,
    charter: Charter,
    uses: u64,
    /// An estimate that only grows between two recounts.
    bytes: usize,
}

struct Ranking {
    chart: Chart,
    lines: Lines,
    last_used: u64,
}

impl Rankings {
    /// How many pods of the shape have room, if no probe objects.
    pub(crate) fn slots(&mut self, model: &Model, roster: &Roster, shape: &Shape, scope: Option<&NodeSet>) -> u64 {
        let chart = &self.current(model, roster, shape).chart;
        scope.map_or(chart.slots(), |scope| scope.nodes().iter().map(|node| chart.slots_on(*node)).sum())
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
        let Ranking { chart, lines, .. } = self.current(model, roster, shape);
        if chart.slots() == 0 {
            return None;
        }
        if let Some(few) = probes.only() {
            let few = few.iter().copied().filter(|node| scope.is_none_or(|scope| scope.contains(*node)));
            return best_among(model, chart, few, probes);
        }
        if probes.all.iter().any(|entry| matches!(entry.scoring, Scoring::Relative { .. })) {
            return best_among(model, chart, in_scope(model, scope), probes);
        }
        let (best, bytes) = lines.best(&Query { model, chart, scope, probes });
        self.bytes += bytes;
        best
    }

    fn current(&mut self, model: &Model, roster: &Roster, shape: &Shape) -> &mut Ranking {
        if self.bytes > BUDGET || self.shapes.len() > MOST_SHAPES {
            self.shed();
        }
        self.uses += 1;
        let ranking = self.shapes.entry(shape.id).or_insert_with(|| {
            let chart = self.charter.chart(model, roster, shape);
            self.bytes += chart.bytes();
            Ranking { chart, lines: Lines::default(), last_used: 0 }
        });
        ranking.last_used = self.uses;
        let before = ranking.chart.bytes();
        ranking.chart.catch_up(model, roster, shape);
        self.bytes += ranking.chart.bytes() - before;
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
        self.shapes.values().map(|ranking| ranking.chart.bytes() + ranking.lines.bytes()).sum()
    }
}

/// Compares the nodes directly, for scores that no line can keep.
fn best_among(model: &Model, chart: &Chart, ids: impl Iterator<Item = NodeId>, probes: &Probes<'_>) -> Option<NodeId> {
    let roomy = ids.filter_map(|id| chart.score(id).map(|score| (&model.nodes[id], score)));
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
    let best = nodes.iter().zip(totals).max_by_key(|(node, total)| (Rung::new(*total), Reverse(node.id)));
    best.map(|(node, _)| node.id)
}

/// The ids may be of removed nodes.
pub(crate) fn in_scope<'a>(model: &Model, scope: Option<&'a NodeSet>) -> impl Iterator<Item = NodeId> + use<'a> {
    let everywhere = if scope.is_none() { model.nodes.span() } else { 0 };
    (0..everywhere).map(NodeId::from_index).chain(scope.into_iter().flat_map(|scope| scope.nodes().iter().copied()))
}
