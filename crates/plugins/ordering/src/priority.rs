//! `priority`: higher priority goes first, and may preempt lower.

use basalt_api::{EvictionCause, PolicyError};
use basalt_model::{JobId, JobSpec, Model, TaskId};
use basalt_session::{Entitle, EvictionRequest, JobOrder, Plugin, Setup, TaskOrder, VictimPolicy, Vote};

#[derive(Clone)]
struct Priority;

pub(crate) fn build(_: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Priority))
}

fn preemptor<'a>(model: &'a Model, claim: &EvictionRequest<'_>) -> Option<&'a JobSpec> {
    claim.job.filter(|_| claim.cause == EvictionCause::Preempt).map(|job| &*model.jobs[job].spec)
}

basalt_session::plugin!(Priority);

impl TaskOrder for Priority {}

impl JobOrder for Priority {
    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        Some(-i64::from(model.jobs[job].spec.priority))
    }
}

impl Entitle for Priority {
    fn is_entitled(&self, model: &Model, claim: &EvictionRequest<'_>) -> bool {
        let Some(&JobSpec { queue: Some(queue), priority, .. }) = preemptor(model, claim) else { return false };
        model.queues[queue].priorities.keys().next().is_some_and(|lowest| *lowest < priority)
    }

    fn may_entitle_anybody(&self, model: &Model, cause: EvictionCause, priority: i32) -> bool {
        let mut lowest = model.queues.values().filter_map(|queue| queue.priorities.keys().next());
        cause == EvictionCause::Preempt && lowest.any(|lowest| *lowest < priority)
    }
}

impl VictimPolicy for Priority {
    fn vote(&self, model: &Model, claim: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let Some(preemptor) = preemptor(model, claim) else { return Vote::Abstain };
        let is_lower =
            |victim: &TaskId| model.job_of(*victim).is_some_and(|job| job.spec.priority < preemptor.priority);
        if victims.iter().all(is_lower) { Vote::Allow } else { Vote::Deny }
    }
}
