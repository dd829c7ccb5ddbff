//! Weighs a job's wait against what draining nodes for it would cost those who wait with it.

use std::time::Duration;

use basalt_session::Deferral;

/// Nodes drain for about a typical run, and a little longer, as the slowest pod of each node sets its pace.
const DRAIN_IN_TYPICAL_RUNS: f64 = 1.25;
/// A job that has waited twice as long as the whole backlog would take has given way enough.
const BACKLOGS_TO_WAIT: f64 = 2.0;
/// Work that came after a job cannot put it off beyond so many of the backlogs that it found, and of typical runs.
const MOST_BACKLOGS_FOUND: f64 = 4.0;
const MOST_TYPICAL_RUNS: f64 = 24.0;

/// The jobs that wait in one queue at one priority. Other teams' backlogs, and lower priorities, put nobody off.
#[derive(Clone, Copy, Default)]
pub(super) struct Congestion {
    pub(super) jobs: u32,
    /// How long the whole cluster would take to run them.
    pub(super) backlog: Duration,
}

pub(super) struct Applicant {
    /// Of the cluster.
    pub(super) share: f64,
    pub(super) is_gang: bool,
    /// The backlog when it came.
    pub(super) found: Duration,
}

impl Congestion {
    /// Draining a share of the cluster delays each waiting job by that share of the time that it takes. A gang waits
    /// until it has lost as much as all of them would. A lone pod mostly finds room by ageing, and waits longer.
    pub(super) fn deferral(&self, applicant: &Applicant, typical: Duration, limit: Duration) -> Deferral {
        let cost = typical.mul_f64(DRAIN_IN_TYPICAL_RUNS * applicant.share * f64::from(self.jobs.saturating_sub(1)));
        let until_it_pays = if applicant.is_gang {
            cost.min(self.backlog.mul_f64(BACKLOGS_TO_WAIT))
        } else {
            (self.backlog + typical).mul_f64(BACKLOGS_TO_WAIT)
        };
        let at_most = (applicant.found.mul_f64(MOST_BACKLOGS_FOUND) + typical.mul_f64(MOST_TYPICAL_RUNS)).min(limit);
        Deferral { until_it_pays: whole_seconds(until_it_pays.min(at_most)), at_most: whole_seconds(at_most) }
    }
}

/// A wait counts from a timestamp of the API server, which is no finer.
fn whole_seconds(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deferral_ends_on_a_whole_second() {
        let congestion = Congestion { jobs: 2, backlog: Duration::from_secs(1000) };
        let applicant = Applicant { share: 0.5, is_gang: true, found: Duration::from_millis(100_125) };
        let deferral = congestion.deferral(&applicant, Duration::from_secs(100), Duration::MAX);
        assert_eq!([deferral.until_it_pays, deferral.at_most], [62, 2800].map(Duration::from_secs));
    }
}
