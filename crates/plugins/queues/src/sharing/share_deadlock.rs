//! Two gangs that are each larger than their queue's share would wait for each other on an empty cluster.

use basalt_model::{Job, Model, Resources};

use super::allot::{Allotment, Usage};
use super::tree::{At, Tree};
use crate::amounts::{Bounds, counted};

/// Bounds the cost of a cycle in which a large backlog stands still.
const MOST_JOBS_TO_ASK: usize = 256;

/// While no queue can start anything within its share, those that hold nothing are not held to theirs.
pub(super) fn resolve(model: &Model, tree: &Tree, usage: &[Usage], allotments: &mut [Allotment]) {
    let is_starved = |at: &At| !allotments[*at].ceiling.is_empty() && counted(&usage[*at].staying).next().is_none();
    let starved: Vec<At> = (0..tree.branches.len()).filter(is_starved).collect();
    let can_start = |at: At| {
        let (branch, own) = (&tree.branches[at], &allotments[at]);
        let fits = |step: Resources| {
            let is_within = |bounds: &Bounds| {
                bounds
                    .iter()
                    .all(|(resource, most)| step.get(resource) <= (most - usage[at].staying.get(resource)).max(0))
            };
            is_within(&own.ceiling) && is_within(&branch.capability)
        };
        let jobs = model.queues[branch.id].jobs.iter().map(|job| &model.jobs[*job]);
        usage[at].demand != usage[at].staying
            && jobs.take(MOST_JOBS_TO_ASK).filter_map(|job| next_step(model, job)).any(fits)
    };
    if !starved.is_empty() && !(0..tree.branches.len()).any(can_start) {
        starved.into_iter().for_each(|at| allotments[at].ceiling = Bounds::default());
    }
}

/// What the job would place next: the rest of its minimum, or one more pod.
fn next_step(model: &Model, job: &Job) -> Option<Resources> {
    let mut missing = job.spec.min_member.saturating_sub(job.counts.standing()).max(1) as usize;
    let mut step = Resources::ZERO;
    for turns in job.waiting.values() {
        let task = &model.tasks[turns.first()?.task];
        let count = if task.hopeless { 0 } else { turns.len().min(missing) };
        step += &task.charge().map(|amount| amount * count as i128);
        missing -= count;
    }
    (missing == 0).then_some(step)
}
