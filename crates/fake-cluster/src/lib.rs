//! A Kubernetes cluster in memory, for simulations and tests.
//!
//! [`ApiServer`] stores objects and carries out the engine's decisions. Tests of the engine use it alone, and play
//! the rest by hand. [`FakeCluster`] joins it to an engine and to stand-ins for Kubernetes' controllers.

#[macro_use]
mod server;

mod cluster;
mod controllers;
mod pods;
mod requests;
mod waiting;

pub use cluster::{Eviction, FakeCluster, Restless};
pub use controllers::{VOLUME_ANNOTATIONS, default_storage_class, effective_limits};
pub use pods::replacement;
pub use server::{ApiServer, Update, key, uid};
pub use waiting::Waiting;
