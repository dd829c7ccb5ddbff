//! The worker of the node-name queue: the one place where a node is derived from its Node and CSINode.

use basalt_api::{self as api, Kind, ObjectMeta, ObjectRef};
use basalt_model::{Change, Model, NodeId, NodeSpec, Resource, Resources, image_key};

use crate::keys;
use crate::state::{Cache, Observed};

impl Cache {
    /// Reports work on the node that cannot finish yet, and retries it with back-off.
    pub fn retry_node(&mut self, model: &Model, node: NodeId, error: String) {
        let Some(name) = model.nodes.get(node).map(|node| &node.name) else { return };
        // Before the first cycle the missing object may just not be listed yet, and the first retry tells.
        if !self.leading {
            self.node_queue.defer(name);
        } else if self.node_queue.fail(name, model.now) {
            self.warn(ObjectRef::named(Kind::Node, "", name.clone()), "NodeWorkDeferred", error);
        }
    }

    pub(crate) fn store_node(&mut self, node: &api::Node) {
        let extra = self.oversubscription(&node.metadata);
        let (labels, selector) = (&node.metadata.labels, &self.options.node_selector);
        let sizes = node
            .status
            .images
            .iter()
            .flat_map(|image| image.names.iter().map(|name| (image_key(name), image.size_bytes)));
        let mut images: Vec<(u64, i64)> = sizes.collect();
        images.sort_unstable();
        let spec = NodeSpec {
            exists: true,
            in_pool: selector.is_empty() || selector.iter().any(|(key, value)| labels.get(key) == Some(value)),
            cordoned: node.spec.unschedulable,
            ready: node
                .status
                .conditions
                .iter()
                .all(|condition| condition.r#type != "Ready" || condition.status == "True"),
            labels: labels.clone(),
            annotations: self.options.annotations.pick(&node.metadata.annotations),
            taints: node.spec.taints.clone(),
            allocatable: Resources::from_list(&node.status.allocatable) + &extra,
            capacity: Resources::from_list(&node.status.capacity) + &extra,
            declared_features: node.status.declared_features.clone(),
            images,
            ..NodeSpec::default()
        };
        self.nodes.insert(node.metadata.name.clone(), Box::new(spec));
        self.node_queue.add(node.metadata.name.clone());
    }

    /// What Volcano's agent offers beyond the node's allocatable.
    fn oversubscription(&mut self, node: &ObjectMeta) -> Resources {
        let mut extra = Resources::ZERO;
        for (resource, key) in [(Resource::Cpu, keys::EXTRA_CPU), (Resource::Memory, keys::EXTRA_MEMORY)] {
            let Some(text) = node.annotations.get(key) else { continue };
            match text.parse::<f64>() {
                Ok(amount) if amount.is_finite() && amount >= 0.0 => extra.set(&resource, i128::from(amount as i64)),
                _ if self.nodes.get(&node.name).is_some_and(|known| known.annotations.get(key) == Some(text)) => {}
                _ => {
                    let message = format!("{key} is {text:?}, which is no number of at least 0; it adds nothing");
                    self.warn(ObjectRef::of(Kind::Node, node), "InvalidAnnotation", message);
                }
            }
        }
        extra
    }

    pub(crate) fn rebuild_nodes(&mut self, observed: &mut Observed<'_>) {
        while let Some(name) = self.node_queue.pop() {
            let spec = self.nodes.get(&name).map_or_else(NodeSpec::default, |spec| NodeSpec {
                csi: observed.model.objects.csi_node(&name).cloned(),
                unaccounted: self.undecodable.values().any(|node| *node == name),
                nominees: self.outsiders.nominees(&name),
                ..NodeSpec::clone(spec)
            });
            observed.model.set_node(&name, spec, observed.observer);
        }
        let changed: Vec<NodeId> = observed.model.nodes_changed_since(self.tidied_at).collect();
        for node in changed {
            observed.model.forget_unknown_node(node);
        }
        self.tidied_at = observed.model.node_clock();
    }

    pub(crate) fn retry_nodes(&mut self, observed: &mut Observed<'_>) {
        for name in self.node_queue.take_due(observed.model.now) {
            if let Some(node) = observed.model.node_named(&name) {
                observed.observer.observe(observed.model, Change::NodeRetried(node));
            }
        }
    }
}
