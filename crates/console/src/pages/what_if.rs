//! Try a change: who starts, who is evicted, and when?

use basalt_api::{Policy, Text, Time, from_yaml};
use basalt_explain::{Comparison, Difference, MOST_NEW_NODES, MOST_NEW_PODS, NewNodes, Proposal, QueueEdit, Situation};
use basalt_terminal::{counted, rough_duration};
use basalt_views::without_credentials;
use maud::{Markup, html};
use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::parts::*;
use crate::refusal::Refusal;
use crate::scene::Picture;
use crate::trials::{MOST_REQUEST_BYTES, TIME_LIMIT};

const MOST_ROWS: usize = 200;
const MOST_SUGGESTED_NODES: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    manifests: String,
    count: Option<usize>,
    like: Text,
    queue: Text,
    spec: String,
    policy: String,
}

impl Form {
    pub(super) fn proposal(&self, situation: &Situation) -> Result<Proposal, Refusal> {
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.trim().is_empty());
        let mut specs = from_yaml("the queue's spec", &self.spec, &Policy::LIMITS)
            .map_err(|problem| Refusal::bad_request(problem.to_string()))?;
        Ok(Proposal {
            manifests: given(&self.manifests),
            add_nodes: self
                .count
                .filter(|count| *count > 0)
                .map(|count| NewNodes { like: self.like.trim().into(), count }),
            queue: specs.pop().map(|spec| QueueEdit { name: self.queue.clone(), spec }),
            policy: given(&self.policy).filter(|_| self.edits_policy(situation)),
        })
    }

    /// Browsers send line ends of their own.
    fn edits_policy(&self, situation: &Situation) -> bool {
        !self.policy.is_empty() && !self.policy.trim().lines().eq(shown_policy(situation).trim().lines())
    }
}

fn shown_policy(situation: &Situation) -> String {
    without_credentials(&situation.policy.text).unwrap_or_default()
}

pub(super) fn page(picture: &Picture, form: &Form, outcome: Option<&Result<Comparison, Refusal>>) -> Markup {
    html! {
        h1 { "What if" }
        // Live updates would undo what is being typed.
        div.columns.even #what-if data-still {
            (editor(picture, form))
            div.stack #result aria-live="polite" {
                @match outcome {
                    None => section.card {
                        h2 { "Who starts, who is evicted, and when?" }
                        p { "Make one change or several, and try them on a copy of the cluster. Nothing is applied." }
                        p.faint {
                            "A trial takes up to " (MOST_REQUEST_BYTES >> 20) " MiB, " (count(MOST_NEW_PODS)) " new pods and "
                            (count(MOST_NEW_NODES)) " new nodes, and looks ahead for " (TIME_LIMIT.as_secs()) " seconds."
                        }
                    },
                    Some(Err(refusal)) => p.notice.bad role="alert" { (sentence(&refusal.message)) },
                    Some(Ok(comparison)) => (result(comparison)),
                }
            }
        }
    }
}

fn editor(picture: &Picture, form: &Form) -> Markup {
    let (outlook, situation) = (&picture.outlook, &picture.situation);
    let mut kinds = FxHashSet::default();
    let samples = outlook
        .nodes
        .iter()
        .filter(|node| kinds.insert((node.domain.clone(), node.allocatable.get(&outlook.main_resource))));
    let samples: Vec<_> = samples.take(MOST_SUGGESTED_NODES).collect();
    let largest = samples.iter().rev().max_by_key(|node| node.allocatable.get(&outlook.main_resource));
    let like = if form.like.is_empty() { largest.map(|node| &node.name) } else { Some(&form.like) };
    let edits_policy = form.edits_policy(situation);
    html! {
        form.card.editor #proposal method="post" action="/what-if" {
            label for="manifests" { "Submit manifests" }
            textarea #manifests name="manifests" rows="10" spellcheck="false" placeholder="Paste a Job, or anything else that kubectl would apply" {
                (form.manifests)
            }
            label for="count" { "Add nodes" }
            div.inline {
                input #count name="count" type="number" min="0" max=(MOST_NEW_NODES) value=[form.count] placeholder="0";
                label.plain for="like" { "like" }
                input #like name="like" list="samples" value=[like];
                datalist #samples { @for node in &samples { option value=(node.name) {} } }
            }
            label for="queue" { "Edit a queue" }
            select #queue name="queue" {
                @for queue in &outlook.views.queues { option selected[queue.name == form.queue] { (queue.name) } }
            }
            textarea #spec name="spec" rows="3" spellcheck="false" aria-label="Changes to the queue's spec"
                placeholder={ "Changes to its spec, such as\ncapability: {" (outlook.main_resource) ": 16}" } { (form.spec) }
            details open[edits_policy] {
                summary { "Edit the policy" }
                textarea #policy name="policy" rows="16" spellcheck="false" aria-label="The policy" {
                    @if edits_policy { (form.policy) } @else { (shown_policy(situation)) }
                }
            }
            button.primary #try { "Try it" }
        }
    }
}

fn result(comparison: &Comparison) -> Markup {
    let Comparison { now, jobs, evictions, notes, cut_short_at } = comparison;
    let rank = |start: Option<Time>| (start.is_none(), start);
    let (new, old): (Vec<&Difference>, Vec<&Difference>) = jobs.iter().partition(|job| job.new);
    let (sooner, later): (Vec<&Difference>, _) = old.into_iter().partition(|job| rank(job.after) < rank(job.before));
    html! {
        section.card #verdict {
            p.lead { (verdict(comparison, sooner.len(), later.len())) }
            p.faint { "If pods end as expected and nothing else arrives. Evicted pods are not submitted again." }
            @if let Some(end) = cut_short_at { p.faint { "Time ran out, so nothing after " (clock(*end)) " was compared." } }
        }
        @for note in notes.iter().take(MOST_ROWS) { p.notice { (sentence(note)) } }
        @for (id, title, jobs) in [("new", "New jobs", new), ("sooner", "Start sooner", sooner), ("later", "Start later", later)] {
            @if !jobs.is_empty() { section.card id=(id) { h2 { (title) } (job_table(&jobs, *now)) } }
        }
        @if !evictions.is_empty() {
            section.card #evicted {
                h2 { "Evicted" }
                table {
                    thead { tr { th { "Pod" } th { "For" } th.figure { "When" } } }
                    tbody {
                        @for eviction in evictions.iter().take(MOST_ROWS) {
                            tr {
                                td { (eviction.pod) small { "on " (eviction.node) } }
                                td { (eviction.claimant.as_deref().unwrap_or("–")) small { (eviction.cause) } }
                                td.figure { (when(Some(eviction.at), *now)) }
                            }
                        }
                    }
                }
                (rest(evictions.len()))
            }
        }
    }
}

fn verdict(comparison: &Comparison, sooner: usize, later: usize) -> String {
    let new = || comparison.jobs.iter().filter(|job| job.new);
    let at_once = new().filter(|job| job.after == Some(comparison.now)).count();
    let findings = [
        (at_once, "new job", "would start now"),
        (new().count() - at_once, "new job", "would wait"),
        (sooner, "job", "would start sooner"),
        (later, "job", "would start later"),
        (comparison.evictions.len(), "pod", "would be evicted"),
    ];
    let found = findings.iter().filter(|(count, ..)| *count > 0);
    let sentences: Vec<String> =
        found.map(|(count, noun, fate)| format!("{} {fate}.", counted(*count, noun))).collect();
    if sentences.is_empty() { "Nothing would change.".to_owned() } else { sentences.join(" ") }
}

fn job_table(jobs: &[&Difference], now: Time) -> Markup {
    let are_new = jobs.iter().all(|job| job.new);
    html! {
        table {
            thead { tr { th { "Job" } @if !are_new { th.figure { "As it is" } } th.figure { "With the change" } } }
            tbody {
                @for job in jobs.iter().take(MOST_ROWS) {
                    tr {
                        td {
                            @if job.new { span.faint { (job.namespace) "/" } (job.name) } @else { (job_link(&job.namespace, &job.name)) }
                            @if let Some(wait) = &job.wait { small title=(wait.message) { (wait.reason) } }
                        }
                        @if !are_new { td.figure { (when(job.before, now)) } }
                        td.figure { b { (when(job.after, now)) } @if job.predicted { small { "a prediction" } } }
                    }
                }
            }
        }
        (rest(jobs.len()))
    }
}

fn rest(rows: usize) -> Markup {
    html! { @if rows > MOST_ROWS { p.more.faint { "and " (count(rows - MOST_ROWS)) " more, which the API lists" } } }
}

fn when(time: Option<Time>, now: Time) -> String {
    match time {
        None => "unknown".to_owned(),
        Some(time) if time <= now => "now".to_owned(),
        Some(time) => format!("in {}", rough_duration(time.since(now))),
    }
}
