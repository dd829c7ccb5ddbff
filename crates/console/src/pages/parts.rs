//! Pieces that several pages use.

use std::time::Duration;

use basalt_api::Time;
use basalt_model::fingerprint;
use basalt_terminal::{expected_start, rough_duration};
use basalt_views::{IdleCause, JobState, JobView, WaitCause};
use maud::{Markup, html};
use serde::Serialize;

use crate::paging::Paged;
use crate::scene::{Picture, Scene};

/// A path with the fields of `query` that are set.
pub(super) fn address(path: &str, query: &impl Serialize) -> String {
    match serde_urlencoded::to_string(query).unwrap_or_default() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

pub(super) fn job_address(namespace: &str, name: &str) -> String {
    // A form's encoding serves for a path too, but for its spaces.
    let segment =
        |text: &str| serde_urlencoded::to_string([("", text)]).unwrap_or_default().replace('=', "").replace('+', "%20");
    format!("/jobs/{}/{}", segment(namespace), segment(name))
}

pub(super) fn job_link(namespace: &str, name: &str) -> Markup {
    html! { a.job data-row href=(job_address(namespace, name)) { span.faint { (namespace) "/" } (name) } }
}

pub(super) fn queue_link(queue: &str) -> Markup {
    html! { a href=(address("/jobs", &[("queue", queue)])) { (queue) } }
}

/// The engine's messages start in lower case and have no full stop.
pub(super) fn sentence(message: &str) -> String {
    let mut characters = message.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).chain((!message.ends_with(['.', '?', '…'])).then_some('.')).collect()
}

/// The script rewrites it in the reader's time zone.
pub(super) fn clock(time: Time) -> Markup {
    let whole = time.whole_seconds();
    html! { time datetime=(whole) { (whole) } }
}

pub(super) fn seconds(seconds: u64) -> String {
    rough_duration(Duration::from_secs(seconds))
}

/// With a decimal only where it is small, and with its thousands apart.
pub(super) fn number(value: f64) -> String {
    if value.abs() < 100.0 {
        return format!("{}", (value * 10.0).round() / 10.0);
    }
    let mut digits = format!("{value:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

pub(super) fn count(count: usize) -> String {
    number(count as f64)
}

/// From 0 to 100, for a style.
pub(super) fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { ((part / whole).clamp(0.0, 1.0) * 1000.0).round() / 10.0 } else { 0.0 }
}

pub(super) fn meter(part: f64, whole: f64) -> Markup {
    html! { span.meter aria-hidden="true" { span style={ "width:" (percent(part, whole)) "%" } {} } }
}

/// It follows from the name, so that it stays the same.
pub(super) fn job_colour(namespace: &str, name: &str) -> String {
    colour_of_hue(fingerprint((namespace, name)) >> 32)
}

/// Where queues are few, their hues are spread evenly.
pub(super) fn queue_colour(picture: &Picture, queue: &str) -> String {
    const FEW: usize = 48;
    const GOLDEN_ANGLE: u64 = 137;
    match picture.outlook.views.queues.iter().take(FEW).position(|view| view.name == queue) {
        Some(place) => colour_of_hue(place as u64 * GOLDEN_ANGLE),
        None => job_colour("", queue),
    }
}

fn colour_of_hue(hue: u64) -> String {
    format!("oklch(var(--tone) {})", hue % 360)
}

pub(super) fn state_badge(job: &JobView) -> Markup {
    html! { span.badge.running[job.state == JobState::Running].waiting[job.state == JobState::Waiting] { (job.state.as_str()) } }
}

pub(super) fn start_cell(scene: &Scene, job: &JobView) -> Markup {
    let words = expected_start(job, scene.picture.outlook.now);
    let is_cut_short = scene.forecast.as_ref().is_some_and(|forecast| forecast.cut_short_at.is_some());
    html! {
        @match job.expected_start {
            _ if job.state == JobState::Running => {}
            Some(_) if job.predicted => span title="A prediction from earlier jobs' run times" { (words) },
            Some(_) => (words),
            None if scene.forecast.is_none() => span.faint title="The forecast is being made" { "…" },
            None if is_cut_short => span.faint title="The forecast for all jobs did not reach it" { (words) },
            None => span.faint title="No known end of a pod starts it" { (words) },
        }
    }
}

pub(super) fn wait_cause(cause: WaitCause) -> &'static str {
    match cause {
        WaitCause::Starting => "About to start",
        WaitCause::Room => "No room",
        WaitCause::Limit => "At a limit",
        WaitCause::Incomplete => "Lacking something",
        WaitCause::Unknown => "Not known",
    }
}

/// Its class in the style sheet, its name and what it means.
pub(super) fn idle_cause(cause: IdleCause) -> (&'static str, &'static str, &'static str) {
    match cause {
        IdleCause::Starting => ("starting", "About to be used", "A waiting job can start there now."),
        IdleCause::Reserved => ("reserved", "Reserved", "Kept for a large job that gathers its nodes."),
        IdleCause::Fragmented => ("fragmented", "Fragmented", "Too little on each node for any pod that waits."),
        IdleCause::Unsuitable => {
            ("unsuitable", "Not enough for a job", "A whole gang needs more, or may not run there.")
        }
        IdleCause::Limited => {
            ("limited", "Held back by limits", "The jobs that would fit are at a queue's or a quota's limit.")
        }
        IdleCause::Closed => ("closed", "On closed nodes", "Cordoned, not ready, failing or in maintenance."),
        IdleCause::Unwanted => ("unwanted", "Not asked for", "No waiting job could use it."),
    }
}

/// `link` gives the address of the page that starts at an offset.
pub(super) fn pager<T>(page: &Paged<T>, link: impl Fn(Option<usize>) -> String) -> Markup {
    let Paged { total, offset, limit, .. } = *page;
    let end = offset.saturating_add(limit).min(total);
    let previous = offset.min(total).saturating_sub(limit);
    html! {
        @if offset > 0 || total > limit {
            nav.pager aria-label="Pages of the list" {
                span.faint {
                    @if offset < total { (count(offset + 1)) "–" (count(end)) " of " } @else { "Past the last of " }
                    (count(total))
                }
                @if offset > 0 { a.button rel="prev" href=(link(Some(previous).filter(|it| *it > 0))) { "Previous" } }
                @if end < total { a.button rel="next" href=(link(Some(end))) { "Next" } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_grouped() {
        assert_eq!([0.0, 2.54, 128.4, 4096.0, 1_234_567.0].map(number), ["0", "2.5", "128", "4,096", "1,234,567"]);
    }

    #[test]
    fn a_name_stays_in_its_segment() {
        assert_eq!(job_address("ml", "a b/c?d=#"), "/jobs/ml/a%20b%2Fc%3Fd%3D%23");
    }
}
