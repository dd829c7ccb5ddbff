//! Which pods make a domain used. A daemon does not, and nor does a small agent on each node.

use basalt_model::{Model, Node, Resources, Task};

/// A small pod takes less than this share of each of its node's resources.
const SMALL_POD: f64 = 0.05;
/// Small pods that take more than this together use their node.
const MANY_SMALL_PODS: f64 = 0.25;

/// A static pod's mirror is owned by its node.
pub(crate) fn is_daemon(task: &Task) -> bool {
    task.template.owner.as_ref().is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"))
}

pub(crate) fn is_large(task: &Task, node: &Node) -> bool {
    task.request().dominant_share(&node.spec.allocatable) >= SMALL_POD
}

pub(crate) fn is_used(model: &Model, node: &Node) -> bool {
    let tasks = node.tasks.iter().map(|task| &model.tasks[*task]).filter(|task| !is_daemon(task));
    tasks.clone().any(|task| is_large(task, node))
        || tasks.map(Task::request).sum::<Resources>().dominant_share(&node.spec.allocatable) > MANY_SMALL_PODS
}
