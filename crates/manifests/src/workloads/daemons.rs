//! Where the pods of a DaemonSet run.

use std::sync::Arc;

use basalt_api::{
    Node, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, Object, ObjectMeta, Pod, Text, Toleration,
    parse_duration,
};
use basalt_model::{Resources, effective_request};
use rustc_hash::FxHashMap;

use crate::keys::ARRIVAL;

const KUBE_SCHEDULER: &str = "default-scheduler";
/// The controller adds these, so that a daemon also runs on a node in trouble.
const TOLERATED: [(&str, &str); 6] = [
    ("node.kubernetes.io/not-ready", "NoExecute"),
    ("node.kubernetes.io/unreachable", "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/pid-pressure", "NoSchedule"),
    ("node.kubernetes.io/unschedulable", "NoSchedule"),
];

/// The namespace, the DaemonSet and the node, if the object is a daemon.
pub(super) fn post(object: &Object) -> Option<(Text, Text, Text)> {
    let Object::Pod(pod) = object else { return None };
    let set = pod.metadata.controller().filter(|owner| owner.kind == "DaemonSet")?;
    let node = if pod.spec.node_name.is_empty() { pinned_node(pod)? } else { &pod.spec.node_name };
    Some((pod.metadata.namespace.clone(), set.name.clone(), node.clone()))
}

fn required_nodes(pod: &Pod) -> Option<&NodeSelector> {
    pod.spec.affinity.as_ref()?.node_affinity.as_ref()?.required.as_ref()
}

fn pinned_node(pod: &Pod) -> Option<&Text> {
    required_nodes(pod)?.node_selector_terms.first()?.match_fields.first()?.values.first()
}

pub(super) fn tolerant(template: &Pod) -> Pod {
    let mut template = template.clone();
    template.spec.tolerations.extend(TOLERATED.map(|(key, effect)| Toleration {
        key: key.into(),
        operator: "Exists".into(),
        effect: effect.into(),
        ..Toleration::default()
    }));
    template
}

pub(super) fn runs_on(template: &Pod, node: &Node) -> bool {
    let (name, labels) = (&node.metadata.name, &node.metadata.labels);
    let mut barriers = node.spec.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
    (template.spec.node_name.is_empty() || template.spec.node_name == *name)
        && labels.includes(&template.spec.node_selector)
        && required_nodes(template).is_none_or(|required| required.matches(name, labels))
        && barriers.all(|taint| template.spec.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
}

/// Ties the pod to the node. In a replay it arrives with the node or with its set, whichever is later.
pub(super) fn pin(pod: &mut Pod, node: &Node, set: &ObjectMeta) {
    let (key, operator) = ("metadata.name".into(), "In".into());
    let rule = NodeSelectorRequirement { key, operator, values: vec![node.metadata.name.clone()] };
    let term = NodeSelectorTerm { match_fields: vec![rule], match_expressions: Vec::new() };
    let affinity = pod.spec.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
    affinity.required = Some(NodeSelector { node_selector_terms: vec![term] });
    if pod.spec.scheduler_name.is_empty() {
        pod.spec.scheduler_name = KUBE_SCHEDULER.into();
    }
    let arrivals = [&node.metadata, set].into_iter().filter_map(|metadata| metadata.annotations.get(ARRIVAL));
    if let Some(later) = arrivals.max_by_key(|arrival| parse_duration(arrival).ok()) {
        pod.metadata.annotations.insert(ARRIVAL, later);
    }
}

/// Plays kube-scheduler for new daemons: each runs if its node has room beside the pods that are already there.
pub(crate) fn place_daemons(objects: &mut [Object], existing: &[Object]) {
    let is_new = |pod: &Pod| {
        pod.spec.node_name.is_empty() && pod.status.phase.is_empty() && pod.spec.scheduler_name == KUBE_SCHEDULER
    };
    let destination = |object: &Object| match object {
        Object::Pod(pod) if is_new(pod) => post(object).map(|(_, _, node)| node),
        _ => None,
    };
    if !objects.iter().any(|object| destination(object).is_some()) {
        return;
    }
    let mut free = FxHashMap::<Text, Resources>::default();
    for object in objects.iter().chain(existing) {
        match object {
            Object::Node(node) => {
                *free.entry(node.metadata.name.clone()).or_default() += &Resources::from_list(&node.status.allocatable);
            }
            Object::Pod(pod) if !pod.spec.node_name.is_empty() && !pod.is_finished() => {
                *free.entry(pod.spec.node_name.clone()).or_default() -= &effective_request(pod);
            }
            _ => {}
        }
    }
    for object in objects {
        let (Some(node), Object::Pod(pod)) = (destination(object), object) else { continue };
        let request = effective_request(pod);
        if let Some(free) = free.get_mut(&node).filter(|free| request.fits_in(free)) {
            *free -= &request;
            Arc::make_mut(pod).spec.node_name = node;
        }
    }
}
