//! Dynamic Resource Allocation.
//!
//! The `inventory` knows which devices exist and the `ledger` which claim has each. A `demand` is what one pod still
//! needs of them, and `search` meets it on a node. `writes` makes the stored claims follow the plan.

mod allocation;
mod claim;
mod demand;
mod inventory;
mod ledger;
mod needs;
mod packing;
mod plugin;
mod search;
mod selector;
mod shares;
mod writes;

use basalt_api::{Kind, Right};
use basalt_session::Registration;

const NAME: &str = "dynamicresources";

pub const PLUGINS: &[Registration] = &[Registration {
    implied_by: Some(("predicates", "predicate.DynamicResourceAllocationEnable")),
    reads: &[Kind::DeviceClass, Kind::ResourceSlice, Kind::ResourceClaim],
    writes: &[
        Right::to("patch", Kind::ResourceClaim),
        Right::to("patch", Kind::ResourceClaim).on("status"),
        Right::to("patch", Kind::ResourceClaim).on("binding"),
    ],
    serves: &[basalt_session::Demand::ResourceClaims],
    ..Registration::new(&[NAME], plugin::build)
}];
