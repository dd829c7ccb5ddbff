//! The plugin interface, the undo log and the actions.
//!
//! [`Scheduler`] runs the actions on a session: the model, the plugins that follow it, and the undo log.

// The `plugin!` macro names this crate in the same way inside and outside it.
extern crate self as basalt_session;

mod actions;
mod backoff;
mod domain;
mod framework;
mod holds;
mod inspection;
mod intake;
mod outbox;
mod placement;
mod plugin;
mod probe;
mod reservation;
mod scheduler;
mod session;
mod verdict;
mod victims;
mod waiting;

pub use actions::{Action, Options};
pub use domain::{Domain, DomainQuery, NodeSet};
pub use framework::LoadedPlugin;
pub use inspection::Rehearsal;
pub use outbox::Outbox;
pub use plugin::*;
pub use probe::{Probe, Probes, Role, Scoring};
pub use scheduler::{Scheduler, Stage};
use verdict::CORE;
pub use verdict::{Cause, Horizon, Limit, QueueingHint, RELEASE_PATIENCE, Reason, Verdict};
pub use waiting::{Explanation, FitErrors, NearMiss, Obstacle};
