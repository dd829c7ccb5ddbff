//! The plugin's arguments.

use std::time::Duration;

use basalt_api::{Arguments, PolicyError, Quantity, ResourceList};

/// Keeps a quota whose pods are all protected from being checked in a busy loop.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) uses_runtime: bool,
    pub(crate) scales_min: bool,
    pub(crate) preempts_in_default: bool,
    /// How long a quota may stay above its max. `None` turns revoking off.
    pub(crate) revoke_after: Option<Duration>,
    pub(crate) default_max: ResourceList,
    pub(crate) system_max: ResourceList,
}

impl Settings {
    pub(crate) fn read(arguments: &Arguments) -> Result<Self, PolicyError> {
        // Koordinator needs these for its own plumbing.
        arguments.text("quotaGroupNamespace")?;
        arguments.boolean("enableQueueHint", true)?;
        arguments.duration("quotaSnapshotUpdateInterval", Duration::ZERO)?;
        // A parent's max always holds.
        arguments.boolean("enableCheckParentQuota", true)?;
        if arguments.structured::<Vec<serde_json::Value>>("hookPlugins")?.is_some_and(|hooks| !hooks.is_empty()) {
            return Err(arguments.problem("hookPlugins", "hookPlugins are not supported"));
        }

        let delay = arguments.duration("delayEvictTime", Duration::from_secs(120))?;
        let interval = arguments.duration("revokePodInterval", Duration::from_secs(1))?.max(SHORTEST_INTERVAL);
        let first_check_past_delay =
            delay + interval - Duration::from_nanos_u128(delay.as_nanos() % interval.as_nanos());
        Ok(Self {
            uses_runtime: arguments.boolean("enableRuntimeQuota", true)?,
            scales_min: arguments.boolean("enableMinQuotaScale", true)?,
            preempts_in_default: !arguments.boolean("disableDefaultQuotaPreemption", true)?,
            revoke_after: arguments.boolean("monitorAllQuotas", false)?.then_some(first_check_past_delay),
            default_max: maximum(arguments, "defaultQuotaGroupMax")?,
            system_max: maximum(arguments, "systemQuotaGroupMax")?,
        })
    }
}

fn maximum(arguments: &Arguments, key: &str) -> Result<ResourceList, PolicyError> {
    let unlimited = || ["cpu", "memory"].map(|name| (name.into(), Quantity::MAX)).into();
    let max: ResourceList = arguments.structured(key)?.unwrap_or_else(unlimited);
    match max.iter().find(|(_, amount)| **amount < Quantity::ZERO) {
        Some((name, _)) => Err(arguments.problem(key, format!("{key} has a negative amount of {name}"))),
        None => Ok(max),
    }
}
