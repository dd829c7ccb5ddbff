//! Finding nodes: for one task, and for all of a claimant at once.

mod chart;
mod claimant;
mod confinement;
mod fit;
mod ladder;
mod lines;
mod lineup;
mod miss;
mod placer;
mod ranking;
mod selection;

pub(crate) use claimant::Claimant;
pub(crate) use fit::{Witnesses, judge};
pub(crate) use lineup::Lineup;
pub(crate) use miss::{Miss, Sharing};
pub(crate) use placer::Placer;
pub(crate) use ranking::{Rankings, in_scope};
pub(crate) use selection::{Turn, Turns};
