//! The worker of the node-name queue: the one place where a node is derived from its Node and CSINode.

use basalt_api::{self as api, Kind, ObjectRef};
use basalt_model::{Change, Model, NodeId, NodeSpec, Resources, image_key};

use crate::{Books, Cache};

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
        let (labels, selector) = (&node.metadata.labels, &self.scope.node_selector);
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
            annotations: crate::keys::of_interest(&node.metadata.annotations, &self.scope.annotations),
            taints: node.spec.taints.clone(),
            allocatable: Resources::from_list(&node.status.allocatable),
            images,
            ..NodeSpec::default()
        };
        self.nodes.insert(node.metadata.name.clone(), spec);
        self.node_queue.add(node.metadata.name.clone());
    }

    pub(crate) fn rebuild_nodes(&mut self, books: &mut Books<'_>) {
        while let Some(name) = self.node_queue.pop() {
            let spec = self.nodes.get(&name).map_or_else(NodeSpec::default, |spec| NodeSpec {
                csi: books.model.objects.csi_node(&name).cloned(),
                unaccounted: self.undecodable.values().any(|node| *node == name),
                ..spec.clone()
            });
            books.model.set_node(&name, spec, books.observer);
        }
        let changed: Vec<NodeId> = books.model.nodes_changed_since(self.tidied_at).collect();
        changed.into_iter().for_each(|node| books.model.forget_unknown_node(node));
        self.tidied_at = books.model.node_clock();
    }

    pub(crate) fn retry_nodes(&mut self, books: &mut Books<'_>) {
        for name in self.node_queue.take_due(books.model.now) {
            if let Some(node) = books.model.node_named(&name) {
                books.observer.observe(books.model, Change::NodeRetried(node));
            }
        }
    }
}
