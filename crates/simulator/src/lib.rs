//! Drives the engine from files, with a virtual clock.
//!
//! `manifests` stands in for the API server's admission, and `cluster` for its store and for Kubernetes' controllers.
//! `replay` moves the clock. `report` and `html` show what came of it.

mod cluster;
mod command;
mod error;
mod html;
mod manifests;
mod replay;
mod report;
mod scope;

pub use cluster::{Cluster, Eviction, Waiting};
pub use command::{Output, Simulate, read_policy};
pub use error::Error;
pub use manifests::{Manifests, default_storage_class, latest_time, read_manifests};
pub use scope::{Scope, default_scheduler_names};
