//! `reclaim`: evicts from the queues and quotas that hold what the claimant's is owed.

use basalt_api::{Arguments, EvictionCause, PolicyError, Time};

use super::action::Action;
use super::victim_pass::{self, VictimPass};
use crate::cycle::{Budget, Cycle};
use crate::options::Options;

const RATIO: &str = "maxLostWorkRatio";

#[derive(Default)]
pub(super) struct Reclaim(VictimPass);

pub(super) fn configure(arguments: &Arguments, options: &mut Options) -> Result<(), PolicyError> {
    options.max_lost_work_ratio = arguments.float(RATIO, options.max_lost_work_ratio)?;
    if !(1.0..).contains(&options.max_lost_work_ratio) {
        return Err(arguments.problem(RATIO, format!("{RATIO} must be at least 1")));
    }
    victim_pass::configure(EvictionCause::Reclaim, arguments, options)
}

impl Action for Reclaim {
    fn run(&mut self, cycle: &mut Cycle, budget: &mut Budget) {
        self.0.evict_by_right(cycle, budget, EvictionCause::Reclaim);
    }

    fn next_wake(&self, cycle: &Cycle) -> Option<Time> {
        self.0.next_wake(cycle)
    }
}
