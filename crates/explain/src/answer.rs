//! The answer, as `-o json` prints it.

use basalt_api::{Text, Time};
use basalt_views::Amounts;
use serde::{Serialize, Serializer};

use crate::change::Change;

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
    /// Whether the expected start rests on run times that were learnt, and not declared.
    pub predicted: bool,
    /// `None` if no cure could be tried, as too little of the cluster may be read.
    #[serde(serialize_with = "none_as_empty")]
    pub cures: Option<Vec<Cure>>,
    /// Whether the forecast or the search for cures ran out of time.
    pub cut_short: bool,
    /// The policy under which the engine ran.
    pub policy: String,
}

fn none_as_empty<S: Serializer>(cures: &Option<Vec<Cure>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(cures.iter().flatten())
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
    pub reason: Text,
    pub message: String,
    pub request: Amounts,
    pub limit: Option<PassedLimit>,
    /// How many nodes fail for each cause. A node that lacks several resources counts for each.
    pub causes: Vec<NodeCount>,
    pub nearest_misses: Vec<Shortfall>,
    pub volumes: Vec<ConfiningVolume>,
}

/// A bound volume that keeps the pod to some nodes.
#[derive(Debug, Serialize)]
pub struct ConfiningVolume {
    pub claim: Text,
    pub volume: Text,
    /// Such as `in zone a`.
    pub place: String,
    /// How many usable nodes are there.
    pub nodes: usize,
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
    pub lacks: Amounts,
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

/// Changes with which, together, a fork of the engine has started the job.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Cure {
    pub steps: Vec<String>,
    pub changes: Vec<Change>,
    /// For a shell. New nodes and changes to the policy have none.
    pub commands: Vec<String>,
    /// How many pods were evicted for the job in that trial.
    pub evictions: usize,
}
