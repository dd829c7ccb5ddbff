//! Where am I in line?

use std::collections::BTreeSet;

use basalt_api::Text;
use basalt_terminal::job_size;
use basalt_views::{JobState, JobView};
use maud::{Markup, html};

use super::parts::*;
use crate::job_list::{Column, JobQuery, Order};
use crate::scene::Scene;

const ROWS: usize = 100;

pub(super) fn page(scene: &Scene, query: &JobQuery) -> Markup {
    let jobs = query.run(scene, ROWS);
    let heading = |column, name, class| heading(query, column, name, class);
    html! {
        h1 { "Jobs " span.faint #total { (count(jobs.total)) } }
        (filters(scene, query))
        section.card.flush #list {
            @if jobs.total == 0 && query.is_filtering() {
                p.empty { "No job matches. " a href="/jobs" { "Show all jobs" } }
            } @else if jobs.total == 0 {
                p.empty { "No job runs or waits. Pods appear here once their schedulerName is this scheduler's." }
            } @else {
                table.jobs {
                    thead { tr {
                        (heading(Column::Place, "Place", "figure"))
                        (heading(Column::Name, "Job", ""))
                        (heading(Column::Queue, "Queue", "wide"))
                        th.wide { "State" }
                        th.figure.wide { "Pods" }
                        (heading(Column::Size, "Size", "figure wide"))
                        (heading(Column::Waited, "Waited", "figure wide"))
                        (heading(Column::Start, "Starts", "figure"))
                        th.wide { "Why it waits" }
                    } }
                    tbody { @for job in &jobs.items { (row(scene, job)) } }
                }
            }
        }
        (pager(&jobs, |offset| address("/jobs", &JobQuery { offset, ..query.clone() })))
    }
}

fn filters(scene: &Scene, query: &JobQuery) -> Markup {
    let jobs = &scene.picture.outlook.jobs;
    let namespaces = jobs.iter().map(|job| &job.namespace).chain(&query.namespace).collect();
    let queues = jobs.iter().filter_map(|job| job.queue.as_ref()).chain(&query.queue).collect();
    let states = [JobState::Waiting, JobState::Running].map(|state| Text::from(state.as_str()));
    let kept = JobQuery { cause: query.cause, sort: query.sort, order: query.order, ..JobQuery::default() };
    let kept = serde_json::to_value(kept).unwrap_or_default();
    html! {
        form.filters #filters action="/jobs" role="search" {
            input #search type="search" name="q" value=[&query.q] placeholder="Search" aria-label="Search";
            (choice("namespace", "All namespaces", &namespaces, query.namespace.as_deref()))
            (choice("queue", "All queues", &queues, query.queue.as_deref()))
            (choice("state", "All states", &states.iter().collect(), query.state.map(JobState::as_str)))
            @for (name, value) in kept.as_object().into_iter().flatten() {
                @if let Some(value) = value.as_str() { input type="hidden" name=(name) value=(value); }
            }
            @if let Some(cause) = query.cause {
                a.chip href=(address("/jobs", &JobQuery { cause: None, offset: None, ..query.clone() })) title="Remove this filter" {
                    (wait_cause(cause)) " ×"
                }
            }
            noscript { button { "Apply" } }
        }
    }
}

fn choice(name: &str, any: &str, values: &BTreeSet<&Text>, chosen: Option<&str>) -> Markup {
    html! {
        select id=(name) name=(name) aria-label=(name) {
            option value="" { (any) }
            @for value in values {
                option id={ (name) "/" (value) } value=(value) selected[chosen == Some(value.as_str())] { (value) }
            }
        }
    }
}

/// A second click turns the order round.
fn heading(query: &JobQuery, column: Column, name: &str, class: &str) -> Markup {
    let current = Some(query.order.unwrap_or_default()).filter(|_| query.sort.unwrap_or_default() == column);
    let order = match (current, column) {
        (Some(Order::Asc), _) | (None, Column::Size | Column::Waited) => Some(Order::Desc),
        _ => None,
    };
    let sorted = current.map(|order| if order == Order::Asc { "ascending" } else { "descending" });
    let target = JobQuery { sort: Some(column), order, offset: None, ..query.clone() };
    html! { th class=(class) aria-sort=[sorted] { a href=(address("/jobs", &target)) { (name) } } }
}

fn row(scene: &Scene, job: &JobView) -> Markup {
    html! {
        tr id={ "job/" (job.namespace) "/" (job.name) } {
            td.figure.place { @if let Some(position) = job.position { (count(position)) } }
            td {
                (job_link(&job.namespace, &job.name))
                small.narrow {
                    (job.state.as_str()) ", " (job_size(job))
                    @if let Some(queue) = &job.queue { " in " (queue) }
                    @if let Some(wait) = &job.wait { ": " (wait.reason) }
                }
            }
            td.wide { @if let Some(queue) = &job.queue { (queue_link(queue)) } }
            td.wide { (state_badge(job)) }
            td.figure.wide { (job.running_pods) span.faint { "/" (job.running_pods + job.waiting_pods) } }
            td.figure.wide { (job_size(job)) }
            td.figure.wide { (seconds(job.waited_seconds)) }
            td.figure { (start_cell(scene, job)) }
            td.wide.reason { @if let Some(wait) = &job.wait { span title=(wait.message) { (wait.reason) } } }
        }
    }
}
