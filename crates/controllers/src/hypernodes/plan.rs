//! From the nodes to the HyperNodes that should exist. Only the nodes that changed or were refused are looked at again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_api::{Kind, Node, Notice, ObjectRef, Text};
use rustc_hash::FxHashMap;

use super::branches::Branches;
use super::chain::{self, Chain, Refusal};
use super::discovery::Discovery;
use super::forest::Forest;
use super::record::{Record, Wanted};

#[derive(Clone)]
struct Member {
    node: Arc<Node>,
    /// The chain that was last accepted. It outlasts a change that is refused.
    standing: Option<Chain>,
    /// The switches that it is under, nearest first.
    branch: Vec<Text>,
    /// The warning that the node has had, while it holds.
    warning: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct Plan {
    nodes: FxHashMap<Text, Member>,
    /// Holds each node's standing chain.
    forest: Forest,
    branches: Branches,
    changed: BTreeSet<Text>,
    refused: BTreeSet<Text>,
}

type Seen = BTreeMap<Text, Record>;

impl Plan {
    pub(super) fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.nodes.get(name).map(|member| &member.node)
    }

    pub(super) fn has_refusals(&self) -> bool {
        !self.refused.is_empty()
    }

    /// A known node keeps its place until [`Self::reconsider`] names it.
    pub(super) fn store(&mut self, node: &Arc<Node>) {
        let new = || Member { node: Arc::clone(node), standing: None, branch: Vec::new(), warning: None };
        self.nodes.entry(node.metadata.name.clone()).or_insert_with(new).node = Arc::clone(node);
    }

    pub(super) fn reconsider(&mut self, name: &Text) {
        self.changed.insert(name.clone());
    }

    pub(super) fn forget(&mut self, name: &Text) {
        let Some(member) = self.nodes.remove(name) else { return };
        if let Some(chain) = &member.standing {
            self.forest.remove(chain);
        }
        self.branches.remove(name, &member.branch);
        self.changed.remove(name);
        self.refused.remove(name);
    }

    /// Reads from the HyperNodes where each node stood, so that a restart changes no answer.
    pub(super) fn recall(&mut self, seen: &Seen) {
        for (chain, held) in seen.values().filter_map(Record::leaf) {
            for name in held {
                let Some(member) = self.nodes.get_mut(name) else { continue };
                let Some(asked) = Chain::of(&member.node.metadata) else { continue };
                // A move that was cut short leaves the node under two switches.
                if member.standing.is_none() || asked.as_ref() == Ok(&chain) {
                    member.standing = Some(chain.clone());
                }
            }
        }
        self.start_over(seen);
    }

    /// Has every node looked at again, and drops the standing chains that no longer hold.
    pub(super) fn start_over(&mut self, seen: &Seen) {
        self.forest = Forest::default();
        // The order of names settles which of two chains that disagree stands.
        let mut members: Vec<_> = self.nodes.iter_mut().collect();
        members.sort_unstable_by_key(|(name, _)| *name);
        self.changed = members.iter().map(|(name, _)| Text::clone(name)).collect();
        for (name, member) in members {
            member
                .standing
                .take_if(|chain| names_are_free(chain, seen).and_then(|()| self.forest.join(chain)).is_err());
            self.branches.remove(name, &std::mem::take(&mut member.branch));
        }
    }

    /// Places the nodes that can be, and returns the new warnings for the others.
    pub(super) fn settle(&mut self, discovery: &Discovery, seen: &Seen) -> Vec<Notice> {
        let mut names = std::mem::take(&mut self.changed);
        names.append(&mut self.refused);
        let mut refusals = self.settle_chains(&names, seen);
        for name in &names {
            if let Some(member) = self.nodes.get_mut(name) {
                self.branches.remove(name, &std::mem::take(&mut member.branch));
            }
        }
        let mut chains = names.iter().filter_map(|name| self.nodes.get(name)?.standing.as_ref());
        // A chain takes a name away from the discovered tree.
        if chains.any(|chain| chain.names().iter().any(|name| self.branches.is_discovered(name))) {
            self.start_over(seen);
            return self.settle(discovery, seen);
        }
        let mut notices = Vec::new();
        for name in names {
            let Some(member) = self.nodes.get_mut(&name) else { continue };
            let metadata = &member.node.metadata;
            if let Some(chain) = &member.standing {
                member.branch = chain.names().to_vec();
                self.branches.add(&name, &member.branch, &[]);
            } else if let Some(path) = discovery.path(&metadata.labels).filter(|_| !chain::is_asked_for(metadata)) {
                let switches = path.names();
                if let Some(taken) = switches.iter().find(|name| is_taken(seen, name) || self.forest.contains(name)) {
                    let message =
                        format!("The node stays outside the tree: its labels need the name {taken}, which is taken.");
                    refusals.insert(name.clone(), message);
                } else {
                    self.branches.add(&name, &switches, &path.labels);
                    member.branch = switches;
                }
            }
            let warning = refusals.remove(&name);
            if let Some(message) = &warning {
                if warning != member.warning {
                    notices.push(Notice::warning(ObjectRef::of(Kind::Node, metadata), "HyperNodesRefused", message));
                }
                self.refused.insert(name);
            }
            member.warning = warning;
        }
        notices
    }

    /// The switches that may have changed since the last call.
    pub(super) fn take_changes(&mut self) -> Vec<(Text, Option<Wanted>)> {
        self.branches.take_changes()
    }

    /// Accepts every chain that can be, and returns the warnings for the others. Nodes in the tree come before nodes
    /// that ask to join, and older nodes before younger.
    fn settle_chains(&mut self, names: &BTreeSet<Text>, seen: &Seen) -> BTreeMap<Text, String> {
        let asks = |name: &Text| {
            let member = self.nodes.get(name)?;
            let asked = Chain::of(&member.node.metadata)?;
            let has_it = member.standing.is_some() && asked.as_ref().ok() == member.standing.as_ref();
            (!has_it)
                .then(|| ((member.standing.is_none(), member.node.metadata.creation_timestamp), name.clone(), asked))
        };
        let mut asking: Vec<_> = names.iter().filter_map(asks).collect();
        asking.sort_by_key(|(precedence, ..)| *precedence);
        loop {
            let (mut refusals, mut has_moved) = (BTreeMap::new(), false);
            for (_, name, asked) in &asking {
                let Some(member) = self.nodes.get_mut(name) else { continue };
                match asked.clone().and_then(|asked| accept(&mut self.forest, member.standing.as_ref(), asked, seen)) {
                    Ok(chain) => has_moved |= member.standing.replace(chain).is_some(),
                    Err(refusal) => _ = refusals.insert(name.clone(), refusal.message(member.standing.as_ref())),
                }
            }
            // A move may have emptied the switch that stood in another node's way.
            if !has_moved || refusals.is_empty() {
                return refusals;
            }
            asking.retain(|(_, name, _)| refusals.contains_key(name));
        }
    }
}

fn accept(forest: &mut Forest, standing: Option<&Chain>, asked: Chain, seen: &Seen) -> Result<Chain, Refusal> {
    names_are_free(&asked, seen)?;
    match standing {
        Some(standing) => forest.exchange(standing, &asked)?,
        None => forest.join(&asked)?,
    }
    Ok(asked)
}

fn is_taken(seen: &Seen, name: &str) -> bool {
    seen.get(name).is_some_and(Record::is_foreign)
}

fn names_are_free(chain: &Chain, seen: &Seen) -> Result<(), Refusal> {
    chain.names().iter().find(|name| is_taken(seen, name)).map_or(Ok(()), |taken| Err(Refusal::Taken(taken.clone())))
}
