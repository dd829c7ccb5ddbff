//! A guess at a cure, and the obstacle that it is for.

use basalt_api::Policy;
use basalt_engine::Explanation;
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Job, Model, Shape, Task};

use crate::change::Change;

pub(crate) struct Step {
    /// What to tell the user.
    pub(crate) words: String,
    pub(crate) changes: Vec<Change>,
    pub(crate) means: Means,
}

/// How a user would take a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Means {
    Kubectl,
    /// The changes only stand for something else, such as buying a machine.
    Other,
}

impl Step {
    pub(super) fn new(words: String, changes: Vec<Change>) -> Self {
        Self { words, changes, means: Means::Kubectl }
    }
}

/// A change that comes in doses from 1 to `most`, such as so many more nodes.
pub(crate) struct Remedy {
    /// The same for every dose.
    pub(crate) key: String,
    pub(crate) guess: usize,
    pub(crate) most: usize,
    pub(crate) make: Box<dyn Fn(usize) -> Step>,
}

impl Remedy {
    pub(super) fn dosed(key: String, guess: usize, most: usize, make: impl Fn(usize) -> Step + 'static) -> Self {
        Self { key, guess, most, make: Box::new(make) }
    }

    pub(super) fn single(words: String, changes: Vec<Change>) -> Self {
        Self::dosed(words.clone(), 1, 1, move |_| Step::new(words.clone(), changes.clone()))
    }
}

/// One obstacle of a job.
pub(super) struct Case<'a> {
    pub(super) policy: &'a Policy,
    pub(super) cluster: &'a FakeCluster,
    pub(super) model: &'a Model,
    pub(super) job: &'a Job,
    pub(super) explanation: &'a Explanation,
}

impl Case<'_> {
    /// The job's pods that have no node.
    pub(super) fn unbound(&self) -> impl Iterator<Item = &Task> {
        let tasks = self.job.tasks.iter().map(|task| &self.model.tasks[*task]);
        tasks.filter(|task| !task.is_bound() && !task.is_finished())
    }

    /// The pod that is blocked.
    pub(super) fn task(&self) -> Option<&Task> {
        let task = self.explanation.task.or_else(|| self.job.waiting_tasks().next())?;
        Some(&self.model.tasks[task])
    }

    pub(super) fn shape(&self) -> Option<&Shape> {
        Some(self.task()?.shape())
    }
}
