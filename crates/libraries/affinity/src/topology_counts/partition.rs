//! The nodes, divided into topology domains.

use basalt_api::{Labels, NodeSelector, Text, Toleration, TopologySpreadConstraint};
use basalt_model::{Model, Node, NodeId, Shape, fingerprint};
use basalt_session::{Outbox, QueueingHint};
use rustc_hash::FxHashMap;

use crate::node_rules;

/// Valid while the domain has a node, and then reused.
pub(super) type DomainId = u32;

/// A node label to divide by, and the nodes that take part.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Division {
    key: Text,
    other_keys: Vec<Text>,
    pool_only: bool,
    selector: Labels,
    affinity: Option<NodeSelector>,
    /// `None` ignores taints.
    tolerations: Option<Vec<Toleration>>,
}

impl Division {
    pub(super) fn by(key: &Text) -> Self {
        Self { key: key.clone(), ..Self::default() }
    }

    pub(super) fn for_spread(shape: &Shape, own: &TopologySpreadConstraint, all: &[&TopologySpreadConstraint]) -> Self {
        let honours_affinity = own.node_affinity_policy != "Ignore";
        let keys = all.iter().map(|constraint| &constraint.topology_key);
        Self {
            key: own.topology_key.clone(),
            other_keys: keys.filter(|key| **key != own.topology_key).cloned().collect(),
            // A domain outside the pool would stay empty, and so hold every other domain at `maxSkew`.
            pool_only: true,
            selector: if honours_affinity { shape.node_selector.clone() } else { Labels::default() },
            affinity: shape.node_affinity.required.clone().filter(|_| honours_affinity),
            tolerations: (own.node_taints_policy == "Honor").then(|| shape.tolerations.clone()),
        }
    }

    fn value_of<'a>(&self, node: &'a Node) -> Option<&'a str> {
        node.spec.labels.get(&self.key).filter(|_| {
            (node.spec.in_pool || !self.pool_only)
                && self.other_keys.iter().all(|key| node.spec.labels.contains_key(key))
                && node_rules::selects(&self.selector, self.affinity.as_ref(), node)
                && self.tolerations.as_ref().is_none_or(|all| node_rules::barring_taint(all, node).is_none())
        })
    }
}

#[derive(Clone)]
pub(super) struct Partition {
    division: Division,
    fingerprint: u64,
    by_node: Vec<Option<DomainId>>,
    by_value: FxHashMap<Text, DomainId>,
    /// Each domain's label value and number of nodes.
    domains: Vec<(Text, u32)>,
    vacant: Vec<DomainId>,
    nodes: usize,
}

impl Partition {
    pub(super) fn new(model: &Model, division: &Division) -> Self {
        let mut partition = Self {
            division: division.clone(),
            fingerprint: fingerprint(division),
            by_node: Vec::new(),
            by_value: FxHashMap::default(),
            domains: Vec::new(),
            vacant: Vec::new(),
            nodes: 0,
        };
        for node in model.nodes.values() {
            partition.join(node);
        }
        partition
    }

    pub(super) fn domain_of(&self, node: NodeId) -> Option<DomainId> {
        self.by_node.get(node.index()).copied().flatten()
    }

    /// The domain that the node's label names, even if the node takes no part in it.
    pub(super) fn domain_around(&self, node: &Node) -> Option<DomainId> {
        self.domain_of(node.id).or_else(|| self.by_value.get(node.spec.labels.get(&self.division.key)?).copied())
    }

    pub(super) fn has_key(&self, node: &Node) -> bool {
        self.domain_of(node.id).is_some() || node.spec.labels.contains_key(&self.division.key)
    }

    pub(super) fn domains(&self) -> usize {
        self.by_value.len()
    }

    pub(super) fn is_per_node(&self) -> bool {
        self.nodes == self.domains()
    }

    pub(super) fn is_single_node(&self, domain: DomainId) -> bool {
        self.domains[domain as usize].1 == 1
    }

    pub(super) fn domain_gained(&self) -> QueueingHint {
        QueueingHint::new("Node", (self.fingerprint, "gained"))
    }

    pub(super) fn domain_lost(&self) -> QueueingHint {
        QueueingHint::new("Node", (self.fingerprint, "lost"))
    }

    /// Whether the node's spec now puts it somewhere else.
    pub(super) fn misplaces(&self, node: &Node) -> bool {
        self.domain_of(node.id).map(|domain| self.domains[domain as usize].0.as_str()) != self.division.value_of(node)
    }

    pub(super) fn rehome(&mut self, node: &Node, out: &mut Outbox) {
        if self.leave(node.id) {
            out.raise(self.domain_lost());
        }
        if self.join(node) {
            out.raise(self.domain_gained());
        }
    }

    /// Says whether that made a new domain.
    fn join(&mut self, node: &Node) -> bool {
        let Some(value) = self.division.value_of(node) else { return false };
        let domain = self.by_value.get(value).copied().unwrap_or_else(|| self.open_domain(value.into()));
        if self.by_node.len() <= node.id.index() {
            self.by_node.resize(node.id.index() + 1, None);
        }
        self.by_node[node.id.index()] = Some(domain);
        self.domains[domain as usize].1 += 1;
        self.nodes += 1;
        self.is_single_node(domain)
    }

    /// Says whether that ended a domain.
    fn leave(&mut self, node: NodeId) -> bool {
        let Some(domain) = self.by_node.get_mut(node.index()).and_then(Option::take) else { return false };
        let (value, nodes) = &mut self.domains[domain as usize];
        *nodes -= 1;
        self.nodes -= 1;
        if *nodes == 0 {
            self.by_value.remove(value);
            self.vacant.push(domain);
        }
        *nodes == 0
    }

    fn open_domain(&mut self, value: Text) -> DomainId {
        let domain = self.vacant.pop().unwrap_or_else(|| {
            self.domains.push(Default::default());
            self.domains.len() as DomainId - 1
        });
        self.domains[domain as usize].0 = value.clone();
        self.by_value.insert(value, domain);
        domain
    }
}
