//! The least allocated, most allocated and balanced scores.

use basalt_model::{Node, Resource, Shape};

use super::truncated;
use crate::usage::{FULL_MARKS, taken_after, weighted_mean};

#[derive(Clone)]
pub(super) struct ResourceWeights {
    pub(super) least: f64,
    pub(super) most: f64,
    pub(super) balanced: f64,
}

impl ResourceWeights {
    /// For the shapes from `least` to `most`. It is exact if those are the same.
    #[inline]
    pub(super) fn highest_score(&self, least: &Shape, most: &Shape, node: &Node) -> f64 {
        let mut score = 0.0;
        if self.least > 0.0 {
            score += self.least * allocation(least, node, |used, allocatable| allocatable - used);
        }
        if self.most > 0.0 {
            score += self.most * allocation(most, node, |used, _| used);
        }
        if self.balanced > 0.0 {
            score += self.balanced * balance(least, most, node);
        }
        score
    }
}

/// The mean over CPU and memory of `part(used, allocatable)` as a percentage.
#[inline]
fn allocation(shape: &Shape, node: &Node, part: impl Fn(f64, f64) -> f64) -> f64 {
    let percentage = |slot: usize, resource| {
        let allocatable = node.spec.allocatable.approximate(resource);
        let used =
            i64::try_from(node.scoring_used[slot]).unwrap_or(i64::MAX) as f64 + shape.scoring_request[slot] as f64;
        (allocatable > 0.0)
            .then(|| (1.0, truncated(part(used.min(allocatable), allocatable) * FULL_MARKS / allocatable)))
    };
    truncated(weighted_mean([percentage(0, &Resource::Cpu), percentage(1, &Resource::Memory)].into_iter().flatten()))
}

/// Falls with the standard deviation of the node's usage across resources.
fn balance(shape: &Shape, most: &Shape, node: &Node) -> f64 {
    let asks_for = |resource| shape.request.get(resource) > 0;
    if !(asks_for(&Resource::Cpu) || asks_for(&Resource::Memory) || asks_for(&Resource::Gpu)) {
        return 0.0;
    }
    let taken = |resource| taken_after(shape, node, resource);
    let gpu = if asks_for(&Resource::Gpu) { taken(&Resource::Gpu) } else { None };
    let deviation = match (taken(&Resource::Cpu), taken(&Resource::Memory), gpu) {
        (Some(a), Some(b), Some(c)) => ((a - b).powi(2) + (b - c).powi(2) + (c - a).powi(2)).sqrt() / 3.0,
        (Some(a), Some(b), None) | (Some(a), None, Some(b)) | (None, Some(a), Some(b)) => (a - b).abs() / 2.0,
        _ => 0.0,
    };
    // A larger shape lessens the deviation by at most half of what it takes more.
    let more =
        |resource| taken_after(most, node, resource).zip(taken(resource)).map_or(0.0, |(most, least)| most - least);
    let slack = if std::ptr::eq(shape, most) { 0.0 } else { (more(&Resource::Cpu) + more(&Resource::Memory)) / 2.0 };
    truncated((1.0 - (deviation - slack).max(0.0)) * FULL_MARKS)
}
