//! Places jobs inside the HyperNode tree.

mod arrivals;
mod declared;
mod labelled;
mod occupancy;
mod packing;
mod plugin;
mod report;
mod room;
mod search;
mod spill;
mod tree;

use basalt_api::Kind;
use basalt_session::Registration;

use crate::plugin::NetworkTopology;
use crate::search::NAME;

pub const PLUGINS: &[Registration] = &[Registration {
    reads: &[Kind::HyperNode],
    annotations: &[declared::UNSCHEDULABLE],
    ..Registration::new(&[NAME, "network-topology-aware"], NetworkTopology::build)
}];
