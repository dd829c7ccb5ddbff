//! Follows the cluster's objects and the answers to writes, and wakes whoever they may help.

use std::sync::Arc;

use basalt_api::{DeviceClass, Kind, Object, ResourceClaim, Text, WriteError};
use basalt_model::{Model, NodeId, TaskId};
use basalt_session::Outbox;

use super::{Devices, roaming_hint};
use crate::claim::{Claim, ClaimKey};
use crate::device::DeviceId;
use crate::needs::{Class, Needs};
use crate::taints::DEVICE_TAINT_RULE;

/// The old and the new object, if they are of that kind.
macro_rules! both {
    ($kind:ident, $old:expr, $new:expr) => {
        [$old, $new].map(|object| if let Some(Object::$kind(object)) = object { Some(object) } else { None })
    };
}

impl Devices {
    pub(super) fn object_changed(
        &mut self,
        model: &Model,
        old: Option<&Object>,
        new: Option<&Object>,
        out: &mut Outbox,
    ) {
        match new.or(old) {
            Some(Object::ResourceSlice(_)) => {
                let [old, new] = both!(ResourceSlice, old, new);
                self.inventory.replace(old, new);
            }
            Some(Object::DeviceClass(class)) => self.class_changed(&class.metadata.name, both!(DeviceClass, old, new)),
            Some(Object::ResourceClaim(claim)) => {
                let key = ClaimKey { namespace: claim.metadata.namespace.clone(), name: claim.metadata.name.clone() };
                self.claim_changed(model, &key, both!(ResourceClaim, old, new), out);
            }
            Some(object) if object.kind() == DEVICE_TAINT_RULE => {
                let [old, new] = both!(Custom, old, new);
                if old.map(|rule| &rule.body) == new.map(|rule| &rule.body) {
                    return;
                }
                if let Some(old) = old {
                    self.taints.remove(old);
                    self.announce_roaming(out);
                }
                if let Some(new) = new {
                    self.taints.insert(new, &mut self.selectors);
                }
            }
            _ => {}
        }
    }

    pub(super) fn doubt_changed(&mut self, model: &Model, out: &mut Outbox) {
        let unreadable = model.objects.undecodable(Kind::ResourceClaim);
        self.ledger.unreadable =
            unreadable.map(|(it, _)| ClaimKey { namespace: it.namespace.clone(), name: it.name.clone() }).collect();
        self.announce_roaming(out);
    }

    fn class_changed(&mut self, name: &Text, [old, new]: [Option<&Arc<DeviceClass>>; 2]) {
        if old.map(|class| &class.spec) == new.map(|class| &class.spec) {
            return;
        }
        self.classes.remove(name);
        if let Some(object) = new.cloned() {
            self.classes
                .insert(name.clone(), Class { selectors: self.selectors.intern(&object.spec.selectors), object });
        }
        self.classes_changed = true;
        self.epoch += 1;
    }

    fn claim_changed(
        &mut self,
        model: &Model,
        key: &ClaimKey,
        [old, new]: [Option<&Arc<ResourceClaim>>; 2],
        out: &mut Outbox,
    ) {
        let respecified = old.map(|claim| &claim.spec) != new.map(|claim| &claim.spec);
        let needs = respecified.then(|| new.map(|new| Needs::new(&new.spec.devices, &mut self.selectors)));
        let outlook = |claim: &Claim| (claim.ends_with_its_pods(), claim.is_free_soon(model));
        let (could_end, was_free_soon) = self.ledger.get(key).map_or((true, false), outlook);
        self.change(model, key, out, |claim| {
            claim.observe(new);
            if let Some(needs) = needs {
                (claim.needs, claim.plan) = (needs.unwrap_or_default(), None);
            }
        });
        // Its devices are still taken, but may have become worth evicting or waiting for.
        if let Some(claim) = self.ledger.get(key) {
            let (can_end, is_free_soon) = outlook(claim);
            if (can_end && !could_end) || (is_free_soon && !was_free_soon) {
                self.announce(model, &claim.booked.clone(), None, out);
            }
        }
    }

    pub(super) fn answered(&mut self, model: &Model, number: u64, result: &Result<Text, WriteError>, out: &mut Outbox) {
        let Some(key) = self.tickets.remove(&number) else { return };
        if self.ledger.get(&key).is_none_or(|claim| claim.writer.awaited() != Some(number)) {
            return;
        }
        self.change(model, &key, out, |claim| claim.answer(result, model.now));
        out.raise(key.hint());
        if let Some(end) = self.ledger.get(&key).and_then(|claim| claim.writer.paused_until) {
            self.retries.insert((end, key));
            out.wake_at(end);
        }
    }

    pub(super) fn task_added(&mut self, model: &Model, task: TaskId) {
        for key in ClaimKey::all_of(&model.tasks[task]) {
            self.ledger.change(&key, |claim| _ = claim.users.insert(task));
        }
    }

    pub(super) fn task_removing(&mut self, model: &Model, id: TaskId) {
        let task = &model.tasks[id];
        for key in ClaimKey::all_of(task) {
            self.ledger.change(&key, |claim| {
                claim.users.remove(&id);
                if task.is_bound() {
                    claim.writer.hand_over(task);
                }
            });
        }
    }

    /// Changes a claim, and tells of the devices that come free or are taken.
    pub(super) fn change(&mut self, model: &Model, key: &ClaimKey, out: &mut Outbox, change: impl FnOnce(&mut Claim)) {
        let released = self.ledger.change(key, change);
        self.announce(model, &released, None, out);
        let held = self
            .ledger
            .get(key)
            .filter(|_| self.pack_weight > 0.0)
            .and_then(|claim| claim.booked.iter().find_map(|id| model.node_named(self.inventory.get(id)?.home()?)));
        if let Some(node) = held {
            out.rescore(node);
        }
    }

    /// Wakes the jobs that could use the devices. A node that has changed anyway needs no word.
    pub(super) fn announce(&mut self, model: &Model, devices: &[DeviceId], changed: Option<NodeId>, out: &mut Outbox) {
        let mut last = changed;
        for id in devices {
            for (key, claim) in self.ledger.neighbours(&self.inventory, id) {
                if claim.users.len() > claim.placed.len() {
                    out.raise(key.hint());
                }
            }
            let Some(device) = self.inventory.get(id) else { continue };
            let Some(home) = self.inventory.only_node_of(device) else {
                self.announce_roaming(out);
                continue;
            };
            if let Some(node) = model.node_named(home).filter(|node| last.replace(*node) != Some(*node)) {
                out.freed(node);
            }
        }
    }

    pub(super) fn announce_roaming(&mut self, out: &mut Outbox) {
        self.epoch += 1;
        out.raise(roaming_hint());
    }
}
