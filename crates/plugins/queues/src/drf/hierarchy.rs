//! The tree that queues' `volcano.sh/hierarchy` annotations describe.

use std::collections::BTreeMap;

use basalt_api::{Notice, Text};
use basalt_model::{Change, Job, Model, Queue, QueueId, Resources};
use basalt_session::{EvictionRequest, Outbox, Rank, Vote, rank_of_share};
use rustc_hash::FxHashMap;

use super::is_fairer;
use crate::sharing::{MAX_DEPTH, NOT_RECLAIMABLE, is_reclaimable};

pub(crate) const PATH: &str = "volcano.sh/hierarchy";
pub(crate) const WEIGHTS: &str = "volcano.sh/hierarchy-weights";

#[derive(Clone, Default)]
pub(super) struct Hierarchy {
    branches: Vec<Branch>,
    /// Each queue's branches, from the top down to one that is its own.
    paths: FxHashMap<QueueId, Vec<usize>>,
    /// The total, without the resources that are used up.
    open_resources: Resources,
    warned: BTreeMap<Text, String>,
    outdated: bool,
    counted_at: (u64, Resources),
}

#[derive(Clone)]
struct Branch {
    weight: f64,
    staying: Resources,
}

impl Branch {
    fn share(&self, held: &Resources, total: &Resources) -> i64 {
        rank_of_share(held.dominant_share(total) / self.weight)
    }
}

/// The names and weights below the root.
fn steps(queue: &Queue) -> Result<Vec<(&str, f64)>, String> {
    let annotation = |key| queue.object.as_ref()?.metadata.annotations.get(key);
    let Some(path) = annotation(PATH) else { return Ok(Vec::new()) };
    let names: Vec<&str> = path.split('/').map(str::trim).collect();
    let weight = |text: &str| text.trim().parse().ok().filter(|weight: &f64| weight.is_finite() && *weight > 0.0);
    let weights: Option<Vec<f64>> = annotation(WEIGHTS).unwrap_or_default().split('/').map(weight).collect();
    match weights.filter(|weights| weights.len() == names.len()) {
        None => Err(format!("{WEIGHTS} needs one positive number for each part of {PATH}")),
        Some(_) if names.len() > MAX_DEPTH => Err(format!("{PATH} has more than {MAX_DEPTH} parts")),
        Some(weights) => Ok(names.into_iter().zip(weights).skip_while(|(name, _)| *name == "root").collect()),
    }
}

impl Hierarchy {
    pub(super) fn observe(&mut self, model: &Model, change: Change<'_>) {
        let (task, sign) = match change {
            Change::Placed(task, _) => (task, 1),
            Change::Unplaced(task, _) => (task, -1),
            Change::QueueChanged(_) | Change::QueueRemoving(_) => return self.outdated = true,
            _ => return,
        };
        let path = model.queue_of(task).and_then(|queue| self.paths.get(&queue));
        for branch in path.into_iter().flatten().filter(|_| model.tasks[task].leaving.is_none()) {
            self.branches[*branch].staying.shift(model.tasks[task].charge(), sign);
        }
    }

    pub(super) fn refresh(&mut self, model: &Model, out: &mut Outbox) {
        let now = (model.queues.values().map(|queue| queue.version).sum(), model.total.clone());
        if std::mem::take(&mut self.outdated) {
            self.rebuild(model, out);
        } else if self.counted_at == now {
            return;
        }
        self.counted_at = now;
        for branch in &mut self.branches {
            branch.staying = Resources::ZERO;
        }
        let mut used = Resources::ZERO;
        for (id, queue) in model.queues.iter() {
            let staying = queue.staying();
            for branch in self.paths.get(&id).into_iter().flatten() {
                self.branches[*branch].staying += &staying;
            }
            used += &staying;
        }
        self.open_resources = model.total.zip_with(&used, |total, used| if used < total { total } else { 0 });
    }

    fn rebuild(&mut self, model: &Model, out: &mut Outbox) {
        let mut queues: Vec<_> = model.queues.iter().collect();
        queues.sort_by_key(|(_, queue)| &queue.name);
        let warned = std::mem::take(&mut self.warned);
        let mut named: FxHashMap<(Option<usize>, &str), usize> = FxHashMap::default();
        (self.branches, self.paths) = Default::default();
        let mut grow = |weight| {
            self.branches.push(Branch { weight, staying: Resources::ZERO });
            self.branches.len() - 1
        };
        for (id, queue) in queues {
            let steps = steps(queue).unwrap_or_else(|fault| {
                if warned.get(&queue.name) != Some(&fault) {
                    let message = format!("{fault}, so the queue stands below the root with weight 1");
                    out.notice(Notice::warning(queue.reference(), "InvalidHierarchy", message));
                }
                self.warned.insert(queue.name.clone(), fault);
                Vec::new()
            });
            let mut path: Vec<usize> = Vec::new();
            for (name, weight) in steps {
                path.push(*named.entry((path.last().copied(), name)).or_insert_with(|| grow(weight)));
            }
            path.push(grow(1.0));
            self.paths.insert(id, path);
        }
    }

    /// A resource that is used up does not count, or its holders' siblings would starve for the others.
    pub(super) fn rank(&self, queue: QueueId, rank: &mut Rank) {
        for index in self.paths.get(&queue).into_iter().flatten() {
            let branch = &self.branches[*index];
            let held = branch.staying.zip_with(&self.open_resources, |held, open| if open > 0 { held } else { 0 });
            rank.extend([branch.share(&held, &self.open_resources), *index as i64]);
        }
    }

    /// The two branches at which the queues' paths part.
    fn fork(&self, mine: QueueId, theirs: QueueId) -> Option<(usize, usize)> {
        let mut pairs = self.paths.get(&mine)?.iter().copied().zip(self.paths.get(&theirs)?.iter().copied());
        pairs.find(|(mine, theirs)| mine != theirs)
    }

    pub(super) fn is_entitled(&self, model: &Model, job: &Job, claim: &EvictionRequest<'_>) -> bool {
        let mut held: Vec<Resources> = self.branches.iter().map(|branch| branch.staying.clone()).collect();
        for (id, queue) in model.queues.iter().filter(|_| claim.admitting) {
            for branch in self.paths.get(&id).into_iter().flatten() {
                held[*branch] += &queue.inqueue;
            }
        }
        let holds_any = |queue: &Queue| !queue.allocated.is_zero() || claim.admitting && !queue.inqueue.is_zero();
        let others = model.queues.iter().filter(|(_, queue)| is_reclaimable(queue) && holds_any(queue));
        others.filter_map(|(other, _)| self.fork(job.spec.queue?, other)).any(|(mine, theirs)| {
            let after = self.branches[mine].share(&(held[mine].clone() + claim.charge), &model.total);
            after < self.branches[theirs].share(&held[theirs], &model.total)
        })
    }

    pub(super) fn vote(
        &self,
        model: &Model,
        claimant: &Job,
        claim: &EvictionRequest<'_>,
        victim: &Job,
        loss: &Resources,
    ) -> Vote {
        let Some((mine, queue)) = claimant.spec.queue.zip(victim.spec.queue) else { return Vote::Abstain };
        let Some((mine, theirs)) = self.fork(mine, queue) else { return Vote::Abstain };
        let (mine, theirs) = (&self.branches[mine], &self.branches[theirs]);
        let after = mine.share(&(mine.staying.clone() - claimant.allocated() + claim.allocated_after), &model.total);
        let [before, left] =
            [&theirs.staying, &theirs.staying.beyond(loss)].map(|held| theirs.share(held, &model.total));
        if !is_reclaimable(&model.queues[queue]) {
            Vote::Veto(NOT_RECLAIMABLE)
        } else if is_fairer(after, before, left) {
            Vote::Allow
        } else {
            Vote::Object("are in a branch of queues that is within its share")
        }
    }
}
