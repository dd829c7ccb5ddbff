//! From the nodes to the HyperNodes that should exist.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_api::{Node, Text};

use super::chain::{self, Chain, Refusal};
use super::discovery::{Discovery, Path};
use super::forest::Forest;
use super::record::{Record, Wanted};

#[derive(Clone)]
pub(super) struct Member {
    pub(super) node: Arc<Node>,
    /// The chain that was last accepted. It outlasts a change that is refused.
    standing: Option<Chain>,
    /// The warning that the node has had, while it holds.
    pub(super) warning: Option<String>,
}

impl Member {
    pub(super) fn new(node: &Arc<Node>) -> Self {
        Self { node: Arc::clone(node), standing: None, warning: None }
    }
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) wanted: BTreeMap<Text, Wanted>,
    /// Warnings, by node.
    pub(super) refusals: BTreeMap<Text, String>,
}

/// Reads from the HyperNodes where each node stood, so that a restart changes no answer.
pub(super) fn recall(nodes: &mut BTreeMap<Text, Member>, seen: &BTreeMap<Text, Record>) {
    for (chain, held) in seen.values().filter_map(Record::leaf) {
        for name in held {
            let Some(member) = nodes.get_mut(name) else { continue };
            let Some(asked) = Chain::of(&member.node.metadata) else { continue };
            // A move that was cut short leaves the node under two switches.
            if member.standing.is_none() || asked.as_ref() == Ok(&chain) {
                member.standing = Some(chain.clone());
            }
        }
    }
}

pub(super) fn plan(nodes: &mut BTreeMap<Text, Member>, discovery: &Discovery, seen: &BTreeMap<Text, Record>) -> Plan {
    let mut plan = Plan { refusals: settle_chains(nodes, seen), ..Plan::default() };
    let mut chained: BTreeMap<&[Text], Vec<&Text>> = BTreeMap::new();
    let mut labelled: BTreeMap<Path<'_>, Vec<&Text>> = BTreeMap::new();
    for (name, member) in nodes.iter() {
        let metadata = &member.node.metadata;
        if let Some(chain) = &member.standing {
            chained.entry(chain.names()).or_default().push(name);
        } else if !chain::is_asked_for(metadata)
            && let Some(path) = discovery.path(&metadata.labels)
        {
            labelled.entry(path).or_default().push(name);
        }
    }
    for (switches, held) in chained {
        plan.add_branch(switches, &[], &held);
    }
    for (path, held) in labelled {
        let switches = path.names();
        let is_chained = |name: &Text| plan.wanted.get(name).is_some_and(|wanted| wanted.label.is_none());
        match switches.iter().find(|name| is_taken(seen, name) || is_chained(name)) {
            Some(taken) => {
                let message =
                    format!("The node stays outside the tree: its labels need the name {taken}, which is taken.");
                plan.refusals.extend(held.into_iter().map(|name| (name.clone(), message.clone())));
            }
            None => plan.add_branch(&switches, &path.labels, &held),
        }
    }
    plan
}

impl Plan {
    fn add_branch(&mut self, switches: &[Text], labels: &[(&str, &str)], nodes: &[&Text]) {
        let mut below = nodes.to_vec();
        for (index, name) in switches.iter().enumerate() {
            let wanted = self.wanted.entry(name.clone()).or_insert_with(|| Wanted {
                tier: index + 1,
                switches: switches[index..].join(","),
                label: labels.get(index).map(|&(key, value)| (key.into(), value.into())),
                members: BTreeSet::new(),
            });
            wanted.members.extend(std::mem::replace(&mut below, vec![name]).into_iter().cloned());
        }
    }
}

fn is_taken(seen: &BTreeMap<Text, Record>, name: &str) -> bool {
    seen.get(name).is_some_and(Record::is_foreign)
}

/// Accepts every chain that can be, and returns the warnings for the others. Nodes in the tree come before nodes that
/// ask to join, and older nodes before younger.
fn settle_chains(nodes: &mut BTreeMap<Text, Member>, seen: &BTreeMap<Text, Record>) -> BTreeMap<Text, String> {
    let names_are_free = |chain: &Chain| match chain.names().iter().find(|name| is_taken(seen, name)) {
        Some(taken) => Err(Refusal::Taken(taken.clone())),
        None => Ok(()),
    };
    let mut forest = Forest::default();
    let mut asking = Vec::new();
    for member in nodes.values_mut() {
        let Some(asked) = Chain::of(&member.node.metadata) else { continue };
        member.standing.take_if(|chain| names_are_free(chain).and_then(|()| forest.join(chain)).is_err());
        if member.standing.is_none() || asked.as_ref().ok() != member.standing.as_ref() {
            asking.push((member, asked));
        }
    }
    asking.sort_by_key(|(member, _)| (member.standing.is_none(), member.node.metadata.creation_timestamp));
    loop {
        let mut refusals = BTreeMap::new();
        let mut moved = false;
        asking.retain_mut(|(member, asked)| {
            let answer = asked.clone().and_then(|asked| {
                names_are_free(&asked)?;
                match &member.standing {
                    Some(standing) => forest.exchange(standing, &asked)?,
                    None => forest.join(&asked)?,
                }
                moved |= member.standing.replace(asked).is_some();
                Ok(())
            });
            let Err(refusal) = answer else { return false };
            refusals.insert(member.node.metadata.name.clone(), refusal.message(member.standing.as_ref()));
            true
        });
        // A move may have emptied the switch that stood in another node's way.
        if !moved || asking.is_empty() {
            return refusals;
        }
    }
}
