//! Phases that hold a job to the limits of its queue or quota. They change nothing, and may be asked any number of times.

use basalt_model::{JobId, Model, Resources, TaskId};

use crate::{Horizon, Reason, Verdict};

/// Switch: `enableJobEnqueued`.
pub trait Enqueue {
    /// Votes on admitting a job that has `minResources`, or an implicit job that holds nothing yet.
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission;
}

/// Switch: `enabledAllocatable`.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Admit {
    /// Whether the job may have these unplaced tasks placed, on top of all that is placed. `charge` is their sum.
    /// Under [`Horizon::Soon`], a [`crate::Cause::Limit`] comes with the placed tasks that count against it.
    /// A plan that has waited is asked about again before its bind, and ends on a hard rejection.
    fn admit(&self, model: &Model, job: JobId, tasks: &[TaskId], charge: &Resources, horizon: Horizon) -> Verdict;

    /// The hard limit that the pods ahead of this waiting one would use up, so that more nodes would not start it.
    /// It only decides what the pod is told. Follow a change with [`crate::Outbox::retell`].
    fn surplus(&self, model: &Model, task: TaskId) -> Option<Reason> {
        None
    }
}

/// Jobs with the same queue, priority, minimums and shapes share one answer from [`Enqueue`], [`Admit`] and
/// [`crate::Entitle::is_entitled`]. A plugin whose answer depends on anything else returns it here. It is read
/// when a job goes to sleep, so follow a change with [`crate::Outbox::retry_all`].
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Classify {
    fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        None
    }

    /// The same for a job as a whole, which may have no tasks.
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        None
    }
}

pub struct Applicant<'a> {
    pub job: JobId,
    /// What its minimum still needs.
    pub need: &'a Resources,
    /// What it could lawfully preempt in its queue, which counts as free.
    pub credit: &'a Resources,
}

/// In a tier, any rejection refuses the job. Otherwise any permit admits it, and later tiers are not asked.
/// A rejection that is not hard is waived for a job that is entitled to reclaim.
#[derive(Clone, Debug, PartialEq)]
pub enum Admission {
    Abstain,
    Permit,
    Reject(Reason),
}
