//! The order of one pass: the best queue, its best lane and then that lane's best job, with broken gangs ahead of their priority.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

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
    pub(super) fn age(&self) -> (Time, u64, JobId) {
        (self.created, self.serial, self.job)
    }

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
    jobs: FxHashMap<Option<QueueId>, Lanes<T>>,
    repairs: BTreeMap<(Reverse<i32>, OrderKey), T>,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self { queues: BinaryHeap::new(), jobs: FxHashMap::default(), repairs: BTreeMap::new() }
    }
}

impl<T> Agenda<T> {
    pub(crate) fn push(&mut self, session: &Session, key: OrderKey, item: T) {
        let job = &session.model.jobs[key.job];
        if session.framework.features.enforces_gangs && job.is_broken() {
            self.repairs.insert((Reverse(job.spec.priority), key), item);
            return;
        }
        let jobs = self.jobs.entry(job.spec.queue).or_insert_with(|| {
            self.queues.push(Reverse(queue_key(session, job.spec.queue)));
            Lanes { heads: BTreeSet::new(), jobs: FxHashMap::default() }
        });
        jobs.push(session, key, item);
    }

    /// If the agenda has outlasted a cycle, the job may have been removed.
    pub(crate) fn pop(&mut self, session: &Session) -> Option<(JobId, T)> {
        let lanes = self.best_queue(session).and_then(|queue| self.jobs.get_mut(&queue));
        let best = lanes.and_then(|lanes| Some((lanes.best(session)?, lanes)));
        let priority = best.as_ref().and_then(|(job, _)| session.model.jobs.get(*job)).map(|job| job.spec.priority);
        match self.repairs.first_entry() {
            Some(repair) if priority.is_none_or(|priority| repair.key().0.0 >= priority) => {
                let ((_, key), item) = repair.remove_entry();
                Some((key.job, item))
            }
            _ => best?.1.pop(),
        }
    }

    /// Ranks only rise during a pass, so a queue whose key is still true is the best.
    fn best_queue(&mut self, session: &Session) -> Option<Option<QueueId>> {
        loop {
            let Reverse(known) = self.queues.peek()?;
            let queue = known.2;
            if self.jobs.get(&queue).is_none_or(|lanes| lanes.jobs.is_empty()) {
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

const FEW_JOBS: usize = 64;

type LaneKey = (Rank, OrderKey, Option<u64>);

/// The jobs of one queue.
struct Lanes<T> {
    /// Each lane that has jobs, under a rank and a best job that may have become too good.
    heads: BTreeSet<LaneKey>,
    jobs: FxHashMap<Option<u64>, Lane<T>>,
}

struct Lane<T> {
    head: LaneKey,
    jobs: BTreeMap<OrderKey, T>,
    /// A burst is sorted at once when the lane's first turn comes. One by one, its tree would be twice as large.
    burst: Option<Vec<(OrderKey, T)>>,
}

impl<T> Lanes<T> {
    fn push(&mut self, session: &Session, key: OrderKey, item: T) {
        let lane = session.framework.lane_of(&session.model, key.job);
        let Lane { head, jobs, burst } = self.jobs.entry(lane).or_insert_with(|| {
            let head = (session.framework.lane_rank(&session.model, key.job), key.clone(), lane);
            self.heads.insert(head.clone());
            Lane { head, jobs: BTreeMap::new(), burst: Some(Vec::new()) }
        });
        if key < head.1 {
            self.heads.remove(head);
            head.1 = key.clone();
            self.heads.insert(head.clone());
        }
        match burst {
            Some(burst) if jobs.len() >= FEW_JOBS => burst.push((key, item)),
            _ => _ = jobs.insert(key, item),
        }
    }

    /// The best job of the best lane, which is then the first of the heads.
    fn best(&mut self, session: &Session) -> Option<JobId> {
        loop {
            let lane = self.heads.first()?.2;
            let Lane { head, jobs, burst } = self.jobs.get_mut(&lane)?;
            if let Some(burst) = burst.take().filter(|burst| !burst.is_empty()) {
                *jobs = burst.into_iter().chain(std::mem::take(jobs)).collect();
            }
            let (key, _) = jobs.first_key_value()?;
            if self.heads.len() == 1 || session.model.jobs.get(key.job).is_none() {
                return Some(key.job);
            }
            let current = (session.framework.lane_rank(&session.model, key.job), key.clone(), lane);
            if current == *head {
                return Some(key.job);
            }
            self.heads.pop_first();
            self.heads.insert(current.clone());
            *head = current;
        }
    }

    /// Takes the job that [`Self::best`] has just named.
    fn pop(&mut self) -> Option<(JobId, T)> {
        let lane = self.heads.first()?.2;
        let jobs = &mut self.jobs.get_mut(&lane)?.jobs;
        let (key, item) = jobs.pop_first()?;
        if jobs.is_empty() {
            self.jobs.remove(&lane);
            self.heads.pop_first();
        }
        Some((key.job, item))
    }
}

fn queue_key(session: &Session, queue: Option<QueueId>) -> QueueKey {
    let Some(id) = queue.filter(|id| session.model.queues.get(*id).is_some()) else {
        return (Rank::new(), Time::default(), queue);
    };
    let created = session.model.queues[id].object.as_ref().and_then(|queue| queue.metadata.creation_timestamp);
    (session.framework.queue_rank(&session.model, id), created.unwrap_or_default(), queue)
}
