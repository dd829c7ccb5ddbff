//! What jobs as a whole add to their accounts: their `minResources`, and their place in line.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use basalt_api::Time;
use basalt_model::{Job, JobId, Model, QueueId, Resources};
use rustc_hash::FxHashMap;

use crate::books::may_run;
use crate::{At, Ledger};

/// A job's place among those that wait under a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    priority: Reverse<i32>,
    created: Time,
    serial: u64,
    pub job: JobId,
}

impl Place {
    pub fn of(id: JobId, job: &Job) -> Self {
        Self { priority: Reverse(job.spec.priority), created: job.spec.created, serial: job.serial, job: id }
    }
}

#[derive(Clone, Default)]
pub(crate) struct JobBooks {
    /// What the branch's admitted jobs still lack of their `minResources`.
    pub(crate) promised: Resources,
    /// What its jobs hold above theirs.
    pub(crate) elastic: Resources,
    /// The account's own jobs that have waiting pods, if a limit holds for them.
    pub(crate) line: BTreeSet<Place>,
}

#[derive(Clone, PartialEq)]
struct Entry {
    at: At,
    place: Option<Place>,
    /// What is promised and what is elastic, unless both are nothing.
    amounts: Option<Rc<[Resources; 2]>>,
}

/// What the booking of a job's pods depends on.
#[derive(Clone, Copy, PartialEq)]
struct Facts {
    queue: Option<QueueId>,
    preemptable: bool,
    may_run: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Jobs {
    /// Only the jobs that add anything.
    entries: FxHashMap<JobId, Entry>,
    facts: Vec<Option<Facts>>,
}

impl Ledger {
    /// What admitted jobs in the account and below it still lack of their `minResources`.
    pub fn promised(&self, at: At) -> &Resources {
        &self.accounts[at].jobs.promised
    }

    /// Takes note of the job's spec and queue, and says whether its pods must be booked anew.
    pub fn note_job(&mut self, model: &Model, id: JobId) -> bool {
        let job = &model.jobs[id];
        let facts = Facts { queue: job.spec.queue, preemptable: job.spec.preemptable, may_run: may_run(model, job) };
        if self.jobs.facts.len() <= id.index() {
            self.jobs.facts.resize(id.index() + 1, None);
        }
        self.jobs.facts[id.index()].replace(facts) != Some(facts)
    }

    /// Books the job in that account as it is now, or in none.
    pub fn book_job(&mut self, model: &Model, id: JobId, at: Option<At>) {
        let new = at.and_then(|at| self.entry(at, id, &model.jobs[id]));
        let old = match (self.jobs.entries.get_mut(&id), &new) {
            (None, None) => return,
            (Some(old), Some(new)) if old == new => return self.mark(new.at),
            (Some(old), Some(new)) => Some(std::mem::replace(old, new.clone())),
            (None, Some(new)) => self.jobs.entries.insert(id, new.clone()),
            (Some(_), None) => self.jobs.entries.remove(&id),
        };
        // A backlog that has started leaves no room behind.
        if self.jobs.entries.capacity() > 4 * self.jobs.entries.len().max(1024) {
            self.jobs.entries.shrink_to_fit();
        }
        let place = |entry: &Option<Entry>| entry.as_ref().and_then(|entry| Some((entry.at, entry.place?)));
        if place(&old) != place(&new) {
            if let Some((at, place)) = place(&old) {
                self.accounts[at].jobs.line.remove(&place);
            }
            if let Some((at, place)) = place(&new) {
                self.accounts[at].jobs.line.insert(place);
            }
        }
        for (entry, sign) in [(&old, -1), (&new, 1)] {
            if let Some(entry) = entry {
                self.count_job(entry, sign);
            }
        }
    }

    fn entry(&self, at: At, id: JobId, job: &Job) -> Option<Entry> {
        let mut terms = self.path(at).map(|at| &self.accounts[at].terms);
        let lines_up = job.counts.waiting > 0 && terms.any(|terms| !terms.limit.is_empty() || terms.obstacle.is_some());
        let promised = if job.spec.min_resources.is_some() { job.inqueue() } else { Resources::ZERO };
        let elastic = if job.counts.placed() > 0 { job.elastic() } else { Resources::ZERO };
        let amounts = (!promised.is_zero() || !elastic.is_zero()).then(|| Rc::new([promised, elastic]));
        (lines_up || amounts.is_some()).then(|| Entry { at, place: lines_up.then(|| Place::of(id, job)), amounts })
    }

    fn count_job(&mut self, entry: &Entry, sign: i8) {
        self.mark(entry.at);
        self.accounts[entry.at].entries = self.accounts[entry.at].entries.wrapping_add_signed(sign.into());
        let Some([promised, elastic]) = entry.amounts.as_deref() else { return };
        let mut next = Some(entry.at);
        while let Some(at) = next {
            let account = &mut self.accounts[at];
            account.jobs.promised.shift(promised, sign);
            account.jobs.elastic.shift(elastic, sign);
            next = account.parent;
        }
    }
}
