//! `preempt`: evicts less important jobs of the claimant's own queue.

use basalt_api::{Arguments, EvictionCause, PolicyError, Time};

use super::action::Action;
use super::victim_pass::{self, VictimPass};
use crate::cycle::{Budget, Cycle};
use crate::options::Options;

#[derive(Default)]
pub(super) struct Preempt(VictimPass);

pub(super) fn configure(arguments: &Arguments, options: &mut Options) -> Result<(), PolicyError> {
    victim_pass::configure(EvictionCause::Preempt, arguments, options)
}

impl Action for Preempt {
    fn run(&mut self, cycle: &mut Cycle, budget: &mut Budget) {
        self.0.evict_by_right(cycle, budget, EvictionCause::Preempt);
    }

    fn next_wake(&self, cycle: &Cycle) -> Option<Time> {
        self.0.next_wake(cycle)
    }
}
