//! A HyperNode as the controller wants it, as it finds it, and the write between the two.

use std::collections::BTreeSet;
use std::sync::Arc;

use basalt_api::{HyperNode, Kind, Labels, MemberSpec, ObjectRef, Operation, Text};
use serde_json::{Value, json};

use super::chain::Chain;

const SOURCE: &str = HyperNode::SOURCE_KEY;
/// An annotation that names the scheduler which discovered it. Each has a policy of its own, and so a tree of its own.
pub(crate) const OWNER: &str = "basalt.sh/hypernode-owner";
/// An annotation with the HyperNode's own name and those above it. It tells a node's whole chain even if a crash
/// left the upper tiers unwritten.
pub(crate) const SWITCHES: &str = "basalt.sh/switches";
const FROM_CHAIN: &str = "chain";
const FROM_LABELS: &str = "labels";
/// A pattern that matches no node, as the CRD allows no empty list of members.
const NOBODY: &str = "^$";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Wanted {
    pub(super) tier: usize,
    /// Its own name and those above it, with commas between.
    pub(super) switches: String,
    /// The node label that it stands for, if it was discovered.
    pub(super) label: Option<(Text, Text)>,
    pub(super) members: BTreeSet<Text>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Record {
    pub(super) uid: Text,
    /// `None` if somebody else made it.
    own: Option<Arc<HyperNode>>,
}

impl Record {
    pub(super) fn of(object: &Arc<HyperNode>) -> Self {
        let metadata = &object.metadata;
        // A user's copy under another name carries the marks too, and is not ours.
        let first_switch = metadata.annotations.get(SWITCHES).and_then(|names| names.split(',').next());
        let is_own = metadata.labels.contains_key(SOURCE) && first_switch == Some(&metadata.name);
        Self { uid: metadata.uid.clone(), own: is_own.then(|| object.clone()) }
    }

    pub(super) fn unreadable(object: &ObjectRef) -> Self {
        Self { uid: object.uid.clone(), own: None }
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.own.is_none()
    }

    /// For a nearest switch that was made from a chain: that chain, and the nodes that it holds.
    pub(super) fn leaf(&self) -> Option<(Chain, impl Iterator<Item = &Text>)> {
        let object = self.own.as_ref()?;
        if object.spec.tier != 1 || !is_from_chain(object) {
            return None;
        }
        let chain = Chain::parse(object.metadata.annotations.get(SWITCHES)?, ',').ok()?;
        Some((chain, object.spec.members.iter().filter_map(exact_name)))
    }
}

fn exact_name(member: &MemberSpec) -> Option<&Text> {
    member.selector.exact_match.as_ref().map(|exact| &exact.name)
}

/// The next write that brings the HyperNode nearer to what is wanted. A patch applies only to the version seen.
pub(super) fn next_write(name: &str, wanted: Option<&Wanted>, seen: Option<&Record>, owner: &str) -> Option<Operation> {
    let Some(seen) = seen else { return wanted.map(|wanted| Operation::Create(wanted.manifest(name, owner))) };
    let object = seen.own.as_ref().filter(|object| object.metadata.deletion_timestamp.is_none())?;
    let guarded = |mut patch: Value| {
        if !object.metadata.resource_version.is_empty() {
            patch["metadata"]["resourceVersion"] = object.metadata.resource_version.as_str().into();
        }
        patch
    };
    let marked_by = object.metadata.annotations.get(OWNER);
    let members = match wanted {
        Some(wanted) if !wanted.describes(object) => {
            return Some(Operation::Patch(guarded(wanted.content(marked_by.unwrap_or(owner)))));
        }
        Some(wanted) => wanted.members.len(),
        // Every scheduler reads the same chains from the same nodes, but only its owner knows a discovered tree.
        None if !is_from_chain(object) && marked_by != Some(owner) => return None,
        None if !has_user_settings(object) => return Some(Operation::Delete),
        None if object.spec.members.iter().any(|member| exact_name(member).is_some()) => {
            let nobody = json!({"type": "Node", "selector": {"regexMatch": {"pattern": NOBODY}}});
            return Some(Operation::Patch(guarded(json!({"spec": {"members": [nobody]}}))));
        }
        None => 0,
    };
    // Volcano's controller counts the direct members at every tier, so the two never correct each other.
    let is_counted = usize::try_from(object.status.node_count) == Ok(members);
    (!is_counted).then(|| Operation::PatchStatus(guarded(json!({"status": {"nodeCount": members}}))))
}

fn is_from_chain(object: &HyperNode) -> bool {
    object.metadata.labels.get(SOURCE) == Some(FROM_CHAIN)
}

/// Whether it carries anything that would be lost if it were deleted and made again.
fn has_user_settings(object: &HyperNode) -> bool {
    let (metadata, tier_name) = (&object.metadata, &object.spec.tier_name);
    is_from_chain(object) && !tier_name.is_empty()
        || metadata.labels.iter().any(|(key, _)| key != SOURCE && key != tier_name)
        || metadata.annotations.iter().any(|(key, _)| key != SWITCHES && key != OWNER)
}

impl Wanted {
    fn member_type(&self) -> &'static str {
        if self.tier == 1 { "Node" } else { "HyperNode" }
    }

    fn labels(&self) -> Labels {
        let source = if self.label.is_some() { FROM_LABELS } else { FROM_CHAIN };
        self.label.clone().into_iter().chain([(SOURCE.into(), source.into())]).collect()
    }

    /// A chain names no tiers, so there the field is left to the user.
    fn tier_name(&self) -> Option<&Text> {
        self.label.as_ref().map(|(key, _)| key)
    }

    fn describes(&self, object: &HyperNode) -> bool {
        let members = object.spec.members.iter().map(|member| (member.r#type.as_str(), exact_name(member)));
        usize::try_from(object.spec.tier) == Ok(self.tier)
            && self.tier_name().is_none_or(|name| *name == object.spec.tier_name)
            && object.metadata.labels.includes(&self.labels())
            && object.metadata.annotations.get(SWITCHES) == Some(&self.switches)
            && (self.label.is_none() || object.metadata.annotations.contains_key(OWNER))
            && members.eq(self.members.iter().map(|name| (self.member_type(), Some(name))))
    }

    fn content(&self, owner: &str) -> Value {
        let member = |name| json!({"type": self.member_type(), "selector": {"exactMatch": {"name": name}}});
        let mut content = json!({
            "metadata": {"labels": self.labels(), "annotations": {SWITCHES: self.switches}},
            "spec": {"tier": self.tier, "members": self.members.iter().map(member).collect::<Value>()},
        });
        if let Some(name) = self.tier_name() {
            content["spec"]["tierName"] = name.as_str().into();
            content["metadata"]["annotations"][OWNER] = owner.into();
        }
        content
    }

    fn manifest(&self, name: &str, owner: &str) -> Value {
        let mut manifest = self.content(owner);
        manifest["apiVersion"] = Kind::HyperNode.api_version().into();
        manifest["kind"] = Kind::HyperNode.name().into();
        manifest["metadata"]["name"] = name.into();
        manifest
    }
}
