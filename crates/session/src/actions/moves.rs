//! Moving a running pod: it is evicted, and room is kept for the pod that its controller makes in its place.

use basalt_model::{NodeId, TaskId};

use crate::session::Session;
use crate::{Horizon, NodeSet, RELEASE_PATIENCE};

/// Puts the lifted task on the best node other than its own, and returns that node. It must be rolled back.
pub(super) fn try_elsewhere(session: &mut Session, task: TaskId, among: Option<&NodeSet>) -> Option<NodeId> {
    let home = session.model.tasks[task].assigned?;
    let node = session.pick(task, among, &[home], Horizon::Soon).ok()?;
    session.put_on(task, node);
    Some(node)
}

/// Keeps room on the node until the task's replacement is overdue.
pub(super) fn keep_room(session: &mut Session, task: TaskId, node: NodeId) {
    let task = &session.model.tasks[task];
    let until = session.model.now + task.template.grace_period + RELEASE_PATIENCE;
    session.earmarks.add(task, node, until, &mut session.framework.out);
}
