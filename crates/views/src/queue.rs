//! A queue.

use basalt_api::Text;
use serde::Serialize;

use crate::Amounts;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueView {
    pub name: Text,
    pub parent: Option<Text>,
    pub weight: u32,
    pub guarantee: Amounts,
    pub share: Amounts,
    pub used: Amounts,
    pub capability: Amounts,
    /// How many pods wait, and what they ask for.
    pub waiting: u32,
    pub backlog: Amounts,
    /// `open`, `closed`, or what is wrong with the queue.
    pub state: String,
    /// What is wrong with its annotations. Each plugin adds those that it reads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<String>,
}
