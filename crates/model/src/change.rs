//! How state that is kept outside the model follows it.

use basalt_api::{Kind, Object};

use crate::{JobId, Model, NodeId, NodeSpec, QueueId, TaskId};

/// A task's life is `TaskAdded`, any number of `Placed` and `Unplaced` in turn, and `TaskRemoving`. When its template,
/// claims, charge or job change, it goes through the end and the start of that life again, under the same id.
/// Finished pods take no part.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// The task is new, and not yet placed even if it is bound.
    TaskAdded(TaskId),
    /// The task is unplaced, and still in the model.
    TaskRemoving(TaskId),
    /// The task now holds room on the node: by a plan, by an event or because it was put back.
    Placed(TaskId, NodeId),
    /// The task no longer does: a plan was undone, it is going, or it was lifted. Not last in, first out.
    Unplaced(TaskId, NodeId),
    /// A bound pod has succeeded or failed, and is still on its node. `failure` is a failed pod's `status.reason`,
    /// which is empty if its containers failed.
    TaskEnding { task: TaskId, failure: Option<&'a str> },
    /// [`crate::Task::is_demand`] changed for a reason other than placement.
    DemandChanged(TaskId),
    /// The node's spec changed. A new node had the default spec, and a deleted one has it now.
    /// If a deleted node has no tasks, its id is free after this.
    NodeChanged { node: NodeId, before: &'a NodeSpec },
    /// An observer asked for the node's work to be tried again, and the back-off is over.
    NodeRetried(NodeId),
    /// The job is new, or its spec or the set of its tasks changed.
    JobChanged(JobId),
    /// The session has admitted the job, or has found that it is stalled or no longer so.
    AdmissionChanged(JobId),
    /// The job has no tasks left, and is still in the model.
    JobRemoving(JobId),
    /// The queue is new, or its object changed.
    QueueChanged(QueueId),
    /// The queue has no jobs and no object, and is still in the model.
    QueueRemoving(QueueId),
    /// [`Model::objects`] already has the new state. `old` and `new` may differ in their UID.
    Object { old: Option<&'a Object>, new: Option<&'a Object> },
    /// [`crate::Objects::unlistable`] or [`crate::Objects::undecodable`] changed for the kind.
    Doubt(Kind),
}

pub trait Observer {
    fn observe(&mut self, model: &Model, change: Change<'_>);
}
