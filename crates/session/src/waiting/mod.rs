//! Jobs that wait: when they are tried again, in what order, and what they are told.

mod agenda;
mod backlog;
mod diagnosis;
mod outlook;
mod reporter;
mod wake_conditions;

pub(crate) use agenda::{Agenda, OrderKey};
pub(crate) use backlog::Backlog;
pub(crate) use diagnosis::Diagnosis;
pub use diagnosis::Explanation;
pub(crate) use outlook::Outlook;
pub(crate) use reporter::{Reporter, Telling};
pub(crate) use wake_conditions::{CohortId, WakeConditions};
