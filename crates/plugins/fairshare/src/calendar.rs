//! Days, weeks and months, in UTC.

use std::fmt;
use std::time::Duration;

use basalt_api::{Time, format_duration, parse_duration};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

const DAY: i64 = 24 * 3600 * 1000;
/// The Unix epoch was a Thursday.
const FIRST_MONDAY: i64 = 4 * DAY;

/// How often a budget is renewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Period {
    Never,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    /// Counted from the Unix epoch.
    Every(Duration),
}

const NAMES: [(&str, Period); 5] = [
    ("day", Period::Day),
    ("week", Period::Week),
    ("month", Period::Month),
    ("quarter", Period::Quarter),
    ("year", Period::Year),
];

impl Period {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let named = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, period)| *period);
        named
            .or_else(|| parse_duration(text).ok().filter(|length| length.as_secs() > 0).map(Self::Every))
            .ok_or_else(|| format!("{text:?} is not day, week, month, quarter, year or a duration such as 12h"))
    }

    /// The start and the end of the period that holds the time.
    pub(crate) fn around(self, time: Time) -> (Time, Time) {
        match self {
            Self::Never => (Time::from_millis(i64::MIN), Time::MAX),
            Self::Day => even(time, 0, DAY),
            Self::Week => even(time, FIRST_MONDAY, 7 * DAY),
            Self::Every(length) => even(time, 0, (Time::EPOCH + length).millis()),
            Self::Month => months(time, 1),
            Self::Quarter => months(time, 3),
            Self::Year => months(time, 12),
        }
    }

    pub(crate) fn end(self, time: Time) -> Option<Time> {
        (self != Self::Never).then(|| self.around(time).1)
    }
}

fn even(time: Time, origin: i64, length: i64) -> (Time, Time) {
    let start = time.millis().saturating_sub(time.millis().saturating_sub(origin).rem_euclid(length));
    (Time::from_millis(start), Time::from_millis(start.saturating_add(length)))
}

fn months(time: Time, count: i32) -> (Time, Time) {
    let date = TimeZone::UTC.to_datetime(Timestamp::from_millisecond(time.millis()).unwrap_or_default());
    let month = i32::from(date.year()) * 12 + i32::from(date.month()) - 1;
    let start_of = |month: i32| {
        let first = Date::new(month.div_euclid(12) as i16, month.rem_euclid(12) as i8 + 1, 1);
        let midnight = first.and_then(|first| TimeZone::UTC.to_timestamp(first.into()));
        Time::from_millis(midnight.map_or(i64::MAX, Timestamp::as_millisecond))
    };
    let first = month - month.rem_euclid(count);
    (start_of(first), start_of(first + count))
}

/// Empty for [`Period::Never`].
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every(length) => f.write_str(&format_duration(*length)),
            _ => f.write_str(NAMES.iter().find(|(_, period)| period == self).map_or("", |(name, _)| name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_calendar() {
        let midnight = |day: &str| format!("{day}T00:00:00Z").parse::<Time>().unwrap();
        let leap_day = "2024-02-29T13:00:00Z".parse().unwrap();
        for (period, start, end) in [
            ("day", "2024-02-29", "2024-03-01"),
            ("week", "2024-02-26", "2024-03-04"),
            ("Month", "2024-02-01", "2024-03-01"),
            ("quarter", "2024-01-01", "2024-04-01"),
            ("year", "2024-01-01", "2025-01-01"),
            ("24h", "2024-02-29", "2024-03-01"),
        ] {
            assert_eq!(Period::parse(period).unwrap().around(leap_day), (midnight(start), midnight(end)), "{period}");
        }
    }
}
