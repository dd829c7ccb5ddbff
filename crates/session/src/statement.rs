//! Tentative steps. Plugins hear both a step and its undoing.

use std::ops::{Deref, DerefMut};

use basalt_model::{NodeId, State, TaskId};

use crate::RELEASE_PATIENCE;
use crate::session::{Session, Step};

/// The steps taken through it are rolled back when it is dropped, unless it is committed. Statements nest.
pub(crate) struct Statement<'a> {
    session: &'a mut Session,
    /// The lengths of the undo log and of the lists of wake-ups when it began. `None` once it is committed.
    start: Option<Lengths>,
}

#[derive(Clone, Copy)]
struct Lengths {
    steps: usize,
    raised: usize,
    freed: usize,
}

impl Statement<'_> {
    /// Hands the steps to the enclosing statement or, if there is none, makes them final.
    pub(crate) fn commit(mut self) {
        self.start = None;
    }

    /// The tasks that it has lifted and that still are, each once.
    pub(crate) fn lifted(&self) -> Vec<TaskId> {
        let own = &self.undo.steps[self.start.map_or(0, |start| start.steps)..];
        let lifted = own.iter().filter_map(|step| match step {
            Step::Lifted(task) if self.model.tasks[*task].lifted => Some(*task),
            _ => None,
        });
        let mut lifted: Vec<TaskId> = lifted.collect();
        lifted.sort_unstable();
        lifted.dedup();
        lifted
    }
}

impl Drop for Statement<'_> {
    fn drop(&mut self) {
        let session = &mut *self.session;
        if let Some(start) = self.start {
            let Session { model, framework, undo, .. } = session;
            for step in undo.steps.drain(start.steps..).rev() {
                match step {
                    Step::Placed(task) => model.withdraw(task, framework),
                    Step::Withdrawn(task, node, state) => model.place(task, node, state, framework),
                    Step::Lifted(task) => model.put_back(task, framework),
                    Step::PutBack(task) => model.lift(task, framework),
                    Step::Redirected(task, node, state) => model.redirect(task, node, state),
                }
            }
            session.outdate_scores();
            session.forget_wake_ups(start);
        }
        session.model.open_statements -= 1;
        if session.model.open_statements == 0 && !session.undo.steps.is_empty() {
            session.undo.steps.clear();
            session.undo.has_committed = true;
        }
    }
}

impl Deref for Statement<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        self.session
    }
}

impl DerefMut for Statement<'_> {
    fn deref_mut(&mut self) -> &mut Session {
        self.session
    }
}

impl Session {
    pub(crate) fn statement(&mut self) -> Statement<'_> {
        self.model.open_statements += 1;
        Statement { start: Some(self.lengths()), session: self }
    }

    /// Runs `plan` in a statement, which is committed if it succeeds.
    pub(crate) fn attempt<T, E>(&mut self, plan: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let mut statement = self.statement();
        let answer = plan(&mut statement)?;
        statement.commit();
        Ok(answer)
    }

    /// Runs `plan` for its answer alone.
    pub(crate) fn suppose<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        plan(&mut self.statement())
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

    /// Puts a lifted task on another node, where it stands for its replacement. It must be rolled back.
    pub(crate) fn put_on(&mut self, id: TaskId, node: NodeId) {
        let task = &self.model.tasks[id];
        if let (true, Some(home)) = (task.lifted, task.assigned) {
            self.record(Step::Redirected(id, home, task.state));
            self.model.redirect(id, node, State::Planned);
            self.put_back(id);
        }
    }

    /// The leaving pods, but for those that have overstayed.
    pub(crate) fn leaving_in_time(&self) -> Vec<TaskId> {
        let model = &self.model;
        let in_time = |task: &TaskId| model.tasks[*task].leaving.is_some_and(|due| due + RELEASE_PATIENCE > model.now);
        model.leaving.iter().copied().filter(in_time).collect()
    }

    /// Shows the cluster as it will be once those have left.
    pub(crate) fn lift_leaving(&mut self) {
        let start = self.lengths();
        for task in self.leaving_in_time() {
            self.model.lift(task, &mut self.framework);
        }
        self.outdate_scores();
        self.forget_wake_ups(start);
    }

    /// Undoes [`Self::lift_leaving`], also for the pods that have been evicted meanwhile.
    pub(crate) fn put_back_leaving(&mut self) {
        let start = self.lengths();
        for task in self.model.leaving.iter().copied().collect::<Vec<_>>() {
            self.model.put_back(task, &mut self.framework);
        }
        self.outdate_scores();
        self.forget_wake_ups(start);
    }

    fn lengths(&self) -> Lengths {
        let out = &self.framework.out;
        Lengths { steps: self.undo.steps.len(), raised: out.raised.len(), freed: out.freed.len() }
    }

    fn forget_wake_ups(&mut self, since: Lengths) {
        self.framework.out.raised.truncate(since.raised);
        self.framework.out.freed.truncate(since.freed);
    }

    fn record(&mut self, step: Step) {
        if self.model.open_statements > 0 {
            self.undo.steps.push(step);
        } else {
            self.undo.has_committed = true;
        }
        self.outdate_scores();
    }
}
