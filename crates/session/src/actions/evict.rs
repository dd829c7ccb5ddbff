//! Preempt and reclaim: the same pass, under different causes.

use std::collections::BTreeMap;

use basalt_api::{Decision, Evict, EvictionCause, Time};
use basalt_model::{JobId, TaskId};

use super::enqueue::enqueue_implicit;
use super::{Options, enqueue};
use crate::placement::{Claimant, PlacementFailure, Sharing, Turn, Turns};
use crate::scheduler::Scheduler;
use crate::session::Session;
use crate::victims::{EvictionPolicy, REST_PER_WORK, Rules, Search, WORK_PER_CYCLE, pause_after};
use crate::waiting::{Agenda, CohortId, Obstacle};

/// The cohorts that look for victims in this cycle, across its passes.
pub(crate) struct Evictor {
    due: BTreeMap<CohortId, Progress>,
    /// The causes of the passes so far, the present one first.
    causes: Vec<EvictionCause>,
}

#[derive(Default)]
struct Progress {
    passes: usize,
    work: usize,
    protections: BTreeMap<&'static str, u32>,
}

impl Evictor {
    pub(crate) fn new(scheduler: &Scheduler) -> Self {
        let (now, binds) = (scheduler.session.model.now, scheduler.holds.any_new());
        // A first search may call off this cycle's plans. One that is repeated can let their binds go first.
        let due = scheduler.claimants().filter(|(_, due)| due.is_none_or(|due| due <= now && !binds));
        Self { due: due.map(|(cohort, _)| (cohort, Progress::default())).collect(), causes: Vec::new() }
    }

    pub(crate) fn pass(&mut self, scheduler: &mut Scheduler, cause: EvictionCause) {
        self.causes.insert(0, cause);
        if self.due.is_empty() {
            return;
        }
        let mut agenda = Agenda::new();
        for cohort in self.due.keys() {
            scheduler.backlog.head(*cohort).into_iter().for_each(|head| agenda.push(&scheduler.session, head, *cohort));
        }
        scheduler.session.lift_leaving();
        let (mut search, mut searcher) = (Search::new(Rules::Nobody), None);
        while search.work < WORK_PER_CYCLE
            && let Some((job, cohort)) = agenda.pop(&scheduler.session)
        {
            let before = search.work;
            // The members of a cohort have the same rights, so they share what is known of the nodes.
            if searcher.replace(cohort) != Some(cohort) {
                search.start_over(Rules::Nobody);
            }
            let failed = match self.claim(scheduler, job, &mut search) {
                None => None,
                Some(Sharing::Alike | Sharing::Timed) => Some(cohort),
                Some(Sharing::Personal) => scheduler.backlog.isolate(job),
            };
            if let Some(failed) = failed {
                let progress = self
                    .due
                    .entry(failed)
                    .or_insert_with(|| Progress { passes: self.causes.len() - 1, ..Progress::default() });
                progress.passes += 1;
                progress.work += search.work - before;
                progress.protections.extend(&search.protections);
            }
            if failed != Some(cohort) {
                scheduler
                    .backlog
                    .head(cohort)
                    .into_iter()
                    .for_each(|head| agenda.push(&scheduler.session, head, cohort));
            }
        }
        scheduler.session.put_back_leaving();
        let rested = scheduler.session.model.now.max(scheduler.searches_rest_until);
        scheduler.searches_rest_until = rested + REST_PER_WORK * search.work.min(10 * WORK_PER_CYCLE) as u32;
    }

    /// The cohorts that every pass has failed rest until the cluster changes.
    pub(crate) fn finish(self, scheduler: &mut Scheduler, version: u64) {
        let searchers = self.due.len();
        for (id, progress) in self.due.into_iter().filter(|(_, progress)| progress.passes >= self.causes.len()) {
            if let Some(cohort) = scheduler.backlog.cohorts.get_mut(&id) {
                cohort.searched = Some((version, scheduler.session.model.now + pause_after(progress.work, searchers)));
                cohort.protections = progress.protections;
            }
        }
    }

    /// Evicts for as many of the job's claimants as it can. If for none, says who else would fail.
    fn claim(&self, scheduler: &mut Scheduler, job: JobId, search: &mut Search) -> Option<Sharing> {
        let Scheduler { session, options, holds, backlog, .. } = scheduler;
        if enqueue(session, job, options).is_err() {
            return Some(Sharing::Alike);
        }
        if !session.model.jobs[job].admitted && session.model.jobs[job].reference().is_some() {
            session.model.set_admission(job, true, false);
            scheduler.reporter.changed.insert(job);
            backlog.retry(job);
            return None;
        }
        let (mut turns, mut has_won) = (Turns::of(job), false);
        while session.model.jobs[job].counts.waiting > 0 && !(has_won && search.work >= WORK_PER_CYCLE) {
            let was_whole = session.is_whole(&session.model.jobs[job]);
            let mut plan = |session: &mut Session, claimant: &Claimant| self.plan(session, claimant, options, search);
            let Turn::Taken(claimant, victims) = turns.next(session, &mut plan) else { break };
            session.commit();
            session.reserve(job, None);
            let calls_off_plans = victims.iter().any(|victim| !session.model.tasks[*victim].is_bound());
            evict_for(session, &claimant, &victims, search);
            holds.add(session, claimant, was_whole);
            if calls_off_plans {
                holds.drop_broken(session);
            }
            has_won = true;
        }
        if has_won {
            backlog.retry(job);
            scheduler.version += 1;
        }
        (!has_won).then(|| turns.failures.iter().map(|failure| failure.sharing).max().unwrap_or_default())
    }

    /// By this pass's cause alone if it can, and else with the earlier ones' victims too.
    fn plan(
        &self,
        session: &mut Session,
        claimant: &Claimant,
        options: &Options,
        search: &mut Search,
    ) -> Result<Vec<TaskId>, Box<PlacementFailure>> {
        let mut failure = PlacementFailure::new(claimant.tasks.first().copied(), Obstacle::NoNode(None));
        for causes in (1..=self.causes.len()).map(|count| &self.causes[..count]) {
            let claim = (claimant.job, &claimant.tasks[..], &claimant.charge);
            let policy = EvictionPolicy::for_claim(session, claim, causes, options.evicts_gangs(causes), false);
            let Some(policy) = policy.filter(|policy| policy.causes().count() == causes.len()) else { continue };
            enqueue_implicit(session, claimant, options)?;
            search.pass_to(policy);
            match search.plan(session, claimant) {
                Ok(plan) => return Ok(plan.victims),
                Err(latest) => failure = latest,
            }
        }
        failure.is_about_class = true;
        Err(failure)
    }
}

impl Scheduler {
    /// The cohorts that may look for victims: at once if they never have, and else from that time.
    pub(crate) fn claimants(&self) -> impl Iterator<Item = (CohortId, Option<Time>)> {
        let evicts = self.options.actions.iter().any(|action| action.cause().is_some());
        let cohorts = evicts.then_some(&self.backlog.cohorts).into_iter().flatten();
        cohorts.filter(|(_, cohort)| cohort.wake.is_curable).filter_map(|(id, cohort)| match cohort.searched {
            None => Some((*id, None)),
            Some((seen, again)) => (seen != self.version).then_some((*id, Some(again.max(self.searches_rest_until)))),
        })
    }
}

fn evict_for(session: &mut Session, claimant: &Claimant, victims: &[TaskId], search: &Search) {
    for id in victims {
        let (model, victim) = (&session.model, &session.model.tasks[*id]);
        let neighbours = victim.assigned.into_iter().flat_map(|node| &model.nodes[node].tasks);
        let mut heirs =
            neighbours.filter(|task| model.tasks[**task].job == Some(claimant.job) && !model.tasks[**task].is_bound());
        let heir = heirs.next().or(claimant.tasks.first()).map(|task| model.tasks[*task].to_string());
        let cause = search.causes.get(id).copied().unwrap_or(EvictionCause::Preempt);
        let (job, pod) = (&model.jobs[claimant.job], heir.as_deref().unwrap_or_default());
        let queue = job.spec.queue.map(|queue| model.queues[queue].name.as_str()).unwrap_or_default();
        let message = match cause {
            EvictionCause::Reclaim => {
                format!("reclaimed for pod {pod} in queue {queue}, whose queue or quota is owed the room")
            }
            _ => format!("preempted for pod {pod} of priority {} in queue {queue}", job.spec.priority),
        };
        session.evict(*id, cause, heir, message);
    }
}

impl Session {
    /// A task that is only planned just loses its plan.
    pub(crate) fn evict(&mut self, id: TaskId, cause: EvictionCause, claimant: Option<String>, message: String) {
        let task = &self.model.tasks[id];
        if !task.is_bound() {
            return self.abandon(id);
        }
        let (respect_budgets, due) =
            (self.framework.features.respects_budgets, self.model.now + task.template.grace_period);
        self.framework.out.decisions.push(Decision::Evict(Evict {
            pod: task.reference(),
            cause,
            claimant,
            message,
            respect_budgets,
        }));
        self.model.set_leaving(id, Some(due), &mut self.framework);
    }
}
