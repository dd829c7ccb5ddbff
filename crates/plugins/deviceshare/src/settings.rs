//! The plugin's arguments.

use std::time::Duration;

use basalt_api::{Arguments, Labels, PolicyError, Text};

use crate::keys;

const ASCEND_SWITCHES: [&str; 2] = ["deviceshare.AscendMindClusterVNPUEnable", "deviceshare.AscendHAMiVNPUEnable"];
const POLICY: &str = "deviceshare.SchedulePolicy";
const RULES: &str = "deviceshare.GPUExclusiveRules";
const ALLOCATION_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Settings {
    /// `None` if no switch is on.
    pub(crate) protocol: Option<Protocol>,
    pub(crate) preference: Preference,
    pub(crate) weight: f64,
    /// Pods that have all the labels of one rule never share a card.
    pub(crate) exclusive_rules: Vec<Labels>,
    /// The namespace and name of the device plugin's ConfigMap.
    pub(crate) config_map: (Text, Text),
    /// How long a bound pod that the device plugin has not served holds up its node.
    pub(crate) allocation_timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Vgpu,
    /// A part of one card's memory, by the card's index.
    GpuMemory,
    /// Whole cards, by their indices.
    GpuNumber,
}

/// Which of the cards that fit is taken, and how nodes are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preference {
    HighestIndex,
    LowestIndex,
    Binpack,
    Spread,
    Fragmentation,
}

impl Protocol {
    const ALL: [Self; 3] = [Self::Vgpu, Self::GpuMemory, Self::GpuNumber];

    pub(crate) fn switch(self) -> &'static str {
        match self {
            Self::Vgpu => "deviceshare.VGPUEnable",
            Self::GpuMemory => "deviceshare.GPUSharingEnable",
            Self::GpuNumber => "deviceshare.GPUNumberEnable",
        }
    }

    pub(crate) fn serving(resource: &str) -> Option<Self> {
        match resource {
            keys::GPU_MEMORY => Some(Self::GpuMemory),
            keys::GPU_NUMBER => Some(Self::GpuNumber),
            _ if resource.starts_with(keys::VGPU_RESOURCES) => Some(Self::Vgpu),
            _ => None,
        }
    }
}

impl Settings {
    pub(crate) fn read(arguments: &Arguments) -> Result<Self, PolicyError> {
        for switch in ASCEND_SWITCHES {
            if arguments.boolean(switch, false)? {
                return Err(
                    arguments.problem(switch, format!("{switch} is not supported: only NVIDIA's cards are shared"))
                );
            }
        }
        // Binding a node's pods in turn does what the lock is for.
        arguments.boolean("deviceshare.NodeLockEnable", false)?;
        let protocol = protocol(arguments)?;
        let preference = match arguments.text(POLICY)?.as_deref().unwrap_or_default() {
            "" if protocol == Some(Protocol::Vgpu) => Preference::HighestIndex,
            "" => Preference::LowestIndex,
            "binpack" => Preference::Binpack,
            "spread" => Preference::Spread,
            "fragmentation" => Preference::Fragmentation,
            other => {
                let message = format!("{POLICY} must be binpack, spread or fragmentation, not {other:?}");
                return Err(arguments.problem(POLICY, message));
            }
        };
        let mut exclusive_rules: Vec<Labels> = arguments.structured(RULES)?.unwrap_or_default();
        exclusive_rules.retain(|rule| !rule.is_empty());
        if exclusive_rules.len() > u64::BITS as usize {
            return Err(arguments.problem(RULES, format!("{RULES} may have at most {} rules", u64::BITS)));
        }
        let default_weight = i64::from(preference == Preference::Fragmentation);
        Ok(Self {
            protocol,
            preference,
            weight: arguments.weight("deviceshare.ScheduleWeight", default_weight)? as f64,
            exclusive_rules,
            config_map: (
                arguments.text("deviceshare.KnownGeometriesCMNamespace")?.unwrap_or("kube-system".into()),
                arguments.text("deviceshare.KnownGeometriesCMName")?.unwrap_or("volcano-vgpu-device-config".into()),
            ),
            allocation_timeout: arguments.duration("deviceshare.AllocationTimeout", ALLOCATION_TIMEOUT)?,
        })
    }
}

fn protocol(arguments: &Arguments) -> Result<Option<Protocol>, PolicyError> {
    let mut chosen: Option<Protocol> = None;
    for protocol in Protocol::ALL {
        if arguments.boolean(protocol.switch(), false)?
            && let Some(other) = chosen.replace(protocol)
        {
            let message = format!("{} and {} cannot both be on", other.switch(), protocol.switch());
            return Err(arguments.problem(protocol.switch(), message));
        }
    }
    Ok(chosen)
}
