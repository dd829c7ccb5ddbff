//! Which starving jobs get a reservation: the first in order, and beside them the one with the highest precedence.

use std::cmp::Reverse;
use std::time::Duration;

use basalt_api::Time;
use basalt_model::JobId;

use super::{Look, Reserver, starving_since};
use crate::cycle::{STEPS_PER_CYCLE, pause_after};
use crate::reservation::Reservation;
use crate::session::Session;
use crate::waiting::OrderKey;

/// How long a job that could never fit is passed over, unless a node changes.
const PASS_OVER: Duration = Duration::from_secs(60);
const MOST_PLANS: usize = 32;

/// A job's priority and place in line, and when its patience ran out.
type Starving = (Reverse<i32>, OrderKey, Time);

impl Reserver {
    pub(super) fn choose(&mut self, session: &mut Session, look: &mut Look<'_>) {
        let starving = self.starving(session, look);
        self.serve_in_order(session, &starving, look);
        if !session.reservations.all.is_empty() {
            self.serve_out_of_turn(session, &starving, look);
        }
    }

    /// In order, the jobs whose patience has run out, that await their turn and that may be planned now.
    fn starving(&mut self, session: &Session, Look { backlog, version, .. }: &Look<'_>) -> Vec<Starving> {
        let (now, out_of_turn) = (session.model.now, self.out_of_turn);
        self.expired.retain(|_, until| *until > now);
        let heads = backlog.cohorts.values().filter_map(|cohort| Some(cohort.members.first()?.job));
        let awaits_turn = |job: &JobId| session.reservations.of(*job).is_none() || out_of_turn == Some(*job);
        let mut starving = Vec::new();
        for job in heads.chain(backlog.fresh.keys().copied()).filter(awaits_turn) {
            let Some(since) = starving_since(session, job) else { continue };
            let passed_over = self.hopeless.get(&job).map(|(seen, until)| (seen != version).then_some(*until));
            let Some(due) = passed_over.unwrap_or(Some(since)) else { continue };
            match due.max(self.expired.get(&job).copied().unwrap_or_default()) {
                due if due > now => self.look_again_at(due),
                _ => starving.push((Reverse(session.model.jobs[job].spec.priority), OrderKey::of(session, job), since)),
            }
        }
        starving.sort_unstable();
        starving
    }

    fn serve_in_order(&mut self, session: &mut Session, starving: &[Starving], look: &mut Look<'_>) {
        for (Reverse(priority), OrderKey { job, .. }, since) in starving {
            let in_turn = session.reservations.all.iter().filter(|it| Some(it.job) != self.out_of_turn);
            let is_full = in_turn.clone().count() >= look.limits.count;
            let weakest = in_turn.rev().min_by_key(|it| it.priority).filter(|_| is_full);
            if weakest.is_some_and(|weakest| weakest.priority >= *priority) || self.is_spent(session, look) {
                return;
            }
            let displaced = weakest.map(|weakest| weakest.job);
            if self.out_of_turn.take_if(|favoured| favoured == job).is_some() {
                displaced.into_iter().for_each(|job| session.reserve(job, None));
                continue;
            }
            let plan =
                look.plan(session, *job, *since).or_else(|| self.plan_over_favoured(session, *job, *since, look));
            self.adopt(session, *job, plan, displaced, look);
        }
    }

    /// Going out of turn must not starve those ahead: a job that has no room beside the favoured one takes its room.
    fn plan_over_favoured(
        &mut self,
        session: &mut Session,
        job: JobId,
        since: Time,
        look: &mut Look<'_>,
    ) -> Option<Reservation> {
        let favoured = self.out_of_turn?;
        let plan = session.without_reservation(favoured, |session| look.plan(session, job, since))?;
        self.out_of_turn = None;
        session.reserve(favoured, None);
        Some(plan)
    }

    fn serve_out_of_turn(&mut self, session: &mut Session, starving: &[Starving], look: &mut Look<'_>) {
        let standing = |session: &Session, job: JobId| {
            (session.model.jobs[job].spec.priority, session.framework.precedence(&session.model, job))
        };
        // A job that is about to start makes way at once, or what it leaves over would go to smaller jobs first.
        self.out_of_turn.take_if(|job| session.reservations.of(*job).is_some_and(Reservation::is_ready));
        let gathering = session.reservations.all.iter().filter(|it| !it.is_ready());
        let to_beat = gathering.map(|it| standing(session, it.job)).max();
        let unserved = starving.iter().filter(|(_, key, _)| session.reservations.of(key.job).is_none());
        let mut rivals: Vec<_> =
            unserved.map(|(_, key, since)| (standing(session, key.job), key.job, *since)).collect();
        rivals.retain(|(standing, ..)| standing.1.is_some() && Some(*standing) > to_beat);
        rivals.sort_by_key(|(standing, ..)| Reverse(*standing));
        for (_, job, since) in rivals {
            if self.is_spent(session, look) {
                return;
            }
            let plan = match self.out_of_turn {
                Some(favoured) => session.without_reservation(favoured, |session| look.plan(session, job, since)),
                None => look.plan(session, job, since),
            };
            if self.adopt(session, job, plan, self.out_of_turn, look) {
                self.out_of_turn = Some(job);
                return;
            }
        }
    }

    /// Whether this look has done its share of work. The next goes on.
    fn is_spent(&mut self, session: &Session, look: &Look<'_>) -> bool {
        let is_spent = look.plans >= look.limits.count + MOST_PLANS || look.work >= STEPS_PER_CYCLE;
        if is_spent {
            self.look_again_at(session.model.now + pause_after(look.work));
        }
        is_spent
    }

    /// Says whether the job got a reservation.
    fn adopt(
        &mut self,
        session: &mut Session,
        job: JobId,
        plan: Option<Reservation>,
        displaced: Option<JobId>,
        look: &Look<'_>,
    ) -> bool {
        match plan {
            // It is about to be placed.
            Some(plan) if plan.is_ready() && look.backlog.fresh.contains_key(&job) => {}
            Some(plan) => {
                displaced.into_iter().for_each(|job| session.reserve(job, None));
                self.note_progress(session, &plan, look.limits);
                self.hopeless.remove(&job);
                session.reserve(job, Some(plan));
                return true;
            }
            None => drop(self.hopeless.insert(job, (look.version, session.model.now + PASS_OVER))),
        }
        false
    }
}

impl Session {
    /// Runs `plan` as if the job had no reservation.
    fn without_reservation<T>(&mut self, job: JobId, plan: impl FnOnce(&mut Self) -> T) -> T {
        let place = self.reservations.all.iter().position(|known| known.job == job);
        let hidden = place.map(|place| (place, self.reservations.all.remove(place)));
        let answer = plan(self);
        hidden.into_iter().for_each(|(place, reservation)| self.reservations.all.insert(place, reservation));
        answer
    }
}
