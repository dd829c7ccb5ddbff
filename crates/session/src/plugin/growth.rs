//! The phase that gets new nodes for the jobs that lack room.

use basalt_model::{JobId, Model, Resources};

use super::admission::Applicant;
use crate::Outbox;

pub trait Grow {
    /// Runs when a job goes to sleep, and for each job of a cohort whose limit turns hard or soft.
    fn waits(&mut self, model: &Model, job: JobId, lack: Lack, out: &mut Outbox);

    /// Whether the cluster has grown or can grow to hold the applicant. It waives a rejection that is not hard.
    fn expects_room(&self, model: &Model, applicant: &Applicant<'_>) -> bool;

    /// The room that is being bought for other jobs of this job's queue.
    fn on_order(&self, model: &Model, job: JobId) -> Resources;

    /// While it says no, nobody is evicted for the job or its cohort. The plugin sets a timer for when that ends.
    fn may_evict(&self, model: &Model, job: JobId) -> bool;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lack {
    /// More nodes could help.
    Room,
    /// It lacks room, but its hard limits leave none beside what is on order.
    RoomBeyondOrders,
    /// A hard limit, a missing object or missing pods.
    #[default]
    Other,
}
