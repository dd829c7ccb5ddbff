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

use basalt_session::Registration;

const NAME: &str = "dynamicresources";

pub const PLUGINS: &[Registration] = &[Registration {
    names: &[NAME],
    implied_by: Some(("predicates", "predicate.DynamicResourceAllocationEnable")),
    build: plugin::build,
}];
