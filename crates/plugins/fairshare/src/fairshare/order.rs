//! The least recent use goes first: level by level down the tree of queues, and then by namespace.

use std::time::Duration;

use basalt_api::Text;
use basalt_model::{JobId, Model, QueueId, Resources, TaskId, fingerprint};
use basalt_session::{LaneOrder, QueueOrder, Rank};
use rustc_hash::FxHashMap;

use super::FairShare;
use crate::queue::lineage;
use crate::usage::AccountKey;

/// What is held counts as if it had run this much longer, so that one burst cannot take the whole of a pass.
const AHEAD: Duration = Duration::from_secs(300);

/// The weight that has been placed since the ledger was last brought up to date, in millionths.
#[derive(Clone, Default)]
pub(super) struct Unbooked {
    accounts: FxHashMap<AccountKey, i128>,
    subtrees: FxHashMap<Text, i128>,
}

fn account(model: &Model, job: JobId) -> Option<AccountKey> {
    let job = &model.jobs[job];
    Some(AccountKey { queue: model.queues[job.spec.queue?].name.clone(), namespace: job.key.namespace.clone() })
}

fn rank_of(standing: f64, unbooked: Option<&i128>, shares: f64) -> i64 {
    ((standing + unbooked.map_or(0.0, |weight| *weight as f64 / 1e6) * AHEAD.as_secs_f64()) / shares * 1e6) as i64
}

impl FairShare {
    pub(super) fn note_placement(&mut self, model: &Model, task: TaskId, sign: i8) {
        let task = &model.tasks[task];
        let Some(account) = task.job.and_then(|job| account(model, job)) else { return };
        let weight = self.weighing.weigh(task.charge(), &model.total) * i128::from(sign);
        for queue in lineage(model, &account.queue) {
            *self.unbooked.subtrees.entry(queue.into()).or_default() += weight;
        }
        *self.unbooked.accounts.entry(account).or_default() += weight;
    }

    /// What the queue deserves, or else its weight.
    fn shares(&self, model: &Model, queue: &str) -> f64 {
        let object = model.queue_named(queue).and_then(|queue| model.queues[queue].object.as_ref());
        object.map_or(1.0, |object| {
            match self.weighing.weigh(&Resources::from_list(&object.spec.deserved), &model.total) {
                0 => f64::from(object.spec.weight.unwrap_or(1).max(1)),
                deserved => deserved as f64 / 1e6,
            }
        })
    }
}

impl QueueOrder for FairShare {
    fn queue_rank(&self, model: &Model, queue: QueueId, rank: &mut Rank) {
        if !self.orders {
            return;
        }
        let queue = &model.queues[queue];
        rank.push(queue.object.as_ref().map_or(0, |object| -i64::from(object.spec.priority)));
        let end = rank.len() + self.depth;
        for name in lineage(model, &queue.name).into_iter().rev().skip(1) {
            let standing = self.ledger.standing_of_queue(name, model.now, AHEAD);
            rank.push(rank_of(standing, self.unbooked.subtrees.get(name), self.shares(model, name)));
        }
        // The next plugin's numbers must stand in the same place for every queue.
        rank.resize(end, 0);
    }
}

impl LaneOrder for FairShare {
    fn lane_of(&self, model: &Model, job: JobId) -> Option<u64> {
        let job = &model.jobs[job];
        self.orders.then(|| fingerprint((&job.key.namespace, job.spec.priority)))
    }

    fn goes_by_past_use(&self) -> bool {
        true
    }

    fn lane_rank(&self, model: &Model, job: JobId, rank: &mut Rank) {
        if let Some(account) = account(model, job).filter(|_| self.orders) {
            let standing = self.ledger.standing_of_account(&account, model.now, AHEAD);
            rank.push(-i64::from(model.jobs[job].spec.priority));
            rank.push(rank_of(standing, self.unbooked.accounts.get(&account), 1.0));
        }
    }
}
