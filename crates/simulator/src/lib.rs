//! `basalt simulate`: runs the engine on manifests in a fake cluster, with a virtual clock.
//!
//! `settle` lets one moment come to rest, and `replay` moves the clock. `report` and `html` show what came of it.

mod error;
mod flags;
mod html;
mod replay;
mod report;
mod settle;
mod simulation;
mod stages;

pub use error::Error;
pub use flags::Simulation;
pub use simulation::Streams;
