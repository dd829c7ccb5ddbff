//! Chooses devices as tasks are placed, forgets them as tasks are unplaced, and readies them for a bind.

use std::rc::Rc;

use basalt_api::DeviceRequestAllocationResult;
use basalt_model::{Model, Node, NodeId, State, Task, TaskId};
use basalt_session::{Horizon, Outbox, Readiness, Reason};

use super::Devices;
use crate::NAME;
use crate::allocation::{is_available_on, only_node};
use crate::claim::{ClaimKey, Plan, is_reserved_for};
use crate::demand::Demand;
use crate::occupancy::Counted;
use crate::search::SHORTAGE;
use crate::selector::all_select;

type Plans = Vec<(ClaimKey, Plan)>;

fn waiting_for(key: ClaimKey) -> Readiness {
    Readiness::Waiting(Reason::naming(NAME, "resourceclaim \"{}\" is being reserved", key.name))
}

impl Devices {
    pub(super) fn placed(&mut self, model: &Model, task: TaskId, node: NodeId) {
        for key in ClaimKey::all_of(&model.tasks[task]) {
            self.ledger.change(&key, |claim| _ = claim.placed.insert(task));
        }
        self.plan_ahead(model, task, node);
    }

    /// Takes the devices that the task had, or free ones, or else those that victims are giving up. A task that was
    /// restored on its nominated node may find none.
    pub(super) fn plan_ahead(&mut self, model: &Model, task: TaskId, node: NodeId) {
        if model.tasks[task].is_bound() {
            return;
        }
        let plans = self.shelved_plans(model, task, node).or_else(|| {
            let ever_fewer = [Counted::All, Counted::WithoutVictims, Counted::WithoutIdle];
            ever_fewer.into_iter().find_map(|counted| self.new_plans(model, task, node, counted))
        });
        self.adopt(plans.unwrap_or_default());
    }

    /// Devices for all of the task's claims that have none.
    fn new_plans(&self, model: &Model, task: TaskId, node: NodeId, counted: Counted) -> Option<Plans> {
        let chosen = Demand::of(self, model, task, Horizon::Now).ok()?.choose(&model.nodes[node], counted)?;
        let plan = |(key, allocation)| (key, Plan { allocation: Rc::new(allocation), is_firm: false });
        Some(chosen.into_iter().map(plan).collect())
    }

    /// Tasks return in any order, and choosing afresh could take what another of them needs.
    fn shelved_plans(&self, model: &Model, task: TaskId, node: NodeId) -> Option<Plans> {
        ClaimKey::all_of(&model.tasks[task]).find(|key| self.shelved.contains_key(key))?;
        let counted = if model.tasks[task].state == State::Nominated { Counted::WithoutIdle } else { Counted::All };
        let demand = Demand::of(self, model, task, Horizon::Now).ok()?;
        let shelved = |key: &ClaimKey| {
            let plan = self.shelved.get(key).filter(|plan| is_available_on(&plan.allocation, &model.nodes[node]))?;
            Some((key.clone(), plan.clone()))
        };
        let plans: Plans = demand.open_claims().map(shelved).collect::<Option<_>>()?;
        let results = plans.iter().flat_map(|(_, plan)| &plan.allocation.devices.results);
        demand.occupancy(counted).has_room_for(results).then_some(plans)
    }

    fn adopt(&mut self, plans: Plans) {
        for (key, plan) in plans {
            self.ledger.change(&key, |claim| claim.plan = Some(plan));
        }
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
                out.raise(key.hint());
            }
            if self.ledger.unreadable.contains(&key) {
                self.announce_roaming(out);
            }
            if let Some(plan) = plan.filter(|plan| task.lifted || plan.is_firm) {
                self.shelved.insert(key, plan);
            }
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
        if let Some(key) = self.awaited_claim(task) {
            return Ok(waiting_for(key));
        }
        let node = task.assigned.ok_or_else(|| Reason::new(NAME, SHORTAGE))?;
        for key in ClaimKey::all_of(task) {
            if self.has_lost_a_device(&key, task) {
                return Err(Reason::naming(NAME, "a device of resourceclaim \"{}\" is gone", key.name));
            }
            if self.is_outdated(model, &key, &model.nodes[node]) {
                self.change(model, &key, out, |claim| claim.plan = None);
            }
        }
        let plans = self.new_plans(model, id, node, Counted::All);
        let planned = plans.is_some();
        if let Some(plans) = plans.filter(|plans| !plans.is_empty()) {
            self.adopt(plans);
            out.rescore(node);
        }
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
                readiness = waiting_for(key);
            }
        }
        Ok(readiness)
    }

    /// A pod is asked about in every cycle, and until the answer to its write comes there is nothing to decide.
    fn awaited_claim(&self, task: &Task) -> Option<ClaimKey> {
        let mut awaited = None;
        for key in ClaimKey::all_of(task) {
            let claim = self.ledger.get(&key).filter(|claim| claim.writer.is_working_for(task))?;
            if claim.writer.awaited().is_some() && !claim.is_ready_for(task) {
                awaited = Some(key);
            }
        }
        awaited
    }

    /// Whether the claim's plan is not written yet, and its devices no longer serve it.
    fn is_outdated(&self, model: &Model, key: &ClaimKey, node: &Node) -> bool {
        let unwritten = self.ledger.get(key).filter(|claim| claim.written_allocation().is_none());
        let Some((claim, plan)) = unwritten.and_then(|claim| Some((claim, claim.planned_allocation()?))) else {
            return false;
        };
        let reachable = self.inventory.reachable(node);
        let serves = |result: &DeviceRequestAllocationResult| {
            let device = reachable.devices.iter().find(|device| device.id.is_in(result))?;
            let alternative = claim.needs.alternative(&result.request)?;
            let selectors = self.classes.get(&alternative.class)?.selectors.iter().chain(&alternative.selectors);
            let is_tainted = self.taints.repelling(device, &self.classes, &alternative.tolerations).next().is_some();
            Some(!is_tainted && all_select(selectors, device) == Ok(true))
        };
        !plan.devices.results.iter().all(|result| serves(result) == Some(true))
            || !self.has_room(model, key, Counted::Written)
    }

    /// Whether a device has left its pool since it was written into the claim for this task.
    fn has_lost_a_device(&self, key: &ClaimKey, task: &Task) -> bool {
        self.ledger.get(key).is_some_and(|claim| {
            claim.writer.is_working_for(task)
                && claim.written_allocation().is_some()
                && claim.ends_with_its_pods()
                && claim.booked.iter().any(|id| self.inventory.get(id).is_none())
        })
    }

    /// The node of a claim that is reserved for the waiting task.
    pub(super) fn node_in_reservations(&self, model: &Model, task: &Task) -> Option<NodeId> {
        ClaimKey::all_of(task).find_map(|key| {
            let claim = self.ledger.get(&key)?.object.as_deref().filter(|claim| is_reserved_for(claim, &task.uid))?;
            model.node_named(only_node(claim.status.allocation.as_ref()?)?)
        })
    }
}
