//! Jobs that wait: when they are tried again, in what order, and what they are told.

mod agenda;
mod backlog;
mod diagnosis;
mod fit_errors;
mod reporter;
mod wake_conditions;

pub(crate) use agenda::{Agenda, OrderKey};
pub(crate) use backlog::{Backlog, CohortId};
pub(crate) use diagnosis::Diagnosis;
pub use diagnosis::Explanation;
pub use fit_errors::{FitErrors, NearMiss, Obstacle};
pub(crate) use reporter::{Reporter, set_condition};
pub(crate) use wake_conditions::WakeConditions;
