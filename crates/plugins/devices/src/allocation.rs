//! Turns chosen devices into a claim's `status.allocation`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use basalt_api::{
    AllocationResult, DeviceAllocationConfiguration, DeviceAllocationResult, DeviceClaim,
    DeviceRequestAllocationResult, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, ObjectMeta, ResourceClaim,
    Text,
};
use basalt_model::Node;

use crate::capacity;
use crate::device::{Device, DeviceId, Reach};
use crate::needs::{Alternative, Classes, covers};

pub(crate) fn describe(
    claim: &ResourceClaim,
    chosen: &[(&Alternative, &Device)],
    classes: &Classes,
    node: &Text,
) -> AllocationResult {
    let result = |(alternative, device): &(&Alternative, &Device)| result(&claim.metadata, alternative, device);
    let mut served: Vec<&Alternative> = chosen.iter().map(|(alternative, _)| *alternative).collect();
    served.dedup_by_key(|alternative| alternative.name.clone());
    let (results, config) = (chosen.iter().map(result).collect(), configuration(&claim.spec.devices, &served, classes));
    AllocationResult {
        devices: DeviceAllocationResult { results, config },
        node_selector: node_selector(chosen.iter().map(|(_, device)| *device), node),
        allocation_timestamp: None,
    }
}

fn result(claim: &ObjectMeta, alternative: &Alternative, device: &Device) -> DeviceRequestAllocationResult {
    let mut result = DeviceRequestAllocationResult {
        request: alternative.name.clone(),
        driver: device.id.driver.clone(),
        pool: device.id.pool.clone(),
        device: device.id.name.clone(),
        admin_access: alternative.admin_access,
        tolerations: alternative.tolerations.clone(),
        ..DeviceRequestAllocationResult::default()
    };
    if device.is_shareable() {
        let consumed = capacity::consumption(&alternative.capacity, device.spec()).unwrap_or_default();
        result.consumed_capacity = capacity::named(&consumed, device.spec());
        result.share_id = share_id(claim, &alternative.name, &device.id);
    }
    result
}

/// A UUID that no other share has. It is a digest, as the engine draws no random numbers.
fn share_id(claim: &ObjectMeta, request: &Text, device: &DeviceId) -> Text {
    let share = (&claim.namespace, &claim.name, &claim.uid, &claim.resource_version, request, device);
    let [high, low] = [0, 1].map(|half| BuildHasherDefault::<DefaultHasher>::default().hash_one((half, share)));
    let hex = format!("{high:016x}{low:016x}");
    format!("{}-{}-8{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]).into()
}

/// The classes' comes first, so that drivers let the claim's override it.
fn configuration(
    claim: &DeviceClaim,
    served: &[&Alternative],
    classes: &Classes,
) -> Vec<DeviceAllocationConfiguration> {
    let from_classes = served.iter().flat_map(|alternative| {
        let entries = classes.get(&alternative.class).into_iter().flat_map(|class| &class.object.spec.config);
        entries.map(|entry| ("FromClass", vec![alternative.name.clone()], &entry.opaque))
    });
    let applies = |listed: &[Text]| listed.is_empty() || served.iter().any(|served| covers(listed, &served.name));
    let from_claim = claim.config.iter().filter(|entry| applies(&entry.requests));
    let entries = from_classes.chain(from_claim.map(|entry| ("FromClaim", entry.requests.clone(), &entry.opaque)));
    let configuration = |(source, requests, opaque): (&str, _, &Option<_>)| DeviceAllocationConfiguration {
        source: source.into(),
        requests,
        opaque: opaque.clone(),
    };
    entries.map(configuration).collect()
}

/// The nodes that reach all the devices. `None` is every node.
fn node_selector<'a>(devices: impl Iterator<Item = &'a Device>, node: &Text) -> Option<NodeSelector> {
    let mut term = NodeSelectorTerm::default();
    for device in devices {
        match (device.reach(), device.spec().binds_to_node) {
            (Reach::Everywhere, false) => {}
            (Reach::Selected(NodeSelector { node_selector_terms: terms }), false) if terms.len() == 1 => {
                merge(&mut term.match_expressions, &terms[0].match_expressions);
                merge(&mut term.match_fields, &terms[0].match_fields);
            }
            _ => {
                let (key, operator) = ("metadata.name".into(), "In".into());
                let named = NodeSelectorRequirement { key, operator, values: vec![node.clone()] };
                term = NodeSelectorTerm { match_fields: vec![named], match_expressions: Vec::new() };
                break;
            }
        }
    }
    (term != NodeSelectorTerm::default()).then(|| NodeSelector { node_selector_terms: vec![term] })
}

fn merge(requirements: &mut Vec<NodeSelectorRequirement>, more: &[NodeSelectorRequirement]) {
    for requirement in more {
        if !requirements.contains(requirement) {
            requirements.push(requirement.clone());
        }
    }
}

pub(crate) fn is_available_on(allocation: &AllocationResult, node: &Node) -> bool {
    allocation.node_selector.as_ref().is_none_or(|selector| selector.matches(&node.name, &node.spec.labels))
}

/// The devices that it has, whole or in part.
pub(crate) fn taken_by(allocation: &AllocationResult) -> impl Iterator<Item = DeviceId> {
    allocation.devices.results.iter().filter(|result| !result.admin_access).map(DeviceId::of)
}

/// The node's name, if the allocation serves only one.
pub(crate) fn only_node(allocation: &AllocationResult) -> Option<&Text> {
    let [term] = &allocation.node_selector.as_ref()?.node_selector_terms[..] else { return None };
    term.match_fields.iter().find(|rule| rule.key == "metadata.name" && rule.operator == "In")?.values.first()
}
