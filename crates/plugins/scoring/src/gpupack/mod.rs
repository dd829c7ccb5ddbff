//! `gpupack`: keeps accelerators usable.

mod learning;

use basalt_api::PolicyError;
use basalt_model::{Node, Resource, Shape};
use basalt_packing::{Accelerators, ENTRY, cost};
use basalt_session::{Plugin, Score, Setup, ShapeRange};

use self::learning::LearningGpuPack;
use crate::usage::{resources_in, taken_after};

const DEFAULT_RESOURCES: &str = "nvidia.com/gpu, amd.com/gpu";

/// Breaks ties towards the node whose CPU is fuller.
const FULLNESS_BONUS: f64 = 0.5;

#[derive(Clone)]
struct GpuPack {
    weight: f64,
    accelerators: Vec<Resource>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let list = setup.arguments.text("gpupack.resources")?;
    let weight = setup.arguments.weight("gpupack.weight", 1)? as f64;
    let accelerators = resources_in(list.as_deref().unwrap_or(DEFAULT_RESOURCES));
    if setup.arguments.boolean("gpupack.learn", false)? {
        return Ok(Box::new(LearningGpuPack::new(weight, accelerators)));
    }
    Ok(Box::new(GpuPack { weight, accelerators }))
}

basalt_session::plugin!(GpuPack);

impl Score for GpuPack {
    fn score_basis(&self, _: &Node) -> u64 {
        0
    }

    fn score(&self, shape: &Shape, node: &Node) -> f64 {
        self.score_of(shape, shape, node)
    }

    fn highest_score(&self, shapes: &ShapeRange, node: &Node) -> f64 {
        self.score_of(&shapes.least, &shapes.most, node)
    }
}

impl GpuPack {
    /// A larger `shape` strands more accelerators, and a larger `filling` shape leaves the node fuller.
    #[inline]
    fn score_of(&self, shape: &Shape, filling: &Shape, node: &Node) -> f64 {
        let present = self.accelerators.iter().filter(|resource| node.spec.allocatable.get(resource) > 0);
        let counts = present.map(|resource| Accelerators {
            installed: node.spec.allocatable.approximate(resource),
            idle: node.free.approximate(resource).max(0.0),
            wanted: shape.request.approximate(resource),
        });
        let gain = counts.map(|counts| -cost(&shape.request, node, counts)).reduce(|a, b| a + b).unwrap_or(ENTRY);
        let fullness = taken_after(filling, node, &Resource::Cpu).unwrap_or(0.0);
        self.weight * (gain + FULLNESS_BONUS * fullness)
    }
}
