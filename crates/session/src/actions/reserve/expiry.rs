//! Gives up, for a while, a reservation that gains no room.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::Time;
use basalt_model::JobId;

use crate::reservation::Reservation;

#[derive(Default)]
pub(super) struct Expiries {
    /// For each reservation, the fewest pods that it has awaited, and since when.
    progress: BTreeMap<JobId, (usize, Time)>,
    /// How often each waiting job's reservation has expired, and until when it gets none.
    expired: BTreeMap<JobId, (u32, Time)>,
}

impl Expiries {
    /// Returns when the reservation expires. A start that is still ahead is progress enough. Each expiry doubles the
    /// next one's wait, so that in the end the job outlasts the pods in its way, however long they run.
    pub(super) fn note_progress(&mut self, plan: &Reservation, expiry: Duration, now: Time) -> Time {
        let (fewest, since) = self.progress.entry(plan.job).or_insert((usize::MAX, now));
        if plan.awaited.len() < *fewest {
            (*fewest, *since) = (plan.awaited.len(), now);
        }
        let times = self.expired.get(&plan.job).map_or(0, |(times, _)| *times);
        plan.start.map_or(*since, |start| start.max(*since)) + expiry.saturating_mul(2_u32.saturating_pow(times))
    }

    pub(super) fn expire(&mut self, job: JobId, until: Time) {
        let (times, rest) = self.expired.entry(job).or_default();
        (*times, *rest) = (*times + 1, until);
    }

    pub(super) fn rests_until(&self, job: JobId) -> Time {
        self.expired.get(&job).map(|(_, until)| *until).unwrap_or_default()
    }

    /// The job's reservation has ended or changed its footing, and the next counts its progress anew.
    pub(super) fn start_over(&mut self, job: JobId) {
        self.progress.remove(&job);
    }

    pub(super) fn forget(&mut self, job: JobId) {
        self.start_over(job);
        self.expired.remove(&job);
    }
}
