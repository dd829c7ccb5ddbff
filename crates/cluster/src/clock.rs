use std::time::{Instant, SystemTime};

use basalt_api::Time;
use jiff::tz::TimeZone;

/// Wall-clock time that neither stops nor runs backwards when the system's clock is set back.
#[derive(Debug)]
pub struct Clock {
    anchor: Time,
    anchored: Instant,
}

impl Default for Clock {
    fn default() -> Self {
        Self { anchor: Self::wall(), anchored: Instant::now() }
    }
}

impl Clock {
    pub fn now(&mut self) -> Time {
        self.reading(Self::wall(), Instant::now())
    }

    /// The system's clock, for timestamps.
    pub fn wall() -> Time {
        Time::EPOCH + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// As `TZ` or `/etc/localtime` gives it, and otherwise UTC.
    pub fn time_zone() -> TimeZone {
        TimeZone::try_system().unwrap_or(TimeZone::UTC)
    }

    fn reading(&mut self, wall: Time, instant: Instant) -> Time {
        let steady = self.anchor + instant.duration_since(self.anchored);
        if wall > steady {
            *self = Self { anchor: wall, anchored: instant };
        }
        wall.max(steady)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn follows_steps_forward_and_keeps_ticking_through_steps_back() {
        let start = Instant::now();
        let after = |seconds| start + Duration::from_secs(seconds);
        let mut clock = Clock { anchor: Time::from_millis(50_000), anchored: start };
        assert_eq!(clock.reading(Time::from_millis(90_000), after(1)), Time::from_millis(90_000));
        assert_eq!(clock.reading(Time::from_millis(10_000), after(2)), Time::from_millis(91_000));
        assert_eq!(clock.reading(Time::from_millis(11_000), after(3)), Time::from_millis(92_000));
    }
}
