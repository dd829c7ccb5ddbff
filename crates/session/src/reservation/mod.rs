//! Keeps room for starving jobs while it comes free, and lets others use it if they are sure to be gone in time.

mod amounts;
mod guard;
mod nodes;

use std::time::Duration;

use basalt_api::Time;
use basalt_model::{JobId, Model, NodeId, Resources, Task, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use self::amounts::Amount;
pub(crate) use self::amounts::awaits_admission;
use self::guard::Guard;
use crate::session::Session;
use crate::{Horizon, Probes, QueueingHint};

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
    is_limited: bool,
    /// In place of nodes, for a group that waits to be admitted.
    amount: Option<Box<Amount>>,
}

impl Reservation {
    fn empty(model: &Model, job: JobId, starving_since: Time) -> Self {
        let (priority, (room, awaited)) = (model.jobs[job].spec.priority, Default::default());
        Self { job, priority, starving_since, room, awaited, start: None, is_limited: false, amount: None }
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

    /// Adds the probe that keeps the task out of reserved room, and says whether its run time could matter.
    pub(crate) fn guard<'a>(
        &'a self,
        model: &'a Model,
        task: TaskId,
        horizon: Horizon,
        probes: &mut Probes<'a>,
    ) -> bool {
        let task = &model.tasks[task];
        let mut binding =
            self.all.iter().filter(|reservation| task.job.is_some_and(|job| reservation.binds(model, job))).peekable();
        let is_bound = binding.peek().is_some();
        let barring: Vec<&Reservation> =
            binding.filter(|reservation| reservation.holds_nodes() && !reservation.ends_in_time(model, task)).collect();
        if !barring.is_empty() {
            probes.asking = (PLUGIN, true, false);
            probes.add(Guard { model, request: task.request(), barring, epoch: self.epoch, horizon });
        }
        is_bound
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

impl Session {
    /// Runs `plan` as if the job had no reservation.
    pub(crate) fn without_reservation<T>(&mut self, job: JobId, plan: impl FnOnce(&mut Self) -> T) -> T {
        let place = self.reservations.all.iter().position(|known| known.job == job);
        let hidden = place.map(|place| (place, self.reservations.all.remove(place)));
        let answer = plan(self);
        hidden.into_iter().for_each(|(place, reservation)| self.reservations.all.insert(place, reservation));
        answer
    }

    /// Sets or ends the job's reservation, and wakes those whom the old one kept out.
    pub(crate) fn reserve(&mut self, job: JobId, new: Option<Reservation>) {
        let reservations = &mut self.reservations;
        let place = reservations.all.iter().position(|known| known.job == job);
        let old = place.map(|index| reservations.all.remove(index));
        let terms = |reservation: &Option<Reservation>| {
            reservation.as_ref().map(|it| {
                (it.room.clone(), it.start, it.is_limited, it.amount.as_ref().map(|amount| amount.free.clone()))
            })
        };
        let frees_more = new.iter().any(|new| old.as_ref().is_some_and(|old| !new.awaited.is_subset(&old.awaited)));
        if terms(&old) != terms(&new) || frees_more {
            reservations.epoch += 1;
            self.framework.out.raise(Reservations::hint());
        }
        new.into_iter().for_each(|new| reservations.all.insert(place.unwrap_or(reservations.all.len()), new));
    }
}
