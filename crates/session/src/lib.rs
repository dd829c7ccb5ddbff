//! The plugin interface, the undo log and the actions.
//!
//! [`Scheduler`] runs the actions on a session: the model, the plugins that follow it, and the undo log.

mod actions;
mod backoff;
mod domain;
mod holds;
mod inspection;
mod intake;
mod outbox;
mod placement;
mod plugin;
mod probe;
mod reservation;
mod roster;
mod scheduler;
mod session;
mod verdict;
mod victims;
mod waiting;

use std::time::Duration;

pub use actions::{Action, Options};
pub use domain::{Domain, DomainQuery, NodeSet};
pub use inspection::Rehearsal;
pub use outbox::Outbox;
pub use plugin::*;
pub use probe::{Probe, Probes, Role, Scoring};
pub use roster::Member;
pub use scheduler::{Scheduler, Stage};
pub use verdict::{Cause, Horizon, Limit, Reason, Topic, Verdict};
pub use waiting::{Census, Explanation, NearMiss, Obstacle};

/// How long a plan waits for a pod that is past its grace period, or for what a departed pod left behind.
pub const RELEASE_PATIENCE: Duration = Duration::from_secs(180);

/// The `plugin` of the reasons that the session gives itself.
const CORE: &str = "core";
