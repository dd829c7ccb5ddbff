//! What a pod asks of a node's labels and taints.

use basalt_api::{Labels, NodeSelector, Taint, Text, Toleration};
use basalt_model::{Node, Shape};

/// Whether the node passes both a `nodeSelector` and a required node affinity.
pub fn selects(selector: &Labels, affinity: Option<&NodeSelector>, node: &Node) -> bool {
    node.spec.labels.includes(selector)
        && affinity.is_none_or(|affinity| affinity.matches(&node.name, &node.spec.labels))
}

pub fn untolerated<'a>(tolerations: &[Toleration], node: &'a Node) -> impl Iterator<Item = &'a Taint> {
    node.spec.taints.iter().filter(move |taint| !tolerates(tolerations, taint))
}

/// The first taint that keeps the pod off the node.
pub fn barring_taint<'a>(tolerations: &[Toleration], node: &'a Node) -> Option<&'a Taint> {
    untolerated(tolerations, node).find(|taint| matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute"))
}

pub fn lacking_feature(shape: &Shape, node: &Node) -> Option<&'static str> {
    shape.node_features.iter().copied().find(|needed| !node.spec.declared_features.iter().any(|name| name == needed))
}

pub fn tolerates_cordon(tolerations: &[Toleration]) -> bool {
    let (key, effect) = (Text::new_static("node.kubernetes.io/unschedulable"), Text::new_static("NoSchedule"));
    tolerates(tolerations, &Taint { key, effect, ..Taint::default() })
}

fn tolerates(tolerations: &[Toleration], taint: &Taint) -> bool {
    tolerations.iter().any(|toleration| toleration.tolerates(taint))
}
