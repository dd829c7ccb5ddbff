//! The pass over waiting jobs that preempt, reclaim and consolidate share.

use basalt_api::{Arguments, EvictionCause, PolicyError, Time};
use basalt_model::{AdmissionState, JobId};

use super::due_cohorts::DueCohorts;
use super::shared_search::SharedSearch;
use crate::admission::enqueue;
use crate::cycle::{Budget, Cycle, pause_after};
use crate::eviction::{evict_for, plan};
use crate::long_search::{Ending, Outcome};
use crate::options::Options;
use crate::placement::{Claimant, Sharing, Turn, Turns};
use crate::session::Session;
use crate::victims::{EvictionPolicy, Protections, Rules, Search};

/// A cohort looks for victims as soon as it forms. After that, all look again in rounds, when the cluster has changed.
#[derive(Default)]
pub(super) struct VictimPass {
    due: DueCohorts,
    /// How many cohorts had turned curable when it last looked.
    seen: u64,
    /// The version of the cluster when the round began, and the steps that it has taken.
    round: Option<(u64, usize)>,
    next_round: Time,
    shared: SharedSearch,
    has_given_way: bool,
}

/// Tries to make room for a job. If it cannot, it says which other jobs would fail too.
pub(super) type Claim<'a> = dyn FnMut(&mut Cycle, &Budget, JobId, &mut Search) -> Result<(), Sharing> + 'a;

pub(super) fn configure(cause: EvictionCause, arguments: &Arguments, options: &mut Options) -> Result<(), PolicyError> {
    options.causes.push(cause);
    if !arguments.boolean("allowWholeBundle", true)? {
        options.spares_gangs.push(cause);
    }
    Ok(())
}

impl VictimPass {
    pub(super) fn next_wake(&self, cycle: &Cycle) -> Option<Time> {
        if !self.due.is_empty() || cycle.backlog.curable_since(self.seen).next().is_some() {
            return Some(cycle.session.model.now);
        }
        let is_outdated = self.round.is_none_or(|(version, _)| version != cycle.version);
        cycle.backlog.curable_since(0).next().filter(|_| is_outdated).map(|_| self.next_round)
    }

    /// Evicts under `cause` and, where that is not enough, also under the causes of the actions before it.
    pub(super) fn evict_by_right(&mut self, cycle: &mut Cycle, budget: &Budget, cause: EvictionCause) {
        let earlier = cycle.options.causes.iter().copied().take_while(|other| *other != cause);
        let causes: Vec<EvictionCause> = std::iter::once(cause).chain(earlier).collect();
        // Work that is left over from the last cycle lets new binds go first, but never twice running.
        let is_left_over = !self.due.is_empty();
        self.has_given_way = is_left_over && cycle.holds.any_new() && !self.has_given_way;
        if self.has_given_way {
            return;
        }
        match cycle.long_searches.resume(&mut cycle.session, &mut cycle.holds, cause) {
            // The other actions get their turn before this one begins another.
            Some(ending) => self.conclude(cycle, cause, ending),
            None => self.run(cycle, budget, &causes, &mut |cycle, budget, job, search| {
                claim(cycle, budget, job, search, &causes)
            }),
        }
    }

    /// The first of the causes is the action's own. A search that its pace stops begins again as a long one.
    pub(super) fn run(&mut self, cycle: &mut Cycle, budget: &Budget, causes: &[EvictionCause], claim: &mut Claim<'_>) {
        let Some(&cause) = causes.first().filter(|_| !cycle.is_making_room()) else { return };
        self.find_due(cycle, cause);
        let mut shared = std::mem::take(&mut self.shared);
        if self.due.is_empty() {
            return;
        }
        let first_step = cycle.session.steps;
        cycle.session.lift_leaving();
        // Small searches cost about twice as much for each change as a long one.
        let budget = budget.with_changes(&cycle.session, cycle.options.search_slice / 2);
        // Each action makes one search at least, so that an earlier one cannot keep it out for good.
        while let Some((job, cohort)) = self.due.next(cycle) {
            let user = (cohort, cycle.session.model.jobs[job].spec.priority);
            let may_evict = cycle.session.framework.may_evict(&cycle.session.model, job);
            let outcome = shared.claim(user, cause, |search| {
                if may_evict { claim(cycle, &budget, job, search) } else { Err(Sharing::Alike) }
            });
            match outcome {
                Err(_) if shared.search.pace.has_stopped() => {
                    let rules = std::mem::replace(&mut shared.search.candidates.rules, Rules::Nobody);
                    cycle.long_searches.begin(&cycle.session, &cycle.options, job, causes, rules);
                }
                Err(sharing) => self.note_failure(cycle, job, cause, sharing, &shared.search.candidates.protections),
                Ok(()) => {}
            }
            self.due.line_up(cycle, cohort);
            if cycle.is_making_room() || budget.is_spent(&cycle.session) {
                break;
            }
        }
        cycle.session.put_back_leaving();
        if !self.due.is_empty() {
            self.shared = shared.put_aside();
        }
        self.seen = cycle.backlog.curable_count();
        self.pay(cycle, cycle.session.steps - first_step);
    }

    fn conclude(&mut self, cycle: &mut Cycle, cause: EvictionCause, Ending { job, steps, outcome }: Ending) {
        match outcome {
            Outcome::Won => cycle.backlog.retry(job),
            Outcome::Failed(sharing, protections) => self.note_failure(cycle, job, cause, sharing, &protections),
            Outcome::Overtaken => {}
        }
        self.pay(cycle, steps);
    }

    fn note_failure(
        &mut self,
        cycle: &mut Cycle,
        job: JobId,
        cause: EvictionCause,
        sharing: Sharing,
        found: &Protections,
    ) {
        let failed =
            if sharing == Sharing::Personal { cycle.backlog.isolate(job) } else { cycle.backlog.cohort_of(job) };
        if let Some(failed) = failed {
            cycle.backlog.note_protections(failed, cause, found);
            self.due.remove(failed);
        }
    }

    /// A costly round is repeated later.
    fn pay(&mut self, cycle: &Cycle, steps: usize) {
        if let Some((_, spent)) = &mut self.round {
            *spent += steps;
            self.next_round = self.next_round.max(cycle.session.model.now + pause_after(*spent));
        }
    }

    fn find_due(&mut self, cycle: &mut Cycle, cause: EvictionCause) {
        let is_outdated = self.round.is_none_or(|(version, _)| version != cycle.version);
        // A first search may call off this cycle's plans. One that is repeated lets their binds go first.
        let may_repeat = self.due.is_empty() && self.next_round <= cycle.session.model.now && !cycle.holds.any_new();
        if is_outdated && may_repeat || self.round.is_none() {
            (self.round, self.seen) = (Some((cycle.version, 0)), 0);
        }
        self.due.add(cycle.backlog.curable_since(self.seen));
        self.seen = cycle.backlog.curable_count();
        let highest = cycle.backlog.curable_from_priority(i32::MIN).next().map(|cohort| cohort.wake.priority);
        let highest = highest.filter(|_| !self.due.is_empty());
        if highest.is_some_and(|priority| !EvictionPolicy::is_open_to_anybody(&cycle.session, cause, priority)) {
            for cohort in self.due.take_all() {
                cycle.backlog.note_protections(cohort, cause, &Protections::default());
            }
            self.next_round = cycle.session.model.now + pause_after(0);
        }
        self.due.put_in_order(cycle);
    }
}

/// Evicts for as many of the job's claimants as it can.
fn claim(
    cycle: &mut Cycle,
    budget: &Budget,
    job: JobId,
    search: &mut Search,
    causes: &[EvictionCause],
) -> Result<(), Sharing> {
    let Cycle { session, options, holds, backlog, reporter, long_searches, .. } = cycle;
    enqueue(session, job, options).map_err(|_| Sharing::Alike)?;
    if !session.model.jobs[job].is_admitted() && session.model.jobs[job].reference().is_some() {
        session.set_admission(job, AdmissionState::Admitted);
        reporter.changed.insert(job);
        backlog.retry(job);
        return Ok(());
    }
    let (mut turns, mut has_won) = (Turns::of(job), false);
    while session.model.jobs[job].counts.waiting > 0 && !(has_won && budget.is_spent(session)) {
        let was_whole = session.is_whole(&session.model.jobs[job]);
        search.pace = long_searches.pace_for(session, job, options);
        let mut plan = |session: &mut Session, claimant: &Claimant| plan(session, claimant, options, search, causes);
        let Turn::Taken(claimant, victims) = turns.next(session, &mut plan) else { break };
        let calls_off_plans = victims.iter().any(|(victim, _)| !session.model.tasks[*victim].is_bound());
        for (victim, cause) in victims {
            evict_for(session, (job, &claimant.tasks), victim, cause);
        }
        holds.add(session, claimant, was_whole);
        if calls_off_plans {
            holds.drop_broken(session);
        }
        has_won = true;
    }
    if has_won {
        backlog.retry(job);
        return Ok(());
    }
    Err(turns.sharing())
}
