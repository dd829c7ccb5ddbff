//! The claims, and which of them has each device.

use std::collections::BTreeSet;
use std::mem;

use basalt_model::Model;
use basalt_session::Horizon;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::allocation::taken_by;
use crate::claim::{Claim, ClaimKey};
use crate::inventory::DeviceId;

#[derive(Default)]
pub(crate) struct Ledger {
    claims: FxHashMap<ClaimKey, Claim>,
    /// A device has two claims while one is on its way out and the other belongs to a nominated pod.
    takers: FxHashMap<DeviceId, SmallVec<[ClaimKey; 1]>>,
    /// The claims that changed since the last cycle opened, and since it closed.
    pub(crate) to_review: BTreeSet<ClaimKey>,
    pub(crate) to_write: BTreeSet<ClaimKey>,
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
        let devices: Vec<DeviceId> = claim.allocation().into_iter().flat_map(taken_by).collect();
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

    /// `kept` are claims that stay whatever becomes of their other pods.
    pub(crate) fn is_free(&self, model: &Model, device: &DeviceId, horizon: Horizon, kept: &[ClaimKey]) -> bool {
        let leaves = |key| !kept.contains(key) && self.get(key).is_some_and(|claim| claim.is_free_soon(model));
        self.takers(device).iter().all(|key| horizon == Horizon::Soon && leaves(key))
    }

    /// The other claims that have some of its devices too.
    pub(crate) fn rivals<'a>(&'a self, key: &'a ClaimKey) -> impl Iterator<Item = &'a Claim> {
        let devices = self.get(key).into_iter().flat_map(|claim| &claim.booked);
        let takers = devices.flat_map(|device| self.takers(device));
        takers.filter(move |taker| *taker != key).filter_map(|taker| self.get(taker))
    }
}
