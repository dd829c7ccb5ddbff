//! Dynamic Resource Allocation.
//!
//! The `inventory` knows which devices exist and the `ledger` which claim has each. A `demand` is what one pod still
//! needs of them, the `sieve` finds its candidates on a node, and `search` chooses among them. `writes` makes the
//! stored claims follow the plan.

mod allocation;
mod capacity;
mod cards;
mod claim;
mod counters;
mod demand;
mod device;
mod inventory;
mod ledger;
mod needs;
mod occupancy;
mod packing;
mod plugin;
mod search;
mod selector;
mod shares;
mod sieve;
mod taints;
mod writes;

use basalt_api::{Kind, Right};
use basalt_session::Registration;

pub use taints::DEVICE_TAINT_RULE;

const NAME: &str = "dynamicresources";
const KINDS: &[Kind] = &[Kind::DeviceClass, Kind::ResourceSlice, Kind::ResourceClaim, DEVICE_TAINT_RULE];

pub const PLUGINS: &[Registration] = &[Registration {
    implied_by: Some(("predicates", "predicate.DynamicResourceAllocationEnable")),
    reads: KINDS,
    writes: &[
        Right::to("patch", Kind::ResourceClaim),
        Right::to("patch", Kind::ResourceClaim).on("status"),
        Right::to("patch", Kind::ResourceClaim).on("binding"),
    ],
    serves: &[basalt_session::Demand::ResourceClaims],
    ..Registration::new(&[NAME], plugin::build)
}];
