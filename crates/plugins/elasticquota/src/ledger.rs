//! What each quota's pods add up to. It follows every step of a plan.

use basalt_model::{Job, JobId, Model, Resource, Resources, Task, TaskId};
use rustc_hash::FxHashSet;

use crate::spec::key;
use crate::tree::{At, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Unplaced, and more room would not help: it is gated, no node could take it or its queue is closed.
    Idle,
    Waiting,
    Staying,
    Leaving,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Preemptible,
    NonPreemptible,
}

pub(crate) const ANY_CLASS: &[Class] = &[Class::Preemptible, Class::NonPreemptible];
pub(crate) const PREEMPTIBLE: &[Class] = &[Class::Preemptible];
pub(crate) const NON_PREEMPTIBLE: &[Class] = &[Class::NonPreemptible];

pub(crate) const REQUESTED: &[Standing] = &[Standing::Idle, Standing::Waiting, Standing::Staying, Standing::Leaving];
pub(crate) const WANTED: &[Standing] = &[Standing::Waiting, Standing::Staying];
pub(crate) const WAITING: &[Standing] = &[Standing::Waiting];
pub(crate) const USED: &[Standing] = &[Standing::Staying, Standing::Leaving];
pub(crate) const STAYING: &[Standing] = &[Standing::Staying];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Member {
    quota: u32,
    pub(crate) class: Class,
    standing: Standing,
}

impl Member {
    pub(crate) fn quota(self) -> At {
        self.quota as At
    }

    pub(crate) fn is_placed(self) -> bool {
        USED.contains(&self.standing)
    }
}

#[derive(Default)]
pub(crate) struct Books([[Resources; 2]; 4]);

impl Books {
    pub(crate) fn sum(&self, standings: &[Standing], classes: &[Class]) -> Resources {
        self.cells(standings, classes).sum()
    }

    pub(crate) fn amount(&self, standings: &[Standing], classes: &[Class], resource: &Resource) -> i128 {
        self.cells(standings, classes).map(|cell| cell.get(resource)).sum()
    }

    fn cells(&self, standings: &[Standing], classes: &[Class]) -> impl Iterator<Item = &Resources> {
        standings
            .iter()
            .flat_map(move |standing| classes.iter().map(|class| &self.0[*standing as usize][*class as usize]))
    }

    fn shift(&mut self, member: Member, size: &Resources, sign: i8) {
        self.0[member.standing as usize][member.class as usize].shift(size, sign);
    }
}

#[derive(Default)]
pub(crate) struct Account {
    pub(crate) own: Books,
    /// Its own pods and those of all quotas below it.
    pub(crate) branch: Books,
    /// Its own pods that hold room.
    pub(crate) placed: FxHashSet<TaskId>,
    is_changed: bool,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) accounts: Vec<Account>,
    members: Vec<Option<Member>>,
    /// The jobs whose pods were booked as unable to run.
    barred: FxHashSet<JobId>,
    changed: Vec<At>,
}

fn is_barred(model: &Model, job: &Job) -> bool {
    job.spec.fault.is_some() || !job.spec.queue.is_some_and(|queue| model.queues[queue].is_open())
}

impl Ledger {
    pub(crate) fn count(model: &Model, tree: &Tree) -> Self {
        let mut ledger = Self { accounts: tree.quotas.iter().map(|_| Account::default()).collect(), ..Self::default() };
        if !tree.is_empty() {
            ledger.barred = model.jobs.iter().filter(|(_, job)| is_barred(model, job)).map(|(id, _)| id).collect();
            let live = model.tasks.iter().filter(|(_, task)| !task.is_finished());
            live.for_each(|(id, _)| ledger.add(model, tree, id));
        }
        ledger
    }

    pub(crate) fn member(&self, task: TaskId) -> Option<Member> {
        *self.members.get(task.index())?
    }

    /// The quotas whose own pods have changed since the last call.
    pub(crate) fn take_changed(&mut self) -> Vec<At> {
        self.changed.iter().for_each(|at| self.accounts[*at].is_changed = false);
        std::mem::take(&mut self.changed)
    }

    pub(crate) fn add(&mut self, model: &Model, tree: &Tree, id: TaskId) {
        let task = &model.tasks[id];
        let is_protected = task.labels().get(key!("preemptible")) == Some("false");
        let class = if is_protected { Class::NonPreemptible } else { Class::Preemptible };
        let member = Member { quota: tree.quota_of(task) as u32, class, standing: Standing::Idle };
        self.book(tree, id, task, Some(Member { standing: self.standing(model, tree, task, member), ..member }));
    }

    pub(crate) fn update(&mut self, model: &Model, tree: &Tree, id: TaskId) {
        let (Some(member), task) = (self.member(id), &model.tasks[id]) else { return };
        let standing = self.standing(model, tree, task, member);
        if standing != member.standing {
            self.book(tree, id, task, Some(Member { standing, ..member }));
        }
    }

    pub(crate) fn remove(&mut self, model: &Model, tree: &Tree, id: TaskId) {
        self.book(tree, id, &model.tasks[id], None);
    }

    pub(crate) fn update_job(&mut self, model: &Model, tree: &Tree, id: JobId) {
        let job = &model.jobs[id];
        if if is_barred(model, job) { self.barred.insert(id) } else { self.barred.remove(&id) } {
            job.tasks.iter().for_each(|task| self.update(model, tree, *task));
        }
    }

    pub(crate) fn remove_job(&mut self, id: JobId) {
        self.barred.remove(&id);
    }

    fn standing(&self, model: &Model, tree: &Tree, task: &Task, member: Member) -> Standing {
        // What has no runtime is taken off the total, which does not include other schedulers' nodes.
        let is_elsewhere = |node| task.job.is_none() && !model.nodes[node].spec.is_ours();
        match task.node() {
            Some(node) if !tree.quotas[member.quota()].shares && is_elsewhere(node) => Standing::Idle,
            Some(_) if task.leaving.is_some() => Standing::Leaving,
            Some(_) => Standing::Staying,
            None if task.is_demand() && task.job.is_some_and(|job| !self.barred.contains(&job)) => Standing::Waiting,
            None => Standing::Idle,
        }
    }

    fn book(&mut self, tree: &Tree, id: TaskId, task: &Task, new: Option<Member>) {
        if self.members.len() <= id.index() {
            self.members.resize(id.index() + 1, None);
        }
        let old = std::mem::replace(&mut self.members[id.index()], new);
        for (member, sign) in [(old, -1), (new, 1)] {
            let Some(member) = member else { continue };
            let (quota, account) = (&tree.quotas[member.quota()], &mut self.accounts[member.quota()]);
            let size = if quota.shares { &quota.spec.restrict(task.charge()) } else { task.charge() };
            account.own.shift(member, size, sign);
            if member.is_placed() {
                if sign > 0 {
                    account.placed.insert(id)
                } else {
                    account.placed.remove(&id)
                };
            }
            if !std::mem::replace(&mut account.is_changed, true) {
                self.changed.push(member.quota());
            }
            tree.path(member.quota()).for_each(|at| self.accounts[at].branch.shift(member, size, sign));
        }
    }
}
