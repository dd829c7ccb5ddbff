//! The model under plan. Every tentative step goes through the undo log, and plugins hear both it and its undoing.

use basalt_model::{Job, Model, NodeId, State, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::framework::Framework;
use crate::placement::{FeasibleNodeCache, Rankings};
use crate::reservation::Reservations;
use crate::victims::VictimBounds;

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) model: Model,
    pub(crate) framework: Framework,
    pub(crate) rankings: Rankings,
    pub(crate) feasible_nodes: FeasibleNodeCache,
    pub(crate) victim_bounds: VictimBounds,
    pub(crate) reservations: Reservations,
    /// The nodes on which a task's bind was refused. Any other is tried first.
    pub(crate) refusals: FxHashMap<TaskId, Vec<NodeId>>,
    /// Planned tasks for which writes have begun. No plan may move them.
    pub(crate) preparing: FxHashSet<TaskId>,
    /// Tasks whose eviction was refused, and until when they are left alone.
    pub(crate) spared: FxHashMap<TaskId, basalt_api::Time>,
    log: Vec<Step>,
}

#[derive(Clone, Copy)]
enum Step {
    Placed(TaskId),
    Withdrawn(TaskId, NodeId, State),
    Lifted(TaskId),
    PutBack(TaskId),
}

/// A moment that the session can return to. Savepoints nest.
#[derive(Clone, Copy)]
pub(crate) struct Savepoint {
    steps: usize,
    raised: usize,
    freed: usize,
}

impl Session {
    pub(crate) fn savepoint(&self) -> Savepoint {
        Savepoint {
            steps: self.log.len(),
            raised: self.framework.out.raised.len(),
            freed: self.framework.out.freed.len(),
        }
    }

    pub(crate) fn place(&mut self, task: TaskId, node: NodeId, state: State) {
        self.model.place(task, node, state, &mut self.framework);
        self.record(Step::Placed(task));
    }

    /// Undoes the plan for a task that is not bound.
    pub(crate) fn withdraw(&mut self, task: TaskId) {
        if let Some(node) = self.model.tasks[task].node() {
            let state = self.model.tasks[task].state;
            self.model.withdraw(task, &mut self.framework);
            self.record(Step::Withdrawn(task, node, state));
        }
    }

    pub(crate) fn lift(&mut self, task: TaskId) {
        if self.model.tasks[task].node().is_some() {
            self.model.lift(task, &mut self.framework);
            self.record(Step::Lifted(task));
        }
    }

    pub(crate) fn put_back(&mut self, task: TaskId) {
        if self.model.tasks[task].lifted {
            self.model.put_back(task, &mut self.framework);
            self.record(Step::PutBack(task));
        }
    }

    pub(crate) fn roll_back(&mut self, to: Savepoint) {
        while self.log.len() > to.steps
            && let Some(step) = self.log.pop()
        {
            match step {
                Step::Placed(task) => self.model.withdraw(task, &mut self.framework),
                Step::Withdrawn(task, node, state) => self.model.place(task, node, state, &mut self.framework),
                Step::Lifted(task) => self.model.put_back(task, &mut self.framework),
                Step::PutBack(task) => self.model.lift(task, &mut self.framework),
            }
        }
        self.outdate_scores();
        self.forget_wake_ups(to);
    }

    fn forget_wake_ups(&mut self, since: Savepoint) {
        self.framework.out.raised.truncate(since.raised);
        self.framework.out.freed.truncate(since.freed);
    }

    /// Makes every step final. No savepoint may be used after it.
    pub(crate) fn commit(&mut self) {
        self.log.clear();
    }

    /// Runs `plan`, and undoes it if it fails.
    pub(crate) fn attempt<T, E>(&mut self, plan: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let start = self.savepoint();
        plan(self).inspect_err(|_| self.roll_back(start))
    }

    /// Runs `plan` for its answer alone.
    pub(crate) fn suppose<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.savepoint();
        let answer = plan(self);
        self.roll_back(start);
        answer
    }

    /// The tasks that were lifted since the savepoint and still are, each once.
    pub(crate) fn lifted_since(&self, savepoint: Savepoint) -> Vec<TaskId> {
        let lifted = self.log[savepoint.steps..].iter().filter_map(|step| match step {
            Step::Lifted(task) if self.model.tasks[*task].lifted => Some(*task),
            _ => None,
        });
        let mut lifted: Vec<TaskId> = lifted.collect();
        lifted.sort_unstable();
        lifted.dedup();
        lifted
    }

    /// Shows the cluster as it will be once the leaving pods have left, but for those that have overstayed.
    pub(crate) fn lift_leaving(&mut self) {
        let model = &self.model;
        let in_time =
            |task: &TaskId| model.tasks[*task].leaving.is_some_and(|due| due + crate::RELEASE_PATIENCE > model.now);
        self.quietly(model.leaving.iter().copied().filter(in_time).collect(), Self::lift);
    }

    /// Also those that have been evicted meanwhile.
    pub(crate) fn put_back_leaving(&mut self) {
        self.quietly(self.model.leaving.iter().copied().collect(), Self::put_back);
    }

    /// Commits steps that wake nobody, as they will be reversed or reverse others.
    fn quietly(&mut self, tasks: Vec<TaskId>, step: fn(&mut Self, TaskId)) {
        let start = self.savepoint();
        tasks.into_iter().for_each(|task| step(self, task));
        self.forget_wake_ups(start);
        self.commit();
    }

    /// Whether the job's minimums are met, or are not enforced.
    pub(crate) fn is_whole(&self, job: &Job) -> bool {
        !self.framework.features.enforces_gangs || job.is_whole()
    }

    pub(crate) fn outdate_scores(&mut self) {
        for node in self.framework.out.rescored.drain(..) {
            self.model.touch(node, false);
        }
    }

    fn record(&mut self, step: Step) {
        self.log.push(step);
        self.outdate_scores();
    }
}
