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
        Time(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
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
        let mut clock = Clock { anchor: Time(50_000), anchored: start };
        assert_eq!(clock.reading(Time(90_000), after(1)), Time(90_000));
        assert_eq!(clock.reading(Time(10_000), after(2)), Time(91_000));
        assert_eq!(clock.reading(Time(11_000), after(3)), Time(92_000));
    }
}
