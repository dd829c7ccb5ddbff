//! `reservation`: room is reserved for a job that has waited too long.

use std::time::Duration;

use basalt_api::PolicyError;
use basalt_model::{JobId, Model};
use basalt_session::{Plugin, ReservationLimits, Reserve, Setup, rank_of_share};

use crate::need::still_needed;

const DEFAULT_THRESHOLD: Duration = Duration::from_secs(5 * 60);
const MOST_RESERVATIONS: usize = 64;
pub(crate) const DEFAULT_LIMITS: ReservationLimits =
    ReservationLimits { count: 1, expiry: Duration::from_secs(6 * 60 * 60), goes_out_of_turn: false };

#[derive(Clone)]
struct Reservation {
    threshold: Duration,
    limits: ReservationLimits,
}

pub(crate) fn build(Setup { arguments, .. }: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let threshold = arguments.duration("starvationThreshold", DEFAULT_THRESHOLD)?;
    let count = arguments.integer("maxReservations", DEFAULT_LIMITS.count as i64)?;
    let Ok(count @ 1..=MOST_RESERVATIONS) = usize::try_from(count) else {
        let message = format!("maxReservations must be from 1 to {MOST_RESERVATIONS}, not {count}");
        return Err(arguments.problem("maxReservations", message));
    };
    let expiry = arguments.duration("reservationExpiry", DEFAULT_LIMITS.expiry)?;
    if expiry < Duration::from_secs(1) {
        return Err(arguments.problem("reservationExpiry", "reservationExpiry must be at least 1s"));
    }
    let goes_out_of_turn = arguments.boolean("expediteGangs", false)?;
    Ok(Box::new(Reservation { threshold, limits: ReservationLimits { count, expiry, goes_out_of_turn } }))
}

basalt_session::plugin!(Reservation);

impl Reserve for Reservation {
    fn limits(&self) -> ReservationLimits {
        self.limits
    }

    fn patience(&self, _: &Model, _: JobId) -> Option<Duration> {
        Some(self.threshold)
    }

    fn is_deferrable(&self) -> bool {
        true
    }

    fn precedence(&self, model: &Model, job: JobId) -> Option<i64> {
        let job = &model.jobs[job];
        (self.limits.goes_out_of_turn && job.spec.min_member > 1)
            .then(|| rank_of_share(still_needed(model, job).dominant_share(&model.total)))
    }
}
