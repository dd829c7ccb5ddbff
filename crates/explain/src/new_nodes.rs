//! Manifests for nodes that do not exist yet.

use basalt_api::{HyperNode, Kind, Labels, Object, ObjectRef, Taint, Text};
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Node, Resources};
use basalt_nodehealth::MAINTENANCE;
use serde_json::{Value, json};

use crate::change::Change;
use crate::volumes::HOSTNAME;

/// What each new node is made from.
#[derive(Default)]
pub(crate) struct NodePattern {
    /// The node that it copies, or empty.
    like: Text,
    pub(crate) labels: Labels,
    annotations: Labels,
    pub(crate) taints: Vec<Taint>,
    pub(crate) allocatable: Resources,
    /// The CSINode and the ResourceSlices of the node that it copies.
    companions: Vec<Object>,
    /// The HyperNodes that list that node by name, with their members.
    switches: Vec<(ObjectRef, Vec<Value>)>,
}

/// Whether Kubernetes sets it for a passing state of the node.
pub(crate) fn is_passing(taint: &Taint) -> bool {
    taint.key.starts_with("node.kubernetes.io/")
}

impl NodePattern {
    pub(crate) fn like(cluster: &FakeCluster, node: &Node) -> Self {
        let (name, objects) = (node.name.as_str(), &cluster.engine().model().objects);
        let slices = objects.all(Kind::ResourceSlice);
        let slices = slices.filter(|it| matches!(it, Object::ResourceSlice(slice) if slice.spec.node_name == name));
        let drivers = cluster.object(&ObjectRef::named(Kind::CsiNode, "", name));
        let switches = objects.all(Kind::HyperNode).filter_map(|switch| {
            let members = switch.to_value()["spec"]["members"].as_array()?.clone();
            // Discovery finds the new nodes by their labels.
            let is_discovered = switch.metadata().labels.contains_key(HyperNode::SOURCE_KEY);
            (!is_discovered && members.contains(&member(name))).then(|| (switch.reference(), members))
        });
        let original = cluster.object(&ObjectRef::named(Kind::Node, "", name));
        let annotations = original.iter().flat_map(|node| node.metadata().annotations.iter());
        let annotations = annotations.filter(|(key, _)| basalt_engine::reads_annotation(key) && *key != MAINTENANCE);
        Self {
            like: node.name.clone(),
            labels: node.spec.labels.clone(),
            annotations: annotations.map(|(key, value)| (key.clone(), value.clone())).collect(),
            taints: node.spec.taints.iter().filter(|taint| !is_passing(taint)).cloned().collect(),
            allocatable: node.spec.allocatable.clone(),
            companions: drivers.into_iter().chain(slices).cloned().collect(),
            switches: switches.collect(),
        }
    }

    pub(crate) fn with(labels: Labels, allocatable: Resources) -> Self {
        Self { labels, allocatable, ..Self::default() }
    }

    pub(crate) fn changes(&self, count: usize) -> Vec<Change> {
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
        let names_the_node = |key: &str, value: &str| !self.like.is_empty() && (value == self.like || key == HOSTNAME);
        let labels = self.labels.iter();
        let labels = labels.map(|(key, value)| (key.as_str(), if names_the_node(key, value) { name } else { value }));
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
