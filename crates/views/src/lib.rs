//! What the engine shows of itself. The command line and the console turn it into text.

mod amounts;
mod credentials;
mod job;
mod node;
mod profile;
mod queue;
mod quota;
mod topology;
mod usage;

use std::collections::BTreeMap;

pub use amounts::Amounts;
use basalt_api::Text;
pub use credentials::without_credentials;
pub use job::*;
pub use node::*;
pub use profile::*;
pub use queue::*;
pub use quota::*;
use serde::Serialize;
pub use topology::*;
pub use usage::*;

/// A plugin fills the parts that it keeps. In a tree, a parent comes before its children.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Views {
    pub queues: Vec<QueueView>,
    pub quotas: Vec<QuotaView>,
    pub topology: Vec<DomainView>,
    pub budgets: Vec<BudgetView>,
    /// By node, for the nodes whose cards a plugin hands out one by one.
    pub cards: BTreeMap<Text, Vec<CardView>>,
    /// By node.
    pub closed_nodes: BTreeMap<Text, ClosedNode>,
}
