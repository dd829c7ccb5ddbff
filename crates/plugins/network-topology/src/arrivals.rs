//! Keeps pods off a node whose own labels put it under a switch that is, or may be, offline.
//!
//! A HyperNode lists a node only a moment after the node has registered, and pods would use that moment.

use std::collections::BTreeSet;

use basalt_api::{HyperNode, Kind, Text};
use basalt_model::{Model, Node};
use basalt_session::Reason;

use crate::declared::Declarations;
use crate::search::NAME;
use crate::tree::Tree;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct ClosedSwitches {
    offline: BTreeSet<Text>,
    /// For each offline switch that was discovered: the node label that it stands for, and its name.
    labels: Vec<(Text, Text, Text)>,
    undecodable: BTreeSet<Text>,
    is_unlistable: bool,
}

fn offline(switch: &Text) -> Reason {
    Reason::naming(NAME, "node(s) were under the unschedulable HyperNode {}", switch.clone())
}

impl ClosedSwitches {
    pub(crate) fn of(declarations: &Declarations, model: &Model) -> Self {
        let offline = || declarations.all().filter(|declared| declared.offline && declared.is_generated());
        let labels = offline().filter_map(|declared| {
            let (key, labels) = (&declared.object.spec.tier_name, &declared.object.metadata.labels);
            Some((key.clone(), labels.get(key)?.into(), declared.name().clone()))
        });
        Self {
            offline: offline().map(|declared| declared.name().clone()).collect(),
            labels: labels.collect(),
            undecodable: model.objects.undecodable(Kind::HyperNode).map(|(object, _)| object.name.clone()).collect(),
            is_unlistable: model.objects.unlistable(Kind::HyperNode).is_some(),
        }
    }

    pub(crate) fn admit(&self, tree: Option<&Tree>, node: &Node) -> Result<(), Reason> {
        if let Some(switch) = tree.and_then(|tree| tree.offline_above(node.id)) {
            return Err(offline(switch));
        }
        if self.offline.is_empty() && self.undecodable.is_empty() && !self.is_unlistable {
            return Ok(());
        }
        let above = || tree.into_iter().flat_map(|tree| tree.upwards(tree.home(node.id)).map(|at| &tree.switches[at]));
        let (labels, annotations) = (&node.spec.labels, &node.spec.annotations);
        let chain = labels.get(HyperNode::CHAIN_KEY).or(annotations.get(HyperNode::CHAIN_KEY));
        let named = chain.into_iter().flat_map(|chain| chain.split(['_', ','])).map(str::trim);
        for name in named.filter(|name| above().all(|switch| switch.name != *name)) {
            if let Some(switch) = self.offline.get(name) {
                return Err(offline(switch));
            }
            if self.is_unlistable {
                return Err(Reason::fixed(NAME, "node(s) were under HyperNodes that basalt may not list"));
            }
            if self.undecodable.contains(name) {
                return Err(Reason::naming(NAME, "node(s) were under the unreadable HyperNode {}", name));
            }
        }
        // Racks under different spines may have equal labels, so the tree decides once it has the node at that tier.
        let mut labelled = self.labels.iter().filter(|(key, value, _)| labels.get(key) == Some(value));
        match labelled.find(|(key, ..)| above().all(|switch| switch.tier_name != *key)) {
            Some((.., switch)) => Err(offline(switch)),
            None => Ok(()),
        }
    }
}
