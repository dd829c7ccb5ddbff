//! The search that the jobs of a pass hand on to each other.

use basalt_api::EvictionCause;

use crate::placement::Sharing;
use crate::victims::{Pace, Rules, Search};
use crate::waiting::CohortId;

pub(super) struct SharedSearch {
    pub(super) search: Search<'static>,
    /// The last job's cohort and priority.
    last_user: Option<(CohortId, i32)>,
    /// Whether it learnt what it knows for another cohort, or in an earlier cycle.
    is_inherited: bool,
    has_won: bool,
}

impl Default for SharedSearch {
    fn default() -> Self {
        Self { search: Search::new(Rules::Nobody), last_user: None, is_inherited: false, has_won: false }
    }
}

impl SharedSearch {
    /// The members of a cohort have the same rights, so they share what is known of the nodes. What an extensive search has
    /// learnt is a good guide for the next queue too, but it may not be why that one fails.
    pub(super) fn claim(
        &mut self,
        user: (CohortId, i32),
        cause: EvictionCause,
        mut claim: impl FnMut(&mut Search) -> Result<(), Sharing>,
    ) -> Result<(), Sharing> {
        if self.last_user != Some(user) {
            let is_peer = cause == EvictionCause::Reclaim && self.last_user.is_some_and(|(_, other)| other == user.1);
            if is_peer && self.is_worth_keeping() {
                self.is_inherited = true;
            } else {
                *self = Self::default();
            }
        }
        self.search.pace = Pace::Unbroken;
        let knew_much = self.search.is_extensive();
        let mut outcome = claim(&mut self.search);
        // Checking what others have learnt can also cost more than looking afresh.
        let may_be_misled = if self.search.pace.has_stopped() { knew_much } else { self.is_inherited };
        if outcome.is_err() && may_be_misled {
            *self = Self::default();
            outcome = claim(&mut self.search);
        }
        (self.last_user, self.has_won) = (Some(user), outcome.is_ok());
        outcome
    }

    fn is_worth_keeping(&self) -> bool {
        self.has_won && self.search.is_extensive()
    }

    /// For a pass that goes on in the next cycle.
    pub(super) fn put_aside(mut self) -> Self {
        self.search.outlast_cycle();
        if self.is_worth_keeping() { Self { is_inherited: true, ..self } } else { Self::default() }
    }
}
