//! Elastic quotas: a guaranteed min, borrowing up to max, and giving back.
//!
//! The `tree` holds what the objects say, the `ledger` what the pods add up to, and the `runtime` what follows from
//! both. Admission, eviction and reports only read those three.

mod admit;
mod evict;
mod ledger;
mod plugin;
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

const NAME: &str = "elasticquota";

pub const PLUGINS: &[Registration] = &[Registration {
    requires: &[Kind::ElasticQuota, Kind::NamespaceQuota],
    writes: &[Right::to("patch", Kind::ElasticQuota), Right::to("patch", Kind::NamespaceQuota).on("status")],
    annotations: &[spec::key!("*")],
    ..Registration::new(&[NAME, "ElasticQuota"], plugin::build)
}];
