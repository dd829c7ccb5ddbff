//! The interface of an action.

use basalt_api::Time;

use crate::cycle::{Budget, Cycle};
use crate::framework::Note;

#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub(crate) trait Action {
    /// Runs once a cycle, and leaves no statement open. Once the budget is spent it starts no further search.
    fn run(&mut self, cycle: &mut Cycle, budget: &mut Budget);

    /// When it has work to do if nothing else happens.
    fn next_wake(&self, cycle: &Cycle) -> Option<Time> {
        None
    }

    /// Hears of a change, once the model has taken it in.
    fn notice(&mut self, cycle: &Cycle, note: Note) {}
}
