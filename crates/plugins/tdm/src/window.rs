//! A part of each day.

use std::time::Duration;

use basalt_api::Time;
use jiff::Timestamp;
use jiff::tz::TimeZone;

const MINUTE: i64 = 60_000;
const MINUTES_A_DAY: i64 = 24 * 60;

/// It includes its last minute, so `0:00-23:59` never closes. Neither does a window that ends when it begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    /// In minutes after midnight.
    start: i64,
    length: i64,
}

impl Window {
    /// From text such as `22:00-6:30`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let minute_of_day = |text: &str| {
            let (hour, minute) = text.trim().split_once(':')?;
            let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?);
            (hour < 24 && minute < 60).then(|| 60 * i64::from(hour) + i64::from(minute))
        };
        let (start, end) = text.split_once('-')?;
        let (start, end) = (minute_of_day(start)?, minute_of_day(end)?);
        Some(Self {
            start,
            length: if start == end { MINUTES_A_DAY } else { (end - start).rem_euclid(MINUTES_A_DAY) + 1 },
        })
    }

    /// Whether it is open, and the first time at which that could be otherwise.
    pub(crate) fn state(&self, now: Time, zone: &TimeZone) -> (bool, Time) {
        let instant = Timestamp::from_millisecond(now.millis()).unwrap_or_default();
        let local = now.millis() + 1000 * i64::from(zone.to_offset(instant).seconds());
        let since_start = (local - self.start * MINUTE).rem_euclid(MINUTES_A_DAY * MINUTE);
        let is_open = since_start < self.length * MINUTE;
        let left = if is_open { self.length } else { MINUTES_A_DAY } * MINUTE - since_start;
        let edge = now + Duration::from_millis(left.unsigned_abs());
        let clocks_change =
            zone.following(instant).next().map(|change| Time::from_millis(change.timestamp().as_millisecond()));
        (is_open, clocks_change.map_or(edge, |change| change.min(edge)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(window: &str, now: &str, zone: &TimeZone) -> (bool, String) {
        let (is_open, until) = Window::parse(window).unwrap().state(now.parse().unwrap(), zone);
        (is_open, until.to_string())
    }

    #[test]
    fn a_window_crosses_midnight_and_includes_its_last_minute() {
        let at = |now| state("22:00-6:00", now, &TimeZone::UTC);
        assert_eq!(at("2026-01-01T21:59:59Z"), (false, "2026-01-01T22:00:00Z".into()));
        assert_eq!(at("2026-01-01T22:00:00Z"), (true, "2026-01-02T06:01:00Z".into()));
        assert_eq!(at("2026-01-02T06:00:30Z"), (true, "2026-01-02T06:01:00Z".into()));
        assert!(state("0:00-23:59", "2026-01-01T23:59:59Z", &TimeZone::UTC).0);
    }

    #[test]
    fn a_window_follows_the_local_clock() {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        assert_eq!(state("22:00-6:00", "2026-03-28T21:00:00Z", &berlin), (true, "2026-03-29T01:00:00Z".into()));
        assert_eq!(state("22:00-6:00", "2026-03-29T01:00:00Z", &berlin), (true, "2026-03-29T04:01:00Z".into()));
    }

    #[test]
    fn other_text_is_no_window() {
        for text in ["", "10-21", "10:00", "24:00-1:00", "1:60-2:00", "1:00-2:00-3:00"] {
            assert_eq!(Window::parse(text), None, "{text}");
        }
    }
}
