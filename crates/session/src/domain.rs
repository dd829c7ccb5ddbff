//! Parts of the cluster that a job or a sub-group is confined to.

use std::rc::Rc;

use basalt_api::{NetworkTopologySpec, Text};
use basalt_model::{NodeId, Resources, TaskId, fingerprint};

/// Build it once and share it: rankings are cached by its content.
#[derive(Debug, PartialEq, Eq)]
pub struct NodeSet {
    pub(crate) id: u64,
    nodes: Vec<NodeId>,
}

impl NodeSet {
    pub fn new(nodes: impl IntoIterator<Item = NodeId>) -> Rc<Self> {
        let mut nodes: Vec<NodeId> = nodes.into_iter().collect();
        nodes.sort_unstable();
        nodes.dedup();
        Rc::new(Self { id: fingerprint(&nodes), nodes })
    }

    /// Sorted.
    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }
}

#[derive(Clone, Debug)]
pub struct Domain {
    pub name: Text,
    pub tier: i64,
    pub nodes: Rc<NodeSet>,
}

/// Asks where some pods may go together.
pub struct DomainQuery<'a> {
    pub limit: &'a NetworkTopologySpec,
    /// For a sub-group of a confined job: the job's domain.
    pub within: Option<&'a Domain>,
    /// Where the members that already have a place are. A hard domain must hold them all.
    pub anchors: &'a [NodeId],
    pub tasks: &'a [TaskId],
    /// The sum of the tasks' requests.
    pub request: &'a Resources,
    /// False when victims are sought or a failure is explained: domains that lack the free room count too.
    pub needs_free_room: bool,
}
