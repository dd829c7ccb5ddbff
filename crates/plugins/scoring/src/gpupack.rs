//! `gpupack`: keeps accelerators usable.
//!
//! A placement costs what it leaves scattered and what it strands. The constants are in units of [`FULL_MARKS`].

use basalt_api::PolicyError;
use basalt_model::{Node, Resource, Shape};
use basalt_session::{Plugin, Setup, Traits};

use crate::usage::{FULL_MARKS, resources_in, taken_after};

const DEFAULT_RESOURCES: &str = "nvidia.com/gpu, amd.com/gpu";

/// More than image locality can give, and less than a preferred node affinity.
const PLAIN_NODE_BONUS: f64 = 1.5;
const BREAKING_A_WHOLE_NODE: f64 = 0.5;
const LEAVING_MANY_IDLE: f64 = 0.5;
const STRANDING_MANY: f64 = 2.0;
/// Breaks ties towards the node whose CPU is fuller.
const FULLNESS_BONUS: f64 = 0.005;
/// An idle accelerator is usable while this much of its even share of the node's CPU and memory is free.
const ENOUGH_OF_A_SHARE: f64 = 0.8;

struct GpuPack {
    weight: f64,
    accelerators: Vec<Resource>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let list = setup.arguments.text("gpupack.resources")?;
    Ok(Box::new(GpuPack {
        weight: setup.arguments.weight("gpupack.weight", 1)? as f64,
        accelerators: resources_in(list.as_deref().unwrap_or(DEFAULT_RESOURCES)),
    }))
}

impl Plugin for GpuPack {
    fn traits(&self) -> Traits {
        Traits { scores: self.weight > 0.0, ..Traits::default() }
    }

    fn score_basis(&self, _: &Node) -> u64 {
        0
    }

    fn score(&self, shape: &Shape, node: &Node) -> f64 {
        let present = self.accelerators.iter().filter(|resource| node.spec.allocatable.get(resource) > 0);
        let gain =
            present.map(|resource| -cost(shape, node, resource)).reduce(|a, b| a + b).unwrap_or(PLAIN_NODE_BONUS);
        let fullness = taken_after(shape, node, &Resource::Cpu).unwrap_or(0.0);
        self.weight * FULL_MARKS * (gain + FULLNESS_BONUS * fullness)
    }
}

fn cost(shape: &Shape, node: &Node, accelerator: &Resource) -> f64 {
    let installed = node.spec.allocatable.approximate(accelerator);
    let idle = node.free.approximate(accelerator).max(0.0);
    let left = (idle - shape.request.approximate(accelerator)).max(0.0);
    // The scarcer of CPU and memory, as the part of it that is free before the pod comes and after.
    let (mut before, mut after) = (1.0_f64, 1.0_f64);
    for resource in [&Resource::Cpu, &Resource::Memory] {
        let (allocatable, free) = (node.spec.allocatable.approximate(resource), node.free.approximate(resource));
        if allocatable > 0.0 {
            before = before.min(free / allocatable);
            after = after.min((free - shape.request.approximate(resource)) / allocatable);
        }
    }
    let stranded = |idle: f64, free: f64| (idle - free.max(0.0) * installed / ENOUGH_OF_A_SHARE).max(0.0);
    let breaking = if idle == installed && left > 0.0 { BREAKING_A_WHOLE_NODE } else { 0.0 };
    // A frugal pod that takes a stranded accelerator makes the last part negative.
    breaking
        + LEAVING_MANY_IDLE * saturate(left)
        + STRANDING_MANY * saturate(stranded(left, after) - stranded(idle, before))
}

/// Maps a count to -1..1, so that no node size can outweigh the other plugins.
fn saturate(count: f64) -> f64 {
    count / (1.0 + count.abs())
}
