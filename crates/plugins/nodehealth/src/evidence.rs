//! The recent failures of each node and each job, and whether they speak against a node.

use std::collections::VecDeque;
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::{JobKey, Model, Node};
use rustc_hash::FxHashMap;

use crate::failure::{Blame, Failure};
use crate::settings::Settings;

const MOST_FAILURES_OF_A_NODE: usize = 64;
/// A job that has failed on so many nodes is itself at fault.
const EVERYWHERE: usize = 3;
/// A pod that has run for so long shows that its node can start pods.
const STARTED_WELL: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub(crate) enum Finding {
    Sound,
    /// Only this namespace has seen it fail, so only that one acts on it.
    SuspectedBy(Text),
    Faulty {
        failures: usize,
        jobs: usize,
    },
}

#[derive(Clone, Default)]
struct JobFailures {
    /// At most [`EVERYWHERE`].
    nodes: Vec<Text>,
    /// Those of them that are to blame.
    refusing: Vec<Text>,
    latest: Time,
}

#[derive(Clone, Default)]
pub(crate) struct Evidence {
    /// Oldest first.
    by_node: FxHashMap<Text, VecDeque<(Time, Failure)>>,
    by_job: FxHashMap<JobKey, JobFailures>,
    pruned_at: Time,
}

impl Evidence {
    pub(crate) fn add(&mut self, failure: Failure, now: Time) {
        let of_job = self.by_job.entry(failure.job.clone()).or_default();
        of_job.latest = now;
        if of_job.nodes.len() < EVERYWHERE && !of_job.nodes.contains(&failure.node) {
            of_job.nodes.push(failure.node.clone());
            if failure.blame == Blame::Node {
                of_job.refusing.push(failure.node.clone());
            }
        }
        let of_node = self.by_node.entry(failure.node.clone()).or_default();
        if of_node.len() == MOST_FAILURES_OF_A_NODE {
            of_node.pop_front();
        }
        of_node.push_back((now, failure));
    }

    pub(crate) fn has_failures(&self, node: &str) -> bool {
        self.by_node.contains_key(node)
    }

    /// A pod has succeeded there, so the pods that failed before it may well have been at fault.
    pub(crate) fn note_success(&mut self, node: &str) {
        if let Some(failures) = self.by_node.get_mut(node) {
            failures.retain(|(_, failure)| failure.blame == Blame::Node);
        }
    }

    pub(crate) fn clear(&mut self, node: &str) {
        self.by_node.remove(node);
    }

    /// The nodes that have turned the job's pods away.
    pub(crate) fn refusing(&self, job: &JobKey) -> &[Text] {
        if self.by_job.is_empty() { &[] } else { self.by_job.get(job).map_or(&[], |of_job| &of_job.refusing) }
    }

    /// Whether the node alone is to blame for a failure of a job that does not fail everywhere.
    pub(crate) fn blames(&self, node: &str) -> bool {
        let mut failures = self.by_node.get(node).into_iter().flatten();
        failures.any(|(_, failure)| failure.blame == Blame::Node && self.is_credible(failure))
    }

    /// A gang's members fail together, so one other node is enough to cast doubt on a failure of unclear cause.
    fn is_credible(&self, failure: &Failure) -> bool {
        let nodes = self.by_job.get(&failure.job).map_or(0, |of_job| of_job.nodes.len());
        if failure.blame == Blame::Node { nodes < EVERYWHERE } else { nodes < 2 }
    }

    pub(crate) fn weigh(&self, model: &Model, node: &Node, settings: &Settings) -> Finding {
        let running = node.tasks.iter().map(|task| &model.tasks[*task]).filter(|task| task.running && task.ready);
        let started_well = running.filter_map(|task| task.started).filter(|at| *at + STARTED_WELL <= model.now).max();
        let counts = |(at, failure): &&(Time, Failure)| {
            model.now < *at + settings.window
                && (failure.blame == Blame::Node || started_well.is_none_or(|started| started < *at))
                && self.is_credible(failure)
        };
        let failures = self.by_node.get(&node.name).into_iter().flatten().filter(counts);
        let all: Vec<&Failure> = failures.map(|(_, failure)| failure).collect();
        let blamed: Vec<&Failure> = all.iter().copied().filter(|failure| failure.blame == Blame::Node).collect();
        let is_enough = |failures: &[&Failure]| failures.len() >= settings.failures && count_jobs(failures) > 1;
        let Some(first) = all.first().filter(|_| is_enough(&all)) else { return Finding::Sound };
        if is_enough(&blamed) || all.iter().any(|failure| failure.job.namespace != first.job.namespace) {
            Finding::Faulty { failures: all.len(), jobs: count_jobs(&all) }
        } else {
            Finding::SuspectedBy(first.job.namespace.clone())
        }
    }

    /// It makes one pass in each window.
    pub(crate) fn prune(&mut self, now: Time, window: Duration) {
        if self.pruned_at + window <= now {
            self.pruned_at = now;
            self.by_job.retain(|_, of_job| now < of_job.latest + window);
            self.by_node.retain(|_, failures| failures.back().is_some_and(|(at, _)| now < *at + window));
        }
    }
}

fn count_jobs(failures: &[&Failure]) -> usize {
    let mut jobs: Vec<&JobKey> = failures.iter().map(|failure| &failure.job).collect();
    jobs.sort_unstable();
    jobs.dedup();
    jobs.len()
}
