//! The arithmetic that resource scores share.

use basalt_model::{Node, Resource, Shape};

/// The best score before weights.
pub(crate) const FULL_MARKS: f64 = 100.0;

/// The part of the node's resource that is taken once the pod is there, or `None` if the node has none.
#[inline]
pub(crate) fn taken_after(shape: &Shape, node: &Node, resource: &Resource) -> Option<f64> {
    let allocatable = node.spec.allocatable.approximate(resource);
    let left = node.free.approximate(resource) - shape.request.approximate(resource);
    (allocatable > 0.0).then(|| ((allocatable - left) / allocatable).min(1.0))
}

/// Of `(weight, value)` pairs. Zero if nothing has weight.
#[inline]
pub(crate) fn weighted_mean(parts: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (weights, sum) =
        parts.fold((0.0, 0.0), |(weights, sum), (weight, value)| (weights + weight, sum + weight * value));
    if weights > 0.0 { sum / weights } else { 0.0 }
}

/// The names in a list such as `nvidia.com/gpu, example.com/fpga`, each once.
pub(crate) fn resources_in(list: &str) -> Vec<Resource> {
    let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
    let mut resources: Vec<Resource> = names.map(Resource::named).collect();
    resources.sort();
    resources.dedup();
    resources
}
