//! What claims hold of devices, of their capacities and of shared counters, now or once some claims are gone.

use basalt_api::{Counter, DeviceRequestAllocationResult, Quantity, Text};
use basalt_model::Model;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::claim::{Claim, ClaimKey};
use crate::counters::{SharedCounters, ratio};
use crate::device::{Device, DeviceId};
use crate::inventory::Inventory;
use crate::ledger::Ledger;

/// Which claims count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Counted {
    All,
    /// Those whose allocation is stored, or may be.
    Written,
    /// All but those whose last pod the plan under way has taken off its node.
    WithoutVictims,
    /// Nor those that had lost their pods before, and should be deallocated soon.
    WithoutIdle,
    None,
}

#[derive(Clone, Copy)]
pub(crate) struct Occupancy<'a> {
    pub(crate) model: &'a Model,
    pub(crate) ledger: &'a Ledger,
    pub(crate) inventory: &'a Inventory,
    pub(crate) counted: Counted,
    /// Claims that stay whatever becomes of their other pods.
    pub(crate) kept: &'a [ClaimKey],
    /// A claim that does not count, as its own devices are in question.
    pub(crate) own: Option<&'a ClaimKey>,
}

impl<'a> Occupancy<'a> {
    fn counts(&self, key: &ClaimKey, claim: &Claim) -> bool {
        let leaves = || !self.kept.contains(key) && claim.is_free_soon(self.model);
        self.own != Some(key)
            && match self.counted {
                Counted::All => true,
                Counted::Written => claim.written_allocation().is_some(),
                Counted::WithoutVictims => claim.idle_since.is_some() || !leaves(),
                Counted::WithoutIdle => !leaves(),
                Counted::None => false,
            }
    }

    /// The allocations of the device, or of shares in it.
    pub(crate) fn uses(self, device: &'a DeviceId) -> impl Iterator<Item = &'a DeviceRequestAllocationResult> {
        let takers = self.ledger.takers(device).iter();
        let claims = takers.filter_map(move |key| self.ledger.get(key).filter(|claim| self.counts(key, claim)));
        let results = claims.filter_map(Claim::allocation).flat_map(|allocation| &allocation.devices.results);
        results.filter(|result| !result.admin_access && device.is_in(result))
    }

    pub(crate) fn is_used(&self, device: &DeviceId) -> bool {
        let mut takers = self.ledger.takers(device).iter();
        takers.any(|key| self.ledger.get(key).is_some_and(|claim| self.counts(key, claim)))
    }

    /// Whether some claim has the device to itself, or may have.
    pub(crate) fn is_taken(&self, device: &Device) -> bool {
        if self.counted != Counted::None && self.ledger.may_be_held_unseen(self.model, device) {
            true
        } else if device.is_shareable() {
            self.uses(&device.id).any(|result| result.share_id.is_empty())
        } else {
            self.is_used(&device.id)
        }
    }

    pub(crate) fn consumed(&self, device: &Device, capacity: &Text) -> i128 {
        self.uses(&device.id).filter_map(|result| result.consumed_capacity.get(capacity)).map(|it| it.nanos()).sum()
    }

    /// Whether all these allocations can be added.
    pub(crate) fn has_room_for<'r>(&self, results: impl Iterator<Item = &'r DeviceRequestAllocationResult>) -> bool {
        let (mut meters, mut added) = (Meters::default(), Vec::new());
        for result in results.filter(|result| !result.admin_access) {
            let Some(device) = self.inventory.get(&DeviceId::of(result)) else { return false };
            let amount = |name| result.consumed_capacity.get(name).copied().unwrap_or(Quantity::ZERO);
            let consumed: SmallVec<[Quantity; 2]> = device.spec().capacity.keys().map(amount).collect();
            let mut draw = meters.draw(self, device, &consumed);
            if added.contains(&&device.id) {
                draw.counters.clear();
            }
            let is_exclusive = !device.is_shareable() || result.share_id.is_empty();
            let clashes = is_exclusive && (added.contains(&&device.id) || self.is_used(&device.id));
            if clashes || self.is_taken(device) || !meters.cover(&draw.capacity) || !meters.cover(&draw.counters) {
                return false;
            }
            meters.take(&draw.capacity);
            meters.take(&draw.counters);
            added.push(&device.id);
        }
        true
    }
}

/// Positions in [`Meters`], each with an amount.
type Amounts = SmallVec<[(usize, i128); 2]>;

/// What one more request for a device takes.
#[derive(Default)]
pub(crate) struct Draw {
    pub(crate) capacity: Amounts,
    /// Paid only by the first request that has the device.
    pub(crate) counters: Amounts,
}

/// What is left of the capacities and counters that one search has met.
#[derive(Default)]
pub(crate) struct Meters {
    /// What is left, and what there is in all.
    levels: Vec<(i128, i128)>,
    /// By the address of the capacity or the counter in its slice.
    positions: FxHashMap<usize, usize>,
}

fn address<T>(value: &T) -> usize {
    std::ptr::from_ref(value).addr()
}

impl Meters {
    /// `consumed` has an amount for each of the device's capacities.
    pub(crate) fn draw(&mut self, occupancy: &Occupancy<'_>, device: &Device, consumed: &[Quantity]) -> Draw {
        let mut draw = Draw::default();
        if device.is_shareable() {
            for ((name, capacity), amount) in device.spec().capacity.iter().zip(consumed) {
                let position = *self.positions.entry(address(capacity)).or_insert_with(|| {
                    let whole = capacity.value.nanos();
                    self.levels.push((whole - occupancy.consumed(device, name), whole));
                    self.levels.len() - 1
                });
                draw.capacity.push((position, amount.nanos()));
            }
        }
        if device.is_partition() && !occupancy.is_used(&device.id) {
            for (set, amounts) in occupancy.inventory.counters(device) {
                self.read_counters(occupancy, set);
                let position =
                    |(name, amount): (&Text, &Counter)| Some((self.position(set, name)?, amount.value.nanos()));
                draw.counters.extend(amounts.iter().filter_map(position));
            }
        }
        draw
    }

    fn position(&self, set: &SharedCounters, counter: &Text) -> Option<usize> {
        self.positions.get(&address(set.spec().counters.get(counter)?)).copied()
    }

    fn read_counters(&mut self, occupancy: &Occupancy<'_>, set: &SharedCounters) {
        let counters = &set.spec().counters;
        if counters.keys().next().is_none_or(|first| self.position(set, first).is_some()) {
            return;
        }
        for counter in counters.values() {
            self.positions.insert(address(counter), self.levels.len());
            self.levels.push((counter.value.nanos(), counter.value.nanos()));
        }
        for (name, amount) in set.consumers().filter(|(it, _)| occupancy.is_used(&it.id)).flat_map(|(_, all)| all) {
            if let Some(position) = self.position(set, name) {
                self.levels[position].0 -= amount.value.nanos();
            }
        }
    }

    pub(crate) fn cover(&self, amounts: &Amounts) -> bool {
        amounts.iter().all(|(position, amount)| self.levels[*position].0 >= *amount)
    }

    pub(crate) fn take(&mut self, amounts: &Amounts) {
        for (position, amount) in amounts {
            self.levels[*position].0 -= amount;
        }
    }

    pub(crate) fn give_back(&mut self, amounts: &Amounts) {
        for (position, amount) in amounts {
            self.levels[*position].0 += amount;
        }
    }

    /// The free part of the tightest meter that the draw takes from, from 0 to 1.
    pub(crate) fn tightest(&self, draw: &Draw) -> f64 {
        let levels = draw.capacity.iter().chain(&draw.counters).map(|(position, _)| self.levels[*position]);
        levels.map(|(left, whole)| ratio(left, whole)).fold(1.0, f64::min)
    }
}
