//! Where a command gets its cluster, and the policy under which to look at it.

mod cluster;
mod inquiry;
mod mirror;
mod scope;
mod setup;

pub(crate) use cluster::ClusterFlags;
pub(crate) use inquiry::{Inquiry, Reading, Source};
pub(crate) use scope::ScopeFlags;
pub(crate) use setup::{Provenance, Setup, describe, read_policy};
