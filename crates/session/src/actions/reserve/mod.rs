//! Looks at the reservations when it is time: keeps each one's plan current, and ends those that lapse or expire.

mod choice;
mod nodes;

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::Time;
use basalt_model::{JobId, Model};

use super::action::Action;
use crate::ReservationLimits;
use crate::admission::eligibility;
use crate::cycle::pause_after;
use crate::cycle::{Budget, Cycle};
use crate::framework::{Framework, Note};
use crate::reservation::{Reservation, awaits_admission};
use crate::session::Session;
use crate::waiting::Backlog;

#[derive(Default)]
pub(crate) struct Reserver {
    /// The version of the cluster at the last look, and when the next may be.
    looked: Option<(u64, Time)>,
    /// When to look even if nothing changes.
    deadline: Option<Time>,
    /// How many reservations there were then.
    held: usize,
    /// For each reservation, the fewest pods that it has awaited, and since when.
    progress: BTreeMap<JobId, (usize, Time)>,
    hopeless: BTreeMap<JobId, (u64, Time)>,
    expired: BTreeMap<JobId, Time>,
    /// The job that has a reservation for its precedence, beside those of the first in order.
    out_of_turn: Option<JobId>,
}

/// One look at the reservations, and what it has cost so far.
struct Look<'a> {
    backlog: &'a Backlog,
    limits: ReservationLimits,
    version: u64,
    plans: usize,
    work: usize,
}

impl Look<'_> {
    fn plan(&mut self, session: &mut Session, job: JobId, starving_since: Time) -> Option<Reservation> {
        self.plans += 1;
        Reservation::plan(session, job, starving_since, &mut self.work)
    }
}

impl Action for Reserver {
    fn notice(&mut self, _: &Cycle, note: Note) {
        match note {
            Note::JobRemoved(job) => {
                self.hopeless.remove(&job);
                self.expired.remove(&job);
                self.out_of_turn.take_if(|favoured| *favoured == job);
            }
            Note::NodeChanged(_) => self.hopeless.clear(),
            _ => {}
        }
    }

    fn next_wake(&self, Cycle { session, backlog, version, .. }: &Cycle) -> Option<Time> {
        let (looked, again) =
            self.looked.filter(|_| session.framework.features.reserves.is_some() && !backlog.cohorts.is_empty())?;
        if session.reservations.all.len() < self.held {
            return Some(session.model.now);
        }
        (looked != *version).then_some(again).into_iter().chain(self.deadline).min()
    }

    fn run(&mut self, Cycle { session, backlog, version, .. }: &mut Cycle, _: &mut Budget) {
        let version = *version;
        let owners = |session: &Session| {
            session.reservations.all.iter().map(|it| it.job).collect::<std::collections::BTreeSet<_>>()
        };
        let (before, limits, now) = (owners(session), session.framework.features.reserves, session.model.now);
        let lapsed: Vec<JobId> =
            before.iter().copied().filter(|job| limits.is_none() || starving_since(session, *job).is_none()).collect();
        lapsed.into_iter().for_each(|job| session.reserve(job, None));
        let is_due = self.looked.is_none_or(|(looked, again)| looked != version && again <= now)
            || self.deadline.is_some_and(|deadline| deadline <= now)
            || session.reservations.all.len() < self.held;
        if let Some(limits) = limits.filter(|_| is_due) {
            let mut look = Look { backlog, limits, version, plans: 0, work: 0 };
            self.deadline = None;
            self.replan(session, &mut look);
            self.out_of_turn.take_if(|job| session.reservations.of(*job).is_none());
            // Keeping the known plans current must not use up what new ones may cost.
            let replanning = std::mem::take(&mut look.work);
            self.choose(session, &mut look);
            self.looked = Some((version, now + pause_after(replanning + look.work)));
        }
        let after = owners(session);
        self.held = after.len();
        self.progress.retain(|job, _| after.contains(job));
        before.symmetric_difference(&after).for_each(|job| backlog.retry(*job));
    }
}

impl Reserver {
    fn look_again_at(&mut self, time: Time) {
        self.deadline = Some(self.deadline.map_or(time, |known| known.min(time)));
    }

    fn replan(&mut self, session: &mut Session, look: &mut Look<'_>) {
        let (now, limits) = (session.model.now, look.limits);
        let known: Vec<(JobId, Time)> = session.reservations.all.iter().map(|it| (it.job, it.starving_since)).collect();
        for (job, since) in known {
            let plan = look.plan(session, job, since).filter(|plan| {
                let is_on_its_way = self.note_progress(session, plan, limits) > now;
                if !is_on_its_way {
                    self.expired.insert(job, now + limits.expiry);
                }
                is_on_its_way
            });
            session.reserve(job, plan);
        }
    }

    /// Returns when the reservation expires: a start that is known and still ahead is progress enough.
    fn note_progress(&mut self, session: &mut Session, plan: &Reservation, limits: ReservationLimits) -> Time {
        let now = session.model.now;
        let (fewest, since) = self.progress.entry(plan.job).or_insert((usize::MAX, now));
        if plan.awaited.len() < *fewest {
            (*fewest, *since) = (plan.awaited.len(), now);
        }
        let expires = plan.start.map_or(*since, |start| start.max(*since)) + limits.expiry;
        // At its start, a pod that has overrun may be evicted.
        plan.start
            .filter(|start| *start >= now)
            .into_iter()
            .for_each(|start| session.framework.out.wake_at(start + Duration::from_secs(1)));
        if expires > now {
            self.look_again_at(expires);
        }
        expires
    }
}

/// When the patience of a job that waits for its minimums runs out. It is read from its objects, so it survives a restart.
fn starving_since(session: &Session, id: JobId) -> Option<Time> {
    let job = &session.model.jobs[id];
    let first = job.waiting_tasks().next().filter(|_| !job.is_whole() || job.counts.placed() == 0);
    (first.is_some() || awaits_admission(&session.model, job)).then_some(())?;
    eligibility(session, id).ok()?;
    // A job that has run before waits only since its present pods came.
    let came =
        first.filter(|_| job.spec.has_run() || job.reference().is_none()).map(|task| session.model.tasks[task].created);
    Some(job.spec.created.max(came.unwrap_or_default()) + session.framework.patience(&session.model, id)?)
}

impl Framework {
    fn patience(&self, model: &Model, job: JobId) -> Option<Duration> {
        self.reservers().filter_map(|it| it.patience(model, job)).min()
    }

    fn precedence(&self, model: &Model, job: JobId) -> Option<i64> {
        self.reservers().find_map(|it| it.precedence(model, job))
    }
}
