//! `binpack`: prefers the node that the pod leaves fullest.

use basalt_api::PolicyError;
use basalt_model::{Node, Resource, Shape};
use basalt_session::{Plugin, Score, Setup, ShapeRange};

use crate::usage::{FULL_MARKS, resources_in, taken_after, weighted_mean};

#[derive(Clone)]
struct Binpack {
    weight: f64,
    resources: Vec<(Resource, f64)>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let weight = |key: &str| setup.arguments.weight(key, 1).map(|weight| weight as f64);
    let mut resources = vec![(Resource::Cpu, weight("binpack.cpu")?), (Resource::Memory, weight("binpack.memory")?)];
    for resource in resources_in(&setup.arguments.text("binpack.resources")?.unwrap_or_default()) {
        if !matches!(resource, Resource::Cpu | Resource::Memory) {
            let weight = weight(&format!("binpack.resources.{resource}"))?;
            resources.push((resource, weight));
        }
    }
    Ok(Box::new(Binpack { weight: weight("binpack.weight")?, resources }))
}

basalt_session::plugin!(Binpack);

impl Score for Binpack {
    fn highest_score(&self, shapes: &ShapeRange, node: &Node) -> f64 {
        self.score(&shapes.most, node)
    }

    fn score_basis(&self, _: &Node) -> u64 {
        0
    }

    fn score(&self, shape: &Shape, node: &Node) -> f64 {
        let requested = self.resources.iter().filter(|(resource, _)| shape.request.get(resource) > 0);
        let fills = requested.map(|(resource, weight)| (*weight, taken_after(shape, node, resource).unwrap_or(0.0)));
        self.weight * FULL_MARKS * weighted_mean(fills)
    }
}
