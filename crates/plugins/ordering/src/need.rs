//! The size of a waiting job.

use basalt_model::{Job, Model, Resources};

/// What the job's minimum asks for beyond what it holds. A job that has its minimum needs one more pod.
pub(crate) fn still_needed(model: &Model, job: &Job) -> Resources {
    let mut missing = job.spec.min_member.saturating_sub(job.counts.standing()).max(1) as usize;
    let mut of_pods = Resources::ZERO;
    for turns in job.waiting.values() {
        let (Some(first), pods) = (turns.first(), turns.len().min(missing)) else { continue };
        of_pods += &model.tasks[first.task].charge().map(|amount| amount * pods as i128);
        missing -= pods;
    }
    of_pods.max(&job.unmet_resources())
}
