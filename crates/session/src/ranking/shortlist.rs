//! The kinds of node in order of the best score that any of some similar shapes could give them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use basalt_model::{Node, NodeId, Resource, Shape, fingerprint};

use super::max_tree::OrderedScore;
use crate::ShapeRange;
use crate::framework::Framework;

/// Similar shapes agree in so many leading bits of their CPU and of their memory.
const LEADING_BITS: u32 = 4;

pub(super) struct Shortlist {
    pub(super) shapes: ShapeRange,
    /// How many of the index's leaders it has looked at.
    pub(super) seen: usize,
    pub(super) entries: BinaryHeap<Entry>,
}

/// The best comes last, as the fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) highest: OrderedScore,
    pub(super) node: Reverse<NodeId>,
    /// The node's place among the index's leaders.
    pub(super) place: usize,
}

/// The bits of the amount that come after its leading ones.
fn trailing(amount: i128) -> i128 {
    (1 << (i128::BITS - amount.max(0).leading_zeros()).saturating_sub(LEADING_BITS)) - 1
}

fn round_down(amount: i128) -> i128 {
    amount & !trailing(amount)
}

fn round_up(amount: i128) -> i128 {
    amount | trailing(amount)
}

/// The shape's amounts alone, with its CPU and memory rounded.
fn rounded(shape: &Shape, round: fn(i128) -> i128) -> Shape {
    let mut request = shape.request.clone();
    for resource in [Resource::Cpu, Resource::Memory] {
        request.set(&resource, round(request.get(&resource)));
    }
    Shape { request, scoring_request: shape.scoring_request.map(|it| round(it.into()) as i64), ..Shape::default() }
}

impl Shortlist {
    /// Equal for similar shapes.
    pub(super) fn key_of(shape: &Shape) -> u64 {
        fingerprint(rounded(shape, round_down))
    }

    pub(super) fn around(shape: &Shape) -> Self {
        let shapes = ShapeRange { least: rounded(shape, round_down), most: rounded(shape, round_up) };
        Self { shapes, seen: 0, entries: BinaryHeap::new() }
    }

    /// `None` if the node has room for none of the shapes.
    pub(super) fn entry(&self, framework: &Framework, node: &Node, place: usize) -> Option<Entry> {
        self.shapes.least.request.fits_in(&node.free).then(|| {
            let highest = OrderedScore::new(framework.highest_score(&self.shapes, node) as f32);
            Entry { highest, node: Reverse(node.id), place }
        })
    }
}
