//! Elastic quotas: a guaranteed min, borrowing up to max, and giving back.
//!
//! The `catalog` holds what the objects say, the `tree` how they fit together, the ledger what the pods add up to, and
//! the `runtime` what follows from those. Admission, eviction and reports only read them.

mod books;
mod catalog;
mod evict;
mod phases;
mod plugin;
mod pools;
mod remarks;
mod report;
mod revoke;
mod runtime;
mod settings;
mod spec;
mod split;
mod status;
mod tree;

use basalt_api::{Kind, Right};
use basalt_session::Registration;

pub use crate::pools::PROFILE;

const NAME: &str = "elasticquota";

pub const PLUGINS: &[Registration] = &[Registration {
    requires: &[Kind::ElasticQuota, Kind::NamespaceQuota],
    reads: &[PROFILE],
    reads_policy: true,
    writes: &[Right::to("patch", Kind::ElasticQuota), Right::to("patch", Kind::NamespaceQuota).on("status")],
    annotations: &[spec::key!("*")],
    ..Registration::new(&[NAME, "ElasticQuota"], plugin::build)
}];
