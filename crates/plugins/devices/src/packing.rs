//! Scores nodes so that their own devices stay usable.

use basalt_model::{Node, Resources, fingerprint};
use basalt_packing::{Accelerators, ENTRY, cost};
use basalt_session::{Probe, Role, Scoring};

use crate::plugin::Devices;

pub(crate) struct Packing<'a> {
    pub(crate) devices: &'a Devices,
    pub(crate) request: &'a Resources,
    /// How many devices the pod would take.
    pub(crate) wanted: usize,
}

impl Probe for Packing<'_> {
    fn key(&self) -> u64 {
        fingerprint(self.wanted)
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        let Devices { inventory, ledger, pack_weight, .. } = self.devices;
        let (mut installed, mut idle) = (0.0, 0.0);
        for device in inventory.reachable(node).devices.iter().take_while(|device| device.home().is_some()) {
            installed += 1.0;
            idle += f64::from(ledger.takers(&device.id).is_empty());
        }
        if installed == 0.0 {
            return 0.0;
        }
        -pack_weight * (ENTRY + cost(self.request, node, Accelerators { installed, idle, wanted: self.wanted as f64 }))
    }
}
