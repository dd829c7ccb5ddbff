//! The order of one pass: the best queue, then its best job, with broken gangs ahead of their priority.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use basalt_api::Time;
use basalt_model::{JobId, QueueId};
use rustc_hash::FxHashMap;

use crate::Rank;
use crate::session::Session;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OrderKey {
    rank: Rank,
    created: Time,
    serial: u64,
    pub(crate) job: JobId,
}

impl OrderKey {
    pub(crate) fn of(session: &Session, id: JobId) -> Self {
        let job = &session.model.jobs[id];
        Self {
            rank: session.framework.job_rank(&session.model, id),
            created: job.spec.created,
            serial: job.serial,
            job: id,
        }
    }
}

/// Jobs whose group is missing have no queue.
type QueueKey = (Rank, Time, Option<QueueId>);

pub(crate) struct Agenda<T> {
    /// Each queue that has jobs, under a key that may have become too good.
    queues: BinaryHeap<Reverse<QueueKey>>,
    jobs: FxHashMap<Option<QueueId>, BTreeMap<OrderKey, T>>,
    repairs: BTreeMap<(Reverse<i32>, OrderKey), T>,
}

impl<T> Agenda<T> {
    pub(crate) fn new() -> Self {
        Self { queues: BinaryHeap::new(), jobs: FxHashMap::default(), repairs: BTreeMap::new() }
    }

    pub(crate) fn push(&mut self, session: &Session, key: OrderKey, item: T) {
        let job = &session.model.jobs[key.job];
        if session.framework.features.enforces_gangs && job.is_broken() {
            self.repairs.insert((Reverse(job.spec.priority), key), item);
            return;
        }
        let jobs = self.jobs.entry(job.spec.queue).or_insert_with(|| {
            self.queues.push(Reverse(queue_key(session, job.spec.queue)));
            BTreeMap::new()
        });
        jobs.insert(key, item);
    }

    pub(crate) fn pop(&mut self, session: &Session) -> Option<(JobId, T)> {
        let best = self.best_queue(session).and_then(|queue| self.jobs.get_mut(&queue)?.first_entry());
        let priority = best.as_ref().map(|entry| session.model.jobs[entry.key().job].spec.priority);
        match self.repairs.first_entry() {
            Some(repair) if priority.is_none_or(|priority| repair.key().0.0 >= priority) => {
                let ((_, key), item) = repair.remove_entry();
                Some((key.job, item))
            }
            _ => best.map(|entry| (entry.key().job, entry.remove())),
        }
    }

    /// Ranks only rise during a pass, so a queue whose key is still true is the best.
    fn best_queue(&mut self, session: &Session) -> Option<Option<QueueId>> {
        loop {
            let Reverse(known) = self.queues.peek()?;
            let queue = known.2;
            if self.jobs.get(&queue).is_none_or(BTreeMap::is_empty) {
                self.jobs.remove(&queue);
                self.queues.pop();
                continue;
            }
            match (self.queues.len() > 1).then(|| queue_key(session, queue)) {
                Some(key) if key != *known => *self.queues.peek_mut()? = Reverse(key),
                _ => return Some(queue),
            }
        }
    }
}

fn queue_key(session: &Session, queue: Option<QueueId>) -> QueueKey {
    let Some(id) = queue else { return QueueKey::default() };
    let created = session.model.queues[id].object.as_ref().and_then(|queue| queue.metadata.creation_timestamp);
    (session.framework.queue_rank(&session.model, id), created.unwrap_or_default(), queue)
}
