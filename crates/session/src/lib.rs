//! The plugin interface, the undo log and the actions.
//!
//! [`Scheduler`] runs the actions on a session: the model, the plugins that follow it, and the undo log.
//! A module imports only from its own group below and from the groups before it.

// The `plugin!` macro names this crate in the same way inside and outside it.
extern crate self as basalt_session;

// What plugins see.
mod domain;
mod outbox;
mod plugin;
mod probe;
mod verdict;

// The session's parts.
mod earmarks;
mod framework;
mod options;
mod ranking;
mod reach;
mod reservation;
mod victim_bounds;

// The session, and planning on it.
mod admission;
mod eviction;
mod placement;
mod session;
mod statement;
mod victims;

// What lasts from cycle to cycle.
mod backoff;
mod cycle;
mod holds;
mod long_search;
mod waiting;

// What runs.
mod actions;
mod idle;
mod scheduler;

pub use actions::{ACTIONS, ActionRegistration};
pub use domain::{Domain, DomainQuery, NodeSet};
pub use framework::LoadedPlugin;
pub use options::Options;
pub use outbox::Outbox;
pub use placement::{FitErrors, NearMiss, Obstacle};
pub use plugin::*;
pub use probe::{Probe, Probes, Role, Scoring};
pub use scheduler::{Scheduler, Stage};
use verdict::CORE;
pub use verdict::{Cause, Horizon, Limit, QueueingHint, RELEASE_PATIENCE, Reason, Verdict};
pub use victim_bounds::{is_out_of_proportion, loss};
pub use waiting::Explanation;
