//! What a ledger does between plans: it lets go of stuck pods, and wakes the jobs that a change helps.

use std::cmp::Reverse;

use basalt_model::{Model, Resource};
use basalt_session::{Outbox, RELEASE_PATIENCE};

use crate::admission::Threshold;
use crate::limits::Bound;
use crate::{At, Ledger};

/// The room that one account leaves to `leaf`, which is the same account or one below it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Gauge {
    pub(crate) leaf: At,
    pub(crate) resource: Resource,
    pub(crate) reading: Reading,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Reading {
    ToPlace(Bound),
    ToAdmit(Threshold),
    /// Zero when nothing is promised to admitted jobs, and less otherwise.
    Promises,
}

impl Ledger {
    /// Call it with no plan under way. Returns the accounts that have changed since the last call, deepest first.
    pub fn settle(&mut self, model: &Model, out: &mut Outbox) -> Vec<At> {
        self.release_stuck_pods(model, out);
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_by_cached_key(|at| (Reverse(self.path(*at).count()), *at));
        for at in &changed {
            self.accounts[*at].is_changed = false;
            self.borrowers.outdate();
            self.watches.review(at, out, |gauge| self.read(*at, gauge));
            self.move_cuts(model, *at, out);
        }
        changed
    }

    fn read(&self, at: At, Gauge { leaf, resource, reading }: &Gauge) -> Option<i128> {
        self.path(*leaf).find(|above| *above == at)?;
        match reading {
            Reading::ToPlace(bound) => self.room(*bound, *leaf, at, resource),
            Reading::ToAdmit(threshold) => self.room_to_admit(*threshold, *leaf, resource),
            Reading::Promises => Some(-self.accounts[at].jobs.promised.get(resource)),
        }
    }

    /// A pod that is far past its grace period, as on a dead node, must not hold its replacement back.
    fn release_stuck_pods(&mut self, model: &Model, out: &mut Outbox) {
        while let Some((_, task)) =
            self.leaving.first().copied().filter(|(due, _)| *due + RELEASE_PATIENCE <= model.now)
        {
            self.leaving.pop_first();
            self.rebook(model, task);
        }
        // With nothing refused, the next cycle is soon enough.
        if let Some((due, _)) = self.leaving.first().filter(|_| !self.watches.is_empty()) {
            out.wake_at(*due + RELEASE_PATIENCE);
        }
    }
}
