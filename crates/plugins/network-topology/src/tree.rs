//! The tree of domains. A link that would break it is left out, so a domain never holds more than it lists.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use basalt_api::{Kind, ObjectRef, Text};
use basalt_model::{Model, NodeId};
use basalt_session::{Domain, NodeSet};
use rustc_hash::FxHashMap;

use crate::declared::{Declarations, Declared};

/// No object can have this name.
const CLUSTER: &str = "<cluster>";
const MOST_LEVELS: usize = 32;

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

#[derive(PartialEq)]
pub(crate) struct Switch {
    pub(crate) name: Text,
    pub(crate) tier: i64,
    pub(crate) tier_name: Text,
    /// The HyperNode that takes it offline: itself, or one above.
    pub(crate) offline: Option<Text>,
    /// `None` for the cluster.
    pub(crate) parent: Option<usize>,
    pub(crate) children: Vec<usize>,
    /// All the nodes below it.
    pub(crate) nodes: Rc<NodeSet>,
    /// Those that are in none of its children.
    pub(crate) own: Rc<NodeSet>,
}

/// The first thing that is wrong with a HyperNode, and how many more are.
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
    pub(crate) fn domain(&self) -> Domain {
        Domain { name: self.name.clone(), tier: self.tier, nodes: Rc::clone(&self.nodes) }
    }
}

pub(crate) fn cluster(model: &Model, tier: i64) -> Domain {
    let nodes = model.nodes.values().filter(|node| node.spec.exists).map(|node| node.id);
    Domain { name: CLUSTER.into(), tier, nodes: NodeSet::new(nodes) }
}

impl Tree {
    pub(crate) fn build(declarations: &Declarations, model: &Model) -> Self {
        let mut declared: Vec<&Declared> = declarations.all().collect();
        declared.sort_by_key(|declared| declared.tier());
        let mut links = Links::new(&declared, model);
        // What two HyperNodes list stays with the lower, and then with the older: a new mistake takes nothing away.
        let mut claimants: Vec<usize> = (0..declared.len()).collect();
        claimants.sort_by_key(|index| (declared[*index].tier(), declared[*index].object.metadata.creation_timestamp));
        for index in claimants {
            links.claim(index);
        }
        links.into_tree()
    }

    pub(crate) fn root(&self) -> usize {
        self.switches.len() - 1
    }

    /// All switches but the root.
    pub(crate) fn hypernodes(&self) -> &[Switch] {
        &self.switches[..self.root()]
    }

    pub(crate) fn find(&self, domain: &Domain) -> usize {
        self.by_name.get(&domain.name).copied().unwrap_or(self.root())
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

/// A tree under construction.
struct Links<'a> {
    declared: &'a [&'a Declared],
    model: &'a Model,
    by_name: FxHashMap<Text, usize>,
    parents: Vec<Option<usize>>,
    heights: Vec<usize>,
    homes: Vec<Option<usize>>,
    faults: BTreeMap<ObjectRef, Fault>,
}

impl<'a> Links<'a> {
    fn new(declared: &'a [&'a Declared], model: &'a Model) -> Self {
        Self {
            declared,
            model,
            by_name: declared.iter().enumerate().map(|(index, declared)| (declared.name().clone(), index)).collect(),
            parents: vec![None; declared.len()],
            heights: vec![1; declared.len()],
            homes: vec![None; model.nodes.span()],
            faults: BTreeMap::new(),
        }
    }

    /// A rule selects only among lower tiers.
    fn listed_hypernodes(&self, index: usize) -> Vec<usize> {
        let (lister, members) = (self.declared[index], &self.declared[index].hypernodes);
        let mut listed: Vec<usize> = members.exact.iter().filter_map(|name| self.by_name.get(name).copied()).collect();
        if members.has_rules() {
            let lower = self.declared.iter().enumerate().take_while(|(_, other)| other.tier() < lister.tier());
            let selected = lower.filter(|(_, other)| members.select(other.name(), &other.object.metadata.labels));
            listed.extend(selected.map(|(index, _)| index));
        }
        listed
    }

    fn claim(&mut self, index: usize) {
        let (all, model) = (self.declared, self.model);
        let lister = all[index];
        for fault in &lister.faults {
            self.fault(index, || fault.clone());
        }
        let second_parent = |kind: &str, name: &Text, first: usize| {
            format!("{kind} {name} would have two parents, and stays under {} alone", all[first].name())
        };
        for node in lister.listed_nodes(model) {
            let home = *self.homes[node.index()].get_or_insert(index);
            // The controller moves a node with two writes, so for a moment both switches may list it.
            if home != index && !(lister.is_generated() && all[home].is_generated()) {
                self.fault(index, || second_parent("node", &model.nodes[node].name, home));
            }
        }
        for child in self.listed_hypernodes(index) {
            let (name, tier) = (all[child].name(), all[child].tier());
            match self.parents[child] {
                // Every cycle has such a link.
                _ if tier >= lister.tier() => self.fault(index, || {
                    format!(
                        "member {name} is left out: its tier, {tier}, is not lower, so this is a cycle or a wrong tier"
                    )
                }),
                Some(parent) if parent != index => self.fault(index, || second_parent("HyperNode", name, parent)),
                _ if self.heights[child] == MOST_LEVELS => {
                    self.fault(index, || format!("member {name} is left out: it already has {MOST_LEVELS} levels"));
                }
                _ => {
                    self.parents[child] = Some(index);
                    self.heights[index] = self.heights[index].max(self.heights[child] + 1);
                }
            }
        }
    }

    fn fault(&mut self, index: usize, describe: impl FnOnce() -> String) {
        let object = ObjectRef::of(Kind::HyperNode, &self.declared[index].object.metadata);
        let fault = self.faults.entry(object).and_modify(|fault| fault.more += 1);
        fault.or_insert_with(|| Fault { first: describe(), more: 0 });
    }

    /// By switch and by node. It reaches all that a HyperNode lists below itself, also what another has taken.
    fn offline(&self) -> (Vec<Option<Text>>, Vec<Option<Text>>) {
        let mut switches: Vec<_> = self.declared.iter().map(|own| own.offline.then(|| own.name().clone())).collect();
        let mut nodes = vec![None; self.homes.len()];
        for (index, declared) in self.declared.iter().enumerate().rev() {
            let Some(cause) = switches[index].clone() else { continue };
            for node in declared.listed_nodes(self.model) {
                nodes[node.index()] = Some(cause.clone());
            }
            for child in self.listed_hypernodes(index) {
                if self.declared[child].tier() < declared.tier() {
                    switches[child].get_or_insert_with(|| cause.clone());
                }
            }
        }
        (switches, nodes)
    }

    fn into_tree(mut self) -> Tree {
        let root = self.declared.len();
        let (offline_switches, offline) = self.offline();
        let mut own = vec![Vec::new(); root + 1];
        for node in self.model.nodes.values().filter(|node| node.spec.exists) {
            own[*self.homes[node.id.index()].get_or_insert(root)].push(node.id);
        }
        let mut children = vec![Vec::new(); root + 1];
        for (child, parent) in self.parents.iter().enumerate() {
            children[parent.unwrap_or(root)].push(child);
        }

        let top_tier = self.declared.last().map_or(1, |top| top.tier().saturating_add(1));
        let mut switches: Vec<Switch> = Vec::with_capacity(root + 1);
        for (index, (own, children)) in own.into_iter().zip(children).enumerate() {
            let own = NodeSet::new(own);
            let below = children.iter().flat_map(|child| switches[*child].nodes.nodes());
            let nodes =
                if children.is_empty() { Rc::clone(&own) } else { NodeSet::new(below.chain(own.nodes()).copied()) };
            let declared = self.declared.get(index);
            switches.push(Switch {
                name: declared.map_or(CLUSTER.into(), |declared| declared.name().clone()),
                tier: declared.map_or(top_tier, |declared| declared.tier()),
                tier_name: declared.map(|declared| declared.object.spec.tier_name.clone()).unwrap_or_default(),
                offline: offline_switches.get(index).cloned().flatten(),
                parent: self.parents.get(index).map(|parent| parent.unwrap_or(root)),
                children,
                nodes,
                own,
            });
        }
        Tree { switches, faults: self.faults, by_name: self.by_name, homes: self.homes, offline }
    }
}
