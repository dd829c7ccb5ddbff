//! A job's waiting tasks in task order. It borrows nothing, so tasks may be placed between two steps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound;

use basalt_model::{Job, Lot, TaskId, Turn};

/// The next task of each lot.
pub(crate) struct Lineup {
    heads: BinaryHeap<Reverse<(Reverse<i32>, Turn, Lot)>>,
    /// The task that was handed out last, whose successor is not among the heads yet.
    last: Option<(Turn, Lot)>,
}

impl Lineup {
    pub(crate) fn of(job: &Job) -> Self {
        let heads = job.waiting.iter().filter_map(|(lot, turns)| Some(Reverse((lot.priority, *turns.first()?, *lot))));
        Self { heads: heads.collect(), last: None }
    }

    pub(crate) fn next(&mut self, job: &Job) -> Option<TaskId> {
        loop {
            if let Some((turn, lot)) = self.last.take() {
                let later = job
                    .waiting
                    .get(&lot)
                    .and_then(|turns| turns.range((Bound::Excluded(turn), Bound::Unbounded)).next());
                self.heads.extend(later.map(|next| Reverse((lot.priority, *next, lot))));
            }
            let Reverse((_, turn, lot)) = self.heads.pop()?;
            self.last = Some((turn, lot));
            if job.waiting.get(&lot).is_some_and(|turns| turns.contains(&turn)) {
                return Some(turn.task);
            }
        }
    }

    /// Passes over the rest of the lot of the last task.
    pub(crate) fn skip_lot(&mut self) {
        self.last = None;
    }
}
