//! What an action works on, and how much work a cycle may do.

use std::time::Duration;

use crate::holds::Holds;
use crate::long_search::LongSearches;
use crate::options::Options;
use crate::session::Session;
use crate::waiting::{Backlog, Reporter};

/// Once a cycle's searches have taken so many steps, the others wait for the next cycle, and binds go out meanwhile.
pub(crate) const STEPS_PER_CYCLE: usize = 100_000;

/// How long to wait before a search is repeated: a second, and longer after a costly one.
pub(crate) fn pause_after(steps: usize) -> Duration {
    Duration::from_secs(1) + Duration::from_micros(20) * steps.min(10 * STEPS_PER_CYCLE) as u32
}

pub(crate) struct Cycle {
    pub(crate) session: Session,
    pub(crate) options: Options,
    pub(crate) backlog: Backlog,
    pub(crate) holds: Holds,
    pub(crate) long_searches: LongSearches,
    pub(crate) reporter: Reporter,
    /// Rises, between two actions, if anything has happened that could change an answer.
    pub(crate) version: u64,
}

impl Cycle {
    /// Whether one job's search or its evictions are spread over several cycles. Other searches wait for their end.
    pub(crate) fn is_making_room(&self) -> bool {
        self.long_searches.job().is_some() || self.holds.have_victims_left()
    }
}

/// It counts steps and not time, so that the engine stays deterministic.
pub(crate) struct Budget {
    last_step: usize,
    last_change: u64,
}

impl Budget {
    pub(crate) fn of_one_cycle(session: &Session) -> Self {
        Self { last_step: session.steps + STEPS_PER_CYCLE, last_change: u64::MAX }
    }

    /// It is also spent once nodes have changed so many more times.
    pub(crate) fn with_changes(&self, session: &Session, changes: u64) -> Self {
        Self { last_change: session.model.node_clock().saturating_add(changes), ..*self }
    }

    pub(crate) fn is_spent(&self, session: &Session) -> bool {
        session.steps >= self.last_step || session.model.node_clock() > self.last_change
    }
}
