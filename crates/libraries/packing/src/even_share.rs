//! The cost of a placement when nothing is known of the pods to come.

use basalt_model::{Node, Resource, Resources};

use crate::room::Appetite;
use crate::{Room, points, saturate};

const BREAKING_A_WHOLE_NODE: f64 = 50.0;
const LEAVING_MANY_IDLE: f64 = 50.0;
/// The expected pod takes one accelerator, and this much of its even share of the node's CPU and memory.
const EXPECTED_SHARE: f64 = 0.8;

/// How many of one kind a node has, and how many a pod would take.
pub struct Accelerators {
    pub installed: f64,
    pub idle: f64,
    pub wanted: f64,
}

/// In points, beyond [`crate::ENTRY`]. Any node may be needed whole, so the tightest fit is preferred.
#[inline]
pub fn cost(request: &Resources, node: &Node, Accelerators { installed, idle, wanted }: Accelerators) -> f64 {
    let left = (idle - wanted).max(0.0);
    let share = |resource| EXPECTED_SHARE * node.spec.allocatable.approximate(resource);
    let expected = Appetite { cpu: share(&Resource::Cpu), memory: share(&Resource::Memory), cards: installed };
    let room = Room::new(node, idle);
    let before = room.stranded(idle, &expected);
    let after = room.less(request).stranded(left, &expected);
    let breaking = if idle == installed && left > 0.0 { BREAKING_A_WHOLE_NODE } else { 0.0 };
    // A frugal pod that takes a stranded accelerator makes the last part negative.
    breaking + LEAVING_MANY_IDLE * saturate(left) + points(after - before)
}
