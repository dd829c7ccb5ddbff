//! A domain of the network tree.

use std::fmt;

use basalt_api::Text;
use serde::{Serialize, Serializer};

use crate::Amounts;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DomainView {
    pub name: Text,
    pub parent: Option<Text>,
    pub tier: Tier,
    /// How many nodes are below it.
    pub nodes: usize,
    /// The names of the nodes that are directly below it.
    #[serde(skip)]
    pub members: Vec<Text>,
    pub free: Amounts,
    pub total: Amounts,
    /// Whether it is offline, and what is wrong with it.
    pub note: String,
}

/// Written as `1`, or with a name as `1 (rack)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tier {
    pub number: i64,
    pub name: Text,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "{}", self.number),
            name => write!(f, "{} ({name})", self.number),
        }
    }
}

impl Serialize for Tier {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
