//! Who may use reserved room until it is needed, and who has outstayed that.

use std::time::Duration;

use basalt_api::Time;
use basalt_model::{JobId, Model, Task, TaskId, fingerprint};

use super::timing::{Stay, Timing, grade};
use super::{Footing, Reservation, Reservations};
use crate::framework::Framework;

impl Reservation {
    /// Whether the waiting task would be gone by the start.
    pub(super) fn may_backfill(&self, timing: Timing<'_>, task: &Task) -> bool {
        let end = || Some(timing.model.now + timing.stay(task, self.footing)?.length());
        self.start.is_some_and(|start| end().is_some_and(|end| end <= start))
    }

    /// Whether the task, which holds room, will still be there at the start.
    pub(super) fn outlasts(&self, timing: Timing<'_>, task: TaskId) -> bool {
        let end = || timing.end(&timing.model.tasks[task], self.footing);
        !self.awaited.contains(&task) && self.start.is_none_or(|start| end().is_none_or(|end| end > start))
    }

    /// Tasks of one grade backfill alike, unless the start falls among their ends. They are then told apart for that
    /// start alone: when either changes, a cohort's first member falls asleep in another, and so the rest are tried.
    fn backfill_class(&self, timing: Timing<'_>, task: &Task) -> Option<u64> {
        let (model, now) = (timing.model, timing.model.now);
        let declared = match timing.stay(task, self.footing)? {
            Stay::Guessed(length) => return Some(fingerprint(length)),
            Stay::Declared(length) => length,
        };
        // A Job's deadline stands still while the others move with the clock.
        let fixed_end = model.expected_end(task, Time::MAX).filter(|end| *end != Time::MAX);
        let (shortest, longest) = grade(declared);
        let dividing = self.start.filter(|start| (now + shortest..now + longest).contains(start));
        Some(fingerprint((longest, fixed_end, dividing.map(|start| (start, now + declared <= start)))))
    }
}

impl Reservations {
    /// Equal for waiting tasks that the reservations treat alike.
    pub(crate) fn backfill_class(&self, model: &Model, framework: &Framework, task: TaskId) -> u64 {
        let (timing, task) = (Timing { model, framework }, &model.tasks[task]);
        let binding = self.all.iter().filter(|reservation| task.job.is_some_and(|job| reservation.binds(model, job)));
        binding.fold(0, |class, reservation| fingerprint((class, reservation.backfill_class(timing, task))))
    }

    /// Whether the task entered the job's firmly reserved room, and has outlived the run time that it declared.
    pub(crate) fn is_overrun(&self, model: &Model, job: JobId, task: TaskId) -> bool {
        let Some(Reservation { footing: Footing::Firm { since }, room, .. }) = self.of(job) else { return false };
        let task = &model.tasks[task];
        // Start times have whole seconds.
        let entered = task.running_since().filter(|started| *started + Duration::from_secs(1) > *since);
        task.assigned.is_some_and(|node| room.contains_key(&node))
            && entered
                .zip(task.template.expected_runtime)
                .is_some_and(|(started, runtime)| started + runtime < model.now)
    }

    pub(crate) fn has_overruns(&self, model: &Model, job: JobId) -> bool {
        self.of(job).filter(|reservation| reservation.footing != Footing::Tentative).is_some_and(|reservation| {
            let nodes = reservation.room.keys().filter_map(|node| model.nodes.get(*node));
            nodes.flat_map(|node| &node.tasks).any(|task| self.is_overrun(model, job, *task))
        })
    }
}
