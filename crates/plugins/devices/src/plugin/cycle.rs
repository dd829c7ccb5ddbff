//! The work at the start and the end of a cycle, on what changed since the last one.

use std::collections::BTreeSet;
use std::mem;

use basalt_model::{Model, Resources, TaskId};
use basalt_session::{Outbox, RELEASE_PATIENCE};

use super::Devices;
use crate::claim::{Claim, ClaimKey};
use crate::occupancy::Counted;
use crate::packing::Appetite;
use crate::shares;
use crate::writes::Standing;

impl Devices {
    pub(super) fn take_stock(&mut self, model: &Model, out: &mut Outbox) {
        let mut refreshed = self.inventory.refresh(model);
        for home in &refreshed.homes {
            match home {
                Some(name) => {
                    if let Some(node) = model.node_named(name) {
                        out.refilter(node);
                    }
                }
                None => self.announce_roaming(out),
            }
        }
        if mem::take(&mut self.classes_changed) {
            refreshed.pools.extend(self.inventory.pool_keys().cloned());
        }
        if refreshed.pools.is_empty() {
            return;
        }
        let recount = self.supply.recount(refreshed.pools.iter(), &self.inventory, &self.classes);
        out.supply(&recount.change);
        if recount.reprices {
            let is_affected = |claim: &Claim| {
                claim.stored_allocation().is_none()
                    || claim.booked.iter().any(|it| refreshed.pools.contains(&(it.driver.clone(), it.pool.clone())))
            };
            let affected = self.ledger.all().filter(|(_, claim)| is_affected(claim));
            let keys: Vec<ClaimKey> = affected.map(|(key, _)| key.clone()).collect();
            self.ledger.to_review.extend(keys);
        }
    }

    pub(super) fn review_claims(&mut self, model: &Model, out: &mut Outbox) {
        let keys = mem::take(&mut self.ledger.to_review);
        let mut users: BTreeSet<TaskId> = BTreeSet::new();
        let mut unserved: BTreeSet<TaskId> = BTreeSet::new();
        for key in keys {
            let Some(claim) = self.ledger.get_mut(&key) else { continue };
            let since = claim.is_idle(model).then(|| claim.idle_since.unwrap_or(model.now));
            if let Some(before) = mem::replace(&mut claim.idle_since, since) {
                self.idle.remove(&(before, key.clone()));
            }
            if let Some(since) = since {
                self.idle.insert((since, key));
            }
            if let Some(plan) = &mut claim.plan {
                plan.is_firm = true;
            }
            claim.payers = shares::payers(model, claim);
            users.extend(&claim.users);
            if let Some(user) = claim.users.first().filter(|_| self.pack_weight > 0.0 && claim.object.is_some()) {
                claim.appetite = Appetite::of(&claim.needs, &self.supply.cost(claim, &self.inventory, &self.classes));
                if !mem::replace(&mut claim.has_arrived, true) {
                    self.experience.arrived(&model.tasks[*user], claim.appetite);
                }
            }
            if claim.allocation().is_none() {
                unserved.extend(&claim.placed);
            }
        }
        // Such as a nominated pod that was restored before its claims or the slices were known.
        for (task, node) in unserved.into_iter().filter_map(|task| Some((task, model.tasks[task].node()?))) {
            self.plan_ahead(model, task, node);
            out.rescore(node);
        }
        for id in users {
            let task = &model.tasks[id];
            let claims = ClaimKey::all_of(task).filter_map(|key| self.ledger.get(&key));
            let mut surcharge = Resources::ZERO;
            for claim in claims.filter(|claim| claim.payers.binary_search(&id).is_ok()) {
                surcharge += &self.supply.cost(claim, &self.inventory, &self.classes);
            }
            if task.charge().clone() - task.request() != surcharge {
                out.surcharge(id, surcharge);
            }
        }
    }

    pub(super) fn write_claims(&mut self, model: &Model, out: &mut Outbox) {
        let confining = self.confining.take();
        let mut keys = mem::take(&mut self.ledger.to_write);
        keys.extend(confining.iter().cloned());
        while self.retries.first().is_some_and(|(due, _)| *due <= model.now) {
            keys.extend(self.retries.pop_first().map(|(_, key)| key));
        }
        for key in keys {
            let is_planned = self.ledger.get(&key).is_some_and(|claim| claim.plan.is_some());
            let standing = if is_planned && !self.has_room(model, &key, Counted::Written) {
                Standing::Contested
            } else if confining.contains(&key) {
                Standing::Confining
            } else {
                Standing::Clear
            };
            // A write holds only devices that the claim has already, so the books stay as they are.
            let Some(claim) = self.ledger.get_mut(&key) else { continue };
            if let Some(write) = claim.next_write(model, standing) {
                if let Some(ticket) = write.ticket {
                    self.tickets.insert(ticket.number, key);
                }
                out.write(write);
            }
        }
    }

    /// Jobs that count on a claim being deallocated must look again once it is found to be stuck.
    pub(super) fn watch_idle_claims(&mut self, model: &Model, out: &mut Outbox) {
        while let Some((since, key)) = self.idle.first() {
            let stuck_at = *since + RELEASE_PATIENCE;
            if stuck_at > model.now && self.ledger.get(key).is_some() {
                if self.alarm <= model.now {
                    self.alarm = stuck_at;
                    out.wake_at(stuck_at);
                }
                return;
            }
            self.idle.pop_first();
        }
    }
}
