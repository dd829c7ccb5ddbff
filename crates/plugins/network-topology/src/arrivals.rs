//! Keeps pods off a node whose own labels put it under a switch that is, or may be, offline.
//!
//! A HyperNode lists a node only a moment after the node has registered, and pods would use that moment.

use std::collections::BTreeSet;

use basalt_api::{HyperNode, Kind, Text};
use basalt_model::{Model, NodeSpec};
use basalt_session::Reason;

use crate::declared::Declarations;
use crate::search::NAME;

#[derive(Default, PartialEq)]
pub(crate) struct ClosedSwitches {
    offline: BTreeSet<Text>,
    /// For each offline switch that was discovered: the node label that it stands for, and its name.
    labels: Vec<(Text, Text, Text)>,
    undecodable: BTreeSet<Text>,
    is_unlistable: bool,
}

pub(crate) fn offline(switch: &Text) -> Reason {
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

    /// For a node that no HyperNode lists.
    pub(crate) fn admit(&self, node: &NodeSpec) -> Result<(), Reason> {
        let chain = node.labels.get(HyperNode::CHAIN_KEY).or(node.annotations.get(HyperNode::CHAIN_KEY));
        for switch in chain.into_iter().flat_map(|chain| chain.split(['_', ','])).map(str::trim) {
            if let Some(switch) = self.offline.get(switch) {
                return Err(offline(switch));
            }
            if self.is_unlistable {
                return Err(Reason::fixed(NAME, "node(s) were under HyperNodes that basalt may not list"));
            }
            if self.undecodable.contains(switch) {
                return Err(Reason::naming(NAME, "node(s) were under the unreadable HyperNode {}", switch));
            }
        }
        match self.labels.iter().find(|(key, value, _)| node.labels.get(key) == Some(value)) {
            Some((.., switch)) => Err(offline(switch)),
            None => Ok(()),
        }
    }
}
