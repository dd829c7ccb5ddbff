//! Budgets and past use, for the page of queues.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Text, Time};
use basalt_model::Resource;
use basalt_terminal::{resource_hours, unit_name};
use basalt_views::BudgetView;
use maud::{Markup, html};

use super::parts::{clock, count, meter, number, queue_colour, queue_link, sentence};
use crate::charts::{Series, Shape, over_time};
use crate::scene::{Picture, Spending};

/// Further queues are summed up in the chart.
const MOST_SERIES: usize = 8;
const MOST_ROWS: usize = 50;

fn hours_of(resource: &Resource) -> String {
    format!("{}{}-hours", unit_name(resource), if resource.is_bytes() { " GiB" } else { "" })
}

pub(super) fn budgets(budgets: &[BudgetView]) -> Markup {
    html! {
        section.card #budgets {
            h2 { "Budgets" }
            table {
                thead { tr {
                    th { "Queue" } th.bar { "Spent" } th.figure { "Left" } th.figure.wide { "Of" } th.wide { "Renews" }
                } }
                tbody { @for budget in budgets { (budget_row(budget)) } }
            }
        }
    }
}

fn budget_row(budget: &BudgetView) -> Markup {
    let hours = |seconds| number(resource_hours(&budget.resource, seconds));
    let left = budget.left_seconds();
    html! {
        tr {
            td { (queue_link(&budget.queue)) small { (hours_of(&Resource::named(&budget.resource))) } }
            td.bar { (meter(budget.used_seconds, budget.limit_seconds)) }
            td.figure { @if left > 0.0 { b { (hours(left)) } } @else { b.bad { "spent" } } }
            td.figure.wide { (hours(budget.limit_seconds)) }
            td.wide { @match budget.renews { Some(at) => (clock(at)), None => "never" } }
        }
    }
}

pub(super) fn past_use(picture: &Picture, resource: &Resource) -> Markup {
    html! {
        section.card #past-use {
            h2 { (hours_of(resource)) " in the last 30 days" }
            @match &picture.spending {
                Ok(Some(spending)) => (recorded(picture, spending, resource)),
                Ok(None) => p.empty {
                    "No use is stored. It is recorded under the fairshare plugin, or while a queue has a budget."
                },
                Err(refusal) => p.notice.bad { (sentence(&refusal.message)) },
            }
        }
    }
}

fn recorded(picture: &Picture, spending: &Spending, resource: &Resource) -> Markup {
    let mut items: Vec<_> = spending.report.items.iter().filter(|item| item.resource == resource.name()).collect();
    items.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let Some(most) = items.first().map(|item| item.seconds) else { return html! { p.empty { "None were used." } } };
    let mut queues: Vec<&Text> = Vec::new();
    for item in &items {
        if queues.len() < MOST_SERIES && !queues.contains(&&item.queue) {
            queues.push(&item.queue);
        }
    }
    let days = spending.daily.get(resource.name()).map_or(&[][..], Vec::as_slice);
    let has_others = days.iter().any(|(_, queue, _)| !queues.contains(&queue));
    let colours: Vec<String> = queues.iter().map(|queue| queue_colour(picture, queue)).collect();
    html! {
        @if let Some(series) = stacked(days, &queues, &colours, resource) {
            (over_time(&format!("{} of each queue by day", hours_of(resource)), &series))
            p.legend {
                @for (queue, colour) in queues.iter().zip(&colours) { span { span.swatch style={ "--fill:" (colour) } {} (queue) } }
                @if has_others { span { span.swatch style="--fill:var(--faint)" {} "Others" } }
                span.faint { "By day. The last is not over." }
            }
        }
        table {
            thead { tr { th { "Queue" } th { "Namespace" } th.bar { span.hidden { "Part" } } th.figure { "Hours" } } }
            tbody {
                @for item in items.iter().take(MOST_ROWS) {
                    tr {
                        td { (queue_link(&item.queue)) }
                        td { @if item.namespace.is_empty() { span.faint { "others" } } @else { (item.namespace) } }
                        td.bar { (meter(item.seconds, most)) }
                        td.figure { (number(resource_hours(&item.resource, item.seconds))) }
                    }
                }
            }
        }
        @if items.len() > MOST_ROWS { p.more { a href="/api/v1/usage" { "All " (count(items.len())) " rows" } } }
    }
}

/// Each area includes the queues before it, and the highest comes first. `None` with too few days for a chart.
fn stacked(
    days: &[(Time, Text, f64)],
    queues: &[&Text],
    colours: &[String],
    resource: &Resource,
) -> Option<Vec<Series>> {
    const DAY: usize = 86_400_000;
    let used: BTreeSet<Time> = days.iter().map(|(day, ..)| *day).collect();
    let (first, last) = (*used.first()?, *used.last()?);
    let layer = |colour: &str, includes: &dyn Fn(&Text) -> bool| {
        let mut points: BTreeMap<i64, f64> =
            (0..=last.millis() - first.millis()).step_by(DAY).map(|since| (since, 0.0)).collect();
        for (day, _, seconds) in days.iter().filter(|(_, queue, _)| includes(queue)) {
            // A day may be an hour shorter or longer.
            let since = (day.millis() - first.millis() + DAY as i64 / 2) / DAY as i64 * DAY as i64;
            *points.entry(since).or_default() += resource_hours(resource.name(), *seconds);
        }
        let points = points
            .into_iter()
            .map(|(since, hours)| (Time::from_millis(first.millis() + since + DAY as i64 / 2), hours));
        Series { colour: colour.to_owned(), shape: Shape::Area, points: points.collect() }
    };
    let mut series = vec![layer("var(--faint)", &|_| true)];
    for (rank, colour) in colours.iter().enumerate().rev() {
        series.push(layer(colour, &|queue| queues.iter().take(rank + 1).any(|named| *named == queue)));
    }
    (used.len() >= 3).then_some(series)
}
