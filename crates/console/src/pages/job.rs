//! Why one job waits, when it starts, what would start it, and where its pods are.

use std::collections::BTreeSet;
use std::sync::Arc;

use basalt_explain::{Answer, Blocker, Cure, State};
use basalt_terminal::{amount, counted, job_size, listed};
use basalt_views::{JobState, JobView, WaitView};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::parts::*;
use crate::paging::Paged;
use crate::scene::Scene;
use crate::trials::Trials;

const PODS_ON_A_PAGE: usize = 50;
const MOST_EVICTIONS: usize = 20;
const MOST_BLOCKERS: usize = 6;

#[derive(Serialize, Deserialize)]
pub(super) struct PodQuery {
    offset: Option<usize>,
}

pub(super) fn page(scene: &Scene, trials: &Arc<Trials>, job: &JobView, query: &PodQuery) -> Markup {
    let (job, picture) = (&scene.completed(job), &scene.picture);
    let can_explain = job.wait.is_some() && picture.is_whole();
    let explained = if can_explain { trials.last_explanation(&picture.situation, job) } else { None };
    let answer = explained.as_deref().and_then(|outcome| outcome.as_ref().ok());
    html! {
        p.crumbs { a href="/jobs" { "Jobs" } " / " a href=(address("/jobs", &[("namespace", &job.namespace)])) { (job.namespace) } }
        h1 { (job.name) " " (state_badge(job)) }
        (headlines(scene, job, answer))
        div.columns {
            @if let Some(wait) = &job.wait {
                div.stack #diagnosis {
                    (why(wait, answer))
                    @if can_explain {
                        @match explained.as_deref() {
                            None => section.card #cures aria-busy="true" {
                                h2 { "What would start it" }
                                p.empty { "Trying changes on a copy of the cluster…" }
                            },
                            Some(Err(refusal)) => p.notice.bad { (sentence(&refusal.message)) },
                            Some(Ok(answer)) => (cures(answer)),
                        }
                    }
                }
            }
            div.stack #details { (pods(job, query)) (evictions(job)) (request(job)) }
        }
    }
}

fn headlines(scene: &Scene, job: &JobView, answer: Option<&Answer>) -> Markup {
    let now = scene.picture.outlook.now;
    let mut job = job.clone();
    // The job's own forecast may reach further than the one for all jobs.
    if let Some(answer) = answer.filter(|_| job.expected_start.is_none()) {
        (job.expected_start, job.predicted) = (answer.expected_start, answer.predicted);
    }
    let in_line =
        scene.picture.outlook.jobs.iter().filter(|other| other.position.is_some() && other.queue == job.queue);
    html! {
        div.headlines {
            div.card #place {
                @if let Some(position) = job.position {
                    span.label { "Place in line" }
                    strong { (count(position)) span.faint { " of " (count(in_line.count())) } }
                    @if let Some(queue) = &job.queue { span.faint { "in queue " (queue_link(queue)) } }
                } @else {
                    span.label { "Queue" }
                    strong { (job.queue.as_deref().unwrap_or("none")) }
                }
            }
            div.card #start {
                @if job.state == JobState::Waiting {
                    span.label { "Expected start" }
                    strong { (start_cell(scene, &job)) }
                    span.faint {
                        @match job.expected_start {
                            Some(start) => { (clock(start)) @if job.predicted { ", a prediction" } }
                            None => "from the run times of the pods ahead",
                        }
                    }
                } @else {
                    span.label { "Running for" }
                    strong { (job.started.map_or("unknown".to_owned(), |start| seconds(now.since(start).as_secs()))) }
                    @if let Some(start) = job.started { span.faint { "since " (clock(start)) } }
                }
            }
            div.card {
                span.label { "Waited" }
                strong { (seconds(job.waited_seconds)) }
                span.faint { "submitted " (clock(job.created)) }
            }
            div.card {
                span.label { "Size" }
                strong { (job_size(&job)) }
                span.faint { "in " (counted((job.running_pods + job.waiting_pods) as usize, "pod")) }
            }
        }
    }
}

fn why(wait: &WaitView, answer: Option<&Answer>) -> Markup {
    html! {
        section.card #why {
            h2 { "Why it waits" }
            p.lead { (sentence(&wait.reason)) }
            dl.facts {
                @match answer {
                    Some(answer) => (findings(answer)),
                    None => @if wait.message != wait.reason { dt { "Blocked by" } dd { (wait.message) } },
                }
            }
        }
    }
}

fn findings(answer: &Answer) -> Markup {
    let nodes: BTreeSet<&str> = answer.placements.iter().map(|it| it.node.as_str()).collect();
    html! {
        @if answer.blockers.is_empty() { dt { "Now" } dd { "It " (answer.summary) } }
        @if !nodes.is_empty() { dt { "On" } dd { (listed(nodes.iter())) } }
        @if !answer.victims.is_empty() { dt { "Evicting" } dd { (listed(answer.victims.iter())) } }
        @for blocker in answer.blockers.iter().take(MOST_BLOCKERS) { (obstacle(blocker)) }
        @if let Some(place) = answer.queue.as_ref().filter(|place| !place.ahead.is_empty()) {
            dt { "Behind" }
            dd {
                @for (namespace, name) in place.ahead.iter().filter_map(|job| job.split_once('/')) { div { (job_link(namespace, name)) } }
                @if let more @ 1.. = place.position.saturating_sub(place.ahead.len() + 1) { div.faint { "and " (count(more)) " more" } }
            }
        }
        @if !answer.eviction.is_empty() { dt { "No eviction" } dd { @for reason in &answer.eviction { div { (reason) } } } }
        @if answer.reserved_nodes > 0 {
            dt { "Reserved" }
            dd { a href="/map?idle=Reserved" { "room on " (counted(answer.reserved_nodes, "node")) } }
        }
    }
}

fn obstacle(blocker: &Blocker) -> Markup {
    html! {
        dt { "Blocked by" } dd { (blocker.message) }
        @for volume in &blocker.volumes { dt { "Volume" } dd { (volume) } }
        @if !blocker.nearest_misses.is_empty() {
            dt { "Nearest nodes" }
            dd { @for miss in &blocker.nearest_misses { div { (miss.node) " lacks " (miss.lacks) } } }
        }
    }
}

fn cures(answer: &Answer) -> Markup {
    html! {
        @if let Some(cures) = answer.cures.as_ref().filter(|_| answer.state == State::Waiting) {
            section.card #cures {
                h2 { "What would start it" }
                @if cures.is_empty() { p.empty { "None of the changes that were tried starts it." } } @else {
                    p.faint { "Each of these started it on a copy of the cluster, and is enough by itself." }
                    ol.cures { @for one in cures { (cure(one)) } }
                }
                @if answer.cut_short { p.faint { "Time ran out, so there may be other cures." } }
            }
        }
    }
}

fn cure(cure: &Cure) -> Markup {
    html! {
        li {
            p { (sentence(&cure.steps.join(", and "))) @if cure.evictions > 0 { " It then evicts " (counted(cure.evictions, "pod")) "." } }
            @if !cure.commands.is_empty() {
                div.command { pre tabindex="0" { code { (cure.commands.join("\n")) } } button type="button" data-copy { "Copy" } }
            }
        }
    }
}

fn pods(job: &JobView, query: &PodQuery) -> Markup {
    let pods = Paged::of(&job.pods, query.offset.unwrap_or(0), PODS_ON_A_PAGE);
    let on_map = address("/map", &[("job", format!("{}/{}", job.namespace, job.name))]);
    html! {
        section.card #pods {
            h2 { "Pods" @if job.running_pods > 0 { a.aside href=(on_map) { "Show on the map" } } }
            @if job.pods.is_empty() { p.empty { "It has no pods yet." } } @else {
                table {
                    thead { tr { th { "Pod" } th { "State" } th { "Node" } } }
                    tbody {
                        @for pod in &pods.items {
                            tr id={ "pod/" (pod.name) } { td { (pod.name) } td { (pod.state) } td { (pod.node.as_deref().unwrap_or("–")) } }
                        }
                    }
                }
            }
            (pager(&pods, |offset| address(&job_address(&job.namespace, &job.name), &PodQuery { offset })))
        }
    }
}

fn evictions(job: &JobView) -> Markup {
    html! {
        @if !job.evictions.is_empty() {
            section.card #evictions {
                h2 { "Evictions " span.faint { (count(job.evictions.len())) } }
                ul.plain {
                    @for eviction in job.evictions.iter().rev().take(MOST_EVICTIONS) {
                        li {
                            (eviction.pod) " on " (eviction.node) @if let Some(at) = eviction.at { ", " (clock(at)) }
                            small { (eviction.reason) ": " (eviction.message) }
                        }
                    }
                }
            }
        }
    }
}

fn request(job: &JobView) -> Markup {
    html! {
        section.card #request {
            h2 { "What it asks for" }
            dl.facts {
                @for (resource, size) in job.request.iter() { dt { (resource) } dd { (amount(resource, size)) } }
                dt { "Minimum" } dd { (counted(job.min_member as usize, "pod")) }
                dt { "Priority" } dd { (job.priority) }
            }
        }
    }
}
