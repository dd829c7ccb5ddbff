//! More room: new nodes, or whole ones made of scattered room.

use std::cmp::Reverse;

use basalt_engine::{Cause, Obstacle};
use basalt_model::{Node, Resource, Resources, Shape};
use basalt_terminal::{counted, listed};

use super::access::{barring, is_selected};
use super::remedy::{Case, Means, Remedy, Step};
use crate::change::Change;
use crate::new_nodes::NodePattern;
use crate::volumes::{Confinement, confinements};

const MOST_NODES: usize = 4_096;
const POD_SLOTS: i128 = 110;
const CONSOLIDATE: &str = "consolidate";

pub(super) fn add(case: &Case) -> Option<Remedy> {
    // A group with no pods yet needs any node that has its resources.
    let unit = Shape { request: case.job.unmet_resources().map(|amount| amount.min(1)), ..Shape::default() };
    let shape = case.shape().unwrap_or(&unit);
    let volumes = case.task().map(|task| confinements(case.model, task)).unwrap_or_default();
    let (mut pattern, mut description) = match model_node(case, shape, &volumes) {
        Some(node) => copy_of(case, node, shape),
        None => made_for(case.shape()?),
    };
    for volume in &volumes {
        if !volume.admits(&pattern.labels) {
            for (key, value) in volume.labels_for_new_node() {
                pattern.labels.insert(key, value);
            }
            description += &format!(", {}", volume.place());
        }
    }
    let missing = case.explanation.progress.map_or(1, |(placed, of)| of.saturating_sub(placed));
    let guess = missing.div_ceil(shape.request.times_in(&pattern.allocatable).max(1) as usize);
    // Jobs that are ahead take new room first.
    let waiting: usize = case.model.jobs.values().map(|job| job.counts.waiting.max(job.spec.min_member) as usize).sum();
    let scarce = scarcest(case, shape);
    let per_node = pattern.allocatable.get(&scarce).max(1);
    let promised: i128 = case.model.jobs.values().map(|job| job.unmet_resources().get(&scarce) / per_node + 1).sum();
    let most = waiting.max(usize::try_from(promised).unwrap_or(MOST_NODES)).min(MOST_NODES);
    let key = format!("nodes for {}", shape.request);
    Some(Remedy::dosed(key, guess, most, move |count| {
        let gained = scarce.display(pattern.allocatable.get(&scarce).saturating_mul(count as i128));
        let words = format!("add {gained} {scarce}: {} {description}", counted(count, "more node"));
        Step { words, changes: pattern.changes(count), means: Means::Other }
    }))
}

/// Worth a trial if enough is free in all, though on no one node.
pub(super) fn consolidate(case: &Case) -> Option<Remedy> {
    let usable = case.model.nodes.values().filter(|node| node.spec.is_usable());
    let free: Resources = usable.map(|node| &node.free).sum();
    let is_listed = case.policy.actions.iter().any(|action| action.name == CONSOLIDATE);
    let words = format!("add the {CONSOLIDATE} action to the policy, so that small pods move out of its way");
    (!is_listed && case.shape()?.request.fits_in(&free))
        .then(|| Remedy::single(words, vec![Change::AddAction(CONSOLIDATE.into())]))
}

/// One that admits and fits the pod, near its volumes and in the nearest domain, with the least that the pod has no
/// use for, and as large as can be.
fn model_node<'a>(case: &Case<'a>, shape: &Shape, volumes: &[Confinement]) -> Option<&'a Node> {
    let near = match &case.explanation.obstacle {
        Obstacle::NoNode(Some(errors)) if case.explanation.domain.is_some() => errors.near_misses.as_slice(),
        _ => &[],
    };
    let suitable = case.model.nodes.values().filter(|node| is_selected(shape, node));
    suitable.min_by_key(|node| {
        let room = &node.spec.allocatable;
        let shortfall = shape.request.beyond(room).dominant_share(&shape.request).to_bits();
        let unreachable = volumes.iter().filter(|volume| !volume.admits(&node.spec.labels)).count();
        let is_far = !near.iter().any(|miss| miss.node == node.name);
        let unused = room.iter().filter(|(resource, _)| shape.request.get(resource) == 0).count();
        let size = Reverse(shape.request.times_in(room));
        (barring(shape, node).count(), shortfall, unreachable, is_far, unused, size, &node.name)
    })
}

/// The resource to speak of: GPUs if they are short, or else what most nodes lack.
fn scarcest(case: &Case, shape: &Shape) -> Resource {
    let short: Vec<&Resource> = match &case.explanation.obstacle {
        Obstacle::NoNode(errors) => {
            let causes = errors.iter().flat_map(|errors| &errors.causes);
            causes.filter_map(|(cause, _)| if let Cause::Insufficient(it) = cause { Some(it) } else { None }).collect()
        }
        Obstacle::Refused(reason) => match &reason.cause {
            Cause::Limit(limit) => vec![&limit.resource],
            _ => Vec::new(),
        },
    };
    match short.first() {
        Some(first) if !short.contains(&&Resource::Gpu) => (*first).clone(),
        _ if shape.request.get(&Resource::Gpu) > 0 => Resource::Gpu,
        _ => Resource::Cpu,
    }
}

/// The pattern and its description.
fn copy_of(case: &Case, node: &Node, shape: &Shape) -> (NodePattern, String) {
    let mut pattern = NodePattern::like(case.cluster, node);
    let mut description = format!("like {}", node.name);
    let too_small = shape.request.shortages(&node.spec.allocatable);
    let enlarged: Resources = too_small.map(|resource| (resource.clone(), shape.request.get(resource))).collect();
    if !enlarged.is_zero() {
        pattern.allocatable = pattern.allocatable.max(&enlarged);
        description += &format!(", but with {enlarged}");
    }
    let barred: Vec<_> = barring(shape, node).collect();
    if !barred.is_empty() {
        pattern.taints.retain(|taint| !barred.contains(&taint));
        description += &format!(", without the taint {}", listed(barred.iter().map(|taint| &taint.key)));
    }
    (pattern, description)
}

/// For a pod whose selector no node matches.
fn made_for(shape: &Shape) -> (NodePattern, String) {
    let mut allocatable = shape.request.clone();
    allocatable.set(&Resource::Pods, 0);
    let mut description = if allocatable.is_zero() { "of any size".to_owned() } else { format!("with {allocatable}") };
    description.extend(shape.node_selector.iter().map(|(key, value)| format!(", label {key}={value}")));
    allocatable.set(&Resource::Pods, POD_SLOTS);
    (NodePattern::with(shape.node_selector.clone(), allocatable), description)
}
