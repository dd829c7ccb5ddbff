//! Keeps pods off failing nodes and out of maintenance windows.

mod avoidance;
mod evidence;
mod failure;
mod faults;
mod maintenance;
mod records;
mod report;
mod settings;

use basalt_api::{Labels, Time};
use basalt_model::{Change, Model, Node, Shape, TaskId, fingerprint};
use basalt_session::{
    Binder, Classify, CycleHooks, EventHandler, Filter, Horizon, Outbox, PreFilter, Probes, Readiness, Reason,
    Registration, Remember, Verdict,
};
use serde_json::Value;

use crate::avoidance::Avoidance;
use crate::faults::Faults;
pub use crate::maintenance::MAINTENANCE;
use crate::maintenance::Maintenance;
use crate::settings::Settings;

const NAME: &str = "nodehealth";

pub const PLUGINS: &[Registration] = &[Registration {
    annotations: &[MAINTENANCE],
    ..Registration::new(&[NAME], |setup| {
        let settings = Settings::read(setup.arguments)?;
        Ok(Box::new(NodeHealth { settings, faults: Faults::default(), maintenance: Maintenance::default() }))
    })
}];

#[derive(Clone)]
struct NodeHealth {
    settings: Settings,
    faults: Faults,
    maintenance: Maintenance,
}

basalt_session::plugin!(NodeHealth);

impl EventHandler for NodeHealth {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        match change {
            Change::TaskEnding { task, failure } => self.faults.note_ending(model, task, failure),
            Change::NodeChanged { node, before } => {
                let node = &model.nodes[node];
                self.faults.note_readiness(node, before);
                if before.annotations.get(MAINTENANCE) != node.spec.annotations.get(MAINTENANCE) {
                    self.maintenance.outdate(node.id);
                }
            }
            _ => {}
        }
    }
}

impl CycleHooks for NodeHealth {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.faults.weigh(model, &self.settings, out);
        self.maintenance.refresh(model, out);
    }
}

impl Filter for NodeHealth {
    fn accepts(&self, _: &Shape, node: &Node) -> Result<(), Reason> {
        if self.faults.records.is_closed(&node.name) {
            return Err(Reason::fixed(NAME, "node(s) were closed after failing pods"));
        }
        Ok(())
    }

    fn filter_reads_requests(&self) -> bool {
        false
    }
}

impl PreFilter for NodeHealth {
    fn probe<'a>(&'a self, model: &'a Model, id: TaskId, _: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let (task, Faults { records, evidence, .. }) = (&model.tasks[id], &self.faults);
        self.maintenance.probe(model, task, probes);
        let Some(job) = model.job_of(id) else { return Verdict::Fits };
        let refusing = evidence.refusing(&job.key);
        if !records.is_empty() || !refusing.is_empty() {
            let namespace = Some(task.namespace()).filter(|namespace| records.suspects_any(namespace));
            let is_large = job.spec.min_member >= self.settings.large_gang;
            let recent_fault = if is_large { 100.0 * self.settings.weight } else { 0.0 };
            probes.add(Avoidance { records, refusing, namespace, recent_fault });
        }
        Verdict::Fits
    }
}

impl Classify for NodeHealth {
    fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        if self.maintenance.is_empty() {
            return None;
        }
        model.expected_end(&model.tasks[task], Time::default()).map(fingerprint)
    }
}

impl Binder for NodeHealth {
    fn may_bind(&self, _: &Model, _: TaskId) -> Readiness {
        Readiness::Ready
    }

    fn binding(&mut self, model: &Model, task: TaskId, _: &mut Labels, _: &mut Outbox) {
        self.faults.note_bind(model, task);
    }
}

impl Remember for NodeHealth {
    fn revision(&self) -> u64 {
        self.faults.records.revision
    }

    fn save(&self, _: &Model) -> Value {
        self.faults.records.save()
    }

    fn restore(&mut self, model: &Model, saved: &Value, out: &mut Outbox) -> Result<(), String> {
        self.faults.records.restore(model, saved, out)
    }
}
