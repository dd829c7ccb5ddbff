//! When each running job stops being protected, and when it goes into overtime.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use basalt_api::Time;
use basalt_model::JobId;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub(super) started: Time,
    pub(super) protected_until: Option<Time>,
    pub(super) overtime_from: Option<Time>,
}

#[derive(Clone, Default)]
pub(super) struct Terms {
    of_jobs: FxHashMap<JobId, Term>,
    /// `None` only marks where a search begins.
    protections: BTreeSet<(Time, Option<JobId>)>,
    overtimes: BTreeSet<(Time, Option<JobId>)>,
}

impl Terms {
    pub(super) fn of(&self, job: JobId) -> Option<Term> {
        self.of_jobs.get(&job).copied()
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = JobId> {
        self.of_jobs.keys().copied()
    }

    pub(super) fn insert(&mut self, job: JobId, term: Term) {
        self.protections.extend(term.protected_until.map(|time| (time, Some(job))));
        self.overtimes.extend(term.overtime_from.map(|time| (time, Some(job))));
        self.of_jobs.insert(job, term);
    }

    pub(super) fn remove(&mut self, job: JobId) -> Option<Term> {
        let term = self.of_jobs.remove(&job)?;
        for (times, time) in [(&mut self.protections, term.protected_until), (&mut self.overtimes, term.overtime_from)]
        {
            if let Some(time) = time {
                times.remove(&(time, Some(job)));
            }
        }
        Some(term)
    }

    pub(super) fn has_overtime(&self, now: Time) -> bool {
        self.overtimes.first().is_some_and(|(time, _)| *time <= now)
    }

    /// When the next job becomes a victim that was none.
    pub(super) fn next_change(&self, now: Time) -> Option<Time> {
        let later = (Excluded((Time::from_millis(now.millis().saturating_add(1)), None)), Unbounded);
        let firsts = [&self.protections, &self.overtimes].map(|times| times.range(later).next());
        firsts.into_iter().flatten().map(|(time, _)| *time).min().filter(|time| *time != Time::MAX)
    }
}
