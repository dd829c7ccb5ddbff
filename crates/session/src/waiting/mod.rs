//! Jobs that wait: when they are tried again, in what order, and what they are told.

mod agenda;
mod backlog;
mod block;
mod census;
mod diagnosis;
mod reporter;

pub(crate) use agenda::{Agenda, OrderKey};
pub(crate) use backlog::{Backlog, CohortId};
pub(crate) use block::Block;
pub use census::{Census, NearMiss, Obstacle};
pub(crate) use diagnosis::Diagnosis;
pub use diagnosis::Explanation;
pub(crate) use reporter::{Reporter, say};
