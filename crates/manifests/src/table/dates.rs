//! Dates and times, as spreadsheets and Slurm spell them. A time with no zone counts as UTC.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
const UNREADABLE: &str = "write it as 2025-01-31T12:00:00, or as seconds";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err("write dmy or mdy"),
        }
    }
}

/// The order, if the date can be read in only one. Dates with dots have the day first everywhere.
pub(super) fn evident_order(text: &str) -> Option<DateOrder> {
    let (date, _) = split(text);
    let [first, second, _] = fields(date)?;
    match (first.parse::<u8>().ok()?, second.parse::<u8>().ok()?) {
        _ if date.contains('.') => Some(DateOrder::DayFirst),
        (13.., _) => Some(DateOrder::DayFirst),
        (_, 13..) => Some(DateOrder::MonthFirst),
        _ => None,
    }
}

/// Seconds since 1970.
pub(super) fn seconds(text: &str, order: Option<DateOrder>) -> Result<f64, &'static str> {
    let instant = match text.parse::<Timestamp>() {
        Ok(instant) => instant,
        Err(_) => {
            let (date, clock) = split(text.trim_end_matches("UTC").trim_end_matches('Z'));
            let mut readings = CLOCKS.iter().filter_map(|format| Time::strptime(format, clock).ok());
            let time = if clock.is_empty() { Time::midnight() } else { readings.next().ok_or(UNREADABLE)? };
            Offset::UTC.to_timestamp(calendar_date(date, order)?.to_datetime(time)).map_err(|_| UNREADABLE)?
        }
    };
    Ok(instant.as_millisecond() as f64 / 1000.0)
}

/// The date, and the time of day.
fn split(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "") };
    let date = text[..colon].trim_end_matches(|it: char| it.is_ascii_digit());
    (date.trim_end_matches(['T', ' ', ',']), text[date.len()..].trim())
}

fn fields(date: &str) -> Option<[&str; 3]> {
    date.split(|it: char| !it.is_alphanumeric()).filter(|field| !field.is_empty()).collect::<Vec<_>>().try_into().ok()
}

fn named_month(field: &str) -> Option<i8> {
    MONTHS.iter().zip(1..).find(|(month, _)| field.to_lowercase().starts_with(**month)).map(|(_, number)| number)
}

fn calendar_date(text: &str, order: Option<DateOrder>) -> Result<Date, &'static str> {
    let [first, second, third] = fields(text).ok_or(UNREADABLE)?;
    let (year, month, day) = match order {
        _ if first.len() == 4 && named_month(first).is_none() => (first, second, third),
        _ if named_month(first).is_some() => (third, first, second),
        _ if named_month(second).is_some() || first == second => (third, second, first),
        Some(DateOrder::DayFirst) => (third, second, first),
        Some(DateOrder::MonthFirst) => (third, first, second),
        None => return Err("the day could be first or the month; give --date-order dmy or mdy"),
    };
    let date = || {
        let year = year.parse::<i16>().ok().map(|year| if year < 100 { year + 2000 } else { year })?;
        Date::new(year, named_month(month).or(month.parse().ok())?, day.parse().ok()?).ok()
    };
    date().ok_or(UNREADABLE)
}
