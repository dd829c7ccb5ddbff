//! Lets the evictions under one disruption budget go one at a time.
//!
//! The API server rewrites the budget for each of them. Sent together they conflict, and some time out.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use basalt_api::{Outcome, Text};
use rustc_hash::FxHashMap;

use super::pending::{PendingWrite, Work};

#[derive(Default)]
pub(super) struct BudgetTurns {
    /// For each budget that has an eviction under way, those that wait for it.
    waiting: FxHashMap<(Text, Text), VecDeque<PendingWrite>>,
}

impl BudgetTurns {
    /// Gives the write back if it need not wait.
    pub(super) fn admit(&mut self, write: PendingWrite) -> Option<PendingWrite> {
        let Some(budget) = budget_of(&write) else { return Some(write) };
        match self.waiting.entry(budget) {
            Entry::Vacant(free) => {
                free.insert(VecDeque::new());
                Some(write)
            }
            Entry::Occupied(busy) => {
                busy.into_mut().push_back(write);
                None
            }
        }
    }

    /// The eviction whose turn comes after `done`.
    pub(super) fn pass_on(&mut self, done: &PendingWrite, outcome: Option<&Outcome>) -> Option<PendingWrite> {
        let budget = budget_of(done)?;
        let Some(mut next) = self.waiting.get_mut(&budget)?.pop_front() else {
            self.waiting.remove(&budget);
            return None;
        };
        // What has kept one eviction out is not waited for again by each of the rest.
        if let (Work::Evict(done), Work::Evict(next), Some(Outcome::EvictionFailed { .. })) =
            (&done.work, &mut next.work, outcome)
        {
            next.refused_since = done.refused_since;
        }
        Some(next)
    }
}

/// Its namespace and name.
fn budget_of(write: &PendingWrite) -> Option<(Text, Text)> {
    let Work::Evict(eviction) = &write.work else { return None };
    let evict = &eviction.evict;
    Some((evict.pod.namespace.clone(), evict.budget.clone()?))
}
