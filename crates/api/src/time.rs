//! Instants and Go durations.

use std::fmt::{self, Write};
use std::num::NonZeroU64;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Text;

/// An instant, to the millisecond. RFC 3339 on the wire.
///
/// It counts from `i64::MIN`, so that an absent time takes no more room than one that is there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(NonZeroU64);

/// The first instant that RFC 3339 can spell.
const YEAR_ZERO: i64 = -62_167_219_200_000;

impl Time {
    pub const EPOCH: Time = Time::from_millis(0);
    pub const MAX: Time = Time::from_millis(i64::MAX);

    /// From milliseconds since the Unix epoch.
    #[inline]
    pub const fn from_millis(millis: i64) -> Time {
        match NonZeroU64::new((millis ^ i64::MIN).cast_unsigned()) {
            Some(count) => Time(count),
            None => Time(NonZeroU64::MIN),
        }
    }

    #[inline]
    pub const fn millis(self) -> i64 {
        self.0.get().cast_signed() ^ i64::MIN
    }

    /// Rounded down, as the API server stores it.
    pub fn whole_seconds(self) -> Time {
        Time::from_millis(self.millis().saturating_sub(self.millis().rem_euclid(1000)))
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(u64::try_from(self.millis().saturating_sub(earlier.millis())).unwrap_or(0))
    }
}

impl Default for Time {
    fn default() -> Self {
        Self::EPOCH
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Time({})", self.millis())
    }
}

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time::from_millis(self.millis().saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, duration: Duration) -> Time {
        Time::from_millis(self.millis().saturating_sub(millis(duration)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Timestamp::from_millisecond(self.millis().max(YEAR_ZERO)).unwrap_or(Timestamp::MAX))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a time such as 2025-01-31T12:00:00Z")]
pub struct TimeError(Text);

impl FromStr for Time {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Time, TimeError> {
        text.parse().map(|time: Timestamp| Time::from_millis(time.as_millisecond())).map_err(|_| TimeError(text.into()))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Text::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration such as 90s, 5m or 1h30m")]
pub struct DurationError(Text);

/// Reads a Go duration. Negative ones, and those past Go's 292 years, are refused.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    duration_nanos(text.trim()).map(Duration::from_nanos).ok_or_else(|| DurationError(text.into()))
}

fn duration_nanos(text: &str) -> Option<u64> {
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i64;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let unit: i128 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let nanos = number.parse::<crate::Quantity>().ok()?.nanos().checked_mul(unit)? / 1_000_000_000;
        total = total.checked_add(i64::try_from(nanos).ok()?)?;
        if tail.is_empty() {
            return u64::try_from(total).ok();
        }
        rest = tail;
    }
}

/// Writes a Go duration to the millisecond, without its zero parts: `1h30m`, `45s`, `250ms`.
pub fn format_duration(duration: Duration) -> String {
    let mut rest = duration.as_millis();
    if rest == 0 {
        return "0s".to_owned();
    }
    let mut text = String::new();
    for (size, unit) in [(3_600_000, "h"), (60_000, "m"), (1_000, "s"), (1, "ms")] {
        if rest >= size {
            let _ = write!(text, "{}{unit}", rest / size);
            rest %= size;
        }
    }
    text
}
