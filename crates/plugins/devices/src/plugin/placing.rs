//! Chooses devices as tasks are placed, forgets them as tasks are unplaced, and readies them for a bind.

use std::rc::Rc;

use basalt_api::AllocationResult;
use basalt_model::{Model, NodeId, TaskId};
use basalt_session::{Horizon, Outbox, Readiness, Reason};

use super::Devices;
use crate::NAME;
use crate::allocation::{is_available_on, taken_by};
use crate::claim::ClaimKey;
use crate::demand::Demand;
use crate::inventory::DeviceId;
use crate::search::SHORTAGE;

type Plans = Vec<(ClaimKey, Rc<AllocationResult>)>;

impl Devices {
    pub(super) fn placed(&mut self, model: &Model, task: TaskId, node: NodeId) {
        for key in ClaimKey::all_of(&model.tasks[task]) {
            self.ledger.change(&key, |claim| _ = claim.placed.insert(task));
        }
        self.plan_ahead(model, task, node);
    }

    /// Takes devices that are free, or else those that victims are giving up. A task that was restored on its
    /// nominated node may find neither.
    pub(super) fn plan_ahead(&mut self, model: &Model, task: TaskId, node: NodeId) {
        if !model.tasks[task].is_bound() && !self.plan(model, task, node, Horizon::Now) {
            self.plan(model, task, node, Horizon::Soon);
        }
    }

    /// Gives devices to those of the task's claims that have none, to all or to none of them.
    fn plan(&mut self, model: &Model, task: TaskId, node: NodeId, horizon: Horizon) -> bool {
        let Ok(demand) = Demand::of(self, model, task, horizon) else { return false };
        let chosen = || {
            let chosen = demand.choose(&model.nodes[node])?;
            Some(chosen.into_iter().map(|(key, allocation)| (key, Rc::new(allocation))).collect())
        };
        let Some(plans) = self.shelved_plans(model, &demand, node).or_else(chosen) else { return false };
        for (key, plan) in plans {
            self.shelved.remove(&key);
            self.ledger.change(&key, |claim| claim.plan = Some(plan));
        }
        true
    }

    /// Tasks are put back in any order, and choosing afresh could take what another of them needs.
    fn shelved_plans(&self, model: &Model, demand: &Demand<'_>, node: NodeId) -> Option<Plans> {
        let mut taken: Vec<DeviceId> = Vec::new();
        let still_good = |key: &ClaimKey| {
            let plan = self.shelved.get(key).filter(|plan| is_available_on(plan, &model.nodes[node]))?;
            let free = taken_by(plan).all(|device| demand.is_free(&device) && !taken.contains(&device));
            taken.extend(taken_by(plan));
            free.then(|| (key.clone(), plan.clone()))
        };
        demand.open_claims().map(still_good).collect()
    }

    pub(super) fn unplaced(&mut self, model: &Model, id: TaskId, node: NodeId, out: &mut Outbox) {
        let task = &model.tasks[id];
        for key in ClaimKey::all_of(task) {
            let (mut plan, mut vacated, mut shared) = (None, Vec::new(), false);
            self.ledger.change(&key, |claim| {
                claim.placed.remove(&id);
                shared = claim.users.len() > 1;
                if claim.placed.is_empty() {
                    (plan, vacated) = (claim.plan.take(), claim.booked.clone());
                }
                if !task.lifted {
                    claim.writer.give_up(task);
                }
            });
            // Planned devices are free now, and allocated ones soon.
            self.announce(model, &vacated, Some(node), out);
            if shared {
                out.raise(key.topic());
            }
            self.shelved.extend(plan.filter(|_| task.lifted).map(|plan| (key, plan)));
        }
    }

    /// What was written for the task is taken back when the cycle closes, unless it has a node again by then.
    pub(super) fn give_up(&mut self, model: &Model, task: TaskId) {
        let task = &model.tasks[task];
        for key in ClaimKey::all_of(task) {
            self.ledger.change(&key, |claim| claim.writer.give_up(task));
        }
    }

    /// The writes go out when the cycle closes, so that the pods that share a claim share them too.
    pub(super) fn reserve(&mut self, model: &Model, id: TaskId, out: &mut Outbox) -> Result<Readiness, Reason> {
        let task = &model.tasks[id];
        let node = task.assigned.ok_or_else(|| Reason::new(NAME, SHORTAGE))?;
        for key in ClaimKey::all_of(task) {
            if self.is_outdated(&key) {
                self.change(model, &key, out, |claim| claim.plan = None);
            }
        }
        let planned = self.plan(model, id, node, Horizon::Now);
        let verdict = Demand::of(self, model, id, Horizon::Now)
            .map_or_else(|verdict| verdict, |demand| demand.check_settled(&model.nodes[node]));
        if let Some(reason) = verdict.into_reason().or_else(|| (!planned).then(|| Reason::new(NAME, SHORTAGE))) {
            return Err(reason);
        }
        let mut readiness = Readiness::Ready;
        for key in ClaimKey::all_of(task) {
            let mut wanted = Ok(true);
            self.ledger.change(&key, |claim| wanted = claim.writer.want(task).map(|()| claim.is_ready_for(task)));
            let refused =
                |error| Reason::text(NAME, format!("resourceclaim \"{}\" cannot be written: {error}", key.name));
            if !wanted.map_err(refused)? {
                readiness =
                    Readiness::Waiting(Reason::naming(NAME, "resourceclaim \"{}\" is being reserved", key.name));
            }
        }
        Ok(readiness)
    }

    /// Whether the claim's plan is not written yet, and has a device that is gone or that another claim has.
    fn is_outdated(&self, key: &ClaimKey) -> bool {
        let unwritten = self.ledger.get(key).filter(|claim| claim.written_allocation().is_none());
        unwritten.is_some_and(|claim| {
            claim.booked.iter().any(|id| self.inventory.get(id).is_none()) || self.ledger.rivals(key).next().is_some()
        })
    }
}
