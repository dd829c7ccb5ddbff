//! Scores nodes so that their own devices stay usable.

use basalt_model::{Model, Node, Resources, fingerprint};
use basalt_packing::{Accelerators, ENTRY, cost};
use basalt_session::{Probe, Role, Scoring};

use crate::cards;
use crate::occupancy::Counted;
use crate::plugin::Devices;

pub(crate) struct Packing<'a> {
    pub(crate) devices: &'a Devices,
    pub(crate) model: &'a Model,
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
        let cards = cards::of_node(&self.devices.occupancy(self.model, Counted::All), node);
        let (installed, idle) = (cards.len() as f64, cards.iter().map(|card| 1.0 - card.used).sum());
        if installed == 0.0 {
            return 0.0;
        }
        -self.devices.pack_weight
            * (ENTRY + cost(self.request, node, Accelerators { installed, idle, wanted: self.wanted as f64 }))
    }
}
