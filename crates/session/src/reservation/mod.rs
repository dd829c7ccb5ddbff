//! Keeps room for starving jobs while it comes free, and lets others use it if they are sure to be gone in time.

mod amounts;
mod guard;

use std::time::Duration;

use basalt_api::Time;
use basalt_model::{JobId, Model, NodeId, Resources, Task, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::amounts::awaits_admission;
use crate::{Outbox, QueueingHint};

const PLUGIN: &str = "reservation";

#[derive(Default)]
pub(crate) struct Reservations {
    /// Oldest first.
    pub(crate) all: Vec<Reservation>,
    /// Rises whenever any reservation changes.
    epoch: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reservation {
    pub(crate) job: JobId,
    pub(crate) priority: i32,
    /// When the job's patience ran out.
    pub(crate) starving_since: Time,
    pub(crate) room: FxHashMap<NodeId, Resources>,
    /// The pods that must end first.
    pub(crate) awaited: FxHashSet<TaskId>,
    /// When the last of them ends, if all their run times are known.
    pub(crate) start: Option<Time>,
    /// The job also waits for its queue or quota, which others of its queue must then not fill.
    pub(crate) is_limited: bool,
    /// In place of nodes, for a group that waits to be admitted.
    pub(crate) amount: Option<Box<Amount>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Amount {
    need: Resources,
    /// What was neither used nor promised at the last look. A change wakes those who are kept out.
    free: Resources,
}

impl Reservation {
    pub(crate) fn empty(model: &Model, job: JobId, starving_since: Time) -> Self {
        let (priority, (room, awaited)) = (model.jobs[job].spec.priority, Default::default());
        Self { job, priority, starving_since, room, awaited, start: None, is_limited: false, amount: None }
    }

    pub(crate) fn summary(&self) -> crate::ReservedRoom {
        crate::ReservedRoom { nodes: self.room.len(), start: self.start, is_predicted: false }
    }

    /// Ends the message of the job's pods.
    pub(crate) fn describe(&self, now: Time) -> String {
        let start = self.start.filter(|start| *start > now).map(|start| format!(", expected start {start}"));
        match self.room.len() {
            0 => format!("; its minResources are reserved{}", start.unwrap_or_default()),
            nodes => format!("; room is reserved on {nodes} node(s){}", start.unwrap_or_default()),
        }
    }

    fn binds(&self, model: &Model, job: JobId) -> bool {
        let other = &model.jobs[job];
        job != self.job
            && (other.spec.priority < self.priority || other.spec.priority == self.priority && !other.is_broken())
    }

    fn ends_in_time(&self, model: &Model, task: &Task) -> bool {
        let started = task.started.or(task.scheduled).filter(|_| task.is_bound()).unwrap_or(model.now);
        self.start
            .zip(task.leaving.or_else(|| model.expected_end(task, started)))
            .is_some_and(|(start, end)| end <= start)
    }
}

impl Reservations {
    fn hint() -> QueueingHint {
        QueueingHint::new("Reservation", ())
    }

    pub(crate) fn of(&self, job: JobId) -> Option<&Reservation> {
        self.all.iter().find(|reservation| reservation.job == job)
    }

    /// Equal for waiting tasks that the reservations treat alike.
    pub(crate) fn backfill_class(&self, model: &Model, _: &crate::framework::Framework, task: TaskId) -> u64 {
        basalt_model::fingerprint(model.expected_end(&model.tasks[task], Time(0)))
    }

    /// Whether the task entered the job's reserved room, and has outlived the run time that it declared.
    pub(crate) fn is_overrun(&self, model: &Model, job: JobId, task: TaskId) -> bool {
        let task = &model.tasks[task];
        self.of(job).is_some_and(|reservation| {
            let started = task
                .started
                .or(task.scheduled)
                .filter(|started| *started + Duration::from_secs(1) > reservation.starving_since);
            task.assigned.is_some_and(|node| reservation.room.contains_key(&node))
                && started
                    .zip(task.template.expected_runtime)
                    .is_some_and(|(started, runtime)| started + runtime < model.now)
        })
    }

    pub(crate) fn has_overruns(&self, model: &Model, job: JobId) -> bool {
        self.of(job).is_some_and(|reservation| {
            let nodes = reservation.room.keys().filter_map(|node| model.nodes.get(*node));
            nodes.flat_map(|node| &node.tasks).any(|task| self.is_overrun(model, job, *task))
        })
    }
}

impl Reservations {
    /// Sets or ends the job's reservation, and wakes those whom the old one kept out.
    pub(crate) fn set(&mut self, job: JobId, new: Option<Reservation>, out: &mut Outbox) {
        let place = self.all.iter().position(|known| known.job == job);
        let old = place.map(|index| self.all.remove(index));
        let terms = |reservation: &Option<Reservation>| {
            reservation.as_ref().map(|it| {
                (it.room.clone(), it.start, it.is_limited, it.amount.as_ref().map(|amount| amount.free.clone()))
            })
        };
        let frees_more = new.iter().any(|new| old.as_ref().is_some_and(|old| !new.awaited.is_subset(&old.awaited)));
        if terms(&old) != terms(&new) || frees_more {
            self.epoch += 1;
            out.raise(Reservations::hint());
        }
        new.into_iter().for_each(|new| self.all.insert(place.unwrap_or(self.all.len()), new));
    }
}

/// When the bound task is expected to end.
pub(crate) fn predicted_end(model: &Model, _: &crate::framework::Framework, task: TaskId) -> Option<Time> {
    model.expected_end(&model.tasks[task], model.tasks[task].running_since()?)
}
