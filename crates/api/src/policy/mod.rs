//! The policy file, in Volcano's format. Which actions and plugins exist is for the engine to say.

mod arguments;
mod read;
mod switches;
mod tree;

pub use arguments::Arguments;
pub use switches::Switches;

use std::path::Path;

use crate::{Limits, Place, Problem, Text, TextFile};

pub type PolicyError = Problem;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub actions: Vec<Named>,
    pub tiers: Vec<Vec<PluginEntry>>,
    /// At most one for each action: the first in the file.
    pub configurations: Vec<ActionEntry>,
    pub topology_discovery: Vec<TopologyDiscovery>,
    /// The `metrics` section: where the nodes' load is read.
    pub metrics: Arguments,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Named {
    pub name: Text,
    pub place: Place,
}

#[derive(Clone, Debug, Default)]
pub struct PluginEntry {
    pub name: Text,
    pub place: Place,
    pub switches: Switches,
    pub arguments: Arguments,
}

#[derive(Clone, Debug, Default)]
pub struct ActionEntry {
    pub name: Text,
    pub place: Place,
    pub arguments: Arguments,
}

/// One entry of `networkTopologyDiscovery`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopologyDiscovery {
    pub source: Text,
    pub place: Place,
    pub enabled: bool,
    /// From `config.networkTopologyTypes`.
    pub types: Vec<TopologyType>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopologyType {
    pub name: Text,
    pub place: Place,
    /// As the file lists them: the highest tier first, and last the label that names the node itself.
    pub node_labels: Vec<Text>,
}

impl Policy {
    pub const LIMITS: Limits = Limits { bytes: 1 << 20, depth: 32, alias_expansion: 100_000 };

    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Policy, PolicyError> {
        let TextFile { origin, text } = TextFile::read(path, &Self::LIMITS)?;
        Self::parse(&origin, &text)
    }

    /// `origin` names the file in messages.
    pub fn parse(origin: &str, text: &str) -> Result<Policy, PolicyError> {
        read::policy(origin, text)
    }
}
