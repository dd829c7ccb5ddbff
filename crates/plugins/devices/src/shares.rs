//! Devices in queue shares: as `deviceclass/<class>`, and shared ones also as `<capacity>.deviceclass/<class>`.

use std::collections::BTreeMap;

use basalt_api::{Quantity, ResourceList, Text};
use basalt_model::{Model, Resource, Resources, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::capacity;
use crate::claim::Claim;
use crate::counters::{SharedCounters, ratio};
use crate::device::{Device, DeviceId};
use crate::inventory::{Inventory, PoolKey};
use crate::needs::{Alternative, Classes, MOST_DEVICES};
use crate::selector::all_select;

const MOST_PRICES: usize = 4096;

/// Devices by class, for each node's name, or for `None` if several nodes reach them.
type Counts = FxHashMap<Option<Text>, Resources>;

#[derive(Clone, Default)]
pub(crate) struct Supply {
    by_pool: FxHashMap<PoolKey, Counts>,
    by_home: Counts,
    /// The most that one node could reach.
    most: Resources,
    /// The pools that have shared devices or partitions. Without any, every device costs the same.
    split_pools: FxHashSet<PoolKey>,
    /// What claims cost until they are allocated, by the fingerprint of their needs.
    prices: FxHashMap<u64, Resources>,
}

pub(crate) struct Recount {
    /// Of the cluster's total.
    pub(crate) change: Resources,
    /// Whether claims may now cost something else.
    pub(crate) reprices: bool,
}

/// Rounded down, so that the parts of a device add up to no more than the device.
fn devices(class: &str, count: f64) -> Resources {
    let resource = Resource::named(&format!("deviceclass/{class}"));
    let amount = resource.amount(Quantity::from_milli((count * 1000.0 + 1e-6) as i64));
    Resources::from_iter([(resource, amount)])
}

fn capacities<'a>(class: &str, amounts: impl Iterator<Item = (&'a Text, Quantity)>) -> Resources {
    let entry = |(name, amount)| {
        let resource = Resource::named(&format!("{name}.deviceclass/{class}"));
        let amount = resource.amount(amount);
        (resource, amount)
    };
    amounts.map(entry).collect()
}

/// A partition costs its part of the card, and a share the largest part that it takes of any capacity.
fn price(class: &str, inventory: &Inventory, device: &Device, consumed: &ResourceList) -> Resources {
    let parts = inventory.counters(device).map(|(set, amounts)| set.part(amounts));
    let of_card = parts.reduce(|sum, part| sum + part).unwrap_or(1.0);
    if !device.is_shareable() {
        return devices(class, of_card);
    }
    let all = &device.spec().capacity;
    let amounts = || all.iter().map(|(name, whole)| (name, consumed.get(name).copied().unwrap_or(whole.value)));
    let parts = amounts().zip(all.values()).map(|((_, amount), whole)| ratio(amount.nanos(), whole.value.nanos()));
    devices(class, of_card * parts.fold(0.0, f64::max)) + &capacities(class, amounts())
}

/// What the pool adds to the total. Partitions overlap, so those of one counter set count as one device at most.
fn count(pool: &PoolKey, inventory: &Inventory, classes: &Classes) -> Counts {
    let mut counts = Counts::default();
    for (name, class) in classes {
        let mut counted: FxHashMap<*const SharedCounters, f64> = FxHashMap::default();
        let usable = inventory.in_pool(pool).filter(|device| !device.needs_binding());
        for device in usable.filter(|device| all_select(&class.selectors, device) == Ok(true)) {
            let mut adds = if device.is_partition() { 0.0 } else { 1.0 };
            for (set, amounts) in inventory.counters(device) {
                let before = counted.entry(set).or_default();
                let after = (*before + set.part(amounts)).min(1.0);
                adds += ((after * 1000.0).round() - (*before * 1000.0).round()) / 1000.0;
                *before = after;
            }
            let of_home = counts.entry(device.home().cloned()).or_default();
            *of_home += &devices(name, adds);
            if device.is_shareable() {
                *of_home += &capacities(name, device.spec().capacity.iter().map(|(name, it)| (name, it.value)));
            }
        }
    }
    counts
}

impl Supply {
    pub(crate) fn recount<'a>(
        &mut self,
        pools: impl Iterator<Item = &'a PoolKey>,
        inventory: &Inventory,
        classes: &Classes,
    ) -> Recount {
        let (mut change, was_split) = (Resources::ZERO, !self.split_pools.is_empty());
        for pool in pools {
            let (before, after) = (self.by_pool.remove(pool).unwrap_or_default(), count(pool, inventory, classes));
            for (counts, sign) in [(&before, -1), (&after, 1)] {
                for (home, count) in counts {
                    self.by_home.entry(home.clone()).or_default().shift(count, sign);
                    change.shift(count, sign);
                }
            }
            if !after.is_empty() {
                self.by_pool.insert(pool.clone(), after);
            }
            if inventory.in_pool(pool).any(|device| device.is_shareable() || device.is_partition()) {
                self.split_pools.insert(pool.clone());
            } else {
                self.split_pools.remove(pool);
            }
        }
        self.by_home.retain(|_, count| !count.is_zero());
        let local = self.by_home.iter().filter(|(home, _)| home.is_some());
        let most = local.fold(Resources::ZERO, |most, (_, count)| most.max(count));
        let most = most + self.by_home.get(&None).unwrap_or(&Resources::ZERO);
        let reprices = most != self.most || was_split || !self.split_pools.is_empty();
        self.most = most;
        self.prices.clear();
        Recount { change, reprices }
    }

    /// What the claim holds, or before that the most that it could get, so that no choice takes a queue past a limit.
    pub(crate) fn cost(&mut self, claim: &Claim, inventory: &Inventory, classes: &Classes) -> Resources {
        let mut cost = Resources::ZERO;
        if let Some(allocation) = claim.stored_allocation() {
            for result in allocation.devices.results.iter().filter(|result| !result.admin_access) {
                let Some(Alternative { class, .. }) = claim.needs.alternative(&result.request) else { continue };
                cost += &match inventory.get(&DeviceId::of(result)) {
                    Some(device) => price(class, inventory, device, &result.consumed_capacity),
                    None => devices(class, 1.0),
                };
            }
            return cost;
        }
        if let Some(known) = self.prices.get(&claim.needs.fingerprint) {
            return known.clone();
        }
        for request in &claim.needs.requests {
            let charged = request.iter().filter(|alternative| !alternative.admin_access);
            cost += &charged.fold(Resources::ZERO, |most, it| most.max(&self.at_most(it, inventory, classes)));
        }
        if self.prices.len() == MOST_PRICES {
            self.prices.clear();
        }
        self.prices.insert(claim.needs.fingerprint, cost.clone());
        cost
    }

    fn at_most(&self, alternative: &Alternative, inventory: &Inventory, classes: &Classes) -> Resources {
        let each = self.dearest(alternative, inventory, classes).unwrap_or_else(|| devices(&alternative.class, 1.0));
        let cost = each.map(|amount| amount * alternative.count.unwrap_or(MOST_DEVICES).min(MOST_DEVICES) as i128);
        if alternative.count.is_some() { cost } else { cost.min(&self.most) }
    }

    /// The highest price among the devices that could serve the alternative, if prices differ at all.
    fn dearest(&self, alternative: &Alternative, inventory: &Inventory, classes: &Classes) -> Option<Resources> {
        let class = classes.get(&alternative.class).filter(|_| !self.split_pools.is_empty())?;
        let all = inventory.pool_keys().flat_map(|pool| inventory.in_pool(pool));
        let selected =
            all.filter(|it| all_select(class.selectors.iter().chain(&alternative.selectors), it) == Ok(true));
        let prices = selected.filter_map(|device| {
            let consumed = capacity::consumption(&alternative.capacity, device.spec())?;
            Some(price(&alternative.class, inventory, device, &capacity::named(&consumed, device.spec())))
        });
        prices.reduce(|most, price| most.max(&price))
    }
}

/// A shared claim is charged once: to its oldest placed pod. Until it has one, any job might be the first to use it,
/// so each job's oldest pod pays.
pub(crate) fn payers(model: &Model, claim: &Claim) -> Vec<TaskId> {
    let age = |id: &TaskId| (model.tasks[*id].leaving.is_some(), model.tasks[*id].created, &model.tasks[*id].name);
    let is_ours = |id: &TaskId| model.tasks[*id].job.is_some();
    if let Some(oldest) = claim.placed.iter().copied().filter(is_ours).min_by_key(age) {
        return vec![oldest];
    }
    let mut oldest = BTreeMap::new();
    for id in claim.users.iter().copied().filter(is_ours) {
        let known = oldest.entry(model.tasks[id].job).or_insert(id);
        *known = std::cmp::min_by_key(*known, id, age);
    }
    let mut payers: Vec<TaskId> = oldest.into_values().collect();
    payers.sort_unstable();
    payers
}
