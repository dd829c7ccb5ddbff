//! What pods add up to, by how they hold room and by whether they can be evicted.

use basalt_model::{Job, Model, Resource, Resources, Task};
use basalt_session::RELEASE_PATIENCE;

use crate::{ANY_CLASS, Class};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// It neither holds room nor could use any: it cannot start, or it is stuck far past its grace period.
    Idle,
    Waiting,
    Staying,
    Leaving,
}

pub const REQUESTED: &[Holding] = &[Holding::Idle, Holding::Waiting, Holding::Staying, Holding::Leaving];
pub const WANTED: &[Holding] = &[Holding::Waiting, Holding::Staying];
pub const WAITING: &[Holding] = &[Holding::Waiting];
pub const USED: &[Holding] = &[Holding::Staying, Holding::Leaving];
pub const STAYING: &[Holding] = &[Holding::Staying];

impl Holding {
    pub(crate) fn of(model: &Model, task: &Task) -> Self {
        match (task.node(), task.leaving) {
            (Some(_), Some(due)) if due + RELEASE_PATIENCE <= model.now => Self::Idle,
            (Some(_), Some(_)) => Self::Leaving,
            (Some(_), None) => Self::Staying,
            (None, _) if task.is_demand() && task.job.is_some_and(|job| may_run(model, &model.jobs[job])) => {
                Self::Waiting
            }
            (None, _) => Self::Idle,
        }
    }
}

pub(crate) fn may_run(model: &Model, job: &Job) -> bool {
    job.spec.fault.is_none() && job.spec.queue.is_some_and(|queue| model.queues[queue].is_open())
}

#[derive(Clone, Default)]
pub struct Books([[Resources; 3]; 4]);

impl Books {
    pub fn sum(&self, holdings: &[Holding], classes: &[Class]) -> Resources {
        self.cells(holdings, classes).sum()
    }

    pub fn amount(&self, holdings: &[Holding], classes: &[Class], resource: &Resource) -> i128 {
        self.cells(holdings, classes).map(|cell| cell.get(resource)).sum()
    }

    pub fn staying(&self, resource: &Resource) -> i128 {
        self.amount(STAYING, ANY_CLASS, resource)
    }

    pub(crate) fn shift(&mut self, holding: Holding, class: Class, charge: &Resources, sign: i8) {
        self.0[holding as usize][class as usize].shift(charge, sign);
    }

    pub(crate) fn shift_all(&mut self, other: &Self, sign: i8) {
        for (mine, theirs) in self.0.iter_mut().flatten().zip(other.0.iter().flatten()) {
            mine.shift(theirs, sign);
        }
    }

    fn cells(&self, holdings: &[Holding], classes: &[Class]) -> impl Iterator<Item = &Resources> {
        holdings.iter().flat_map(move |holding| classes.iter().map(|class| &self.0[*holding as usize][*class as usize]))
    }
}
