//! A node, and the cards in it.

use basalt_api::{Text, Time};
use serde::{Deserialize, Serialize};

use crate::amounts::Amounts;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeView {
    pub name: Text,
    /// The HyperNode that is directly above it.
    pub domain: Option<Text>,
    pub zone: Option<Text>,
    pub allocatable: Amounts,
    pub free: Amounts,
    /// The jobs that run on it, and last the pods of other schedulers.
    pub occupants: Vec<Occupant>,
    pub cards: Vec<CardView>,
    pub closed: Option<ClosedNode>,
    /// The `namespace/name` of the job that its room is kept for.
    pub reserved_for: Option<String>,
    /// Why it has some of the cluster's main resource free.
    pub idle: Option<IdleCause>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Occupant {
    /// With `job`, empty for the pods of other schedulers.
    pub namespace: Text,
    pub job: Text,
    pub queue: Text,
    pub used: Amounts,
}

/// Why room stands free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum IdleCause {
    /// A job is about to take it.
    Starting,
    /// It is kept for a job that gathers its nodes.
    Reserved,
    /// It is too little for any pod that waits.
    Fragmented,
    /// A waiting pod is small enough, but its gang needs more or it may not run there.
    Unsuitable,
    /// The jobs that would fit are at a limit.
    Limited,
    /// The node takes no pods.
    Closed,
    /// No job waits for it.
    Unwanted,
}

/// One accelerator that pods may share.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CardView {
    pub name: Text,
    /// From 0 to 1.
    pub used: f64,
    /// Each as `namespace/name`.
    pub pods: Vec<String>,
}

/// A node that a plugin keeps pods away from.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ClosedNode {
    pub reason: String,
    pub until: Option<Time>,
}
