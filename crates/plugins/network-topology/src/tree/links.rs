//! Builds the tree. A link that would break it is left out, so a domain never holds more than it lists.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use basalt_api::{Kind, ObjectRef, Text};
use basalt_model::Model;
use rustc_hash::FxHashMap;

use super::{CLUSTER, Fault, Switch, Tree};
use crate::declared::{Declarations, Declared};

const MOST_LEVELS: usize = 32;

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
            let size = own.len() + children.iter().map(|child| switches[*child].size).sum::<usize>();
            let declared = self.declared.get(index);
            switches.push(Switch {
                name: declared.map_or(CLUSTER.into(), |declared| declared.name().clone()),
                tier: declared.map_or(top_tier, |declared| declared.tier()),
                tier_name: declared.map(|declared| declared.object.spec.tier_name.clone()).unwrap_or_default(),
                offline: offline_switches.get(index).cloned().flatten(),
                parent: self.parents.get(index).map(|parent| parent.unwrap_or(root)),
                children,
                members: own.into_iter().collect(),
                size,
                member_set: OnceCell::new(),
                node_set: OnceCell::new(),
            });
        }
        Tree { switches, faults: self.faults, by_name: self.by_name, homes: self.homes, offline }
    }
}
