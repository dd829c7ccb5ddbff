//! The answer, as `-o json` prints it.

use basalt_api::{ResourceList, Text, Time};
use serde::Serialize;

use crate::Change;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    /// Such as `pod ml/train-0`.
    pub subject: String,
    pub state: State,
    /// It follows the subject in a sentence.
    pub summary: String,
    /// Where its pods would go.
    pub placements: Vec<Placement>,
    /// The pods that would be evicted for it.
    pub victims: Vec<String>,
    /// How many other pods the engine starts first. The amounts below count them as running.
    pub started_first: usize,
    pub blockers: Vec<Blocker>,
    pub queue: Option<Place>,
    /// Why eviction does not help.
    pub eviction: Vec<String>,
    pub reserved_nodes: usize,
    pub now: Time,
    pub expected_start: Option<Time>,
    pub cures: Vec<Cure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum State {
    #[default]
    Waiting,
    WouldStart,
    /// It has its nodes, and waits for pods to leave them or for its volumes or devices.
    Starting,
    /// A group that is admitted and has no pod to place.
    Admitted,
    Bound,
    Finished,
    Deleting,
    Gated,
    OtherScheduler,
}

#[derive(Debug, Serialize)]
pub struct Placement {
    pub pod: String,
    pub node: Text,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocker {
    /// `None` if the job as a whole is blocked.
    pub pod: Option<Text>,
    pub reason: &'static str,
    pub message: String,
    pub request: ResourceList,
    pub limit: Option<PassedLimit>,
    /// How many nodes fail for each cause. A node that lacks several resources counts for each.
    pub causes: Vec<NodeCount>,
    pub nearest_misses: Vec<Shortfall>,
}

#[derive(Debug, Serialize)]
pub struct PassedLimit {
    /// `None` for the cluster.
    pub owner: Option<String>,
    pub bound: &'static str,
    pub resource: String,
    pub limit: String,
    pub used: String,
    pub asked: String,
}

#[derive(Debug, Serialize)]
pub struct NodeCount {
    pub cause: String,
    pub nodes: usize,
}

#[derive(Debug, Serialize)]
pub struct Shortfall {
    pub node: Text,
    pub lacks: ResourceList,
}

/// A job's place among the waiting jobs of its queue.
#[derive(Debug, Serialize)]
pub struct Place {
    pub name: Text,
    /// From 1.
    pub position: usize,
    pub waiting: usize,
    /// The first few jobs that are tried before it.
    pub ahead: Vec<String>,
}

/// Changes with which, together, a fresh engine has started the job.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Cure {
    pub steps: Vec<String>,
    pub changes: Vec<Change>,
    /// How many pods were evicted for the job in that trial.
    pub evictions: usize,
}
