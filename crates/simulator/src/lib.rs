//! `basalt simulate`: runs the engine on manifests in a fake cluster, with a virtual clock.
//!
//! `settle` lets one moment come to rest, and `replay` moves the clock. `report` and `html` show what came of it.

mod command;
mod error;
mod flags;
mod html;
mod replay;
mod report;
mod scope;
mod settle;
mod simulation;
mod stages;

pub use basalt_fake_cluster::{Eviction, FakeCluster as Cluster, Waiting, default_storage_class};
pub use basalt_manifests::{Manifests, latest_time};
pub use command::{Output, Simulate, read_manifests, read_policy};
pub use error::Error;
pub use flags::Simulation;
pub use scope::{Scope, default_scheduler_names};
pub use simulation::Streams;
