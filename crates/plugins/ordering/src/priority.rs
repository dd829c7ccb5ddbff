//! `priority`: higher priority goes first, and may preempt lower.

use basalt_api::{EvictionCause, PolicyError};
use basalt_model::{JobId, JobSpec, Model, TaskId};
use basalt_session::{Claim, Plugin, Setup, Traits, Vote};

struct Priority {
    orders_tasks: bool,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Priority { orders_tasks: setup.switches.task_order }))
}

fn preemptor<'a>(model: &'a Model, claim: &Claim<'_>) -> Option<&'a JobSpec> {
    claim.job.filter(|_| claim.cause == EvictionCause::Preempt).map(|job| &model.jobs[job].spec)
}

impl Plugin for Priority {
    fn traits(&self) -> Traits {
        Traits { orders_tasks_by_priority: self.orders_tasks, ..Traits::default() }
    }

    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        Some(-i64::from(model.jobs[job].spec.priority))
    }

    fn has_grounds(&self, model: &Model, claim: &Claim<'_>) -> bool {
        let Some(&JobSpec { queue: Some(queue), priority, .. }) = preemptor(model, claim) else { return false };
        model.queues[queue].priorities.keys().next().is_some_and(|lowest| *lowest < priority)
    }

    fn vote(&self, model: &Model, claim: &Claim<'_>, victims: &[TaskId]) -> Vote {
        let Some(preemptor) = preemptor(model, claim) else { return Vote::Abstain };
        let is_lower =
            |victim: &TaskId| model.job_of(*victim).is_some_and(|job| job.spec.priority < preemptor.priority);
        if victims.iter().all(is_lower) { Vote::Allow } else { Vote::Deny }
    }
}
