//! Keeps the tree, the ledger and the runtimes in step with the model, and wakes the jobs that a change helps.

use std::collections::BTreeSet;

use basalt_api::{Notice, Object, PolicyError, Sample};
use basalt_model::{Change, JobId, Model, Resource, Resources, TaskId};
use basalt_session::{
    Admit, Classify, CycleHooks, EventHandler, EvictionRequest, Horizon, Outbox, Plugin, QueueingHint, Report,
    Revocation, Revoke, Setup, Verdict, VictimPolicy, Vote,
};
use basalt_views::Views;
use rustc_hash::FxHashMap;

use crate::ledger::Ledger;
use crate::revoke::Overuse;
use crate::runtime::Runtimes;
use crate::settings::Settings;
use crate::spec::{Spec, as_quota};
use crate::status::Statuses;
use crate::tree::{At, Tree};

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(ElasticQuotas {
        settings: Settings::read(setup.arguments)?,
        tree: Tree::default(),
        ledger: Ledger::default(),
        runtimes: Runtimes::default(),
        tree_is_outdated: false,
        total: Resources::ZERO,
        announced: FxHashMap::default(),
        above_runtime: BTreeSet::new(),
        overuse: Overuse::default(),
        statuses: Statuses::default(),
    }))
}

pub(crate) struct ElasticQuotas {
    pub(crate) settings: Settings,
    pub(crate) tree: Tree,
    pub(crate) ledger: Ledger,
    pub(crate) runtimes: Runtimes,
    tree_is_outdated: bool,
    total: Resources,
    /// By quota key, the limits that sleeping jobs have been held to.
    announced: FxHashMap<u64, Vec<Announced>>,
    pub(crate) above_runtime: BTreeSet<At>,
    pub(crate) overuse: Overuse,
    statuses: Statuses,
}

struct Announced {
    resource: Resource,
    ceiling: Option<i128>,
    reserved: i128,
}

/// What may let a refused job in.
#[derive(Hash)]
pub(crate) enum Cure<'a> {
    UseFell(&'a Resource),
    RuntimeRose(&'a Resource),
    ReserveFell(&'a Resource),
    /// The quota, or one above it, was edited.
    Edited,
}

impl ElasticQuotas {
    pub(crate) fn topic(&self, at: At, cure: Cure<'_>) -> QueueingHint {
        QueueingHint::new("ElasticQuota", (self.tree.quotas[at].key, cure))
    }

    fn object_changed(&mut self, old: Option<&Object>, new: Option<&Object>) {
        let spec = new.and_then(Spec::read);
        if old.and_then(Spec::read) != spec {
            self.tree_is_outdated = true;
        }
        if let Some(at) = spec.and_then(|spec| self.tree.named(&spec.name)) {
            self.statuses.compare_again(at);
        }
    }

    fn unplaced(&self, model: &Model, task: TaskId, out: &mut Outbox) {
        let Some(member) = self.ledger.member(task) else { return };
        for at in self.limiting(member.quota()) {
            let lines = self.tree.quotas[at].spec.lines.iter();
            let freed = lines.filter(|line| model.tasks[task].charge().get(&line.resource) > 0);
            freed.for_each(|line| out.raise(self.topic(at, Cure::UseFell(&line.resource))));
        }
    }

    fn rebuild(&mut self, model: &Model, out: &mut Outbox) {
        let old = std::mem::replace(&mut self.tree, Tree::build(model, &self.settings));
        for (object, message) in self.tree.warnings.difference(&old.warnings) {
            out.notice(Notice::warning(object.clone(), "InvalidQuota", message));
        }
        let mut edited = vec![false; self.tree.quotas.len()];
        for (at, quota) in self.tree.quotas.iter().enumerate() {
            let before = old.named(&quota.spec.name).map(|was| &old.quotas[was].spec);
            edited[at] = before != Some(&quota.spec) || quota.parent.is_some_and(|parent| edited[parent]);
            if edited[at] {
                out.raise(self.topic(at, Cure::Edited));
            }
        }
        if !self.tree.has_layout_of(&old) {
            self.recount(model, &old, out);
        }
        let keys: BTreeSet<u64> = self.tree.quotas.iter().map(|quota| quota.key).collect();
        self.announced.retain(|key, _| keys.contains(key));
        self.overuse.keep_only(&keys);
        self.statuses.keep_only(&self.tree);
        self.above_runtime.clear();
        self.runtimes = Runtimes::new(&self.tree);
    }

    fn recount(&mut self, model: &Model, old: &Tree, out: &mut Outbox) {
        let before = std::mem::replace(&mut self.ledger, Ledger::count(model, &self.tree));
        let counts_in = |tree: &Tree, ledger: &Ledger, task| {
            let path = ledger.member(task).into_iter().flat_map(|member| tree.path(member.quota()));
            path.fold(0_u64, |sum, at| sum.wrapping_add(tree.quotas[at].key))
        };
        if model.tasks.ids().any(|task| counts_in(old, &before, task) != counts_in(&self.tree, &self.ledger, task)) {
            out.retry_all();
        }
    }

    fn refresh(&mut self, model: &Model, out: &mut Outbox) {
        let rebuilt = std::mem::take(&mut self.tree_is_outdated);
        if rebuilt {
            self.rebuild(model, out);
        }
        let changed = self.ledger.take_changed();
        let changed = if rebuilt { (0..self.tree.quotas.len()).collect() } else { changed };
        if self.tree.is_empty() || changed.is_empty() && self.total == model.total {
            return;
        }
        self.total = model.total.clone();
        for at in self.runtimes.refresh(&self.tree, &self.ledger, changed, &model.total, self.settings.scales_min) {
            self.announce(at, out);
            if self.is_above_runtime(at) {
                self.above_runtime.insert(at)
            } else {
                self.above_runtime.remove(&at)
            };
            self.time_overuse(at, model.now, out);
            self.statuses.touch(at);
        }
    }

    fn announce(&mut self, at: At, out: &mut Outbox) {
        let (quota, share) = (&self.tree.quotas[at], &self.runtimes.shares[at]);
        let now = quota.spec.lines.iter().map(|line| Announced {
            resource: line.resource.clone(),
            ceiling: share.ceiling(&line.resource),
            reserved: share.reserved.get(&line.resource),
        });
        for Announced { resource, ceiling, reserved } in
            self.announced.insert(quota.key, now.collect()).unwrap_or_default()
        {
            if ceiling.is_some_and(|before| share.ceiling(&resource).is_none_or(|now| now > before)) {
                out.raise(self.topic(at, Cure::RuntimeRose(&resource)));
            }
            if share.reserved.get(&resource) < reserved {
                out.raise(self.topic(at, Cure::ReserveFell(&resource)));
            }
        }
    }
}

basalt_session::plugin!(ElasticQuotas);

impl EventHandler for ElasticQuotas {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        let (tree, ledger) = (&self.tree, &mut self.ledger);
        match change {
            Change::Object { old, new } if old.or(new).and_then(as_quota).is_some() => self.object_changed(old, new),
            _ if tree.is_empty() => {}
            Change::TaskAdded(task) => ledger.add(model, tree, task),
            Change::TaskRemoving(task) => ledger.remove(model, tree, task),
            Change::Placed(task, _) | Change::DemandChanged(task) => ledger.update(model, tree, task),
            Change::Unplaced(task, _) => {
                ledger.update(model, tree, task);
                self.unplaced(model, task, out);
            }
            Change::JobChanged(job) => ledger.update_job(model, tree, job),
            Change::JobRemoving(job) => ledger.remove_job(job),
            Change::QueueChanged(queue) => {
                model.queues[queue].jobs.iter().for_each(|job| ledger.update_job(model, tree, *job))
            }
            Change::NodeChanged { node, before } if before.is_ours() != model.nodes[node].spec.is_ours() => {
                model.nodes[node].tasks.iter().for_each(|task| ledger.update(model, tree, *task));
            }
            _ => {}
        }
    }
}

impl CycleHooks for ElasticQuotas {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.refresh(model, out);
    }

    fn close(&mut self, model: &Model, out: &mut Outbox) {
        self.refresh(model, out);
        self.statuses.write(model, &self.tree, &self.ledger, &self.runtimes, out);
    }
}

impl Admit for ElasticQuotas {
    fn admit(&self, model: &Model, _: JobId, tasks: &[TaskId], _: &Resources, horizon: Horizon) -> Verdict {
        if self.tree.is_empty() { Verdict::Fits } else { self.check(model, tasks, horizon) }
    }
}

impl Classify for ElasticQuotas {
    fn class_of(&self, _: &Model, task: TaskId) -> Option<u64> {
        self.ledger.member(task).map(|member| self.tree.quotas[member.quota()].key.wrapping_add(member.class as u64))
    }
}

impl VictimPolicy for ElasticQuotas {
    fn is_entitled(&self, model: &Model, claim: &EvictionRequest<'_>) -> bool {
        self.is_owed(model, claim)
    }

    fn vote(&self, model: &Model, claim: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        self.vote_on(model, claim, victims)
    }
}

impl Revoke for ElasticQuotas {
    fn revocations(&mut self, model: &Model, out: &mut Outbox) -> Vec<Revocation> {
        self.due_revocations(model, out)
    }

    fn revoked(&mut self, _: &Model, victims: &[TaskId]) {
        for member in victims.iter().filter_map(|task| self.ledger.member(*task)) {
            self.overuse.count_revoked(self.tree.quotas[member.quota()].key);
        }
    }
}

impl Report for ElasticQuotas {
    fn samples(&self, _: &Model, samples: &mut Vec<Sample>) {
        self.report_samples(samples);
    }

    fn view(&self, _: &Model, views: &mut Views) {
        if !self.tree.is_empty() {
            views.quotas = self.report_views();
        }
    }
}
