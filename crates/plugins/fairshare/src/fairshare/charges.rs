//! Which pods are being charged. Events carry no time, so changes are booked when the next cycle opens.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::{JobId, Model, QueueId, State, TaskId};
use rustc_hash::FxHashMap;

use super::weighing::Weighing;
use crate::usage::{AccountKey, Holding, Ledger};

/// A pod that was there before the books began is charged for no more of its past.
const LONGEST_PAST: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone, Default)]
pub(super) struct Charges {
    /// With each pod's UID.
    booked: FxHashMap<TaskId, (Text, Holding)>,
    changed: BTreeSet<TaskId>,
    /// A job moves to another queue with no word about its pods.
    queues: FxHashMap<JobId, Option<QueueId>>,
}

/// A terminating pod still holds its room. A nominated one does not yet.
fn holding(model: &Model, id: TaskId, weighing: &Weighing) -> Option<Holding> {
    let task = model.tasks.get(id).filter(|task| task.assigned.is_some() && task.state != State::Nominated)?;
    let queue = model.queues[model.queue_of(id)?].name.clone();
    let account = AccountKey { queue, namespace: task.namespace().clone() };
    Some(Holding { account, charge: task.charge().clone(), weight: weighing.weigh(task.charge(), &model.total) })
}

impl Charges {
    /// For a ledger in which nothing is held yet.
    pub(super) fn of_all(model: &Model) -> Self {
        let queues = model.jobs.iter().map(|(id, job)| (id, job.spec.queue)).collect();
        Self { changed: model.tasks.ids().collect(), queues, ..Self::default() }
    }

    pub(super) fn task_changed(&mut self, task: TaskId) {
        self.changed.insert(task);
    }

    pub(super) fn job_changed(&mut self, model: &Model, id: JobId) {
        let job = &model.jobs[id];
        if self.queues.insert(id, job.spec.queue) != Some(job.spec.queue) {
            self.changed.extend(&job.tasks);
        }
    }

    pub(super) fn job_removed(&mut self, job: JobId) {
        self.queues.remove(&job);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.booked.is_empty()
    }

    /// Says whether anything began or ended.
    pub(super) fn book(&mut self, model: &Model, weighing: &Weighing, ledger: &mut Ledger) -> bool {
        let mut entries: Vec<(Time, i8, Holding)> = Vec::new();
        for id in std::mem::take(&mut self.changed) {
            let task = model.tasks.get(id);
            if task.is_some_and(|task| task.state == State::Nominated) {
                self.changed.insert(id);
            }
            let (old, new) = (self.booked.remove(&id), task.zip(holding(model, id, weighing)));
            let is_same_pod = old.as_ref().zip(task).is_some_and(|((uid, _), task)| *uid == task.uid);
            if let Some((task, new)) = new {
                self.booked.insert(id, (task.uid.clone(), new.clone()));
                if is_same_pod && old.as_ref().is_some_and(|(_, old)| *old == new) {
                    continue;
                }
                let since = task.running_since().filter(|_| !is_same_pod).unwrap_or(model.now);
                entries.push((since.clamp(model.now - LONGEST_PAST, model.now), 1, new));
            }
            entries.extend(old.map(|(_, old)| (model.now, -1, old)));
        }
        entries.sort_by_key(|(time, ..)| *time);
        for (time, sign, holding) in &entries {
            ledger.book(model, holding, *sign, *time);
        }
        ledger.advance(model.now);
        !entries.is_empty()
    }

    pub(super) fn end(self, model: &Model, ledger: &mut Ledger) {
        for (_, holding) in self.booked.into_values() {
            ledger.book(model, &holding, -1, model.now);
        }
    }
}
