//! Phases that order queues, jobs and tasks.

use basalt_model::{JobId, Model, QueueId};
use smallvec::SmallVec;

/// Numbers that are compared in order, lower first.
pub type Rank = SmallVec<[i64; 4]>;

/// A share as a rank, equal for shares that differ only by rounding.
pub fn rank_of_share(share: f64) -> i64 {
    (share * 1e9).round() as i64
}

/// Switch: `enableJobOrder`.
pub trait JobOrder {
    /// Lower goes first. It is read when the job or the cluster's total changes, and after
    /// [`crate::Outbox::reorder`], so it may depend on nothing else.
    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64>;
}

/// Switch: `enableQueueOrder`.
pub trait QueueOrder {
    /// Appends to the rank, each time that a queue's turn is decided. Placing a pod must never lower a queue's rank.
    fn queue_rank(&self, model: &Model, queue: QueueId, rank: &mut Rank);
}

/// Orders groups of jobs inside a queue, such as quotas or namespaces. Switch: `enableQueueOrder`.
pub trait LaneOrder {
    /// Jobs of one queue in the same lane share a rank. It must be the same for jobs of one [`crate::Classify`] class.
    fn lane_of(&self, model: &Model, job: JobId) -> Option<u64>;

    /// Appends the rank of the job's lane, each time that a lane's turn is decided. Placing a pod must never lower it.
    /// Equal lanes go by their best jobs.
    fn lane_rank(&self, model: &Model, job: JobId, rank: &mut Rank);

    /// Whether the rank follows use over time, so that a lane which waits comes first in the end. Only then does it order
    /// reservations too.
    fn goes_by_past_use(&self) -> bool {
        false
    }
}

/// A job's pods go in order of their priority. Switch: `enableTaskOrder`.
pub trait TaskOrder {}

/// A job starts only with all of its minimums. Without it, every minimum is one pod. Switch: `enableJobReady`.
pub trait Gang {
    /// Whether the objects that own pods say which of them are a gang.
    fn derives_from_owners(&self) -> bool {
        false
    }
}
