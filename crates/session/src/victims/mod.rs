//! The one search for room that is taken: by victims for preempt and reclaim, by pods' ends for reservations.

mod plan;
mod rules;
mod search;
mod sparing;
mod survey;

pub(crate) use rules::{Cost, EvictionPolicy, Refusal, Rules, never_ends};
pub(crate) use search::{REST_PER_WORK, Search, WORK_PER_CYCLE, pause_after};
pub(crate) use sparing::spare;
pub(crate) use survey::VictimBounds;
