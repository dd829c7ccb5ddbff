//! The actions. Each picks a job, tries it, and commits or leaves no trace. None names a plugin.

mod allocate;
mod enqueue;
mod evict;
mod repair;
mod reserve;
mod revoke;

use std::time::Duration;

pub(crate) use allocate::allocate;
use basalt_api::EvictionCause;
pub(crate) use enqueue::{admit, eligibility, enqueue};
pub(crate) use evict::Evictor;
pub(crate) use repair::Repairs;
pub(crate) use reserve::Reserver;
pub(crate) use revoke::revoke;

/// `Enqueue`, `Allocate` and `Backfill` are steps of one pass in job order, wherever the policy lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Enqueue,
    Allocate,
    Backfill,
    Preempt,
    Reclaim,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Enqueue => "enqueue",
            Self::Allocate => "allocate",
            Self::Backfill => "backfill",
            Self::Preempt => "preempt",
            Self::Reclaim => "reclaim",
        }
    }

    pub(crate) fn cause(self) -> Option<EvictionCause> {
        match self {
            Self::Preempt => Some(EvictionCause::Preempt),
            Self::Reclaim => Some(EvictionCause::Reclaim),
            Self::Enqueue | Self::Allocate | Self::Backfill => None,
        }
    }
}

#[derive(Clone)]
pub struct Options {
    /// All plugins, in the policy or not.
    pub registry: Vec<&'static crate::Registration>,
    /// Each at most once.
    pub actions: Vec<Action>,
    /// The actions that have `allowWholeBundle: false`.
    pub spares_gangs: Vec<Action>,
    pub gang_repair_timeout: Duration,
}

impl Options {
    pub(crate) fn has(&self, action: Action) -> bool {
        self.actions.contains(&action)
    }

    /// Whether a gang may be evicted whole under all of these causes.
    pub(crate) fn evicts_gangs(&self, causes: &[EvictionCause]) -> bool {
        !self.spares_gangs.iter().filter_map(|action| action.cause()).any(|cause| causes.contains(&cause))
    }
}
