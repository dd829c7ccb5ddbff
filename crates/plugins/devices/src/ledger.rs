//! The claims, and which of them has each device.

use std::collections::BTreeSet;
use std::mem;

use basalt_model::Model;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::allocation::taken_by;
use crate::claim::{Claim, ClaimKey};
use crate::device::{Device, DeviceId};
use crate::inventory::Inventory;

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    claims: FxHashMap<ClaimKey, Claim>,
    /// A device has several claims if it is shared, or while one is on its way out and another's pod is nominated.
    takers: FxHashMap<DeviceId, SmallVec<[ClaimKey; 1]>>,
    /// The claims that changed since the last cycle opened, and since it closed.
    pub(crate) to_review: BTreeSet<ClaimKey>,
    pub(crate) to_write: BTreeSet<ClaimKey>,
    pub(crate) unreadable: BTreeSet<ClaimKey>,
}

impl Ledger {
    pub(crate) fn get(&self, key: &ClaimKey) -> Option<&Claim> {
        self.claims.get(key)
    }

    /// For changes that leave [`Claim::allocation`] as it is, and that need no second look.
    pub(crate) fn get_mut(&mut self, key: &ClaimKey) -> Option<&mut Claim> {
        self.claims.get_mut(key)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&ClaimKey, &Claim)> {
        self.claims.iter()
    }

    /// Changes the claim and books its devices anew, so the books cannot drift. Returns the devices that it gave up.
    pub(crate) fn change(&mut self, key: &ClaimKey, change: impl FnOnce(&mut Claim)) -> Vec<DeviceId> {
        let claim = self.claims.entry(key.clone()).or_default();
        change(claim);
        if claim.placed.is_empty() || claim.stored_allocation().is_some() {
            claim.plan = None;
        }
        let mut devices: Vec<DeviceId> = claim.allocation().into_iter().flat_map(taken_by).collect();
        devices.sort_unstable();
        devices.dedup();
        let mut released = mem::replace(&mut claim.booked, devices);
        for device in claim.booked.iter().filter(|device| !released.contains(device)) {
            self.takers.entry(device.clone()).or_default().push(key.clone());
        }
        released.retain(|device| !claim.booked.contains(device));
        for device in &released {
            let Some(takers) = self.takers.get_mut(device) else { continue };
            takers.retain(|taker| taker != key);
            if takers.is_empty() {
                self.takers.remove(device);
            }
        }
        let is_gone = claim.is_forgettable();
        // A standby runs no cycle that would empty these.
        for pending in [&mut self.to_review, &mut self.to_write] {
            _ = if is_gone { pending.remove(key) } else { pending.insert(key.clone()) };
        }
        if is_gone {
            self.claims.remove(key);
        }
        released
    }

    pub(crate) fn takers(&self, device: &DeviceId) -> &[ClaimKey] {
        self.takers.get(device).map_or(&[], |takers| takers)
    }

    /// Whether a claim that cannot be read may have the device, as a pod with such a claim runs within its reach.
    pub(crate) fn may_be_held_unseen(&self, model: &Model, device: &Device) -> bool {
        let pods = self.unreadable.iter().filter_map(|key| self.get(key)).flat_map(|claim| &claim.placed);
        let mut nodes = pods.filter_map(|task| model.tasks[*task].node());
        nodes.any(|node| device.home().is_none_or(|home| *home == model.nodes[node].name))
    }

    /// The claims that have the device, a share of it, or a partition that overlaps it. Some may come more than once.
    pub(crate) fn neighbours<'a>(
        &'a self,
        inventory: &'a Inventory,
        device: &'a DeviceId,
    ) -> impl Iterator<Item = (&'a ClaimKey, &'a Claim)> {
        let takers = inventory.overlapping(device).flat_map(|device| self.takers(device));
        takers.filter_map(|key| Some((key, self.get(key)?)))
    }
}
