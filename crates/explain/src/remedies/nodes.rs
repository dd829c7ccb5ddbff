//! More nodes.

use std::cmp::Reverse;

use basalt_api::{Kind, Labels, Object, ObjectRef};
use basalt_engine::{Cause, Obstacle};
use basalt_model::{Node, Resource, Resources, Shape};
use serde_json::{Value, json};

use super::access::{barring, is_passing, is_selected};
use super::{Case, Remedy};
use crate::Change;
use crate::text::{counted, listed};

const MOST_NODES: usize = 4_096;
const POD_SLOTS: i128 = 110;

/// What each new node is made from.
struct Pattern {
    /// The node that it copies, or empty.
    like: String,
    description: String,
    labels: Vec<(String, String)>,
    annotations: Labels,
    taints: Value,
    allocatable: Resources,
    /// The CSINode and the ResourceSlices of the node that it copies.
    companions: Vec<Object>,
    /// The HyperNodes that list that node by name, with their members.
    switches: Vec<(ObjectRef, Vec<Value>)>,
}

pub(super) fn add(case: &Case) -> Option<Remedy> {
    // A group with no pods yet needs any node that has its resources.
    let unit = Shape { request: case.job.unmet_resources().map(|amount| amount.min(1)), ..Shape::default() };
    let shape = case.shape().unwrap_or(&unit);
    let pattern = match model_node(case, shape) {
        Some(node) => Pattern::like(case, node, shape),
        None => Pattern::made_for(case.shape()?),
    };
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
        let gained = scarce.quantity(pattern.allocatable.get(&scarce).saturating_mul(count as i128));
        let step = format!("add {gained} {scarce}: {} {}", counted(count, "more node"), pattern.description);
        (step, pattern.changes(count))
    }))
}

/// One that admits and fits the pod, in the nearest domain, with the least that the pod has no use for, and as large as can be.
fn model_node<'a>(case: &Case<'a>, shape: &Shape) -> Option<&'a Node> {
    let near = match &case.explanation.obstacle {
        Obstacle::NoNode(Some(census)) if case.explanation.domain.is_some() => census.near_misses.as_slice(),
        _ => &[],
    };
    let suitable = case.model.nodes.values().filter(|node| is_selected(shape, node));
    suitable.min_by_key(|node| {
        let room = &node.spec.allocatable;
        let shortfall = shape.request.beyond(room).dominant_share(&shape.request).to_bits();
        let unused = room.iter().filter(|(resource, _)| shape.request.get(resource) == 0).count();
        let is_far = !near.iter().any(|miss| miss.node == node.name);
        (barring(shape, node).count(), shortfall, is_far, unused, Reverse(shape.request.times_in(room)), &node.name)
    })
}

/// The resource to speak of: GPUs if they are short, or else what most nodes lack.
fn scarcest(case: &Case, shape: &Shape) -> Resource {
    let short: Vec<&Resource> = match &case.explanation.obstacle {
        Obstacle::NoNode(census) => {
            let causes = census.iter().flat_map(|census| &census.causes);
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

impl Pattern {
    fn like(case: &Case, node: &Node, shape: &Shape) -> Self {
        let (name, room) = (node.name.as_str(), &node.spec.allocatable);
        let enlarged: Resources = shape.request.shortages(room).map(|it| (it.clone(), shape.request.get(it))).collect();
        let is_companion = |object: &&Object| match object {
            Object::CsiNode(csi) => csi.metadata.name == name,
            Object::ResourceSlice(_) => object.to_value()["spec"]["nodeName"] == name,
            _ => false,
        };
        let switches = case.cluster.objects().filter(|object| object.kind() == Kind::HyperNode).filter_map(|switch| {
            let members = switch.to_value()["spec"]["members"].as_array()?.clone();
            // Discovery finds the new nodes by their labels.
            let is_discovered = switch.metadata().labels.contains_key("basalt.sh/hypernode-source");
            (!is_discovered && members.contains(&member(name))).then(|| (switch.reference(), members))
        });
        let barred: Vec<_> = barring(shape, node).collect();
        let mut description = format!("like {name}");
        if !enlarged.is_zero() {
            description += &format!(", but with {enlarged}");
        }
        if !barred.is_empty() {
            description += &format!(", without the taint {}", listed(barred.iter().map(|taint| &taint.key)));
        }
        let taints = node.spec.taints.iter().filter(|taint| !is_passing(taint) && !barred.contains(taint));
        let original = case.cluster.object(&ObjectRef::named(Kind::Node, "", name));
        Self {
            like: name.to_owned(),
            description,
            labels: node.spec.labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            annotations: original.map(|node| node.metadata().annotations.clone()).unwrap_or_default(),
            taints: taints.map(|taint| json!(taint)).collect(),
            allocatable: room.max(&shape.request),
            companions: case.cluster.objects().filter(is_companion).cloned().collect(),
            switches: switches.collect(),
        }
    }

    /// For a pod whose selector no node matches.
    fn made_for(shape: &Shape) -> Self {
        let labels: Vec<_> =
            shape.node_selector.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let mut allocatable = shape.request.clone();
        allocatable.set(&Resource::Pods, 0);
        let mut description =
            if allocatable.is_zero() { "of any size".to_owned() } else { format!("with {allocatable}") };
        description.extend(labels.iter().map(|(key, value)| format!(", label {key}={value}")));
        allocatable.set(&Resource::Pods, POD_SLOTS);
        let (like, annotations, companions, switches) = Default::default();
        Self { like, description, labels, annotations, taints: json!([]), allocatable, companions, switches }
    }

    fn changes(&self, count: usize) -> Vec<Change> {
        let stem = if self.like.is_empty() { "node" } else { &self.like };
        let names: Vec<String> = (1..=count).map(|number| format!("{stem}-new-{number}")).collect();
        let mut changes: Vec<Change> = names.iter().flat_map(|name| self.node(name)).collect();
        for (switch, members) in &self.switches {
            let members: Value = members.iter().cloned().chain(names.iter().map(|name| member(name))).collect();
            changes.push(Change::patch(switch, json!({"spec": {"members": members}})));
        }
        changes
    }

    fn node(&self, name: &str) -> Vec<Change> {
        let names_the_node =
            |key: &str, value: &str| !self.like.is_empty() && (value == self.like || key == "kubernetes.io/hostname");
        let labels = self
            .labels
            .iter()
            .map(|(key, value)| (key.as_str(), if names_the_node(key, value) { name } else { value }));
        let node = json!({
            "metadata": {"labels": labels.collect::<Value>(), "annotations": self.annotations},
            "spec": {"taints": self.taints},
            "status": {"allocatable": self.allocatable.to_list()},
        });
        let companions = self.companions.iter().map(|object| {
            let mut body = json!({"spec": object.to_value()["spec"]});
            if object.kind() == Kind::CsiNode {
                return Change::create(&ObjectRef::named(Kind::CsiNode, "", name), body);
            }
            let pool = format!("{name}-{}", body["spec"]["pool"]["name"].as_str().unwrap_or_default());
            json_patch::merge(&mut body, &json!({"spec": {"nodeName": name, "pool": {"name": pool}}}));
            Change::create(&ObjectRef::named(object.kind(), "", format!("{name}-{}", object.metadata().name)), body)
        });
        [Change::create(&ObjectRef::named(Kind::Node, "", name), node)].into_iter().chain(companions).collect()
    }
}

fn member(node: &str) -> Value {
    json!({"type": "Node", "selector": {"exactMatch": {"name": node}}})
}
