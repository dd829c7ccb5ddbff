//! Says why a job waits, and finds changes that start it.
//!
//! Everything is learnt by running the engine on a copy of the cluster. `remedies` only guesses at cures, and `search`
//! keeps those with which a fresh engine starts the job.

mod answer;
mod eviction;
mod forecast;
mod goal;
mod inquiry;
mod remedies;
mod search;
mod situation;
mod subject;
mod text;

pub use answer::*;
use basalt_terminal::printable;
pub use inquiry::explain;
pub use situation::{Change, Situation};
pub use subject::Subject;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", printable(.0))]
    NotFound(String),
    #[error(transparent)]
    Simulation(#[from] basalt_simulator::Error),
}
