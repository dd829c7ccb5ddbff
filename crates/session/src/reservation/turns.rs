//! A job that starts on its reservation may be far above its queue's share. If it could be reclaimed at once, even before
//! its bind, it would never get its turn.

use std::time::Duration;

use basalt_model::{JobId, Model, TaskId};
use rustc_hash::FxHashMap;

/// The longest that a turn keeps the owner of a share waiting.
const LONGEST_TURN: Duration = Duration::from_secs(4 * 3600);

/// For each job that has or has used a reservation, how long its run is safe from reclaim.
#[derive(Clone, Default)]
pub(crate) struct EarnedTurns(FxHashMap<JobId, Duration>);

impl EarnedTurns {
    pub(crate) fn earn(&mut self, job: JobId, waited: Duration) {
        self.0.insert(job, waited.min(LONGEST_TURN));
    }

    pub(crate) fn of(&self, job: JobId) -> Option<Duration> {
        self.0.get(&job).copied()
    }

    pub(crate) fn forget(&mut self, job: JobId) {
        self.0.remove(&job);
    }

    /// Whether the placed task is part of a minimum that is taking its turn.
    pub(crate) fn covers(&self, model: &Model, task: TaskId) -> bool {
        let job = model.tasks[task].job.filter(|job| self.0.contains_key(job)).map(|job| &model.jobs[job]);
        job.is_some_and(|job| job.counts.placed() <= job.spec.min_member && !job.is_broken())
    }
}
