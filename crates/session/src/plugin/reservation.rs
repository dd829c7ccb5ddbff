//! The phases that decide for whom room is kept, and how long pods will stay.

use std::time::Duration;

use basalt_api::Time;
use basalt_model::{JobId, Model};

/// It changes nothing, and is asked whenever the reservations are looked at. Without it, no room is reserved.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Reserve {
    fn limits(&self) -> ReservationLimits;

    /// How long the job may wait before room is reserved for it.
    fn patience(&self, model: &Model, job: JobId) -> Option<Duration>;

    /// Whether [`Predict::deferral`] may make the job wait for longer than that.
    fn is_deferrable(&self) -> bool {
        false
    }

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
    /// Whether [`Reserve::precedence`] ever has a value.
    pub goes_out_of_turn: bool,
}

/// Says how long pods run. It changes nothing. Nobody is ever evicted because of its answers.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Predict {
    /// A guess at how long each of the job's pods runs in all.
    fn likely_run_time(&self, job: JobId) -> Option<Duration> {
        None
    }

    /// A limit that is enforced, and so counts like a pod's deadline.
    fn longest_run_time(&self, model: &Model, job: JobId) -> Option<Duration> {
        None
    }

    /// How long the waiting job should do without a reservation, as the cluster stands now.
    fn deferral(&self, model: &Model, job: JobId) -> Option<Deferral> {
        None
    }
}

/// Both times count from when the job began to wait.
#[derive(Clone, Copy, Debug)]
pub struct Deferral {
    /// From then on the job has a tentative reservation, which goes by guesses and ends if this time moves past now.
    pub until_it_pays: Duration,
    /// From then on it has a firm one. Jobs that come later must not be able to put this off for ever.
    pub at_most: Duration,
}

/// The room that is reserved for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReservedRoom {
    pub nodes: usize,
    pub start: Option<Time>,
    /// Whether the start rests on predicted run times.
    pub is_predicted: bool,
}
