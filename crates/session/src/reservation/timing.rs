//! When pods end: as they declare, and as the plugins guess.

use std::time::Duration;

use basalt_api::Time;
use basalt_model::{Model, Task, TaskId};

use super::Footing;
use crate::framework::Framework;

/// Run times are told apart to within a fifth, so that jobs of many lengths make few cohorts.
const GRADES_PER_DOUBLING: f64 = 4.0;

#[derive(Clone, Copy)]
pub(crate) struct Timing<'a> {
    pub(crate) model: &'a Model,
    pub(crate) framework: &'a Framework,
}

/// The time's grade holds the times above the first bound, up to the second.
pub(super) fn grade(time: Duration) -> (Duration, Duration) {
    let grade = (time.as_secs_f64().max(1.0).log2() * GRADES_PER_DOUBLING).ceil();
    let bound = |grade: f64| Duration::try_from_secs_f64((grade / GRADES_PER_DOUBLING).exp2()).unwrap_or(Duration::MAX);
    (if grade > 0.0 { bound(grade - 1.0) } else { Duration::ZERO }, bound(grade))
}

/// When the bound task is expected to end.
pub(crate) fn predicted_end(model: &Model, framework: &Framework, task: TaskId) -> Option<Time> {
    let task = &model.tasks[task];
    task.running_since().filter(|_| !task.never_ends())?;
    Timing { model, framework }.likely_end(task)
}

impl Timing<'_> {
    fn start(&self, task: &Task) -> Time {
        task.running_since().unwrap_or(self.model.now)
    }

    /// By its deadlines, its annotation and its queue's limit. A task that is not bound is taken to start now.
    pub(crate) fn declared_end(&self, task: &Task) -> Option<Time> {
        let (start, job) = (self.start(task), task.job);
        let limits = self.framework.predictors().filter_map(|it| it.longest_run_time(self.model, job?));
        task.leaving.or_else(|| limits.map(|limit| start + limit).chain(self.model.expected_end(task, start)).min())
    }

    /// The plugins' guess. It may pass an annotation, which nothing enforces, but no deadline.
    fn guess(&self, task: &Task, declared: Option<Time>) -> Option<Time> {
        let (start, job) = (self.start(task), task.job.filter(|_| task.leaving.is_none())?);
        let guess = start + self.framework.predictors().find_map(|it| it.likely_run_time(job))?;
        let deadline = declared.filter(|end| task.template.expected_runtime != Some(end.since(start)));
        Some(deadline.map_or(guess, |deadline| deadline.min(guess)))
    }

    /// Of a task that holds room. Run times have long tails, so a pod that has outlived what was expected of it is
    /// taken to go on for as long again.
    pub(crate) fn likely_end(&self, task: &Task) -> Option<Time> {
        let (now, declared) = (self.model.now, self.declared_end(task));
        match (self.guess(task, declared), declared) {
            (None, _) => declared,
            (Some(guess), None) => Some(guess.max(now + now.since(self.start(task)))),
            (Some(guess), Some(_)) if guess > now => Some(guess),
            (Some(_), Some(declared)) => Some(declared.max(now + now.since(declared))),
        }
    }

    /// When a task that holds room ends, for a reservation on that footing.
    pub(crate) fn end(&self, task: &Task, footing: Footing) -> Option<Time> {
        match footing {
            Footing::Firm { .. } => self.declared_end(task),
            Footing::Tentative => {
                self.likely_end(task).or(Some(self.model.now + self.model.now.since(self.start(task))))
            }
        }
    }

    /// How long a waiting task would stay in reserved room, and whether that is a guess. A guess is rounded up to its
    /// grade. A firm reservation takes no guess for a promise, but doubts a promise that the guess belies.
    pub(super) fn stay(&self, task: &Task, footing: Footing) -> Option<Stay> {
        let (now, end) = (self.model.now, self.declared_end(task));
        let (declared, guess) = (end.map(|end| end.since(now)), self.guess(task, end).map(|end| end.since(now)));
        let rounded = guess.map(|guess| grade(guess).1);
        match (declared, footing) {
            _ if task.never_ends() && declared.is_none() => None,
            (None, Footing::Firm { .. }) => None,
            (None, Footing::Tentative) => rounded.map(Stay::Guessed),
            (Some(_), _) if guess > declared => rounded.map(Stay::Guessed),
            (Some(_), Footing::Tentative) if rounded.is_some() && rounded < declared => rounded.map(Stay::Guessed),
            (Some(declared), _) => Some(Stay::Declared(declared)),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Stay {
    Declared(Duration),
    Guessed(Duration),
}

impl Stay {
    pub(super) fn length(self) -> Duration {
        let (Self::Declared(length) | Self::Guessed(length)) = self;
        length
    }
}
