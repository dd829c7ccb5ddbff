//! Letting the job onto nodes that exist.

use std::collections::BTreeSet;

use basalt_api::{Kind, Object, ObjectRef, Taint, Toleration};
use basalt_model::{Node, Shape};
use serde_json::json;

use super::{Case, Remedy};
use crate::Change;
use crate::text::listed;

const CORDON: &str = "node.kubernetes.io/unschedulable";
/// How many different sets of taints are tried.
const TAINT_SETS: usize = 2;

pub(super) fn is_selected(shape: &Shape, node: &Node) -> bool {
    let (labels, affinity) = (&node.spec.labels, shape.node_affinity.required.as_ref());
    node.spec.is_ours()
        && labels.includes(&shape.node_selector)
        && affinity.is_none_or(|it| it.matches(&node.name, labels))
}

/// Whether Kubernetes sets it for a passing state of the node.
pub(super) fn is_passing(taint: &Taint) -> bool {
    taint.key.starts_with("node.kubernetes.io/")
}

/// The lasting taints that keep the pod off the node.
pub(super) fn barring<'a>(shape: &'a Shape, node: &'a Node) -> impl Iterator<Item = &'a Taint> {
    node.spec.taints.iter().filter(|taint| {
        taint.effect != "PreferNoSchedule"
            && !is_passing(taint)
            && !shape.tolerations.iter().any(|it| it.tolerates(taint))
    })
}

pub(super) fn uncordon(case: &Case) -> Option<Remedy> {
    let shape = case.shape()?;
    let helps = |node: &&Node| {
        let is_open = is_selected(shape, node) && barring(shape, node).next().is_none();
        node.spec.cordoned && node.spec.ready && is_open && shape.request.fits_in(&node.spec.allocatable)
    };
    let mut nodes: Vec<&Node> = case.model.nodes.values().filter(helps).collect();
    nodes.sort_by_key(|node| (std::cmp::Reverse(shape.request.times_in(&node.free)), &node.name));
    let patch = |node: &&Node| {
        let taints: Vec<_> = node.spec.taints.iter().filter(|taint| taint.key != CORDON).collect();
        let spec = json!({"spec": {"unschedulable": false, "taints": taints}});
        Change::patch(&ObjectRef::named(Kind::Node, "", node.name.clone()), spec)
    };
    let patches: Vec<Change> = nodes.iter().map(patch).collect();
    let names: Vec<String> = nodes.iter().map(|node| node.name.to_string()).collect();
    (!names.is_empty()).then(|| {
        Remedy::dosed("uncordon".to_owned(), 1, names.len(), move |count| {
            (format!("uncordon {}", listed(names.iter().take(count))), patches.iter().take(count).cloned().collect())
        })
    })
}

pub(super) fn tolerate(case: &Case) -> Vec<Remedy> {
    let Some(shape) = case.shape() else { return Vec::new() };
    let nodes = case
        .model
        .nodes
        .values()
        .filter(|node| is_selected(shape, node) && shape.request.fits_in(&node.spec.allocatable));
    let sets = nodes.map(|node| barring(shape, node).map(|it| (&it.key, &it.value, &it.effect)).collect::<Vec<_>>());
    let sets: BTreeSet<_> = sets.filter(|taints| !taints.is_empty()).map(|taints| (taints.len(), taints)).collect();
    let remedies = sets.into_iter().take(TAINT_SETS).map(|(_, taints)| {
        let added = taints.iter().map(|&(key, value, effect)| Toleration {
            key: key.clone(),
            operator: "Equal".into(),
            value: value.clone(),
            effect: effect.clone(),
        });
        let patches = case.unbound().filter_map(|task| {
            let Object::Pod(pod) = case.cluster.object(&task.reference())? else { return None };
            let tolerations: Vec<_> = pod.spec.tolerations.iter().cloned().chain(added.clone()).collect();
            Some(Change::patch(&task.reference(), json!({"spec": {"tolerations": tolerations}})))
        });
        let names = taints
            .iter()
            .map(|(key, value, effect)| format!("{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" }));
        Remedy::single(format!("tolerate the taint {}", listed(names)), patches.collect())
    });
    remedies.collect()
}
