//! Keeps each node's load, and judges the node by it.

use std::time::Duration;

use basalt_api::{PolicyError, Right, Sample, Ticket, Time};
use basalt_model::{Change, Model, Node, NodeId, Shape};
use basalt_session::{
    ConfiguredNeeds, CycleHooks, EventHandler, Filter, Outbox, OutcomeHandler, Plugin, Reason, Report, Score, Setup,
    ShapeRange,
};
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::settings::Settings;
use crate::{MEASURED, Meter, NAME};

const WINDOW: Duration = Duration::from_secs(600);
const FULL_MARKS: f64 = 100.0;
const TOO_BUSY: [&str; 2] =
    ["node(s) had a CPU load above the threshold", "node(s) had a memory load above the threshold"];

#[derive(Clone)]
struct Usage {
    settings: Settings,
    meter: Meter,
    next_question: Time,
    /// When the loads were last brought up to date.
    as_of: Time,
    /// Only the nodes that have some measurement.
    loads: FxHashMap<NodeId, Load>,
}

#[derive(Clone, Copy, PartialEq)]
struct Load {
    measured: [Option<f64>; 2],
    /// From 0 to 1, with the pods that the measurements do not show yet.
    expected: f64,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Usage {
        settings: Settings::read(setup.arguments)?,
        meter: Meter::new(NAME, &setup.policy.metrics, WINDOW)?,
        next_question: Time::default(),
        as_of: Time::default(),
        loads: FxHashMap::default(),
    }))
}

basalt_session::plugin!(Usage);

impl Usage {
    fn refresh(&mut self, model: &Model, out: &mut Outbox) {
        self.as_of = model.now;
        for node in model.nodes.values() {
            let measured = self.meter.load(node, model.now);
            let load =
                (measured != [None; 2]).then(|| Load { measured, expected: self.expected(model, node, measured) });
            let before = match load {
                Some(load) => self.loads.insert(node.id, load),
                None => self.loads.remove(&node.id),
            };
            if self.excess(before.as_ref()) != self.excess(load.as_ref()) {
                out.refilter(node.id);
            } else if before.map(|load| load.expected) != load.map(|load| load.expected) {
                out.rescore(node.id);
            }
        }
    }

    /// The first resource whose load is above its threshold.
    fn excess(&self, load: Option<&Load>) -> Option<usize> {
        let mut measured = load?.measured.iter().zip(self.settings.thresholds);
        measured.position(|(part, threshold)| part.is_some_and(|part| part > threshold / 100.0))
    }

    /// A resource with no measurement counts as full.
    fn expected(&self, model: &Model, node: &Node, measured: [Option<f64>; 2]) -> f64 {
        let mut unseen = [0.0; 2];
        for task in node.tasks.iter().map(|task| &model.tasks[*task]) {
            // The mean over the window shows as much of a pod as the pod has run of the window.
            let age = task.running_since().map_or(Duration::ZERO, |start| self.as_of.since(start));
            let hidden = (1.0 - age.div_duration_f64(self.meter.window)).max(0.0);
            for (sum, estimate) in unseen.iter_mut().zip(self.settings.estimate(&task.template)) {
                *sum += hidden * estimate;
            }
        }
        let weights = self.settings.resource_weights;
        let with_risk = |factor: f64| {
            let part = |index: usize| {
                let size = node.spec.allocatable.approximate(&MEASURED[index]).max(1.0);
                (measured[index].unwrap_or(1.0) + factor * unseen[index] / size).min(1.0)
            };
            (weights[0] * part(0) + weights[1] * part(1)) / (weights[0] + weights[1]).max(1.0)
        };
        let plain = with_risk(1.0);
        if plain >= self.settings.risk_threshold { with_risk(self.settings.risk_factor) } else { plain }
    }
}

impl EventHandler for Usage {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        let (Change::Placed(_, id) | Change::Unplaced(_, id) | Change::NodeChanged { node: id, .. }) = change else {
            return;
        };
        let Some(&Load { measured, .. }) = self.loads.get(&id) else { return };
        let node = &model.nodes[id];
        if node.spec.exists {
            self.loads.insert(id, Load { measured, expected: self.expected(model, node, measured) });
        } else {
            self.loads.remove(&id);
        }
    }
}

impl CycleHooks for Usage {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        if self.meter.has_source() && self.next_question <= model.now {
            self.meter.ask(model, out);
            self.next_question = model.now + self.meter.interval;
            out.wake_at(self.next_question);
        }
    }
}

impl OutcomeHandler for Usage {
    fn replied(&mut self, model: &Model, ticket: Ticket, result: &Result<Value, String>, out: &mut Outbox) {
        if self.meter.hear(model, ticket, result) {
            self.refresh(model, out);
        }
    }
}

impl Filter for Usage {
    fn accepts(&self, _: &Shape, node: &Node) -> Result<(), Reason> {
        self.excess(self.loads.get(&node.id)).map_or(Ok(()), |resource| Err(Reason::fixed(NAME, TOO_BUSY[resource])))
    }

    fn filter_reads_requests(&self) -> bool {
        false
    }
}

impl Score for Usage {
    fn highest_score(&self, shapes: &ShapeRange, node: &Node) -> f64 {
        self.score(&shapes.least, node)
    }

    fn score(&self, _: &Shape, node: &Node) -> f64 {
        self.loads.get(&node.id).map_or(0.0, |load| self.settings.weight * FULL_MARKS * (1.0 - load.expected))
    }

    fn score_basis(&self, node: &Node) -> u64 {
        self.loads.get(&node.id).map_or(1.0, |load| load.expected).to_bits()
    }
}

impl ConfiguredNeeds for Usage {
    fn rights(&self) -> Vec<Right> {
        self.meter.rights()
    }
}

impl Report for Usage {
    fn samples(&self, _: &Model, samples: &mut Vec<Sample>) {
        let values = [
            ("basalt_usage_measured_nodes", "Nodes with a fresh measurement of their load.", self.loads.len() as u64),
            ("basalt_usage_failed_queries_total", "Queries to the source of metrics that failed.", self.meter.failures),
        ];
        for (name, help, value) in values {
            samples.push(Sample { name, help, labels: Vec::new(), value: value as f64 });
        }
    }
}
