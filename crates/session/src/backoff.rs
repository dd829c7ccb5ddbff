//! Tasks that sit out after a failed bind or provisioning, for twice as long each time.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::Time;
use basalt_model::{JobId, State, TaskId};
use rustc_hash::FxHashMap;

use crate::session::Session;

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Backoffs {
    due: BTreeSet<(Time, TaskId)>,
    failures: FxHashMap<TaskId, u32>,
}

impl Backoffs {
    /// The task must be waiting.
    pub(crate) fn begin(&mut self, session: &mut Session, task: TaskId) {
        let failures = self.failures.entry(task).or_default();
        self.due.insert((session.model.now + FIRST.saturating_mul(1 << (*failures).min(16)).min(LONGEST), task));
        *failures = failures.saturating_add(1);
        session.model.set_state(task, State::BackingOff, &mut session.framework);
    }

    pub(crate) fn forget(&mut self, task: TaskId) {
        self.failures.remove(&task);
    }

    pub(crate) fn next_wake(&self) -> Option<Time> {
        self.due.first().map(|(due, _)| *due)
    }

    /// Lets the tasks whose time is up wait again, and returns their jobs.
    pub(crate) fn end_due(&mut self, session: &mut Session) -> Vec<JobId> {
        let mut jobs = Vec::new();
        while self.next_wake().is_some_and(|due| due <= session.model.now)
            && let Some((_, id)) = self.due.pop_first()
        {
            if let Some(task) = session.model.tasks.get(id).filter(|task| task.state == State::BackingOff) {
                jobs.extend(task.job);
                session.model.set_state(id, State::Pending, &mut session.framework);
            }
        }
        jobs
    }
}
