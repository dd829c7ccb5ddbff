//! What one Queue says, as far as the policy reads it.

use basalt_api::{ObjectRef, QueueSpec, ResourceList, Text};
use basalt_model::{Queue, Resource};
use basalt_shares::{Bounds, Terms, is_counted};

use super::Rule;
use crate::level::MAX_WEIGHT;

pub(crate) const ROOT: &str = "root";
pub const PROTECTED_WITHIN_SHARE: &str = "basalt.sh/protected-within-share";

#[derive(Clone, Default)]
pub(super) struct Spec {
    /// `None` for a name that only jobs know.
    pub(super) object: Option<ObjectRef>,
    /// `None` stands for the cluster.
    pub(super) parent: Option<Text>,
    pub(super) weight: i128,
    pub(super) priority: i32,
    pub(super) capability: Bounds,
    pub(super) deserved: Bounds,
    pub(super) guarantee: Bounds,
    pub(super) is_reclaimable: bool,
    pub(super) protects_within_share: bool,
    /// What is wrong with its annotation.
    pub(super) remark: Option<String>,
}

pub(crate) fn is_reclaimable(queue: &Queue) -> bool {
    queue.object.as_ref().and_then(|queue| queue.spec.reclaimable).unwrap_or(true)
}

impl Spec {
    pub(super) fn read(queue: &Queue, rule: Rule) -> Self {
        let unset = QueueSpec::default();
        let spec = queue.object.as_ref().map_or(&unset, |queue| &queue.spec);
        // The root stands for the cluster, whatever size was once written into it.
        let entitled = if queue.name == ROOT { &unset } else { spec };
        let protection = queue.object.as_ref().and_then(|queue| queue.metadata.annotations.get(PROTECTED_WITHIN_SHARE));
        let protection = protection.map(|value| (value, value.trim().to_ascii_lowercase().parse::<bool>()));
        Self {
            object: queue.object.as_ref().map(|_| queue.reference()),
            parent: Some(entitled.parent.clone()).filter(|name| rule.is_nested && !["", ROOT].contains(&name.as_str())),
            weight: i128::from(spec.weight.unwrap_or(1)).clamp(1, MAX_WEIGHT),
            priority: spec.priority,
            capability: stated(&spec.capability, |resource| is_counted(resource) || *resource == Resource::Pods),
            deserved: if rule.reads_deserved { deserved(&entitled.deserved) } else { Bounds::default() },
            guarantee: stated(&entitled.guarantee.resource, is_counted)
                .iter()
                .filter(|(_, amount)| *amount > 0)
                .collect(),
            is_reclaimable: is_reclaimable(queue),
            protects_within_share: protection.as_ref().is_some_and(|(_, parsed)| *parsed != Ok(false)),
            remark: protection.filter(|(_, parsed)| parsed.is_err()).map(|(value, _)| {
                format!("{PROTECTED_WITHIN_SHARE} is {value:?}, not \"true\" or \"false\", so it counts as \"true\"")
            }),
        }
    }

    /// A queue that is broken can start nothing, so no room is kept idle for it.
    pub(super) fn terms(&self, fault: Option<&Text>) -> Terms {
        let capped = |bounds: &Bounds| -> Bounds {
            bounds.iter().map(|(resource, amount)| (resource, self.capability.cap(resource, amount))).collect()
        };
        let (guarantee, mut promise) = (capped(&self.guarantee), capped(&self.deserved));
        for (resource, amount) in guarantee.iter() {
            promise.set(resource, amount.max(promise.get(resource).unwrap_or(0)));
        }
        Terms {
            owner: self.object.clone(),
            obstacle: fault.cloned(),
            limit: self.capability.clone(),
            kept: if fault.is_none() { guarantee.clone() } else { Bounds::default() },
            firm: guarantee,
            promise,
            ..Terms::default()
        }
    }
}

fn amounts(list: &ResourceList, is_read: fn(&Resource) -> bool) -> Bounds {
    let mut bounds = Bounds::default();
    for (resource, quantity) in list.iter().map(|(name, quantity)| (Resource::named(name), quantity)) {
        if is_read(&resource) {
            bounds.set(&resource, resource.amount(*quantity).max(0));
        }
    }
    bounds
}

/// As in Volcano, zero CPU or memory means that none is set.
fn stated(list: &ResourceList, is_read: fn(&Resource) -> bool) -> Bounds {
    let is_set =
        |(resource, amount): &(&Resource, i128)| *amount > 0 || !matches!(resource, Resource::Cpu | Resource::Memory);
    amounts(list, is_read).iter().filter(is_set).collect()
}

/// A list of nothing but zeros says that the queue deserves nothing.
fn deserved(list: &ResourceList) -> Bounds {
    if list.values().all(|amount| amount.is_zero()) { amounts(list, is_counted) } else { stated(list, is_counted) }
}
