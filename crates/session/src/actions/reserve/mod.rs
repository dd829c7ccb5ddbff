//! Looks at the reservations when it is time: keeps each one's plan current, and ends those that lapse or expire.

mod choice;
mod draining;
mod expiry;
mod nodes;
mod patience;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::Time;
use basalt_model::JobId;

use self::choice::Failure;
use self::expiry::Expiries;
use self::nodes::Planner;
use self::patience::Patience;
use super::action::Action;
use crate::ReservationLimits;
use crate::cycle::{Budget, Cycle, pause_after};
use crate::framework::Note;
use crate::reservation::{Footing, Reservation};
use crate::session::Session;
use crate::waiting::{Backlog, CohortId};

#[derive(Default)]
pub(crate) struct Reserver {
    /// The version of the cluster at the last look, and when the next may be.
    looked: Option<(u64, Time)>,
    /// The reading of the node clock then.
    node_clock: u64,
    /// When to look even if nothing changes.
    deadline: Option<Time>,
    /// The jobs that had reservations after the last cycle.
    holders: BTreeSet<JobId>,
    expiries: Expiries,
    /// When each job that has started on its reservation is no longer safe from reclaim.
    turn_ends: BTreeMap<JobId, Time>,
    /// The cohorts that could not be planned of late.
    hopeless: BTreeMap<CohortId, Failure>,
    node_changes: u64,
    /// The job that has a reservation for its precedence, beside those of the first in order.
    out_of_turn: Option<JobId>,
}

/// One look at the reservations, and what it has cost so far.
struct Look<'a> {
    backlog: &'a Backlog,
    limits: ReservationLimits,
    version: u64,
    node_clock: u64,
    plans: usize,
    work: usize,
    /// What the latest plan cost.
    last_work: usize,
}

impl Look<'_> {
    fn cohort_of(&self, job: JobId) -> CohortId {
        self.backlog.cohort_of(job).unwrap_or(CohortId::Alone(job))
    }

    fn plan(&mut self, session: &mut Session, job: JobId, footing: Footing) -> Option<Reservation> {
        let before = session.steps;
        let plan = Planner { job, footing, as_of: self.node_clock }.plan(session);
        self.plans += 1;
        self.last_work = session.steps - before;
        self.work += self.last_work;
        plan
    }
}

impl Action for Reserver {
    fn notice(&mut self, _: &Cycle, note: Note) {
        match note {
            Note::JobRemoved(job) => {
                self.expiries.forget(job);
                if let Some(end) = self.turn_ends.get_mut(&job) {
                    *end = Time::default();
                }
                self.out_of_turn.take_if(|favoured| *favoured == job);
            }
            // Its pods may have changed, for which other nodes may be best.
            Note::JobChanged(job) if self.holders.contains(&job) => self.node_clock = 0,
            Note::NodeChanged(_) => self.node_changes += 1,
            _ => {}
        }
    }

    fn next_wake(&self, Cycle { session, backlog, version, .. }: &Cycle) -> Option<Time> {
        let (looked, again) =
            self.looked.filter(|_| session.framework.features.reserves.is_some() && !backlog.cohorts.is_empty())?;
        if session.reservations.all.len() < self.holders.len() {
            return Some(session.model.now);
        }
        [(looked != *version).then_some(again), self.deadline].into_iter().flatten().min()
    }

    fn run(&mut self, Cycle { session, backlog, version, .. }: &mut Cycle, _: &mut Budget) {
        let (before, limits, now) = (holders(session), session.framework.features.reserves, session.model.now);
        for job in before.iter().copied() {
            if limits.is_none() || Patience::of(session, job).is_none() {
                session.reserve(job, None);
            }
        }
        self.time_turns(session);
        let is_due = self.looked.is_none_or(|(looked, again)| looked != *version && again <= now)
            || self.deadline.is_some_and(|deadline| deadline <= now)
            || session.reservations.all.len() < self.holders.len();
        if let Some(limits) = limits.filter(|_| is_due) {
            let node_clock = std::mem::replace(&mut self.node_clock, session.model.node_clock());
            let mut look = Look { backlog, limits, version: *version, node_clock, plans: 0, work: 0, last_work: 0 };
            self.deadline = None;
            self.replan(session, &mut look);
            self.out_of_turn.take_if(|job| session.reservations.of(*job).is_none());
            // Keeping the known plans current must not use up what new ones may cost.
            let replanning = std::mem::take(&mut look.work);
            self.choose(session, &mut look);
            self.looked = Some((*version, now + pause_after(replanning + look.work)));
        }
        self.holders = holders(session);
        for job in before.difference(&self.holders) {
            self.expiries.start_over(*job);
            session.reservations.turns.forget(*job);
        }
        for job in before.symmetric_difference(&self.holders) {
            backlog.retry(*job);
        }
    }
}

fn holders(session: &Session) -> BTreeSet<JobId> {
    session.reservations.all.iter().map(|reservation| reservation.job).collect()
}

impl Reserver {
    fn look_again_at(&mut self, time: Time) {
        self.deadline = Some(self.deadline.map_or(time, |known| known.min(time)));
    }

    /// Begins the turns of the jobs that have started since the last cycle, and ends those that are over.
    fn time_turns(&mut self, session: &mut Session) {
        let now = session.model.now;
        for job in self.holders.difference(&holders(session)).copied() {
            self.expiries.forget(job);
            let has_started = session.model.jobs.get(job).is_some_and(|job| job.counts.placed() > 0);
            let end = now + session.reservations.turns.of(job).filter(|_| has_started).unwrap_or_default();
            self.turn_ends.insert(job, end);
            if end > now {
                session.framework.out.wake_at(end);
            }
        }
        for (job, _) in self.turn_ends.extract_if(.., |_, end| *end <= now) {
            session.reservations.turns.forget(job);
        }
    }

    fn replan(&mut self, session: &mut Session, look: &mut Look<'_>) {
        let now = session.model.now;
        let known: Vec<(JobId, Footing)> = session.reservations.all.iter().map(|it| (it.job, it.footing)).collect();
        for (job, mut footing) in known {
            let Some(patience) = Patience::of(session, job) else { continue };
            if footing == Footing::Tentative && patience.firm_from <= now {
                footing = Footing::Firm { since: now };
                self.expiries.start_over(job);
            }
            let pays = footing != Footing::Tentative || patience.tentative_from <= now;
            let mut plan = look.plan(session, job, footing).filter(|plan| pays || plan.is_ready());
            if plan.take_if(|plan| self.watch(session, plan, patience, look.limits) <= now).is_some() {
                self.expiries.expire(job, now + look.limits.expiry);
            }
            session.reserve(job, plan);
        }
    }

    /// Sets the reservation's timers, and returns when it expires.
    fn watch(
        &mut self,
        session: &mut Session,
        plan: &Reservation,
        patience: Patience,
        limits: ReservationLimits,
    ) -> Time {
        let now = session.model.now;
        session.reservations.turns.earn(plan.job, now.since(patience.since));
        let expires = self.expiries.note_progress(plan, limits.expiry, now);
        if expires > now {
            self.look_again_at(expires);
        }
        match (plan.footing, plan.start) {
            (Footing::Tentative, _) => self.look_again_at(patience.firm_from),
            // At its start, a pod that has overrun may be evicted.
            (_, Some(start)) if start >= now => session.framework.out.wake_at(start + Duration::from_secs(1)),
            _ => {}
        }
        expires
    }
}
