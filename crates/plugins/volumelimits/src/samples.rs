//! The books as metrics, summed over nodes.

use std::collections::BTreeMap;

use basalt_api::Sample;
use basalt_model::Model;

use crate::slots::{Slots, Tenure};

#[derive(Default)]
struct Sums {
    used: f64,
    detaching: f64,
    stuck: f64,
    free: f64,
    full_nodes: f64,
}

pub(crate) fn collect(model: &Model, slots: &Slots, samples: &mut Vec<Sample>) {
    let mut drivers = BTreeMap::<&str, Sums>::new();
    for node in model.nodes.values().filter(|node| node.spec.exists) {
        for (driver, tally) in slots.tallies(&node.name) {
            let sums = drivers.entry(driver).or_default();
            sums.used += f64::from(tally.of(Tenure::Used) + tally.of(Tenure::Leaving));
            sums.detaching += f64::from(tally.of(Tenure::Orphaned) + tally.of(Tenure::Detaching));
            sums.stuck += f64::from(tally.of(Tenure::Stuck));
        }
        for driver in node.spec.csi.iter().flat_map(|csi| &csi.spec.drivers) {
            let Some(limit) = node.spec.attach_limit(&driver.name) else { continue };
            let free = limit.saturating_sub(slots.tally(&node.name, &driver.name).total());
            let sums = drivers.entry(&driver.name).or_default();
            sums.free += f64::from(free);
            sums.full_nodes += f64::from(free == 0);
        }
    }
    for (driver, Sums { used, detaching, stuck, free, full_nodes }) in drivers {
        let states = [("used", used), ("detaching", detaching), ("stuck", stuck), ("free", free)];
        samples.extend(states.map(|(state, value)| Sample {
            name: "basalt_attach_slots",
            help: "Volume attach slots on all nodes. Only nodes with a limit have free ones.",
            labels: vec![("driver", driver.to_owned()), ("state", state.to_owned())],
            value,
        }));
        samples.push(Sample {
            name: "basalt_nodes_at_attach_limit",
            help: "Nodes with no free attach slot for the driver.",
            labels: vec![("driver", driver.to_owned())],
            value: full_nodes,
        });
    }
}
