//! A node, and the cards in it.

use basalt_api::{Text, Time};
use serde::Serialize;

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
