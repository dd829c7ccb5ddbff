//! Guesses at what would remove an obstacle. None is offered before it has been tried.

mod access;
mod gang;
mod limits;
mod missing;
mod nodes;

use basalt_engine::{Cause, Explanation, Obstacle};
use basalt_model::{Job, Model, Shape, Task};
use basalt_simulator::Cluster;

use crate::Change;
use crate::goal::Goal;

/// What to tell the user, and the changes that it stands for.
type Step = (String, Vec<Change>);

/// A change that comes in doses from 1 to `most`, such as so many more nodes.
pub(crate) struct Remedy {
    /// The same for every dose.
    pub(crate) key: String,
    pub(crate) guess: usize,
    pub(crate) most: usize,
    pub(crate) make: Box<dyn Fn(usize) -> Step>,
}

impl Remedy {
    fn dosed(key: String, guess: usize, most: usize, make: impl Fn(usize) -> Step + 'static) -> Self {
        Self { key, guess, most, make: Box::new(make) }
    }

    fn single(step: String, changes: Vec<Change>) -> Self {
        Self::dosed(step.clone(), 1, 1, move |_| (step.clone(), changes.clone()))
    }
}

/// One obstacle of a job.
struct Case<'a> {
    cluster: &'a Cluster,
    model: &'a Model,
    job: &'a Job,
    explanation: &'a Explanation,
}

impl Case<'_> {
    /// The job's pods that have no node.
    fn unbound(&self) -> impl Iterator<Item = &Task> {
        let tasks = self.job.tasks.iter().map(|task| &self.model.tasks[*task]);
        tasks.filter(|task| !task.is_bound() && !task.is_finished())
    }

    /// Of the pod that is blocked.
    fn shape(&self) -> Option<&Shape> {
        let task = self.explanation.task.or_else(|| self.job.waiting_tasks().next())?;
        Some(self.model.tasks[task].shape())
    }

    fn remedies(&self) -> Vec<Remedy> {
        let mut remedies = Vec::new();
        let (causes, lacks_room): (Vec<&Cause>, bool) = match &self.explanation.obstacle {
            Obstacle::Refused(reason) => (vec![&reason.cause], !reason.hard && matches!(reason.cause, Cause::Limit(_))),
            Obstacle::NoNode(census) => {
                (census.iter().flat_map(|it| &it.causes).map(|(cause, _)| cause).collect(), true)
            }
        };
        for cause in causes {
            match cause {
                Cause::Missing(object) => remedies.extend(missing::create(self, object)),
                Cause::Limit(limit) => remedies.extend(limits::raise(self, limit)),
                _ => {}
            }
        }
        remedies.extend(limits::open_queue(self));
        if self.job.spec.queue.is_none_or(|queue| !self.model.queues[queue].is_open()) {
            return remedies;
        }
        remedies.extend(gang::ungate(self));
        if lacks_room {
            remedies.extend(access::uncordon(self));
            remedies.extend(access::tolerate(self));
            remedies.extend(nodes::add(self));
        }
        remedies.extend(gang::widen(self));
        remedies.extend(gang::shrink(self));
        remedies
    }
}

pub(crate) fn propose(goal: &Goal, cluster: &Cluster, obstacles: &[Explanation]) -> Vec<Remedy> {
    let model = cluster.engine().model();
    let (Some(job), Some(explanation)) = (goal.job(cluster), obstacles.first()) else { return Vec::new() };
    Case { cluster, model, job: &model.jobs[job], explanation }.remedies()
}
