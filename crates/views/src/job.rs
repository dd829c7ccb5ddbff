//! A job that runs or waits.

use basalt_api::{Text, Time};
use serde::{Deserialize, Serialize};

use crate::amounts::Amounts;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobView {
    pub namespace: Text,
    /// Its group's name, or its owner's if the group is named after a UID.
    pub name: Text,
    /// The name of its PodGroup, whether or not there is such an object.
    pub group: Text,
    /// `None` while its group is missing.
    pub queue: Option<Text>,
    pub state: JobState,
    /// From 1, among the waiting jobs of its queue.
    pub position: Option<usize>,
    pub priority: i32,
    pub min_member: u32,
    pub running_pods: u32,
    pub waiting_pods: u32,
    /// Of all those pods, or its `minResources` if it has none yet.
    pub request: Amounts,
    pub created: Time,
    pub started: Option<Time>,
    /// Until it started, or until now.
    pub waited_seconds: u64,
    pub expected_start: Option<Time>,
    /// Whether the expected start rests on run times that were learnt, and not declared.
    pub predicted: bool,
    /// Why it waits. A running job has one if further pods of it wait.
    pub wait: Option<WaitView>,
    #[serde(skip)]
    pub pods: Vec<PodView>,
    #[serde(skip)]
    pub evictions: Vec<EvictionView>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum JobState {
    #[default]
    #[serde(alias = "waiting")]
    Waiting,
    #[serde(alias = "running")]
    Running,
}

impl JobState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "Waiting",
            Self::Running => "Running",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WaitView {
    pub cause: WaitCause,
    /// A few words.
    pub reason: Text,
    /// In full, with the amounts.
    pub message: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WaitCause {
    /// The scheduler can start it now, or has its room already.
    Starting,
    /// No node, or too few, can take its pods.
    Room,
    /// A limit of its queue or its quota.
    Limit,
    /// It lacks something of its own, such as pods, a claim or its group, or it is behind a gate.
    Incomplete,
    /// Nothing is known.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PodView {
    pub name: Text,
    /// `Waiting`, `Gated`, `Starting`, `Running`, `Terminating`, `Succeeded` or `Failed`.
    pub state: &'static str,
    pub node: Option<Text>,
}

/// What an evicted pod's `DisruptionTarget` condition says.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EvictionView {
    pub pod: Text,
    pub node: Text,
    pub at: Option<Time>,
    pub reason: Text,
    pub message: Text,
}
