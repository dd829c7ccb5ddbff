//! What a pod or a group says against its eviction. A value that cannot be read protects.

use std::time::Duration;

use basalt_api::{Labels, ObjectMeta, parse_duration};

use crate::keys;

/// As Go reads it.
fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}

fn switches(object: &ObjectMeta) -> impl Iterator<Item = (&'static str, &str)> {
    let volcanos = object.annotations.get(keys::PREEMPTABLE).or(object.labels.get(keys::PREEMPTABLE));
    let koordinators = object.labels.get(keys::KOORDINATOR_PREEMPTIBLE);
    let both = [(keys::PREEMPTABLE, volcanos), (keys::KOORDINATOR_PREEMPTIBLE, koordinators)];
    both.into_iter().filter_map(|(key, value)| Some((key, value?)))
}

pub(crate) fn is_preemptable(object: &ObjectMeta) -> bool {
    switches(object).all(|(_, value)| boolean(value) == Some(true))
}

fn written_cooldown(pod: &ObjectMeta) -> Option<&str> {
    pod.labels.get(keys::COOLDOWN).or(pod.annotations.get(keys::COOLDOWN))
}

pub(crate) fn cooldown(pod: &ObjectMeta) -> Option<Duration> {
    written_cooldown(pod).map(|text| parse_duration(text).unwrap_or(Duration::MAX))
}

pub(crate) fn disruption_cost(annotations: &Labels) -> i64 {
    const ABOVE_EVERY_DELETION_COST: i64 = 1 << 32;
    let deletion_cost = annotations.get(keys::DELETION_COST).and_then(|text| text.parse::<i32>().ok()).unwrap_or(0);
    let asks_to_stay = annotations.get(keys::DO_NOT_DISRUPT).is_some_and(|value| value != "false")
        || annotations.get(keys::SAFE_TO_EVICT) == Some("false");
    i64::from(deletion_cost) + if asks_to_stay { ABOVE_EVERY_DELETION_COST } else { 0 }
}

fn warning(key: &str, value: &str, fault: &str) -> String {
    format!("{key} is {value:?}, which is {fault}; it protects until it is corrected")
}

pub(crate) fn unreadable_switches(object: &ObjectMeta) -> impl Iterator<Item = String> {
    let unreadable = switches(object).filter(|(_, value)| boolean(value).is_none());
    unreadable.map(|(key, value)| warning(key, value, "neither true nor false"))
}

pub(crate) fn unreadable_cooldown(pod: &ObjectMeta) -> Option<String> {
    let text = written_cooldown(pod).filter(|text| parse_duration(text).is_err())?;
    Some(warning(keys::COOLDOWN, text, "no duration such as 90m or 24h"))
}
