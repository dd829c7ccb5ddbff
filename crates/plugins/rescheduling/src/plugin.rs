//! Measures once in each interval, and offers the moves that follow.

use basalt_api::{EvictionCause, PolicyError, Right, Text, Ticket, Time};
use basalt_model::{Model, Node, Shape, TaskId};
use basalt_session::{ConfiguredNeeds, Move, Outbox, OutcomeHandler, Plugin, Rebalance, Score, Setup, ShapeRange};
use basalt_usage::Meter;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::NAME;
use crate::round::Round;
use crate::settings::Settings;

/// Outweighs the scores that pack nodes, which would send a moved pod straight back.
const RELIEVED_SCORE: f64 = -10_000.0;

#[derive(Clone)]
struct Rescheduling {
    settings: Settings,
    meter: Meter,
    /// `enabledVictim`.
    evicts: bool,
    /// `None` before the first cycle.
    next_round: Option<Time>,
    round: Option<Round>,
    /// The nodes that pods were moved off, each with the time until which its mean load still shows them.
    relieved: FxHashMap<Text, Time>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let settings = Settings::read(setup.arguments)?;
    Ok(Box::new(Rescheduling {
        meter: Meter::new(NAME, &setup.policy.metrics, settings.window)?,
        settings,
        evicts: setup.switches.victim,
        next_round: None,
        round: None,
        relieved: FxHashMap::default(),
    }))
}

basalt_session::plugin!(Rescheduling);

impl Rebalance for Rescheduling {
    fn candidates(&mut self, model: &Model, out: &mut Outbox) -> Vec<Move> {
        if !self.evicts || !self.meter.has_source() {
            return Vec::new();
        }
        if self.next_round.is_none_or(|due| due <= model.now) {
            if self.next_round.is_some() {
                self.meter.ask(model, out);
            }
            out.wake_at(*self.next_round.insert(model.now + self.settings.interval));
            for (name, _) in self.relieved.extract_if(|_, until| *until <= model.now) {
                if let Some(node) = model.node_named(&name) {
                    out.rescore(node);
                }
            }
        }
        match self.round.as_mut().and_then(|round| round.next_move(model)) {
            Some(next) => {
                out.wake_at(model.now);
                vec![next]
            }
            None => {
                self.round = None;
                Vec::new()
            }
        }
    }
}

impl OutcomeHandler for Rescheduling {
    fn evicted(&mut self, model: &Model, task: TaskId, cause: EvictionCause, out: &mut Outbox) {
        let task = &model.tasks[task];
        if let (EvictionCause::Shuffle, Some(round), Some(node)) = (cause, &mut self.round, task.assigned)
            && round.moved(task)
        {
            self.relieved.insert(model.nodes[node].name.clone(), model.now + self.settings.window);
            out.rescore(node);
        }
    }

    fn replied(&mut self, model: &Model, ticket: Ticket, result: &Result<Value, String>, _: &mut Outbox) {
        if !self.meter.hear(model, ticket, result) || self.meter.is_waiting() || result.is_err() {
            return;
        }
        let nodes = model.nodes.values().filter(|node| node.spec.is_ours() && !self.relieved.contains_key(&node.name));
        let loads = nodes.filter_map(|node| {
            let [cpu, memory] = self.meter.load(node, model.now);
            Some((node, [cpu?, memory?]))
        });
        self.round = Some(Round::new(model, &self.settings, loads.collect()));
    }
}

impl Score for Rescheduling {
    fn highest_score(&self, shapes: &ShapeRange, node: &Node) -> f64 {
        self.score(&shapes.least, node)
    }

    fn score(&self, _: &Shape, node: &Node) -> f64 {
        if self.relieved.contains_key(&node.name) { RELIEVED_SCORE } else { 0.0 }
    }

    fn score_basis(&self, node: &Node) -> u64 {
        self.relieved.contains_key(&node.name).into()
    }
}

impl ConfiguredNeeds for Rescheduling {
    fn rights(&self) -> Vec<Right> {
        self.meter.rights()
    }
}
