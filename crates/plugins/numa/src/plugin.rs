//! Keeps a ledger for each node whose kubelet aligns CPUs.

use std::collections::BTreeSet;

use basalt_api::{Labels, Notice, Object, PolicyError, Text, Time};
use basalt_model::{Change, Model, Node, TaskId};
use basalt_session::{Binder, CycleHooks, EventHandler, Horizon, Outbox, Plugin, Readiness, Setup};
use rustc_hash::FxHashMap;

use crate::NUMATOPOLOGY;
use crate::kubelet::Demand;
use crate::ledger::{Ledger, PREDICTION, Prediction, Resident};
use crate::report::Report;

#[derive(Clone, Default)]
pub(crate) struct NumaAware {
    pub(crate) weight: f64,
    /// By the node's name.
    pub(crate) ledgers: FxHashMap<Text, Ledger>,
    /// The nodes whose report cannot be read.
    pub(crate) unreadable: BTreeSet<Text>,
    /// The nodes whose report has changed.
    outdated: BTreeSet<Text>,
    /// The pods that get CPUs of their own.
    pub(crate) pods: FxHashMap<TaskId, Pinned>,
    placements: u64,
}

#[derive(Clone)]
pub(crate) struct Pinned {
    pub(crate) demand: Demand,
    prediction: Option<Prediction>,
    /// Planned pods are bound, and so admitted, in the order in which they were placed. `None` while it waits.
    placed_as: Option<u64>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(NumaAware { weight: setup.arguments.weight("weight", 1)? as f64, ..NumaAware::default() }))
}

basalt_session::plugin!(NumaAware);

impl NumaAware {
    /// In the order of their admission.
    pub(crate) fn residents<'a>(&'a self, model: &'a Model, node: &Node) -> Vec<Resident<'a>> {
        let resident = |id: &TaskId| {
            let Pinned { demand, prediction, .. } = self.pods.get(id)?;
            Some(Resident { id: *id, task: &model.tasks[*id], demand, prediction: prediction.as_ref() })
        };
        let mut residents: Vec<Resident<'_>> = node.tasks.iter().filter_map(resident).collect();
        residents.sort_by_key(|it| (it.task.running_since().unwrap_or(Time::MAX), self.pods[&it.id].placed_as));
        residents
    }

    fn read_report(&mut self, model: &Model, name: Text, out: &mut Outbox) {
        let was_unreadable = self.unreadable.remove(&name);
        let report = match model.objects.get(NUMATOPOLOGY, "", &name) {
            Some(object @ Object::Custom(custom)) => Report::read(custom).unwrap_or_else(|error| {
                if !was_unreadable {
                    let message = format!("{error}, so the node takes no pod that gets CPUs of its own");
                    out.notice(Notice::warning(object.reference(), "InvalidTopology", message));
                }
                self.unreadable.insert(name.clone());
                None
            }),
            _ => None,
        };
        if model.objects.undecodable(NUMATOPOLOGY).any(|(object, _)| object.name == name) {
            self.unreadable.insert(name.clone());
        }
        let is_same = report.as_ref() == self.ledgers.get(&name).map(|ledger| &ledger.report);
        if is_same && was_unreadable == self.unreadable.contains(&name) {
            return;
        }
        let (node, earlier) = (model.node_named(&name), self.ledgers.remove(&name));
        if let Some(report) = report {
            let residents = node.map(|node| self.residents(model, &model.nodes[node])).unwrap_or_default();
            let ledger = Ledger::new(report, &residents, earlier.as_ref());
            self.ledgers.insert(name, ledger);
        }
        if let Some(node) = node {
            out.refilter(node);
        }
    }
}

impl EventHandler for NumaAware {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        match change {
            Change::TaskAdded(id) => {
                let pod = &model.tasks[id].template;
                let demand = Demand::of(&pod.sizing);
                if !demand.is_empty() {
                    let prediction = pod.annotations.get(PREDICTION).and_then(|text| serde_json::from_str(text).ok());
                    self.pods.insert(id, Pinned { demand, prediction, placed_as: None });
                }
            }
            Change::TaskRemoving(id) => _ = self.pods.remove(&id),
            Change::Placed(id, node) => {
                let Some(pod) = self.pods.get_mut(&id) else { return };
                self.placements += 1;
                pod.placed_as.get_or_insert(self.placements);
                if let Some(ledger) = self.ledgers.get_mut(&model.nodes[node].name) {
                    ledger.recognise(&model.tasks[id].uid);
                }
            }
            Change::Unplaced(id, _) if !model.tasks[id].lifted => {
                if let Some(pod) = self.pods.get_mut(&id) {
                    pod.placed_as = None;
                }
            }
            Change::Object { old, new } => {
                if let Some(object) = new.or(old).filter(|object| object.kind() == NUMATOPOLOGY) {
                    self.outdated.insert(object.metadata().name.clone());
                }
            }
            Change::Doubt(kind) if kind == NUMATOPOLOGY => {
                self.outdated.extend(self.unreadable.iter().cloned());
                self.outdated.extend(model.objects.undecodable(kind).map(|(object, _)| object.name.clone()));
            }
            _ => {}
        }
    }
}

impl CycleHooks for NumaAware {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        for name in std::mem::take(&mut self.outdated) {
            self.read_report(model, name, out);
        }
    }
}

impl Binder for NumaAware {
    fn may_bind(&self, _: &Model, _: TaskId) -> Readiness {
        Readiness::Ready
    }

    fn binding(&mut self, model: &Model, id: TaskId, annotations: &mut Labels, _: &mut Outbox) {
        let (Some(pod), Some(node)) = (self.pods.get_mut(&id), model.tasks[id].assigned) else { return };
        // One that was copied from another pod means nothing.
        pod.prediction = None;
        let node = &model.nodes[node];
        let Some(ledger) = self.ledgers.get(&node.name) else { return };
        let layout = ledger.layout(&self.residents(model, node), Horizon::Now);
        let Some((_, cpus)) = layout.held.iter().find(|(holder, _)| *holder == id) else { return };
        let prediction = Prediction { cpus: cpus.to_vec(), free: ledger.report.free_list.clone() };
        annotations.insert(PREDICTION, serde_json::json!(prediction).to_string());
        if let Some(pod) = self.pods.get_mut(&id) {
            pod.prediction = Some(prediction);
        }
    }
}
