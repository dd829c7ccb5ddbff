//! How full the cluster is, what waits, and why room stands idle meanwhile.

use basalt_model::Resource;
use basalt_terminal::{amount, counted, job_size, plural_unit};
use basalt_views::JobState;
use maud::{Markup, html};

use super::parts::*;
use crate::charts::{Series, Shape, over_time};
use crate::job_list::{Column, JobQuery, Order};
use crate::scene::{Origin, Picture, Sample, Scene, Stage};

const LONGEST_WAITS: usize = 6;

pub(super) fn page(scene: &Scene, stage: &Stage) -> Markup {
    let picture = &scene.picture;
    html! {
        h1 { "Overview" }
        (headlines(picture))
        div.columns {
            (waiting(scene))
            @if picture.is_whole() { div.stack { (idle(picture)) (resources(picture)) } }
        }
        @if picture.is_whole() && stage.origin == Origin::Cluster { (history(picture, &stage.samples())) }
    }
}

fn headlines(picture: &Picture) -> Markup {
    let (summary, main) = (&picture.summary, &picture.outlook.main_resource);
    let (used, all, units) = (summary.used.units(main), summary.allocatable.units(main), plural_unit(main));
    html! {
        div.headlines {
            @if picture.is_whole() {
                a.card #use href="/map" {
                    span.label { (units) " in use" }
                    strong { (number(used)) span.faint { " of " (number(all)) } }
                    (meter(used, all))
                }
            }
            a.card #running href="/jobs?state=Running" {
                span.label { "Jobs running" }
                strong { (count(summary.running_jobs)) }
                @if picture.is_whole() {
                    span.faint {
                        "on a cluster of " (counted(summary.nodes, "node"))
                        @if summary.closed_nodes > 0 { ", " (count(summary.closed_nodes)) " closed" }
                    }
                }
            }
            a.card #waiting href="/jobs?state=Waiting" {
                span.label { "Jobs waiting" }
                strong { (count(summary.waiting_jobs)) }
                @if summary.waiting_jobs > 0 {
                    span.faint {
                        @if picture.is_whole() { "for " (number(summary.asked)) " " (units) "; " }
                        "longest " (seconds(summary.longest_wait_seconds))
                    }
                }
            }
            @if picture.is_whole() {
                a.card #idle href="#why-idle" {
                    span.label { (units) @if summary.waiting_jobs > 0 { " idle while jobs wait" } @else { " free" } }
                    strong { (number(summary.all_idle())) }
                    span.faint { (percent(summary.all_idle(), all).round()) "% of the cluster" }
                }
            }
        }
    }
}

fn waiting(scene: &Scene) -> Markup {
    let waiting = JobQuery { state: Some(JobState::Waiting), ..JobQuery::default() };
    let longest = JobQuery { sort: Some(Column::Waited), order: Some(Order::Desc), ..waiting.clone() };
    let jobs = longest.run(scene, LONGEST_WAITS);
    html! {
        section.card #what-waits {
            h2 { "What waits" }
            @if jobs.items.is_empty() { p.empty { "Nothing waits." } } @else {
                p.chips {
                    @for (cause, jobs) in &scene.picture.summary.waiting_by_cause {
                        a.chip href=(address("/jobs", &JobQuery { cause: Some(*cause), ..waiting.clone() })) {
                            (wait_cause(*cause)) " " b { (count(*jobs)) }
                        }
                    }
                }
                table {
                    thead { tr { th { "Job" } th.figure { "Size" } th.figure { "Waited" } th.figure { "Starts" } } }
                    tbody {
                        @for job in &jobs.items {
                            tr id={ "job/" (job.namespace) "/" (job.name) } {
                                td {
                                    (job_link(&job.namespace, &job.name))
                                    @if let Some(wait) = &job.wait { small { (wait.reason) } }
                                }
                                td.figure { (job_size(job)) }
                                td.figure { (seconds(job.waited_seconds)) }
                                td.figure { (start_cell(scene, job)) }
                            }
                        }
                    }
                }
                @if jobs.total > jobs.items.len() {
                    p.more { a href=(address("/jobs", &longest)) { "All " (count(jobs.total)) " waiting jobs" } }
                }
            }
        }
    }
}

fn idle(picture: &Picture) -> Markup {
    let (summary, units) = (&picture.summary, plural_unit(&picture.outlook.main_resource));
    html! {
        section.card #why-idle {
            h2 { "Why " (units) " stand idle" }
            @if summary.nodes == 0 { p.empty { "The cluster has no nodes." } }
            @else if summary.idle.is_empty() { p.empty { "None does." } }
            @else {
                div.split aria-hidden="true" {
                    @for (cause, amount) in &summary.idle { span class=(idle_cause(*cause).0) style={ "flex:" (amount) } {} }
                }
                ul.causes {
                    @for (cause, amount) in &summary.idle {
                        @let (class, name, meaning) = idle_cause(*cause);
                        li {
                            span class={ "swatch " (class) } {}
                            span { a href=(address("/map", &[("idle", cause)])) { (name) } small { (meaning) } }
                            b { (number(*amount)) }
                        }
                    }
                }
            }
        }
    }
}

fn resources(picture: &Picture) -> Markup {
    let summary = &picture.summary;
    let is_telling = |(resource, _): &(&Resource, i128)| {
        **resource == picture.outlook.main_resource
            || summary.used.get(resource).is_some()
            || **resource == Resource::Cpu
    };
    html! {
        @if !summary.allocatable.is_empty() {
            section.card #resources {
                h2 { "Requested by running pods" }
                div.gauges {
                    @for (resource, all) in summary.allocatable.iter().filter(is_telling) {
                        @let used = summary.used.get(resource).unwrap_or(0);
                        span { (resource) }
                        (meter(used as f64, all as f64))
                        span.figure { (amount(resource, used)) span.faint { " of " (amount(resource, all)) } }
                    }
                }
            }
        }
    }
}

fn history(picture: &Picture, samples: &[Sample]) -> Markup {
    let units = plural_unit(&picture.outlook.main_resource);
    let series = |colour: &str, shape, value: fn(&Sample) -> f64| Series {
        colour: format!("var(--{colour})"),
        shape,
        points: samples.iter().map(|sample| (sample.at, value(sample))).collect(),
    };
    let all = [
        series("accent", Shape::Area, |sample| sample.used),
        series("faint", Shape::Line, |sample| sample.allocatable),
        series("amber", Shape::Line, |sample| sample.asked),
    ];
    html! {
        section.card #history {
            h2 { (units) " since this console started" }
            @if samples.len() < 2 { p.empty { "The chart gains a point each minute." } } @else {
                (over_time(&format!("{units} in use, in all and asked for, over time"), &all))
                p.legend {
                    span { span.swatch style="--fill:var(--accent)" {} "In use" }
                    span { span.swatch style="--fill:var(--faint)" {} "In all" }
                    span { span.swatch style="--fill:var(--amber)" {} "Asked for by waiting jobs" }
                    span.faint { "Times are in UTC." }
                }
            }
        }
    }
}
