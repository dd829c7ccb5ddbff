//! Why each node turns a task down.

use std::fmt;

use basalt_api::Text;
use basalt_model::{Model, Node, Resource, Resources, Shape, TaskId};
use rustc_hash::FxHashMap;

use crate::framework::Framework;
use crate::ranking::in_scope;
use crate::session::Session;
use crate::{CORE, Cause, Horizon, NodeSet, Probes, Reason, Verdict};

const NEAR_MISSES: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct FitErrors {
    pub nodes: usize,
    /// How many nodes fail for each cause, most first. A node that lacks several resources counts for each.
    pub causes: Vec<(Cause, usize)>,
    pub request: Resources,
    /// The most of each resource that a node which lacks it has free.
    pub most_free: Resources,
    /// Of the nodes that lack only room, those that lack least. One that is full is nearer than one that is too small.
    pub near_misses: Vec<NearMiss>,
}

#[derive(Clone, Debug)]
pub struct NearMiss {
    pub node: Text,
    pub lacks: Resources,
}

impl FitErrors {
    pub(crate) fn take(session: &mut Session, task: TaskId, scope: Option<&NodeSet>) -> Box<Self> {
        let Session { model, framework, rankings, .. } = session;
        // The core's own probes only keep room for others, and so say nothing new of a node that has none.
        let has_filters = framework.probes(model, task, Horizon::Now).is_ok_and(|it| it.filters().next().is_some());
        let shape = model.tasks[task].shape();
        let few =
            (scope.is_none() && !has_filters).then(|| rankings.representatives(model, framework, shape, NEAR_MISSES));
        let nodes = few.flatten().unwrap_or_else(|| in_scope(model, scope).map(|node| (node, 1)).collect());
        session.steps += nodes.len();
        let (model, shape) = (&session.model, session.model.tasks[task].shape());
        let probes = session.probes(task, Horizon::Now).unwrap_or_default();
        let mut errors = Self { request: shape.request.clone(), ..Self::default() };
        let mut counts: FxHashMap<Cause, usize> = FxHashMap::default();
        let mut fragmented: FxHashMap<(u64, &str), (u64, usize)> = FxHashMap::default();
        // Shortages are the common cause, and are counted without hashing.
        let mut short_of = Resources::ZERO;
        let mut nearest: Vec<((bool, f64), &Text, Resources)> = Vec::new();
        for (node, alike) in nodes {
            let Some(node) = model.nodes.get(node).filter(|node| node.spec.is_ours()) else { continue };
            errors.nodes += alike;
            let verdict = judge(model, &session.framework, shape, node, &probes, Horizon::Now);
            let is_too_small = matches!(verdict, Verdict::Never(_));
            let room = if is_too_small { &node.spec.allocatable } else { &node.free };
            match verdict.into_reason().map(|reason| reason.cause) {
                Some(Cause::Insufficient(_)) => {
                    let mut lacks = Resources::ZERO;
                    for resource in shape.request.shortages(room) {
                        short_of.set(resource, short_of.get(resource) + alike as i128);
                        errors.most_free.set(resource, errors.most_free.get(resource).max(node.free.get(resource)));
                        lacks.set(resource, shape.request.get(resource) - node.free.get(resource));
                    }
                    let distance = (is_too_small, lacks.dominant_share(&shape.request));
                    let place = nearest.partition_point(|(other, name, _)| (*other, *name) < (distance, &node.name));
                    if place < NEAR_MISSES {
                        nearest.insert(place, (distance, &node.name, lacks));
                        nearest.truncate(NEAR_MISSES);
                    }
                }
                Some(Cause::Fragmented { needs, unit, free }) => {
                    let (most, nodes) = fragmented.entry((needs, unit)).or_default();
                    (*most, *nodes) = (free.max(*most), *nodes + alike);
                }
                Some(cause) => *counts.entry(cause).or_default() += alike,
                None => {}
            }
        }
        let shortages =
            short_of.iter().map(|(resource, nodes)| (Cause::Insufficient(resource.clone()), nodes as usize));
        let fragmented = fragmented
            .into_iter()
            .map(|((needs, unit), (free, nodes))| (Cause::Fragmented { needs, unit, free }, nodes));
        errors.causes = counts.into_iter().chain(shortages).chain(fragmented).collect();
        errors.causes.sort_by_cached_key(|(cause, count)| (std::cmp::Reverse(*count), cause.to_string()));
        errors.near_misses =
            nearest.into_iter().map(|(_, node, lacks)| NearMiss { node: node.clone(), lacks }).collect();
        Box::new(errors)
    }
}

impl fmt::Display for FitErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0/{} nodes are available", self.nodes)?;
        for (index, (cause, count)) in self.causes.iter().enumerate() {
            write!(f, "{} {count} {cause}", if index == 0 { ":" } else { "," })?;
            match cause {
                Cause::Insufficient(resource) if *resource != Resource::Pods => {
                    let [needs, free] =
                        [&self.request, &self.most_free].map(|amounts| resource.display(amounts.get(resource)));
                    write!(f, " (needs {needs}, at most {free} free)")?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// What is final comes first, so that the verdict names the true blocker.
pub(super) fn judge(
    model: &Model,
    framework: &Framework,
    shape: &Shape,
    node: &Node,
    probes: &Probes<'_>,
    horizon: Horizon,
) -> Verdict {
    let insufficient = |resource: &Resource| Reason::new(CORE, Cause::Insufficient(resource.clone()));
    if let Err(reason) = framework.accepts(shape, node) {
        return Verdict::Never(reason);
    }
    if let Some(resource) = shape.request.shortages(&node.spec.allocatable).next() {
        return Verdict::Never(insufficient(resource));
    }
    match (probes.check(node), shape.request.shortages(&node.free).last()) {
        (verdict @ Verdict::Never(_), _) | (verdict, None) => verdict,
        // The last shortage is the rarest resource, whose holders are the ones that must go in any case.
        (_, Some(resource)) => Verdict::full(insufficient(resource), horizon, || {
            node.tasks.iter().copied().filter(|task| model.tasks[*task].request().get(resource) > 0).collect()
        }),
    }
}
