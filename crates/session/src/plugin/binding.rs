//! Phases between a plan and its bind.

use basalt_api::Labels;
use basalt_model::{Model, NodeId, TaskId};

use crate::{Outbox, Reason};

/// Makes the writes that must land before a planned task binds. Switch: `enablePredicate`.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait PreBind {
    /// Whether the task needs anything. One that does is pinned to its node from its first [`Self::prepare`].
    fn concerns(&self, model: &Model, task: TaskId) -> bool;

    /// It is first called once the whole gang has room that is free now, and then in every cycle until the task is
    /// bound. Meanwhile the session checks the plan against every other plugin, and hides those checks from this one,
    /// which must check its own part here.
    fn prepare(&mut self, model: &Model, task: TaskId, out: &mut Outbox) -> Readiness;

    /// Undoes [`Self::prepare`] for a task that will not bind after all. It is unplaced next.
    fn abandon(&mut self, model: &Model, task: TaskId, out: &mut Outbox);

    /// The node for which an earlier leader had begun to prepare this waiting task. Runs before the first cycle.
    fn recover(&self, model: &Model, task: TaskId) -> Option<NodeId> {
        None
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// The plugin keeps its own deadline, with [`Outbox::wake_at`].
    Waiting(Reason),
    /// The gang's plan dies, and the job is placed anew after a back-off.
    Failed(Reason),
}

/// Orders binds and adds to them, once the whole gang is ready. Switch: `enablePredicate`.
pub trait Binder {
    /// Anything but [`Readiness::Ready`] holds up this task alone, which keeps its node. It is asked in every cycle.
    fn may_bind(&self, model: &Model, task: TaskId) -> Readiness;

    /// The task's bind goes out now, with these annotations. If it is refused, the task is unplaced.
    fn binding(&mut self, model: &Model, task: TaskId, annotations: &mut Labels, out: &mut Outbox);
}
