//! Which starving jobs get a reservation: the first in turn, and beside them the one with the highest precedence.

use std::cmp::Reverse;
use std::time::Duration;

use basalt_api::Time;
use basalt_model::JobId;

use super::patience::Patience;
use super::{Look, Reserver};
use crate::cycle::{STEPS_PER_CYCLE, pause_after};
use crate::reservation::{Footing, Reservation};
use crate::session::Session;
use crate::waiting::OrderKey;
use crate::{Rank, ReservationLimits};

/// How long a job that could never fit is passed over, unless a node changes.
const PASS_OVER: Duration = Duration::from_secs(60);
/// Even then it is passed over for this long for each step that its plan took, up to that time.
const REST_PER_STEP: Duration = Duration::from_millis(1);
const MOST_PLANS: usize = 32;

/// When a job could not be planned, and what trying cost.
pub(super) struct Failure {
    at: Time,
    version: u64,
    node_changes: u64,
    steps: u32,
}

/// A job's turn for a reservation. The fields are compared in order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    priority: Reverse<i32>,
    /// A lone pod mostly finds room by itself, so gangs go first until its reservation is firm.
    yields_to_gangs: bool,
    /// Where jobs are ordered by their size, the oldest is the one that starves.
    deferred_since: Option<Time>,
    lane: Rank,
    order: OrderKey,
}

struct Starving {
    job: JobId,
    patience: Patience,
    footing: Footing,
    turn: Turn,
}

impl Starving {
    fn new(session: &Session, job: JobId, patience: Patience) -> Self {
        let (spec, footing) = (&session.model.jobs[job].spec, patience.footing(session.model.now));
        let turn = Turn {
            priority: Reverse(spec.priority),
            yields_to_gangs: footing == Footing::Tentative && spec.min_member <= 1,
            deferred_since: patience.is_deferred.then_some(patience.since),
            lane: session.framework.past_use_rank(&session.model, job),
            order: OrderKey::of(session, job),
        };
        Self { job, patience, footing, turn }
    }

    /// A firm reservation yields only to a higher priority or, if it is a lone pod's, to a lane that has used less.
    fn displaces(&self, session: &Session, held: &Reservation) -> bool {
        if self.turn.priority.0 != held.priority {
            return self.turn.priority.0 > held.priority;
        }
        let holder = Patience::of(session, held.job).map(|patience| Self::new(session, held.job, patience));
        match (held.footing, holder) {
            (Footing::Tentative, holder) => holder.is_none_or(|holder| self.turn < holder.turn),
            (_, Some(holder)) if yields_to_lanes(session, held) && !holder.patience.is_deferred => {
                let [mine, theirs] = [self.job, held.job].map(|job| session.model.jobs[job].spec.queue);
                mine == theirs && self.turn.lane < holder.turn.lane
            }
            _ => false,
        }
    }
}

impl Reserver {
    pub(super) fn choose(&mut self, session: &mut Session, look: &mut Look<'_>) {
        let starving = self.starving(session, look);
        self.serve_in_turn(session, &starving, look);
        if !session.reservations.all.is_empty() {
            self.serve_out_of_turn(session, &starving, look);
        }
    }

    /// In turn, the jobs whose patience has run out, that have no reservation of their turn and that may be planned now.
    fn starving(&mut self, session: &Session, look: &Look<'_>) -> Vec<Starving> {
        let Look { backlog, version, limits, .. } = look;
        self.hopeless.retain(|_, failure| failure.at + PASS_OVER > session.model.now);
        let (now, out_of_turn) = (session.model.now, self.out_of_turn);
        let foremost = backlog.curable_from_priority(least_priority(session, *limits)).flat_map(|cohort| {
            let (head, oldest) = (cohort.members.first().map(|key| key.job), cohort.by_age.first().map(|age| age.2));
            [head, oldest.filter(|_| oldest != head)]
        });
        let awaits_turn = |job: &JobId| session.reservations.of(*job).is_none() || out_of_turn == Some(*job);
        let mut starving = Vec::new();
        for job in foremost.flatten().chain(backlog.fresh.keys().copied()).filter(awaits_turn) {
            let Some(patience) = Patience::of(session, job) else { continue };
            let passed_over_until = match self.hopeless.get(&look.cohort_of(job)) {
                Some(failure) if failure.node_changes != self.node_changes => {
                    failure.at + (REST_PER_STEP * failure.steps).min(PASS_OVER)
                }
                Some(failure) if failure.version == *version => continue,
                Some(failure) => failure.at + PASS_OVER,
                None => Time::default(),
            };
            match patience.tentative_from.max(passed_over_until).max(self.expiries.rests_until(job)) {
                due if due > now => self.look_again_at(due),
                _ => starving.push(Starving::new(session, job, patience)),
            }
        }
        starving.sort_unstable_by(|a, b| a.turn.cmp(&b.turn));
        starving
    }

    fn serve_in_turn(&mut self, session: &mut Session, starving: &[Starving], look: &mut Look<'_>) {
        for next in starving {
            // A job that is about to start makes way at once, or what it leaves over would go to smaller jobs first.
            let is_gathering = |it: &Reservation| next.turn.deferred_since.is_none() || !it.is_ready();
            let in_turn =
                session.reservations.all.iter().filter(|it| Some(it.job) != self.out_of_turn && is_gathering(it));
            let is_full = in_turn.clone().count() >= look.limits.count;
            let weakest =
                in_turn.rev().min_by_key(|it| (it.priority, it.footing != Footing::Tentative)).filter(|_| is_full);
            if weakest.is_some_and(|weakest| !next.displaces(session, weakest)) || self.is_spent(session, look) {
                return;
            }
            let displaced = weakest.map(|weakest| weakest.job);
            if self.out_of_turn.take_if(|favoured| *favoured == next.job).is_some() {
                if let Some(job) = displaced {
                    session.reserve(job, None);
                }
                continue;
            }
            let plan =
                plan_without(session, displaced, next, look).or_else(|| self.plan_over_favoured(session, next, look));
            self.adopt(session, next, plan, displaced, look);
        }
    }

    /// Going out of turn must not starve those ahead: a job that has no room beside the favoured one takes its room.
    fn plan_over_favoured(
        &mut self,
        session: &mut Session,
        next: &Starving,
        look: &mut Look<'_>,
    ) -> Option<Reservation> {
        let favoured = self.out_of_turn?;
        let plan = plan_without(session, Some(favoured), next, look)?;
        self.out_of_turn = None;
        session.reserve(favoured, None);
        Some(plan)
    }

    fn serve_out_of_turn(&mut self, session: &mut Session, starving: &[Starving], look: &mut Look<'_>) {
        let standing = |session: &Session, job: JobId| (session.model.jobs[job].spec.priority, session.precedence(job));
        self.out_of_turn.take_if(|job| session.reservations.of(*job).is_some_and(Reservation::is_ready));
        let gathering = session.reservations.all.iter().filter(|it| !it.is_ready());
        let to_beat = gathering.map(|it| standing(session, it.job)).max();
        let unserved = starving.iter().filter(|it| session.reservations.of(it.job).is_none());
        let mut rivals: Vec<_> = unserved.map(|it| (standing(session, it.job), it)).collect();
        rivals.retain(|(standing, _)| standing.1.is_some() && Some(*standing) > to_beat);
        rivals.sort_by_key(|(standing, _)| Reverse(*standing));
        for (_, rival) in rivals {
            if self.is_spent(session, look) {
                return;
            }
            let plan = plan_without(session, self.out_of_turn, rival, look);
            if self.adopt(session, rival, plan, self.out_of_turn, look) {
                self.out_of_turn = Some(rival.job);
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
        next: &Starving,
        plan: Option<Reservation>,
        displaced: Option<JobId>,
        look: &Look<'_>,
    ) -> bool {
        let Some(plan) = plan else {
            let (at, steps) = (session.model.now, u32::try_from(look.last_work).unwrap_or(u32::MAX));
            self.hopeless.insert(
                look.cohort_of(next.job),
                Failure { at, version: look.version, node_changes: self.node_changes, steps },
            );
            return false;
        };
        let is_about_to_be_placed = plan.is_ready() && look.backlog.fresh.contains_key(&next.job);
        if is_about_to_be_placed && next.turn.deferred_since.is_none() {
            return false;
        }
        if let Some(job) = displaced {
            session.reserve(job, None);
        }
        self.watch(session, &plan, next.patience, look.limits);
        self.hopeless.remove(&look.cohort_of(next.job));
        session.reserve(next.job, Some(plan));
        true
    }
}

fn yields_to_lanes(session: &Session, held: &Reservation) -> bool {
    session.model.jobs[held.job].spec.min_member <= 1
        && !session.framework.past_use_rank(&session.model, held.job).is_empty()
}

/// While firm reservations fill all places, only a job that outranks one of them can get any.
fn least_priority(session: &Session, limits: ReservationLimits) -> i32 {
    let firm = session
        .reservations
        .all
        .iter()
        .filter(|it| it.footing != Footing::Tentative && !it.is_ready() && !yields_to_lanes(session, it));
    let is_full = !limits.goes_out_of_turn && firm.count() == limits.count.max(session.reservations.all.len());
    let weakest = session.reservations.all.iter().map(|it| it.priority).min().filter(|_| is_full);
    weakest.map_or(i32::MIN, |priority| priority.saturating_add(1))
}

/// Plans as if the `hidden` job had no reservation.
fn plan_without(
    session: &mut Session,
    hidden: Option<JobId>,
    next: &Starving,
    look: &mut Look<'_>,
) -> Option<Reservation> {
    let place = session.reservations.all.iter().position(|known| Some(known.job) == hidden);
    let hidden = place.map(|place| (place, session.reservations.all.remove(place)));
    let plan = look.plan(session, next.job, next.footing);
    if let Some((place, reservation)) = hidden {
        session.reservations.all.insert(place, reservation);
    }
    plan
}
