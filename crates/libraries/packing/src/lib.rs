//! A placement costs the accelerators that it leaves scattered, and those that it strands. Costs are in points of score.

use basalt_model::{Node, Resource, Resources};

/// Of using a node with accelerators at all. More than image locality can give, and less than a preferred node affinity.
pub const ENTRY: f64 = 150.0;
const BREAKING_A_WHOLE_NODE: f64 = 50.0;
const LEAVING_MANY_IDLE: f64 = 50.0;
const STRANDING_MANY: f64 = 200.0;
/// An idle accelerator is usable while this much of its even share of the node's CPU and memory is free.
const ENOUGH_OF_A_SHARE: f64 = 0.8;

/// How many of one kind a node has, and how many a pod would take.
pub struct Accelerators {
    pub installed: f64,
    pub idle: f64,
    pub wanted: f64,
}

/// What it costs beyond [`ENTRY`].
#[inline]
pub fn cost(request: &Resources, node: &Node, Accelerators { installed, idle, wanted }: Accelerators) -> f64 {
    let left = (idle - wanted).max(0.0);
    // The scarcer of CPU and memory, as the part of it that is free before the pod comes and after.
    let (mut before, mut after) = (1.0_f64, 1.0_f64);
    for resource in [&Resource::Cpu, &Resource::Memory] {
        let (allocatable, free) = (node.spec.allocatable.approximate(resource), node.free.approximate(resource));
        if allocatable > 0.0 {
            before = before.min(free / allocatable);
            after = after.min((free - request.approximate(resource)) / allocatable);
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
#[inline]
fn saturate(count: f64) -> f64 {
    count / (1.0 + count.abs())
}
