//! Resource-time that a queue may spend in a period.

use basalt_api::parse_duration;
use basalt_model::{Queue, Resource};

use crate::calendar::Period;
use crate::keys::{BUDGET, BUDGET_PERIOD};
use crate::queue::setting;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Budget {
    /// In seconds of a whole unit.
    pub(crate) limits: Vec<(Resource, f64)>,
    pub(crate) period: Period,
}

impl Budget {
    /// `None` if the queue has none.
    pub(crate) fn of(queue: &Queue) -> Option<Result<Self, String>> {
        let limits = setting(queue, BUDGET, parse_budget)?;
        let period = setting(queue, BUDGET_PERIOD, Period::parse).unwrap_or(Ok(Period::Never));
        Some(limits.and_then(|limits| Ok(Self { limits, period: period? })))
    }
}

/// Reads `nvidia.com/gpu=5000h, cpu=80000h` as seconds of each resource: of a core, a GPU or a byte.
pub fn parse_budget(text: &str) -> Result<Vec<(Resource, f64)>, String> {
    let mut limits: Vec<(Resource, f64)> = Vec::new();
    for entry in text.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty()) {
        let (resource, seconds) =
            parse_entry(entry).ok_or_else(|| format!("{entry:?} is not a budget such as nvidia.com/gpu=5000h"))?;
        if limits.iter().any(|(other, _)| *other == resource) {
            return Err(format!("it names {resource} twice"));
        }
        limits.push((resource, seconds));
    }
    if limits.is_empty() { Err("it names no resource".to_owned()) } else { Ok(limits) }
}

fn parse_entry(entry: &str) -> Option<(Resource, f64)> {
    let (name, time) = entry.split_once('=')?;
    let (resource, time) = (Resource::named(name.trim()), time.trim());
    // A name that no pod can ask for, such as `gpu`, would limit nothing.
    let is_known = resource == Resource::Cpu || resource.is_bytes() || resource.name().contains('/');
    // Large clusters spend more hours than a Go duration holds.
    let hours = || time.strip_suffix('h')?.parse::<f64>().ok().filter(|hours| (0.0..1e24).contains(hours));
    let seconds = parse_duration(time).ok().map(|time| time.as_secs_f64()).or_else(|| Some(hours()? * 3600.0))?;
    (is_known && !resource.name().contains(char::is_whitespace)).then_some((resource, seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_are_read_as_they_are_typed() {
        let read = parse_budget(" nvidia.com/gpu = 1h30m,\r\ncpu=50000000h, ");
        assert_eq!(read, Ok(vec![(Resource::Gpu, 5400.0), (Resource::Cpu, 1.8e11)]));
        for bad in ["", "cpu", "cpu=5", "cpu=-1h", "cpu=NaNh", "gpu=5h", "cpu=1h,cpu=2h", "cpu=5,000h"] {
            assert!(parse_budget(bad).is_err(), "{bad}");
        }
    }
}
