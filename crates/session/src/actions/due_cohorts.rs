//! The cohorts that have yet to look for victims, in order. They stay from one cycle to the next if its budget runs out.

use std::collections::BTreeSet;

use basalt_model::JobId;

use crate::cycle::Cycle;
use crate::waiting::{Agenda, CohortId};

/// Shares may fall between two cycles, so the order is made anew: in each cycle, or once in as many as pay for that at
/// this many cohorts each.
const COHORTS_PER_CYCLE: usize = 64;

#[derive(Default)]
pub(super) struct DueCohorts {
    all: BTreeSet<CohortId>,
    /// It may also have cohorts that are no longer due, and jobs that no longer head theirs.
    agenda: Agenda<CohortId>,
    unlisted: Vec<CohortId>,
    /// In cycles.
    age_of_order: usize,
}

impl DueCohorts {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn add(&mut self, cohorts: impl Iterator<Item = CohortId>) {
        self.unlisted.extend(cohorts.filter(|cohort| self.all.insert(*cohort)));
    }

    pub(super) fn remove(&mut self, cohort: CohortId) {
        self.all.remove(&cohort);
    }

    pub(super) fn take_all(&mut self) -> BTreeSet<CohortId> {
        std::mem::take(self).all
    }

    /// Call it once in each cycle, before [`Self::next`].
    pub(super) fn put_in_order(&mut self, cycle: &Cycle) {
        self.age_of_order += 1;
        if self.age_of_order * COHORTS_PER_CYCLE + self.unlisted.len() >= self.all.len() {
            (self.agenda, self.age_of_order) = Default::default();
            self.unlisted = self.all.iter().copied().collect();
        }
        for cohort in std::mem::take(&mut self.unlisted) {
            self.line_up(cycle, cohort);
        }
    }

    /// The first cohort, with its head. It stays due, but has no further turn until [`Self::line_up`].
    pub(super) fn next(&mut self, cycle: &Cycle) -> Option<(JobId, CohortId)> {
        loop {
            let (job, cohort) = self.agenda.pop(&cycle.session)?;
            if self.all.contains(&cohort) && cycle.backlog.head(cohort).is_some_and(|head| head.job == job) {
                return Some((job, cohort));
            }
            self.line_up(cycle, cohort);
        }
    }

    /// Gives the cohort a turn if it is still due, and still has members.
    pub(super) fn line_up(&mut self, cycle: &Cycle, cohort: CohortId) {
        match cycle.backlog.head(cohort).filter(|_| self.all.contains(&cohort)) {
            Some(head) => self.agenda.push(&cycle.session, head, cohort),
            None => self.remove(cohort),
        }
    }
}
