//! What a plugin may ask for. It never changes the model itself.

use std::collections::BTreeSet;

use basalt_api::{Call, Decision, Notice, Time, Write};
use basalt_model::{JobId, NodeId, Resources, TaskId};

use crate::QueueingHint;

#[derive(Default)]
pub struct Outbox {
    pub(crate) raised: Vec<QueueingHint>,
    pub(crate) freed: Vec<NodeId>,
    pub(crate) rescored: Vec<NodeId>,
    pub(crate) refiltered: Vec<NodeId>,
    pub(crate) timers: BTreeSet<Time>,
    pub(crate) decisions: Vec<Decision>,
    pub(crate) unfinished: Vec<(NodeId, String)>,
    pub(crate) surcharges: Vec<(TaskId, Resources)>,
    pub(crate) supply: Resources,
    pub(crate) retry_all: bool,
    pub(crate) reorder: bool,
    pub(crate) has_timer_rung: bool,
    pub(crate) retold: Vec<JobId>,
    pub(crate) calls: Vec<Call>,
}

impl Outbox {
    /// Wakes the jobs that sleep on the hint. If it is raised for a step that is then undone, it is dropped.
    pub fn raise(&mut self, hint: QueueingHint) {
        if self.raised.last() != Some(&hint) {
            self.raised.push(hint);
        }
    }

    /// Something on the node was released without a pod leaving. Probes' rejections of it are forgotten, and
    /// sleeping jobs are checked against it.
    pub fn freed(&mut self, node: NodeId) {
        self.freed.push(node);
        self.rescored.push(node);
    }

    /// [`crate::Score::score`] or a steady probe score may now differ for this node, although it did not change.
    pub fn rescore(&mut self, node: NodeId) {
        self.rescored.push(node);
    }

    /// [`crate::Filter::accepts`] may now differ for this node. It counts as a change of the node.
    pub fn refilter(&mut self, node: NodeId) {
        self.refiltered.push(node);
    }

    /// Runs a cycle at that time, in which jobs that found no victims look again.
    pub fn wake_at(&mut self, time: Time) {
        self.timers.insert(time);
    }

    /// Not from `Placed` or `Unplaced`, which may be undone.
    pub fn write(&mut self, write: Write) {
        self.decisions.push(write.into());
    }

    /// Not from `Placed` or `Unplaced`, which may be undone.
    pub fn notice(&mut self, notice: Notice) {
        self.decisions.push(notice.into());
    }

    /// The reply comes to [`crate::OutcomeHandler::replied`]. Not from `Placed` or `Unplaced`, which may be undone.
    pub fn call(&mut self, call: Call) {
        self.calls.push(call);
    }

    /// [`crate::JobOrder::job_rank`] may have changed for any waiting job. It costs a pass over all of them.
    pub fn reorder(&mut self) {
        self.reorder = true;
    }

    /// [`crate::Admit::surplus`] may have changed for the job's waiting pods.
    pub fn retell(&mut self, job: JobId) {
        self.retold.push(job);
    }

    pub(crate) fn ring_timers(&mut self, now: Time) {
        self.has_timer_rung |= self.timers.extract_if(..=now, |_| true).count() > 0;
    }

    /// Work for the node cannot finish yet. The error is reported, and the node goes on the node-name queue with
    /// back-off, to come back as [`basalt_model::Change::NodeRetried`].
    pub fn retry_node(&mut self, node: NodeId, error: String) {
        self.unfinished.push((node, error));
    }

    /// Sets what the task costs its job and queue on top of its request. It takes effect when the next cycle opens.
    pub fn surcharge(&mut self, task: TaskId, extra: Resources) {
        self.surcharges.push((task, extra));
    }

    /// Adds to the total that queues share, or with negative amounts takes from it.
    pub fn supply(&mut self, change: &Resources) {
        self.supply += change;
    }

    /// Tries every waiting job anew. For rare changes, such as one of [`crate::Classify::class_of`].
    pub fn retry_all(&mut self) {
        self.retry_all = true;
    }
}
