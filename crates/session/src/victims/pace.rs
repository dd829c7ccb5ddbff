//! When a search gives way.

use crate::session::Session;

/// So many of the session's steps cost as much as one change of a node.
const STEPS_PER_CHANGE: usize = 4;
const CHANGES_PER_TASK: u64 = 40;

/// It counts changes of nodes and not time, so that the engine stays deterministic.
#[derive(Clone, Copy)]
pub(crate) enum Pace<'a> {
    Unbroken,
    /// The search fails once the node clock has passed this.
    Until(u64),
    /// It has done so. Whatever it then returns must be undone.
    Stopped,
    /// The search has the session to itself, and calls `pause` after each slice of its work.
    Sliced {
        pause: &'a dyn Fn(),
        slice: u64,
        paused_at: u64,
    },
}

impl<'a> Pace<'a> {
    pub(crate) fn sliced(session: &Session, slice: u64, pause: &'a dyn Fn()) -> Self {
        Self::Sliced { pause, slice, paused_at: work(session) }
    }

    /// Takes what so many tasks are likely to need off the allowance, so that a huge gang does not search in vain first.
    pub(crate) fn expect(&mut self, tasks: usize) {
        if let Self::Until(limit) = self {
            *limit = limit.saturating_sub((tasks as u64).saturating_sub(1) * CHANGES_PER_TASK);
        }
    }

    /// Call it between any two steps of a search.
    pub(crate) fn must_stop(&mut self, session: &Session) -> bool {
        match self {
            Self::Until(limit) if session.model.node_clock() > *limit => *self = Self::Stopped,
            Self::Sliced { pause, slice, paused_at } if work(session) > *paused_at + *slice => {
                *paused_at = work(session);
                pause();
            }
            _ => {}
        }
        self.has_stopped()
    }

    pub(crate) fn has_stopped(self) -> bool {
        matches!(self, Self::Stopped)
    }
}

fn work(session: &Session) -> u64 {
    session.model.node_clock() + (session.steps / STEPS_PER_CHANGE) as u64
}
