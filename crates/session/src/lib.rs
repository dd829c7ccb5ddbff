//! The plugin interface, the undo log and the actions.

#![allow(dead_code)]

mod domain;
mod outbox;
mod plugin;
mod probe;
mod verdict;

use std::time::Duration;

pub use domain::{Domain, DomainQuery, NodeSet};
pub use outbox::Outbox;
pub use plugin::*;
pub use probe::{Probe, Probes, Role, Scoring};
pub use verdict::{Cause, Horizon, Limit, Reason, Topic, Verdict};

/// How long a plan waits for a pod that is past its grace period, or for what a departed pod left behind.
pub const RELEASE_PATIENCE: Duration = Duration::from_secs(180);
