//! Which nodes are lent, and which pods and jobs have agreed to be evicted.

use basalt_model::{Job, Model, NodeSpec, Origin, Template};

/// A node's label, and a pod's annotation.
pub(crate) const ZONE: &str = "volcano.sh/revocable-zone";
const PREEMPTABLE: &str = "volcano.sh/preemptable";

pub(crate) fn zone_of(node: &NodeSpec) -> Option<&str> {
    node.labels.get(ZONE).filter(|zone| !zone.is_empty())
}

/// Whether the pod may run on a lent node.
pub(crate) fn is_revocable(pod: &Template) -> bool {
    match pod.annotations.get(ZONE) {
        Some(zone) => zone == "*",
        None => pod.preemptable && pod.annotations.contains_key(PREEMPTABLE),
    }
}

/// A pod that says nothing may be evicted by other rules, but has not volunteered.
pub(crate) fn is_marked_preemptable(pod: &Template) -> bool {
    pod.preemptable && (pod.annotations.contains_key(PREEMPTABLE) || pod.labels.contains_key(PREEMPTABLE))
}

pub(crate) fn is_job_marked_preemptable(model: &Model, job: &Job) -> bool {
    let is_marked = match job.spec.origin {
        Origin::Declared(_) => {
            let group = model.objects.get(job.key.kind, &job.key.namespace, &job.key.name);
            group.is_some_and(|group| group.metadata().labels.contains_key(PREEMPTABLE))
        }
        _ => job.tasks.first().is_some_and(|task| is_marked_preemptable(&model.tasks[*task].template)),
    };
    job.spec.preemptable && (is_marked || job.spec.annotations.contains_key(PREEMPTABLE))
}
