//! One row for each job: when it waited, and when it ran.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::Time;
use basalt_model::Resource;
use maud::Markup;

use super::chart::{COLOURS, Chart, GREY};
use crate::replay::{Fate, History, Slices};
use crate::report::span;

pub(super) const MAX_ROWS: usize = 40;
pub(super) const STATES: [(&str, &str); 3] =
    [("waiting", GREY), ("running", COLOURS[0]), ("evicted or lost", COLOURS[3])];
const ROW: f64 = 14.0;
const LABEL_LENGTH: usize = 24;

/// The largest jobs, in order of arrival.
pub(super) fn timeline(history: &History, resource: &Resource, slices: Slices, width: f64) -> Markup {
    let mut largest: Vec<_> = history.jobs.iter().enumerate().collect();
    largest.sort_by_key(|(_, job)| std::cmp::Reverse(job.request.get(resource)));
    let mut spells: BTreeMap<usize, BTreeSet<(usize, Time, Time)>> =
        largest.iter().take(MAX_ROWS).map(|(number, _)| (*number, BTreeSet::new())).collect();
    for stay in &history.stays {
        let Some(spells) = stay.job.and_then(|job| spells.get_mut(&job)) else { continue };
        let end = stay.ended.unwrap_or(slices.to);
        if stay.started != Some(stay.arrived) {
            spells.insert((0, stay.arrived, stay.started.unwrap_or(end)));
        }
        spells.extend(stay.started.map(|started| (1 + usize::from(stay.fate != Fate::Undisturbed), started, end)));
    }
    let mut chart = Chart::new(slices, width, 165.0, ROW * spells.len() as f64);
    for (row, (job, spells)) in spells.into_iter().enumerate() {
        let (job, top) = (&history.jobs[job], ROW * row as f64);
        let hidden = job.name.chars().count().saturating_sub(LABEL_LENGTH);
        let tail: String = job.name.chars().skip(hidden).collect();
        chart.row_label(top, &format!("{}{tail}", if hidden > 0 { "…" } else { "" }));
        for (state, from, to) in merged(spells) {
            let ((state, colour), length) = (STATES[state], span(to.since(from).as_secs_f64()));
            let title = format!("{} in queue {} ({}): {state} {length}", job.name, job.queue, job.request);
            chart.bar(top, (from, to), colour, &title);
        }
    }
    chart.finish("When the largest jobs waited and ran")
}

/// Joins the spells of one state that touch, so that a job of many pods is a few bars.
fn merged(spells: BTreeSet<(usize, Time, Time)>) -> Vec<(usize, Time, Time)> {
    let mut bars: Vec<(usize, Time, Time)> = Vec::new();
    for (state, from, to) in spells {
        match bars.last_mut() {
            Some(last) if last.0 == state && from <= last.2 => last.2 = last.2.max(to),
            _ => bars.push((state, from, to)),
        }
    }
    bars
}
