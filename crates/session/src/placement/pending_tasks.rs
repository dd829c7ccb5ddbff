//! A job's waiting tasks in task order. It borrows nothing, so tasks may be placed between two steps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound;

use basalt_model::{Job, TaskClass, TaskId, Turn};

/// The next task of each class.
pub(crate) struct PendingTasks {
    heads: BinaryHeap<Reverse<(Reverse<i32>, Turn, TaskClass)>>,
    /// The task that was handed out last, whose successor is not among the heads yet.
    last: Option<(Turn, TaskClass)>,
}

impl PendingTasks {
    pub(crate) fn of(job: &Job) -> Self {
        let heads =
            job.waiting.iter().filter_map(|(class, turns)| Some(Reverse((class.priority, *turns.first()?, *class))));
        Self { heads: heads.collect(), last: None }
    }

    pub(crate) fn next(&mut self, job: &Job) -> Option<TaskId> {
        loop {
            if let Some((turn, class)) = self.last.take() {
                let later = job
                    .waiting
                    .get(&class)
                    .and_then(|turns| turns.range((Bound::Excluded(turn), Bound::Unbounded)).next());
                self.heads.extend(later.map(|next| Reverse((class.priority, *next, class))));
            }
            let Reverse((_, turn, class)) = self.heads.pop()?;
            self.last = Some((turn, class));
            if job.waiting.get(&class).is_some_and(|turns| turns.contains(&turn)) {
                return Some(turn.task);
            }
        }
    }

    /// Passes over the rest of the class of the last task.
    pub(crate) fn skip_class(&mut self) {
        self.last = None;
    }
}
