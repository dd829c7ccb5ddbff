//! Devices in queue shares, as `deviceclass/<class>`.

use std::collections::BTreeMap;

use basalt_api::Text;
use basalt_model::{Model, Resource, Resources, TaskId};
use rustc_hash::FxHashMap;

use crate::claim::{Claim, ClaimKey};
use crate::inventory::{Inventory, PoolKey};
use crate::ledger::Ledger;
use crate::needs::{Alternative, Classes, MOST_DEVICES};
use crate::selector::all_select;

/// Devices by class, for each node's name, or for `None` if several nodes reach them.
type Counts = FxHashMap<Option<Text>, Resources>;

#[derive(Default)]
pub(crate) struct Supply {
    by_pool: FxHashMap<PoolKey, Counts>,
    by_home: Counts,
    /// The most that one node could reach.
    most: Resources,
}

fn resource(class: &str) -> Resource {
    Resource::named(&format!("deviceclass/{class}"))
}

impl Supply {
    /// Returns the change of the cluster's total, and whether the charge for `All` has changed.
    pub(crate) fn recount<'a>(
        &mut self,
        pools: impl Iterator<Item = &'a PoolKey>,
        inventory: &Inventory,
        classes: &Classes,
    ) -> (Resources, bool) {
        let classes: Vec<_> = classes.iter().map(|(name, class)| (resource(name), class)).collect();
        let mut change = Resources::ZERO;
        for pool in pools {
            let mut counts = Counts::default();
            for device in inventory.in_pool(pool).filter(|device| device.missing_feature().is_none()) {
                let member = classes.iter().filter(|(_, class)| all_select(&class.selectors, device) == Ok(true));
                let count: Resources = member.map(|(resource, _)| (resource.clone(), 1)).collect();
                *counts.entry(device.home().cloned()).or_default() += &count;
            }
            let before = self.by_pool.remove(pool).unwrap_or_default();
            for (counts, sign) in [(&before, -1), (&counts, 1)] {
                for (home, count) in counts {
                    self.by_home.entry(home.clone()).or_default().shift(count, sign);
                    change.shift(count, sign);
                }
            }
            if !counts.is_empty() {
                self.by_pool.insert(pool.clone(), counts);
            }
        }
        self.by_home.retain(|_, count| !count.is_zero());
        let local = self.by_home.iter().filter(|(home, _)| home.is_some());
        let most = local.fold(Resources::ZERO, |most, (_, count)| most.max(count));
        let most = most + self.by_home.get(&None).unwrap_or(&Resources::ZERO);
        (change, std::mem::replace(&mut self.most, most) != self.most)
    }

    /// What the claim holds, or before that the most that it could get, so that no choice takes a queue past a limit.
    fn cost(&self, claim: &Claim) -> Resources {
        let charged = |alternative: &&Alternative| !alternative.admin_access;
        if let Some(allocation) = claim.stored_allocation() {
            let served = |name: &Text| claim.needs.alternatives().find(|alternative| alternative.name == *name);
            let served = allocation.devices.results.iter().filter_map(|result| served(&result.request));
            return served.filter(charged).map(|alternative| (resource(&alternative.class), 1)).collect();
        }
        let at_most = |alternative: &Alternative| {
            let resource = resource(&alternative.class);
            let count = alternative.count.map_or(self.most.get(&resource), |count| count as i128);
            Resources::from_iter([(resource, count.min(MOST_DEVICES as i128))])
        };
        let dearest = |request: &Vec<Alternative>| {
            request.iter().filter(charged).map(at_most).fold(Resources::ZERO, |most, cost| most.max(&cost))
        };
        claim.needs.requests.iter().map(dearest).fold(Resources::ZERO, |sum, cost| sum + &cost)
    }

    /// What the task costs its queue on top of its request.
    pub(crate) fn surcharge(&self, model: &Model, ledger: &Ledger, task: TaskId) -> Resources {
        let claims = ClaimKey::all_of(&model.tasks[task]).filter_map(|key| ledger.get(&key));
        let paid = claims.filter(|claim| claim.payers.binary_search(&task).is_ok());
        paid.fold(Resources::ZERO, |sum, claim| sum + &self.cost(claim))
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
