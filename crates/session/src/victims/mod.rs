//! The one search for room that is taken: by victims for eviction, by pods' ends for reservations.

mod candidates;
mod pace;
mod plan;
mod policy;
mod rules;
mod search;
mod sparing;
mod survey;

pub(crate) use candidates::Protections;
pub(crate) use pace::Pace;
pub(crate) use plan::Plan;
pub(crate) use policy::{EvictionPolicy, Purpose};
pub(crate) use rules::{Endings, Rules};
pub(crate) use search::Search;
pub(crate) use sparing::spare;
