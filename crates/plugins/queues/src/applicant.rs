//! When admission has nothing to add to what the nodes will say.

use basalt_api::Taint;
use basalt_model::{Job, Model, Origin};

/// All the pods of an implicit job exist, so only what was promised to others can be a reason to keep them out.
pub(crate) fn is_implicit(job: &Job) -> bool {
    job.spec.origin == Origin::Implicit
}

/// Whether the nodes know better than the total, which leaves out the free room of cordoned ones.
pub(crate) fn is_left_to_nodes(model: &Model, job: &Job) -> bool {
    let cordon =
        Taint { key: "node.kubernetes.io/unschedulable".into(), effect: "NoSchedule".into(), ..Taint::default() };
    let mut shapes = job.waiting.values().filter_map(|turns| Some(model.tasks[turns.first()?.task].shape()));
    is_implicit(job) || shapes.any(|shape| shape.tolerations.iter().any(|toleration| toleration.tolerates(&cordon)))
}

/// Keeps implicit jobs from sharing an answer with declared ones.
pub(crate) fn class(job: &Job) -> Option<u64> {
    is_implicit(job).then_some(1)
}
