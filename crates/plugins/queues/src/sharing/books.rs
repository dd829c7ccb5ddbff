//! Keeps the tree, the ledger and the shares in step with the model.

use basalt_model::{Change, JobId, Model, TaskId};
use basalt_session::{CycleHooks, EventHandler, Outbox};
use basalt_shares::{At, Class, TOP};

use super::Sharing;

impl EventHandler for Sharing {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        self.note_gates(model, change);
        match change {
            Change::TaskAdded(task) => self.book(model, task),
            Change::TaskRemoving(task) => self.ledger.unbook(model, task),
            Change::Placed(task, _) | Change::Unplaced(task, _) | Change::DemandChanged(task) => {
                if let Some((at, job)) = self.ledger.rebook(model, task).zip(model.tasks[task].job) {
                    self.ledger.book_job(model, job, Some(at));
                }
            }
            Change::JobChanged(job) | Change::AdmissionChanged(job) => self.book_job(model, job),
            Change::JobRemoving(job) => self.ledger.book_job(model, job, None),
            Change::QueueChanged(queue) => self.tree.queue_changed(model, queue, &mut self.ledger),
            Change::QueueRemoving(queue) => self.tree.queue_removing(queue),
            Change::Object { old, new } => {
                let tasks = Class::changed_in(old, new).into_iter().flat_map(|namespace| model.tasks_in(namespace));
                for task in tasks.filter(|task| !model.tasks[*task].is_finished()) {
                    let before = self.ledger.class_of(task);
                    self.book(model, task);
                    if model.tasks[task].is_waiting() && self.ledger.class_of(task) != before {
                        out.retry_all();
                    }
                }
            }
            _ => {}
        }
    }
}

impl CycleHooks for Sharing {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        let arranged = self.tree.arrange(&mut self.ledger, out);
        for at in &arranged {
            self.book_jobs(model, *at);
        }
        let is_default_queue_used = self.limits_unevictable_pods && self.is_default_queue_used(model);
        let was_used = std::mem::replace(&mut self.was_default_queue_used, is_default_queue_used);
        if !arranged.is_empty() || self.ledger.accounts[TOP].size != model.total || was_used != is_default_queue_used {
            self.ledger.set_size(TOP, model.total.clone());
            self.limit_unevictable_pods(model, out);
        }
        let changed = self.ledger.settle(model, out);
        if self.rule.reads_weights {
            self.weights.refresh(&self.tree, &self.ledger, &changed);
        }
        self.open_gates(model, &changed, out);
        for at in changed {
            self.warn(model, at, out);
        }
    }
}

impl Sharing {
    fn book(&mut self, model: &Model, task: TaskId) {
        match model.queue_of(task).and_then(|queue| self.tree.account(queue)) {
            Some(at) => self.ledger.book(model, task, at),
            None => self.ledger.unbook(model, task),
        }
    }

    fn book_job(&mut self, model: &Model, job: JobId) {
        if self.ledger.note_job(model, job) {
            for task in model.jobs[job].tasks.iter().filter(|task| !model.tasks[**task].is_finished()) {
                self.book(model, *task);
            }
        }
        self.ledger.book_job(model, job, self.account_of(model, job));
    }

    /// The queue may have been closed or opened, or have come under a limit.
    fn book_jobs(&mut self, model: &Model, at: At) {
        for job in self.tree.branches[at].id.into_iter().flat_map(|queue| &model.queues[queue].jobs) {
            self.book_job(model, *job);
        }
    }

    /// A parent is at fault only while it has jobs.
    fn warn(&mut self, model: &Model, at: At, out: &mut Outbox) {
        let (branch, terms) = (&self.tree.branches[at], &self.ledger.accounts[at].terms);
        let matters = |_: &_| branch.fault.is_some() || branch.id.is_some_and(|id| !model.queues[id].jobs.is_empty());
        let fault =
            terms.obstacle.as_ref().filter(matters).and_then(|text| Some((terms.owner.clone()?, text.to_string())));
        self.tree.broken.set(at, fault.into_iter().collect(), out);
    }
}
