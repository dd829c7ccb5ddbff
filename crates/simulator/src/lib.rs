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

pub use cluster::{Cluster, Eviction, Waiting};
pub use command::{Simulate, default_scheduler_names, read_policy};
pub use error::Error;
pub use manifests::{Manifests, latest_time, read_manifests};
pub use report::{columns, printable};
