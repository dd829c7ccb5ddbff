//! The pass over waiting jobs that preempt, reclaim and consolidate share.

use std::collections::BTreeSet;

use basalt_api::{Arguments, EvictionCause, PolicyError, Time};
use basalt_model::{AdmissionState, JobId, TaskId};

use crate::admission::{enqueue, enqueue_implicit};
use crate::cycle::{Budget, Cycle, pause_after};
use crate::options::Options;
use crate::placement::{Claimant, Obstacle, PlacementFailure, Sharing, Turn, Turns};
use crate::session::Session;
use crate::victims::{EvictionPolicy, Plan, Protections, Purpose, Rules, Search};
use crate::waiting::{Agenda, CohortId};

/// A cohort looks for victims as soon as it forms. After that, all look again in rounds, when the cluster has changed.
#[derive(Default)]
pub(super) struct VictimPass {
    /// The cohorts that have yet to look. They stay from one cycle to the next if the budget runs out.
    due: BTreeSet<CohortId>,
    /// How many cohorts had turned curable when it last looked.
    seen: u64,
    /// The version of the cluster when the round began, and the steps that it has taken.
    round: Option<(u64, usize)>,
    next_round: Time,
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
        self.run(cycle, budget, cause, &mut |cycle, budget, job, search| claim(cycle, budget, job, search, &causes));
    }

    pub(super) fn run(&mut self, cycle: &mut Cycle, budget: &Budget, cause: EvictionCause, claim: &mut Claim<'_>) {
        self.find_due(cycle);
        let highest = cycle.backlog.curable_from_priority(i32::MIN).next().map(|cohort| cohort.wake.priority);
        let highest = highest.filter(|_| !self.due.is_empty());
        if highest.is_some_and(|priority| !EvictionPolicy::is_open_to_anybody(&cycle.session, cause, priority)) {
            for cohort in std::mem::take(&mut self.due) {
                cycle.backlog.note_protections(cohort, cause, &Protections::default());
            }
            self.next_round = cycle.session.model.now + pause_after(0);
        }
        let mut agenda = Agenda::new();
        self.due.retain(|cohort| cycle.backlog.head(*cohort).is_some());
        for (cohort, head) in self.due.iter().filter_map(|cohort| Some((*cohort, cycle.backlog.head(*cohort)?))) {
            agenda.push(&cycle.session, head, cohort);
        }
        if self.due.is_empty() {
            return;
        }
        let first_step = cycle.session.steps;
        cycle.session.lift_leaving();
        let (mut search, mut searcher) = (Search::new(Rules::Nobody), None);
        let (mut is_inherited, mut has_won) = (false, false);
        // Each action makes one search at least, so that an earlier one cannot keep it out for good.
        while (searcher.is_none() || !budget.is_spent(&cycle.session))
            && let Some((job, cohort)) = agenda.pop(&cycle.session)
        {
            // The members of a cohort have the same rights, so they share what is known of the nodes. What a long search
            // has learnt is a good guide for the next queue too, but it may not be why that one fails.
            let priority = cycle.session.model.jobs[job].spec.priority;
            let earlier = searcher.replace((cohort, priority));
            if earlier != Some((cohort, priority)) {
                is_inherited = cause == EvictionCause::Reclaim
                    && earlier.is_some_and(|(_, other)| other == priority)
                    && has_won
                    && search.is_extensive();
                if !is_inherited {
                    search = Search::new(Rules::Nobody);
                }
            }
            let may_evict = cycle.session.framework.may_evict(&cycle.session.model, job);
            let mut outcome = if may_evict { claim(cycle, budget, job, &mut search) } else { Err(Sharing::Alike) };
            if may_evict && outcome.is_err() && std::mem::take(&mut is_inherited) {
                search = Search::new(Rules::Nobody);
                outcome = claim(cycle, budget, job, &mut search);
            }
            has_won = outcome.is_ok();
            let failed = match outcome {
                Ok(()) => None,
                Err(Sharing::Alike | Sharing::Timed) => Some(cohort),
                Err(Sharing::Personal) => cycle.backlog.isolate(job),
            };
            if let Some(failed) = failed {
                cycle.backlog.note_protections(failed, cause, &search.candidates.protections);
                self.due.remove(&failed);
            }
            match cycle.backlog.head(cohort).filter(|_| failed != Some(cohort)) {
                Some(head) => agenda.push(&cycle.session, head, cohort),
                None => {
                    self.due.remove(&cohort);
                }
            }
        }
        cycle.session.put_back_leaving();
        self.seen = cycle.backlog.curable_count();
        if let Some((_, steps)) = &mut self.round {
            *steps += cycle.session.steps - first_step;
            self.next_round = self.next_round.max(cycle.session.model.now + pause_after(*steps));
        }
    }

    fn find_due(&mut self, cycle: &Cycle) {
        let is_outdated = self.round.is_none_or(|(version, _)| version != cycle.version);
        // A first search may call off this cycle's plans. One that is repeated lets their binds go first.
        let may_repeat = self.due.is_empty() && self.next_round <= cycle.session.model.now && !cycle.holds.any_new();
        if is_outdated && may_repeat || self.round.is_none() {
            (self.round, self.seen) = (Some((cycle.version, 0)), 0);
        }
        self.due.extend(cycle.backlog.curable_since(self.seen));
        self.seen = cycle.backlog.curable_count();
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
    let Cycle { session, options, holds, backlog, reporter, .. } = cycle;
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
        let mut plan = |session: &mut Session, claimant: &Claimant| plan(session, claimant, options, search, causes);
        let Turn::Taken(claimant, victims) = turns.next(session, &mut plan) else { break };
        let calls_off_plans = victims.iter().any(|victim| !session.model.tasks[*victim].is_bound());
        for victim in &victims {
            let cause = search.candidates.causes.get(victim).copied().unwrap_or(EvictionCause::Preempt);
            evict_for(session, &claimant, *victim, cause);
        }
        holds.add(session, claimant, was_whole);
        if calls_off_plans {
            holds.drop_broken(session);
        }
        has_won = true;
    }
    if !has_won {
        return Err(turns.failures.iter().map(|failure| failure.sharing).max().unwrap_or_default());
    }
    backlog.retry(job);
    Ok(())
}

/// By the first cause alone if it can, and else with the others' victims too.
fn plan(
    session: &mut Session,
    claimant: &Claimant,
    options: &Options,
    search: &mut Search,
    causes: &[EvictionCause],
) -> Result<Vec<TaskId>, Box<PlacementFailure>> {
    let mut failure = PlacementFailure::new(claimant.tasks.first().copied(), Obstacle::NoNode(None));
    if has_had_its_victims(session, claimant) {
        return Err(failure.personal());
    }
    for causes in (1..=causes.len()).map(|count| &causes[..count]) {
        let claim = (claimant.job, &claimant.tasks[..], &claimant.charge);
        let policy = EvictionPolicy::for_claim(session, claim, causes, options.whole_gangs(causes), Purpose::Placing);
        let Some(policy) = policy.filter(|policy| policy.causes().count() == causes.len()) else { continue };
        enqueue_implicit(session, claimant, options)?;
        search.pass_to(policy);
        let planned = match causes {
            [EvictionCause::Reclaim] => search.plan_in_proportion(session, claimant, options.max_lost_work_ratio),
            [EvictionCause::Preempt] => plan_within_reach(session, claimant, search),
            _ => search.plan(session, claimant),
        };
        match planned {
            Ok(plan) => return Ok(plan.victims),
            Err(latest) => failure = latest,
        }
    }
    failure.is_about_class = true;
    Err(failure)
}

fn plan_within_reach(
    session: &mut Session,
    claimant: &Claimant,
    search: &mut Search,
) -> Result<Plan, Box<PlacementFailure>> {
    let Session { model, framework, reaches, .. } = session;
    let class = (model.jobs[claimant.job].spec.queue, model.jobs[claimant.job].spec.priority);
    let first = claimant.tasks.first().copied().filter(|_| !framework.victim_policies().any(|it| it.has_overtime()));
    if first.is_some_and(|task| reaches.rules_out(model, class, model.tasks[task].request())) {
        return Err(PlacementFailure::new(first, Obstacle::NoNode(None)));
    }
    search.plan(session, claimant).inspect_err(|_| session.reaches.note_failure(class))
}

pub(super) fn has_had_its_victims(session: &Session, claimant: &Claimant) -> bool {
    claimant.tasks.iter().any(|task| session.has_had_its_victims(*task))
}

/// Across namespaces, the victim is told only of the claimant's queue.
pub(super) fn evict_for(session: &mut Session, claimant: &Claimant, id: TaskId, cause: EvictionCause) {
    let (model, victim) = (&session.model, &session.model.tasks[id]);
    let neighbours = victim.assigned.into_iter().flat_map(|node| &model.nodes[node].tasks);
    let is_heir = |task: &&TaskId| model.tasks[**task].job == Some(claimant.job) && !model.tasks[**task].is_bound();
    let heir =
        neighbours.into_iter().find(is_heir).or(claimant.tasks.first()).map(|task| model.tasks[*task].to_string());
    let job = &model.jobs[claimant.job];
    let pod = match &heir {
        Some(heir) if *victim.namespace() == job.key.namespace => format!("pod {heir}"),
        _ => "a pod".to_owned(),
    };
    let queue = job.spec.queue.map(|queue| model.queues[queue].name.as_str()).unwrap_or_default();
    let message = match cause {
        EvictionCause::Reclaim => {
            format!("reclaimed for {pod} in queue {queue}, whose queue or quota is owed the room")
        }
        EvictionCause::Consolidate => format!("moved to another node, to make room for {pod} in queue {queue}"),
        _ => format!("preempted for {pod} of priority {} in queue {queue}", job.spec.priority),
    };
    if victim.is_bound() && claimant.tasks.first().is_some_and(|first| !session.evicted_for.contains(first)) {
        session.evicted_for.extend(&claimant.tasks);
    }
    session.evict(id, cause, heir, message);
}
