//! Finding nodes: for one task, and for all of a claimant at once.

mod claimant;
mod confinement;
mod failure;
mod fit;
mod fit_errors;
mod layout;
mod pending_tasks;
mod placer;
mod room_maker;
mod selection;

pub(crate) use claimant::Claimant;
pub use failure::Obstacle;
pub(crate) use failure::{Effort, PlacementFailure, Sharing};
pub use fit_errors::{FitErrors, NearMiss};
pub(crate) use placer::Placer;
pub(crate) use room_maker::{Cost, RoomMaker};
pub(crate) use selection::{Turn, Turns};
