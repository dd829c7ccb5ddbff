//! Letting the job onto nodes that exist.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use basalt_api::{Kind, Object, ObjectRef, Taint, Text, Toleration};
use basalt_model::{Node, Shape};
use basalt_nodehealth::MAINTENANCE;
use basalt_terminal::listed;
use serde_json::json;

use super::remedy::{Case, Remedy, Step};
use crate::change::Change;
use crate::new_nodes::is_passing;

const CORDON: &str = "node.kubernetes.io/unschedulable";
/// How many different sets of taints are tried.
const TAINT_SETS: usize = 2;

pub(super) fn is_selected(shape: &Shape, node: &Node) -> bool {
    let (labels, affinity) = (&node.spec.labels, shape.node_affinity.required.as_ref());
    node.spec.is_ours()
        && labels.includes(&shape.node_selector)
        && affinity.is_none_or(|it| it.matches(&node.name, labels))
}

/// The lasting taints that keep the pod off the node.
pub(super) fn barring<'a>(shape: &'a Shape, node: &'a Node) -> impl Iterator<Item = &'a Taint> {
    node.spec.taints.iter().filter(|taint| {
        taint.effect != "PreferNoSchedule"
            && !is_passing(taint)
            && !shape.tolerations.iter().any(|it| it.tolerates(taint))
    })
}

/// The ready nodes that the pod could run on if they were open, those with the most room first.
fn suitable<'a>(case: &Case<'a>, shape: &Shape) -> Vec<&'a Node> {
    let suits = |node: &&Node| {
        let is_allowed = is_selected(shape, node) && barring(shape, node).next().is_none();
        node.spec.ready && is_allowed && shape.request.fits_in(&node.spec.allocatable)
    };
    let mut nodes: Vec<&Node> = case.model.nodes.values().filter(suits).collect();
    nodes.sort_by_key(|node| (Reverse(shape.request.times_in(&node.free)), &node.name));
    nodes
}

/// Makes the first few of the changes, each of which is to the node that it comes with.
fn for_fewest_nodes(verb: &'static str, changes: Vec<(Text, Change)>) -> Option<Remedy> {
    changes.first()?;
    Some(Remedy::dosed(verb.to_owned(), 1, changes.len(), move |count| {
        let (names, changes): (Vec<Text>, Vec<Change>) = changes.iter().take(count).cloned().unzip();
        Step::new(format!("{verb} {}", listed(names.iter())), changes)
    }))
}

pub(super) fn uncordon(case: &Case) -> Option<Remedy> {
    let patch = |node: &Node| {
        let taints: Vec<_> = node.spec.taints.iter().filter(|taint| taint.key != CORDON).collect();
        let spec = json!({"spec": {"unschedulable": false, "taints": taints}});
        (node.name.clone(), Change::patch(&ObjectRef::named(Kind::Node, "", node.name.clone()), spec))
    };
    let cordoned = suitable(case, case.shape()?).into_iter().filter(|node| node.spec.cordoned);
    for_fewest_nodes("uncordon", cordoned.map(patch).collect())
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

pub(super) fn end_maintenance(case: &Case) -> Option<Remedy> {
    let shape = case.shape()?;
    let has_window = |node: &&Node| node.spec.annotations.contains_key(MAINTENANCE);
    let nodes = suitable(case, shape).into_iter().filter(has_window);
    let removal =
        |node: &Node| Change::annotate(&ObjectRef::named(Kind::Node, "", node.name.clone()), MAINTENANCE, None);
    for_fewest_nodes("end the maintenance window of", nodes.map(|node| (node.name.clone(), removal(node))).collect())
}
