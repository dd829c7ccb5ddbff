//! `proportion` and `capacity`. They differ only in how a queue's share comes about.

mod admit;
mod allot;
mod enqueue;
mod reclaim;
mod report;
mod share_deadlock;
mod tree;

use std::collections::BTreeMap;

use basalt_api::{EvictionCause, Notice, ObjectRef, PolicyError, Sample, Text};
use basalt_model::{Change, JobId, Model, QueueId, Resource, Resources, TaskId};
use basalt_session::{
    Admission, Admit, Applicant, Classify, CycleHooks, Enqueue, EventHandler, EvictionRequest, Horizon, Outbox, Plugin,
    QueueOrder, QueueingHint, Rank, Reason, Report, Setup, Verdict, VictimPolicy, Vote, rank_of_share,
};
use basalt_views::Views;

use self::allot::{Allotment, Usage, allot};
use self::enqueue::Gauge;
pub(crate) use self::reclaim::NOT_RECLAIMABLE;
use self::tree::{At, Tree};
pub(crate) use self::tree::{MAX_DEPTH, is_reclaimable};
use crate::amounts::counted;
use crate::applicant;
use crate::watch::{Watches, books_version};

pub(crate) const PROPORTION: &str = "proportion";
pub(crate) const CAPACITY: &str = "capacity";

pub(crate) fn proportion(_: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Sharing::new(PROPORTION, Rule::Weights)))
}

pub(crate) fn capacity(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    // Devices count whenever they are allocated, so these are only checked.
    setup.arguments.boolean("capacity.DynamicResourceAllocationEnable", true)?;
    setup.arguments.boolean("capacity.DRAConsumableCapacityEnable", false)?;
    let ancestors = setup.arguments.weight("ancestorReclaimLevel", 0)? as usize;
    Ok(Box::new(Sharing::new(CAPACITY, Rule::Deserved { nested: setup.switches.hierarchy, ancestors })))
}

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Weights,
    Deserved {
        nested: bool,
        /// How many levels above a queue count in reclaim.
        ancestors: usize,
    },
}

/// What may let a refused job in.
#[derive(Hash)]
enum Cure<'a> {
    UseFell(&'a Resource),
    ShareRose(&'a Resource),
    FenceRose(&'a Resource),
    /// The queue's ancestors, one of their capabilities or its fault changed.
    Rearranged,
}

struct Sharing {
    name: &'static str,
    rule: Rule,
    tree: Tree,
    /// In the tree's order. What is held follows every step of a plan, and the rest is as of the cycle's opening.
    usage: Vec<Usage>,
    allotments: Vec<Allotment>,
    tree_is_outdated: bool,
    allotted_at: (u64, Resources),
    warned: BTreeMap<ObjectRef, Text>,
    watches: Watches<Gauge>,
}

impl Sharing {
    fn new(name: &'static str, rule: Rule) -> Self {
        Self {
            name,
            rule,
            tree: Tree::default(),
            usage: Vec::new(),
            allotments: Vec::new(),
            tree_is_outdated: true,
            allotted_at: Default::default(),
            warned: BTreeMap::new(),
            watches: Watches::new(name),
        }
    }

    fn topic(&self, at: At, cure: Cure<'_>) -> QueueingHint {
        QueueingHint::new("Queue", (self.name, self.tree.branches[at].id, cure))
    }

    fn position_of(&self, model: &Model, job: JobId) -> Option<At> {
        self.tree.position(model.jobs[job].spec.queue?)
    }

    fn obstacle(&self, at: At) -> Option<Reason> {
        Some(Reason::text(self.name, self.tree.obstacle(at)?).hard().woken_by(self.topic(at, Cure::Rearranged)))
    }

    fn count(&mut self, model: &Model, task: TaskId, sign: i8, out: &mut Outbox) {
        let Some(leaf) = model.queue_of(task).and_then(|queue| self.tree.position(queue)) else { return };
        let task = &model.tasks[task];
        for at in self.tree.path(leaf) {
            self.usage[at].allocated.shift(task.charge(), sign);
            if task.leaving.is_none() {
                self.usage[at].staying.shift(task.charge(), sign);
            }
            if sign < 0 {
                counted(task.charge()).for_each(|(resource, _)| out.raise(self.topic(at, Cure::UseFell(resource))));
            }
        }
    }

    fn recount(&self, model: &Model) -> Vec<Usage> {
        let mut usage = vec![Usage::default(); self.tree.branches.len()];
        for (leaf, branch) in self.tree.branches.iter().enumerate() {
            let Some(queue) = model.queues.get(branch.id).filter(|queue| !queue.jobs.is_empty()) else { continue };
            let staying = queue.staying();
            let demand =
                if branch.fault.is_none() && branch.children.is_empty() { queue.demand() } else { staying.clone() };
            for at in self.tree.path(leaf) {
                usage[at].allocated += &queue.allocated;
                usage[at].staying += &staying;
                usage[at].demand += &demand;
            }
        }
        usage
    }

    /// Returns the old tree.
    fn rebuild(&mut self, model: &Model, out: &mut Outbox) -> Tree {
        let nested = matches!(self.rule, Rule::Deserved { nested: true, .. });
        let old = std::mem::replace(&mut self.tree, if nested { Tree::nested(model) } else { Tree::flat(model) });
        let limits = |tree: &Tree, at: At| {
            let path = tree.path(at).map(|at| (tree.branches[at].id, tree.branches[at].capability.clone()));
            (path.collect::<Vec<_>>(), tree.obstacle(at))
        };
        for (at, branch) in self.tree.branches.iter().enumerate() {
            if old.position(branch.id).is_some_and(|was| limits(&old, was) != limits(&self.tree, at)) {
                out.raise(self.topic(at, Cure::Rearranged));
            }
        }
        old
    }

    /// `old` is the tree that the present figures belong to, if it has just been replaced.
    fn reallot(&mut self, model: &Model, old: Option<&Tree>, out: &mut Outbox) {
        let usage = self.recount(model);
        let mut allotments = allot(self.rule, &self.tree, &usage, &model.total);
        share_deadlock::resolve(model, &self.tree, &usage, &mut allotments);
        for (at, branch) in self.tree.branches.iter().enumerate() {
            let Some(was) = old.map_or(Some(at), |old| old.position(branch.id)) else { continue };
            let (now, before) = (&allotments[at], &self.allotments[was]);
            // A job or a queue that moves takes its use along, with no task unplaced.
            let (held, holds) = (&self.usage[was], &usage[at]);
            let fallen = held.allocated.shortages(&holds.allocated).chain(held.staying.shortages(&holds.staying));
            (fallen.map(Cure::UseFell))
                .chain(now.ceiling.loosened_since(&before.ceiling).map(Cure::ShareRose))
                .chain(now.fence.loosened_since(&before.fence).map(Cure::FenceRose))
                .for_each(|cure| out.raise(self.topic(at, cure)));
        }
        (self.usage, self.allotments) = (usage, allotments);
    }

    fn warn(&mut self, model: &Model, out: &mut Outbox) {
        let warned = std::mem::take(&mut self.warned);
        for (at, branch) in self.tree.branches.iter().enumerate() {
            if (branch.fault.is_some() || !model.queues[branch.id].jobs.is_empty())
                && let Some(obstacle) = self.tree.obstacle(at)
            {
                if warned.get(&branch.object) != Some(&obstacle) {
                    out.notice(Notice::warning(branch.object.clone(), "InvalidHierarchy", obstacle.as_str()));
                }
                self.warned.insert(branch.object.clone(), obstacle);
            }
        }
    }

    /// The largest ratio of use to share. A queue that deserves nothing counts as full.
    fn fullness(&self, at: At) -> f64 {
        let (share, staying) = (&self.allotments[at].share, &self.usage[at].staying);
        if share.is_empty() && self.rule != Rule::Weights {
            return 1.0;
        }
        let ratio = |(resource, share): (&Resource, i128)| match staying.approximate(resource) {
            held if share > 0 => held / share as f64,
            held => held.min(1.0),
        };
        share.iter().map(ratio).fold(0.0, f64::max)
    }
}

basalt_session::plugin!(Sharing);

impl EventHandler for Sharing {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::Placed(task, _) => self.count(model, task, 1, out),
            Change::Unplaced(task, _) => self.count(model, task, -1, out),
            Change::QueueChanged(_) | Change::QueueRemoving(_) => self.tree_is_outdated = true,
            _ => {}
        }
    }
}

impl CycleHooks for Sharing {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        let old = std::mem::take(&mut self.tree_is_outdated).then(|| self.rebuild(model, out));
        let now = (books_version(model), model.total.clone());
        if old.is_some() || now != self.allotted_at {
            self.allotted_at = now;
            self.reallot(model, old.as_ref(), out);
            self.warn(model, out);
            self.review_admission(model, out);
        }
    }

    fn close(&mut self, model: &Model, out: &mut Outbox) {
        if books_version(model) != self.allotted_at.0 {
            self.review_admission(model, out);
        }
    }
}

impl QueueOrder for Sharing {
    /// Two queues compare at the branches where their paths part.
    fn queue_rank(&self, _: &Model, queue: QueueId, rank: &mut Rank) {
        let Some(leaf) = self.tree.position(queue) else { return };
        rank.push(-i64::from(self.tree.branches[leaf].priority));
        if matches!(self.rule, Rule::Deserved { nested: true, .. }) {
            let top = rank.len();
            for at in self.tree.path(leaf).filter(|at| self.tree.branches[*at].parent.is_some()) {
                rank.insert_from_slice(top, &[rank_of_share(self.fullness(at)), at as i64]);
            }
        } else {
            rank.push(rank_of_share(self.fullness(leaf)));
        }
    }
}

impl Enqueue for Sharing {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        let Some(leaf) = self.position_of(model, applicant.job) else { return Admission::Abstain };
        let refusal = self.obstacle(leaf).or_else(|| self.refuse_applicant(model, leaf, applicant));
        refusal.map_or(Admission::Permit, Admission::Reject)
    }
}

impl Admit for Sharing {
    fn admit(&self, model: &Model, job: JobId, _: &[TaskId], charge: &Resources, horizon: Horizon) -> Verdict {
        let Some(leaf) = self.position_of(model, job) else { return Verdict::Fits };
        self.obstacle(leaf).map_or_else(|| self.check_limits(model, leaf, charge, horizon), Verdict::Never)
    }
}

impl Classify for Sharing {
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        applicant::class(&model.jobs[job])
    }
}

impl VictimPolicy for Sharing {
    fn is_entitled(&self, model: &Model, claim: &EvictionRequest<'_>) -> bool {
        let leaf =
            claim.job.filter(|_| claim.cause == EvictionCause::Reclaim).and_then(|job| self.position_of(model, job));
        leaf.is_some_and(|leaf| self.is_owed(model, leaf, claim))
    }

    fn vote(&self, model: &Model, claim: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        self.vote_on_reclaim(model, claim, victims).unwrap_or(Vote::Abstain)
    }
}

impl Report for Sharing {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        self.report_samples(model, samples);
    }

    fn view(&self, model: &Model, views: &mut Views) {
        if views.queues.is_empty() {
            views.queues = self.report_views(model);
        }
    }
}
