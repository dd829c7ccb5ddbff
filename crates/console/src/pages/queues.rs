//! The queues and quotas, with use against share, guarantee and limit.

use std::collections::BTreeSet;

use basalt_api::Text;
use basalt_model::Resource;
use basalt_terminal::amount;
use basalt_views::Amounts;
use maud::{Markup, html};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::parts::*;
use super::spending;
use crate::paging::Paged;
use crate::scene::Picture;

const ROWS: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct QueueQuery {
    resource: Option<Text>,
    offset: Option<usize>,
}

/// A queue or a quota.
struct Row<'a> {
    name: &'a Text,
    parent: Option<&'a Text>,
    label: Markup,
    used: &'a Amounts,
    /// The guarantee, the share and the limit.
    marks: [&'a Amounts; 3],
    backlog: Option<&'a Amounts>,
    troubles: Vec<&'a String>,
}

const MARK_CLASSES: [&str; 3] = ["guarantee", "share", "limit"];

pub(super) fn page(picture: &Picture, query: &QueueQuery) -> Markup {
    let (views, main) = (&picture.outlook.views, &picture.outlook.main_resource);
    let resource = &query.resource.as_deref().map_or(main.clone(), Resource::named);
    let in_use = picture.summary.used.iter().map(|(resource, _)| resource);
    let resources: BTreeSet<&Resource> = in_use.chain([main, resource]).collect();
    let queues = views.queues.iter().map(|queue| Row {
        name: &queue.name,
        parent: queue.parent.as_ref(),
        label: html! { a data-row href=(address("/jobs", &[("queue", &queue.name)])) { (queue.name) } },
        used: &queue.used,
        marks: [&queue.guarantee, &queue.share, &queue.capability],
        backlog: Some(&queue.backlog),
        troubles: Some(&queue.state).filter(|state| *state != "open").into_iter().chain(&queue.faults).collect(),
    });
    let quotas = views.quotas.iter().map(|quota| Row {
        name: &quota.name,
        parent: quota.parent.as_ref(),
        label: html! { (quota.name) },
        used: &quota.used,
        marks: [&quota.min, &quota.runtime, &quota.max],
        backlog: None,
        troubles: quota.fault.iter().collect(),
    });
    html! {
        h1 { "Queues" }
        nav.tabs aria-label="Resource" {
            @for other in resources {
                a href=(address("/queues", &[("resource", other.name())])) aria-current=[(other == resource).then_some("true")] { (other) }
            }
        }
        div.stack {
            @if views.queues.is_empty() {
                p.card.empty { "There are no queues, as the policy has neither the proportion nor the capacity plugin." }
            } @else {
                (tree("Queue", ["Guarantee", "Share", "Limit"], queues.collect(), resource, query))
            }
            @if !views.quotas.is_empty() { (tree("Quota", ["Min", "Runtime", "Max"], quotas.collect(), resource, query)) }
            @if !views.budgets.is_empty() { (spending::budgets(&views.budgets)) }
            (spending::past_use(picture, resource))
        }
    }
}

fn tree(kind: &str, mark_names: [&str; 3], rows: Vec<Row<'_>>, resource: &Resource, query: &QueueQuery) -> Markup {
    let mut depths: FxHashMap<&Text, usize> = FxHashMap::default();
    for row in &rows {
        let depth = row.parent.and_then(|parent| depths.get(parent)).map_or(0, |depth| depth + 1);
        depths.insert(row.name, depth);
    }
    // All bars have one scale. A limit far above all use would flatten them.
    let spans = rows.iter().flat_map(|row| [row.used, row.marks[0], row.marks[1]]);
    let scale = spans.map(|amounts| amounts.units(resource)).fold(0.0, f64::max) * 1.1;
    let cell = |amounts: &Amounts| match amounts.get(resource) {
        Some(size) => html! { (amount(resource, size)) },
        None => html! { span.faint { "–" } },
    };
    let has_backlog = rows.iter().any(|row| row.backlog.is_some());
    let page = Paged::of(&rows, query.offset.unwrap_or(0), ROWS);
    html! {
        section.card.flush id=(kind.to_lowercase() + "s") {
            table {
                thead { tr {
                    th { (kind) }
                    th.bar { span.swatch.borrowed {} "Borrowed" }
                    th.figure { span.swatch style="--fill:var(--accent)" {} "Used" }
                    @for (name, class) in mark_names.iter().zip(MARK_CLASSES) {
                        th.figure.wide[class != "share"] { span class={ "tick " (class) } {} (name) }
                    }
                    @if has_backlog { th.figure.wide { "Waiting for" } }
                } }
                tbody {
                    @for row in &page.items {
                        tr id={ (kind) "/" (row.name) } {
                            td.branch style={ "--depth:" (depths.get(row.name).unwrap_or(&0)) } {
                                (row.label)
                                @for trouble in &row.troubles { small.bad { (trouble) } }
                            }
                            td.bar { (bar(row, resource, scale)) }
                            td.figure { b { (amount(resource, row.used.get(resource).unwrap_or(0))) } }
                            @for (mark, class) in row.marks.iter().zip(MARK_CLASSES) { td.figure.wide[class != "share"] { (cell(mark)) } }
                            @if let Some(backlog) = row.backlog { td.figure.wide { (cell(backlog)) } }
                        }
                    }
                }
            }
            (pager(&page, |offset| address("/queues", &QueueQuery { offset, ..query.clone() })))
        }
    }
}

fn bar(row: &Row<'_>, resource: &Resource, scale: f64) -> Markup {
    let used = row.used.units(resource);
    let share = row.marks[1].get(resource).map_or(used, |_| row.marks[1].units(resource));
    html! {
        span.bullet aria-hidden="true" {
            span.borrowed title="Above its share" style={ "width:" (percent(used, scale)) "%" } {}
            span.own style={ "width:" (percent(used.min(share), scale)) "%" } {}
            @for (mark, class) in row.marks.iter().zip(MARK_CLASSES) {
                @let at = mark.units(resource);
                @if at > 0.0 && at <= scale { span class={ "tick " (class) } style={ "left:" (percent(at, scale)) "%" } {} }
            }
        }
    }
}
