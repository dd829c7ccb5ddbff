//! Counts, amounts and times in few words.

use std::fmt::Display;
use std::time::Duration;

use basalt_api::Time;
use basalt_model::Resource;
use basalt_views::{JobState, JobView};

/// How many names a list spells out.
const SHOWN: usize = 6;

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn listed(names: impl ExactSizeIterator<Item = impl Display>) -> String {
    let rest = names.len().saturating_sub(SHOWN);
    let text = names.take(SHOWN).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    if rest == 0 { text } else { format!("{text} and {rest} more") }
}

/// Shares of bytes are seldom round numbers, so they are rounded.
pub fn amount(resource: &Resource, amount: i128) -> String {
    let unit = [(1 << 50, "Pi"), (1 << 40, "Ti"), (1 << 30, "Gi")].into_iter().find(|(size, _)| amount > *size);
    match unit.filter(|(size, _)| resource.is_bytes() && amount % size != 0) {
        Some((size, name)) => format!("{:.1}{name}", amount as f64 / size as f64),
        None => resource.display(amount),
    }
}

/// What one of the resource is called.
pub fn unit_name(resource: &Resource) -> &str {
    match resource {
        Resource::Cpu => "CPU",
        Resource::Gpu => "GPU",
        other => other.name(),
    }
}

/// Such as `GPUs`.
pub fn plural_unit(resource: &Resource) -> String {
    let name = unit_name(resource);
    if matches!(resource, Resource::Cpu | Resource::Gpu) { format!("{name}s") } else { name.to_owned() }
}

/// The two largest units, as in `45s`, `12m`, `3h20m` and `2d4h`.
pub fn rough_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3_600 % 24, seconds / 60 % 60);
    match (days, hours, minutes) {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, _) => format!("{minutes}m"),
        (0, _, 0) => format!("{hours}h"),
        (0, ..) => format!("{hours}h{minutes}m"),
        (_, 0, _) => format!("{days}d"),
        _ => format!("{days}d{hours}h"),
    }
}

/// Its accelerators, or else its CPUs.
pub fn job_size(job: &JobView) -> String {
    let accelerator = job.request.iter().find(|(resource, _)| resource.is_accelerator());
    match accelerator.or_else(|| job.request.iter().next()) {
        Some((resource, size)) => format!("{} {}", amount(resource, size), unit_name(resource)),
        None => "-".to_owned(),
    }
}

/// A tilde marks a prediction.
pub fn expected_start(job: &JobView, now: Time) -> String {
    match job.expected_start {
        _ if job.state == JobState::Running => "-".to_owned(),
        None => "unknown".to_owned(),
        Some(start) if start.since(now).as_secs() == 0 => "now".to_owned(),
        Some(start) => format!("in {}{}", if job.predicted { "~" } else { "" }, rough_duration(start.since(now))),
    }
}
