//! The plugin's state, and its hooks.

mod cycle;
mod events;
mod placing;
mod report;

use std::cell::RefCell;
use std::collections::BTreeSet;

use basalt_api::{PolicyError, Text, Ticket, Time, WriteError};
use basalt_model::{Change, Model, NodeId, TaskId};
use basalt_session::{
    CycleHooks, EventHandler, Horizon, Outbox, OutcomeHandler, Plugin, PreBind, PreFilter, Probes, QueueingHint,
    Readiness, Setup, Verdict,
};
use rustc_hash::FxHashMap;

use crate::NAME;
use crate::claim::{ClaimKey, Plan};
use crate::demand::Demand;
use crate::inventory::Inventory;
use crate::ledger::Ledger;
use crate::needs::Classes;
use crate::occupancy::{Counted, Occupancy};
use crate::packing::{Appetite, Experience, Packing};
use crate::selector::Selectors;
use crate::shares::Supply;
use crate::taints::TaintRules;

#[derive(Clone, Default)]
pub(crate) struct Devices {
    pub(crate) inventory: Inventory,
    pub(crate) classes: Classes,
    pub(crate) taints: TaintRules,
    pub(crate) ledger: Ledger,
    pub(crate) pack_weight: f64,
    /// Rises with every change that could make a node fit, and that is not on that node.
    pub(crate) epoch: u64,
    /// The unused claims whose allocation kept a pod off a node in this cycle.
    pub(crate) confining: RefCell<BTreeSet<ClaimKey>>,
    experience: Experience,
    selectors: Selectors,
    supply: Supply,
    classes_changed: bool,
    /// The plans of tasks that may be unplaced only for a moment, for when they return.
    shelved: FxHashMap<ClaimKey, Plan>,
    /// The claim of each write that awaits its answer.
    tickets: FxHashMap<u64, ClaimKey>,
    /// When claims that failed to be written are looked at again.
    retries: BTreeSet<(Time, ClaimKey)>,
    /// The idle claims that still count as free soon, by since when.
    idle: BTreeSet<(Time, ClaimKey)>,
    /// The one timer that is set for them.
    alarm: Time,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    // The search is bounded by steps instead, so that it decides alike on every machine.
    setup.arguments.integer("dynamicresources.filterTimeoutSeconds", 0)?;
    let pack_weight = setup.arguments.weight("dynamicresources.packWeight", 0)? as f64;
    Ok(Box::new(Devices { pack_weight, ..Devices::default() }))
}

/// A device that several nodes reach has appeared or come free.
pub(crate) fn roaming_hint() -> QueueingHint {
    QueueingHint::new("ResourceSlice", NAME)
}

impl Devices {
    pub(crate) fn occupancy<'a>(&'a self, model: &'a Model, counted: Counted) -> Occupancy<'a> {
        Occupancy { model, ledger: &self.ledger, inventory: &self.inventory, counted, kept: &[], own: None }
    }

    /// Whether the claim's devices exist, and have room for it beside the other claims that count.
    fn has_room(&self, model: &Model, key: &ClaimKey, counted: Counted) -> bool {
        let allocation = self.ledger.get(key).and_then(|claim| claim.allocation());
        let results = allocation.into_iter().flat_map(|allocation| &allocation.devices.results);
        Occupancy { own: Some(key), ..self.occupancy(model, counted) }.has_room_for(results)
    }

    /// Whether a nominated pod waits for what the claim has.
    pub(crate) fn is_promised_away(&self, model: &Model, key: &ClaimKey) -> bool {
        let devices = self.ledger.get(key).into_iter().flat_map(|claim| &claim.booked);
        let mut neighbours = devices.flat_map(|device| self.ledger.neighbours(&self.inventory, device));
        neighbours
            .any(|(other, claim)| other != key && claim.plan.is_some() && !self.has_room(model, other, Counted::All))
    }
}

basalt_session::plugin!(Devices);

impl PreBind for Devices {
    fn concerns(&self, model: &Model, task: TaskId) -> bool {
        !model.tasks[task].devices().is_empty()
    }

    fn prepare(&mut self, model: &Model, task: TaskId, out: &mut Outbox) -> Readiness {
        self.reserve(model, task, out).unwrap_or_else(Readiness::Failed)
    }

    fn abandon(&mut self, model: &Model, task: TaskId, _: &mut Outbox) {
        self.give_up(model, task);
    }

    fn recover(&self, model: &Model, task: TaskId) -> Option<NodeId> {
        self.node_in_reservations(model, &model.tasks[task])
    }
}

impl EventHandler for Devices {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        let has_claims = |task: TaskId| !model.tasks[task].devices().is_empty();
        match change {
            Change::Placed(task, node) if has_claims(task) => self.placed(model, task, node),
            Change::Unplaced(task, node) if has_claims(task) => self.unplaced(model, task, node, out),
            Change::TaskAdded(task) if has_claims(task) => self.task_added(model, task),
            Change::TaskRemoving(task) if has_claims(task) => self.task_removing(model, task),
            Change::DemandChanged(task) if has_claims(task) && model.tasks[task].assigned.is_none() => {
                self.give_up(model, task);
            }
            Change::NodeChanged { node, .. } => self.inventory.forget_node(node),
            Change::Doubt(kind) if crate::KINDS.contains(&kind) => self.doubt_changed(model, out),
            Change::Object { old, new } => self.object_changed(model, old, new, out),
            _ => {}
        }
    }
}

impl CycleHooks for Devices {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.shelved.clear();
        self.take_stock(model, out);
        self.review_claims(model, out);
        self.watch_idle_claims(model, out);
        if self.pack_weight > 0.0 {
            let mut experience = std::mem::take(&mut self.experience);
            experience.learn(model, &self.occupancy(model, Counted::All));
            self.experience = experience;
        }
    }

    fn close(&mut self, model: &Model, out: &mut Outbox) {
        self.write_claims(model, out);
    }
}

impl OutcomeHandler for Devices {
    fn written(&mut self, model: &Model, ticket: Ticket, result: &Result<Text, WriteError>, out: &mut Outbox) {
        if ticket.issuer == NAME {
            self.answered(model, ticket.number, result, out);
        }
    }
}

impl PreFilter for Devices {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let mut appetite = Appetite::default();
        if !model.tasks[task].devices().is_empty() {
            match Demand::of(self, model, task, horizon) {
                Ok(demand) => {
                    appetite = demand.appetite();
                    probes.add(demand);
                }
                Err(verdict) => return verdict,
            }
        }
        if self.pack_weight > 0.0 && self.inventory.has_local() {
            probes.add(Packing {
                occupancy: self.occupancy(model, Counted::All),
                experience: &self.experience,
                weight: self.pack_weight,
                request: model.tasks[task].request(),
                appetite,
            });
        }
        Verdict::Fits
    }
}
