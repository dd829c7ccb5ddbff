//! The tree of domains.

mod links;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use basalt_api::{ObjectRef, Text};
use basalt_model::{Model, NodeId};
use basalt_session::{Domain, NodeSet};
use rustc_hash::FxHashMap;

/// No object can have this name.
const CLUSTER: &str = "<cluster>";

#[derive(Clone)]
pub(crate) struct Tree {
    /// By tier and name, so children come before their parents. The last stands for the whole cluster.
    pub(crate) switches: Vec<Switch>,
    pub(crate) faults: BTreeMap<ObjectRef, Fault>,
    by_name: FxHashMap<Text, usize>,
    /// By node: the switch directly above it.
    homes: Vec<Option<usize>>,
    /// By node: the HyperNode that takes it offline.
    offline: Vec<Option<Text>>,
}

#[derive(Clone)]
pub(crate) struct Switch {
    pub(crate) name: Text,
    pub(crate) tier: i64,
    pub(crate) tier_name: Text,
    /// The HyperNode that takes it offline: itself, or one above.
    pub(crate) offline: Option<Text>,
    /// `None` for the cluster.
    pub(crate) parent: Option<usize>,
    pub(crate) children: Vec<usize>,
    /// The nodes below it that are in none of its children.
    pub(crate) members: BTreeSet<NodeId>,
    /// How many nodes are below it in all.
    pub(crate) size: usize,
    /// Made when a search asks for them, so that a node which comes or goes costs no pass over the others.
    member_set: OnceCell<Rc<NodeSet>>,
    node_set: OnceCell<Rc<NodeSet>>,
}

/// The first thing that is wrong with a HyperNode, and how many more are.
#[derive(Clone)]
pub(crate) struct Fault {
    first: String,
    more: usize,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.first)?;
        if self.more > 0 { write!(f, "; and {} more", self.more) } else { Ok(()) }
    }
}

impl Switch {
    pub(crate) fn member_set(&self) -> &Rc<NodeSet> {
        self.member_set.get_or_init(|| NodeSet::new(self.members.iter().copied()))
    }
}

impl PartialEq for Switch {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.tier, &self.tier_name) == (&other.name, other.tier, &other.tier_name)
            && (&self.offline, self.parent, &self.members) == (&other.offline, other.parent, &other.members)
    }
}

pub(crate) fn cluster(model: &Model, tier: i64) -> Domain {
    let nodes = model.nodes.values().filter(|node| node.spec.exists).map(|node| node.id);
    Domain { name: CLUSTER.into(), tier, nodes: NodeSet::new(nodes) }
}

impl Tree {
    pub(crate) fn root(&self) -> usize {
        self.switches.len() - 1
    }

    /// All switches but the root.
    pub(crate) fn hypernodes(&self) -> &[Switch] {
        &self.switches[..self.root()]
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        if name == CLUSTER { Some(self.root()) } else { self.by_name.get(name).copied() }
    }

    pub(crate) fn has_tier_named(&self, name: &str) -> bool {
        self.hypernodes().iter().any(|switch| switch.tier_name == name)
    }

    pub(crate) fn domain(&self, index: usize) -> Domain {
        let switch = &self.switches[index];
        let below = || self.downwards(index).flat_map(|(below, _)| &self.switches[below].members).copied();
        let nodes = switch.node_set.get_or_init(|| NodeSet::new(below()));
        Domain { name: switch.name.clone(), tier: switch.tier, nodes: Rc::clone(nodes) }
    }

    /// Moves a node to another switch, or with `None` out of the cluster.
    pub(crate) fn rehome(&mut self, node: NodeId, home: Option<usize>) {
        if self.homes.len() <= node.index() {
            self.homes.resize(node.index() + 1, None);
            self.offline.resize(node.index() + 1, None);
        }
        if let Some(old) = std::mem::replace(&mut self.homes[node.index()], home) {
            self.switches[old].members.remove(&node);
            self.resize(old, -1);
        }
        if let Some(new) = home {
            self.switches[new].members.insert(node);
            self.resize(new, 1);
        }
        self.offline[node.index()] = home.and_then(|home| self.switches[home].offline.clone());
    }

    fn resize(&mut self, home: usize, change: isize) {
        self.switches[home].member_set.take();
        let mut next = Some(home);
        while let Some(switch) = next.map(|index| &mut self.switches[index]) {
            switch.size = switch.size.saturating_add_signed(change);
            switch.node_set.take();
            next = switch.parent;
        }
    }

    /// `None` for a node that does not exist.
    pub(crate) fn home(&self, node: NodeId) -> Option<usize> {
        *self.homes.get(node.index())?
    }

    pub(crate) fn offline_above(&self, node: NodeId) -> Option<&Text> {
        self.offline.get(node.index())?.as_ref()
    }

    /// The switch and all above it, lowest first.
    pub(crate) fn upwards(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |index| self.switches[*index].parent)
    }

    /// The lowest switch that is, or is above, both.
    pub(crate) fn meet(&self, mut one: usize, mut other: usize) -> usize {
        while one != other {
            let lower = if one < other { &mut one } else { &mut other };
            *lower = self.switches[*lower].parent.unwrap_or(self.root());
        }
        one
    }

    /// The switch and all below it, each before its children and with its depth.
    pub(crate) fn downwards(&self, from: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut stack = vec![(from, 0)];
        std::iter::from_fn(move || {
            let (index, depth) = stack.pop()?;
            stack.extend(self.switches[index].children.iter().rev().map(|child| (*child, depth + 1)));
            Some((index, depth))
        })
    }
}
