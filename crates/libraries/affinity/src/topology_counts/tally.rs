//! Placed pods by domain.

use std::collections::BTreeMap;

use basalt_model::TaskId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::partition::DomainId;

#[derive(Clone, Default)]
pub(super) struct Tally {
    /// None is empty.
    crowds: FxHashMap<DomainId, Crowd>,
    /// How many crowds there are of each size.
    sizes: BTreeMap<usize, usize>,
}

#[derive(Clone, Default)]
struct Crowd {
    tasks: SmallVec<[TaskId; 2]>,
    weight: i64,
}

impl Tally {
    pub(super) fn is_empty(&self) -> bool {
        self.crowds.is_empty()
    }

    pub(super) fn tasks(&self, domain: Option<DomainId>) -> &[TaskId] {
        domain.and_then(|domain| self.crowds.get(&domain)).map_or(&[], |crowd| &crowd.tasks)
    }

    pub(super) fn weight(&self, domain: Option<DomainId>) -> i64 {
        domain.and_then(|domain| self.crowds.get(&domain)).map_or(0, |crowd| crowd.weight)
    }

    /// The lowest count among that many domains.
    pub(super) fn fewest(&self, domains: usize) -> usize {
        self.sizes.keys().next().copied().filter(|_| self.crowds.len() >= domains).unwrap_or(0)
    }

    /// Adds the task or takes it away, and returns the domain's new count.
    pub(super) fn book(&mut self, domain: DomainId, task: TaskId, weight: i32, present: bool) -> usize {
        let crowd = self.crowds.entry(domain).or_default();
        let before = crowd.tasks.len();
        if present {
            crowd.tasks.push(task);
            crowd.weight += i64::from(weight);
        } else if let Some(position) = crowd.tasks.iter().rposition(|other| *other == task) {
            crowd.tasks.swap_remove(position);
            crowd.weight -= i64::from(weight);
        }
        let after = crowd.tasks.len();
        if after == 0 {
            self.crowds.remove(&domain);
        } else {
            *self.sizes.entry(after).or_default() += 1;
        }
        if let Some(crowds) = self.sizes.get_mut(&before) {
            *crowds -= 1;
            if *crowds == 0 {
                self.sizes.remove(&before);
            }
        }
        after
    }
}
