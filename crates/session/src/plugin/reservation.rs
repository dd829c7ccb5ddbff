//! The phase that decides for whom room is kept.

use std::time::Duration;

use basalt_model::{JobId, Model};

/// It changes nothing, and is asked whenever the reservations are looked at. Without it, no room is reserved.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Reserve {
    fn limits(&self) -> ReservationLimits;

    /// How long the job may wait before room is reserved for it.
    fn patience(&self, model: &Model, job: JobId) -> Option<Duration>;

    /// The starving job for which this is highest gets a reservation out of turn, if it is higher than for any job
    /// that has one. Any job with a value keeps a second choice of nodes while its start is unknown.
    fn precedence(&self, model: &Model, job: JobId) -> Option<i64> {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ReservationLimits {
    pub count: usize,
    /// A reservation that has gained no room for this long is given up for as long.
    pub expiry: Duration,
}

/// Predicts how long pods run.
pub trait Predict {}

/// The room that is reserved for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReservedRoom {
    pub nodes: usize,
    pub start: Option<basalt_api::Time>,
    /// Whether the start rests on predicted run times.
    pub is_predicted: bool,
}
