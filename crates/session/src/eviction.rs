//! Evicting for a claimant by its rights: the plan, and what the victims are told.

use basalt_api::EvictionCause;
use basalt_model::{JobId, TaskId};

use crate::admission::enqueue_implicit;
use crate::options::Options;
use crate::placement::{Claimant, Obstacle, PlacementFailure};
use crate::session::Session;
use crate::victims::{EvictionPolicy, Plan, Purpose, Search};

pub(crate) type Victims = Vec<(TaskId, EvictionCause)>;

/// Nominates the claimant and lifts its victims, which it returns with their causes. It leaves no trace if it fails,
/// as it does once the search's pace has stopped it.
pub(crate) fn plan(
    session: &mut Session,
    claimant: &Claimant,
    options: &Options,
    search: &mut Search,
    causes: &[EvictionCause],
) -> Result<Victims, Box<PlacementFailure>> {
    search.pace.expect(claimant.tasks.len());
    let victims = session.attempt(|session| {
        let planned = plan_by_causes(session, claimant, options, search, causes);
        if search.pace.has_stopped() { Err(PlacementFailure::new(None, Obstacle::NoNode(None))) } else { planned }
    })?;
    let cause_of = |victim| search.candidates.causes.get(&victim).copied().unwrap_or(EvictionCause::Preempt);
    Ok(victims.into_iter().map(|victim| (victim, cause_of(victim))).collect())
}

/// By the first cause alone if it can, and else with the others' victims too.
fn plan_by_causes(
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
            Err(latest) if search.pace.has_stopped() => return Err(latest),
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

pub(crate) fn has_had_its_victims(session: &Session, claimant: &Claimant) -> bool {
    claimant.tasks.iter().any(|task| session.has_had_its_victims(*task))
}

/// Across namespaces, the victim is told only of the claimant's queue.
pub(crate) fn evict_for(session: &mut Session, (job, heirs): (JobId, &[TaskId]), id: TaskId, cause: EvictionCause) {
    let (model, victim) = (&session.model, &session.model.tasks[id]);
    let neighbours = victim.assigned.into_iter().flat_map(|node| &model.nodes[node].tasks);
    let is_heir = |task: &&TaskId| model.tasks[**task].job == Some(job) && !model.tasks[**task].is_bound();
    let heir = neighbours.into_iter().find(is_heir).or(heirs.first()).map(|task| model.tasks[*task].to_string());
    let job = &model.jobs[job];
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
    if victim.is_bound() && heirs.first().is_some_and(|first| !session.evicted_for.contains(first)) {
        session.evicted_for.extend(heirs);
    }
    session.evict(id, cause, heir, message);
}
