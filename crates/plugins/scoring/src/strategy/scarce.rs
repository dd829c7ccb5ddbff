//! `sra`: prefers nodes that have none of the scarce resources.

use std::collections::BTreeMap;

use basalt_api::{Arguments, PolicyError, Text};
use basalt_model::{Node, Resource};
use serde::Deserialize;

use crate::usage::{FULL_MARKS, resources_in, weighted_mean};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Section {
    enable: bool,
    resources: Text,
    weight: Option<u32>,
    resource_weight: BTreeMap<Text, u32>,
}

#[derive(Clone)]
pub(super) struct Scarce {
    weight: f64,
    resources: Vec<(Resource, f64)>,
}

impl Scarce {
    /// Each field may also stand by itself, as `sra.enable`.
    pub(super) fn read(arguments: &Arguments) -> Result<Option<Self>, PolicyError> {
        let section: Section = arguments.structured("sra")?.unwrap_or_default();
        let weights = arguments.structured("sra.resourceWeight")?.unwrap_or(section.resource_weight);
        let resources = resources_in(&arguments.text("sra.resources")?.unwrap_or(section.resources));
        let weigh = |resource: Resource| {
            let weight = weights.get(resource.name()).copied().unwrap_or(1);
            (resource, f64::from(weight))
        };
        let scarce = Self {
            weight: arguments.weight("sra.weight", section.weight.unwrap_or(1).into())? as f64,
            resources: resources.into_iter().map(weigh).collect(),
        };
        Ok(arguments.boolean("sra.enable", section.enable)?.then_some(scarce))
    }

    pub(super) fn score(&self, node: &Node) -> f64 {
        let lacks = |resource| f64::from(node.spec.allocatable.get(resource) <= 0);
        self.weight * FULL_MARKS * weighted_mean(self.resources.iter().map(|(it, weight)| (*weight, lacks(it))))
    }
}
