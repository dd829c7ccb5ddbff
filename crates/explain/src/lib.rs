//! Asks the engine about a cluster: who waits, why, until when, and what would change that.
//!
//! A [`Situation`] is the cluster as it was read, and a [`Sandbox`] an engine that knows it. Every answer comes from
//! running a fork of that engine. `remedies` only guesses at cures, and `search` keeps those that start the job.

mod answer;
mod blockers;
mod change;
mod error;
mod eviction;
mod forecast;
mod goal;
mod inquiry;
mod new_nodes;
mod outlook;
mod owners;
mod past_use;
mod redaction;
mod remedies;
mod sandbox;
mod search;
mod situation;
mod subject;
mod text;
mod volumes;
mod what_if;

pub use answer::*;
pub use change::Change;
pub use error::Error;
pub use forecast::{Forecast, ForecastEviction, forecast};
pub use inquiry::explain;
pub use outlook::{Outlook, outlook};
pub use past_use::{PastUse, USUAL_PERIOD};
pub use redaction::redacted;
pub use sandbox::Sandbox;
pub use situation::{PolicyText, Sight, Situation};
pub use subject::Subject;
pub use what_if::{Comparison, Difference, MOST_NEW_NODES, MOST_NEW_PODS, NewNodes, Proposal, QueueEdit, what_if};
