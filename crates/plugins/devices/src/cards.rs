//! A node's own devices as physical cards: a device that is no partition, or a counter set with all its partitions.

use std::rc::Rc;

use basalt_api::Text;
use basalt_model::{Node, TaskId};

use crate::counters::{SharedCounters, ratio};
use crate::device::Device;
use crate::ledger::Ledger;
use crate::occupancy::Occupancy;

pub(crate) struct Card {
    pub(crate) name: Text,
    /// From 0 to 1.
    pub(crate) used: f64,
    pub(crate) devices: Vec<Rc<Device>>,
}

impl Card {
    /// The placed pods that have some of it.
    pub(crate) fn pods(&self, ledger: &Ledger) -> Vec<TaskId> {
        let takers = self.devices.iter().flat_map(|device| ledger.takers(&device.id));
        let mut pods: Vec<TaskId> =
            takers.filter_map(|key| ledger.get(key)).flat_map(|it| &it.placed).copied().collect();
        pods.sort_unstable();
        pods.dedup();
        pods
    }
}

/// How much of the device is in use, from 0 to 1. For a shared one it is that of its fullest capacity.
fn used_part(occupancy: &Occupancy<'_>, device: &Device) -> f64 {
    if !occupancy.is_used(&device.id) {
        return 0.0;
    }
    if occupancy.is_taken(device) {
        return 1.0;
    }
    let capacities = device.spec().capacity.iter();
    capacities.map(|(name, it)| ratio(occupancy.consumed(device, name), it.value.nanos())).fold(0.0, f64::max)
}

pub(crate) fn of_node(occupancy: &Occupancy<'_>, node: &Node) -> Vec<Card> {
    let mut cards: Vec<Card> = Vec::new();
    let mut sets: Vec<(&SharedCounters, usize)> = Vec::new();
    let reachable = occupancy.inventory.reachable(node);
    for device in reachable.devices.iter().take_while(|device| device.home().is_some()) {
        let used = used_part(occupancy, device);
        if !device.is_partition() {
            cards.push(Card { name: device.id.name.clone(), used, devices: vec![device.clone()] });
        }
        for (set, amounts) in occupancy.inventory.counters(device) {
            let known = sets.iter().find(|(known, _)| std::ptr::eq(*known, set)).map(|(_, position)| *position);
            let position = known.unwrap_or_else(|| {
                sets.push((set, cards.len()));
                cards.push(Card { name: set.spec().name.clone(), used: 0.0, devices: Vec::new() });
                cards.len() - 1
            });
            cards[position].used = (cards[position].used + used * set.part(amounts)).min(1.0);
            cards[position].devices.push(device.clone());
        }
    }
    cards
}
