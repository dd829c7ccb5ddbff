//! Numbers and lengths of time, as spreadsheets and Slurm spell them.

use basalt_api::parse_duration;

/// The decimal mark of a table, if anything shows it.
#[derive(Clone, Copy)]
pub(super) struct Notation(Option<char>);

const MARKS: [char; 2] = ['.', ','];

impl Notation {
    /// A table that commas separate has decimal points, unless a quoted number shows otherwise.
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a str>, separator: Option<u8>) -> Self {
        let mut numbers = cells.filter(|cell| cell.chars().all(|it| it.is_ascii_digit() || MARKS.contains(&it)));
        Self(numbers.find_map(evident_mark).or((separator == Some(b',')).then_some('.')))
    }

    /// `Ok(None)` if the text is no number at all.
    pub(super) fn number(self, text: &str) -> Result<Option<f64>, String> {
        let digits: String = text.chars().filter(|it| !it.is_whitespace() && !matches!(it, '\'' | '’')).collect();
        if !digits.chars().all(|it| it.is_ascii_digit() || ".,+-eE".contains(it)) || digits.matches('-').count() > 1 {
            return Ok(None);
        }
        let decimal = match evident_mark(&digits).or(self.0) {
            Some(mark) => mark,
            None if digits.contains(MARKS) => {
                return Err("it could be thousands or a fraction; write numbers without separators".to_owned());
            }
            None => '.',
        };
        let (whole, fraction) = digits.split_once(decimal).unwrap_or((&digits, ""));
        if whole.split(MARKS).skip(1).any(|group| group.len() != 3) {
            return Ok(None);
        }
        let plain = if fraction.is_empty() {
            whole.replace(MARKS, "")
        } else {
            format!("{}.{fraction}", whole.replace(MARKS, ""))
        };
        match plain.parse::<f64>() {
            Ok(number) if number < 0.0 => Err("it is negative".to_owned()),
            Ok(number) if number > 1e15 => Err("it is too large".to_owned()),
            parsed => Ok(parsed.ok()),
        }
    }

    /// `unit` is the seconds that a bare 1 stands for.
    pub(super) fn seconds(self, text: &str, unit: f64) -> Result<f64, String> {
        if let Some(number) = self.number(text)? {
            return Ok(number * unit);
        }
        let spelt = parse_duration(&text.replace(' ', "")).ok().map(|duration| duration.as_secs_f64());
        spelt
            .or_else(|| clock_time(text))
            .ok_or_else(|| "write it as seconds, as 1h30m, or as [DAYS-]HH:MM:SS".to_owned())
    }
}

/// The decimal mark, if the number can be read in only one way.
fn evident_mark(number: &str) -> Option<char> {
    let last = number.chars().rfind(|it| MARKS.contains(it))?;
    let other = if last == '.' { ',' } else { '.' };
    let (whole, fraction) = number.rsplit_once(last)?;
    if whole.contains(last) {
        // Thousands, unless it is a date.
        (fraction.len() == 3).then_some(other)
    } else {
        let could_be_thousands = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        (!could_be_thousands).then_some(last)
    }
}

/// `02:03:04`, with days before it as in `1-02:03:04` or `1 day, 2:03:04`.
fn clock_time(text: &str) -> Option<f64> {
    let (days, clock) = text.rsplit_once(['-', ' ']).unwrap_or(("0", text));
    let days: u32 = days.trim_end_matches(|it: char| "days, ".contains(it)).parse().ok()?;
    let [hours, minutes, seconds] = clock.split(':').collect::<Vec<_>>()[..] else { return None };
    let (hours, minutes) = (hours.parse::<u32>().ok()?, minutes.parse::<u8>().ok().filter(|it| *it < 60)?);
    let seconds = seconds.replace(',', ".").parse::<f64>().ok().filter(|it| (0.0..60.0).contains(it))?;
    Some((f64::from(days) * 24.0 + f64::from(hours)) * 3600.0 + f64::from(minutes) * 60.0 + seconds)
}
