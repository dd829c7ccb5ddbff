//! Takes back what a quota has held above its runtime or its preemptible limit for too long.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Text, Time};
use basalt_model::{Model, Resources, TaskId};
use basalt_session::{Outbox, Revocation};

use crate::ledger::{ANY_CLASS, Class, NON_PREEMPTIBLE, PREEMPTIBLE, STAYING, WAITING};
use crate::plugin::ElasticQuotas;
use crate::spec::Line;
use crate::tree::At;

/// By quota key, so that editing a quota restarts no delay.
#[derive(Default)]
pub(crate) struct Overuse {
    due: BTreeMap<u64, (Time, Text)>,
    /// No entry of `due` is earlier.
    next: Option<Time>,
    revoked: BTreeMap<u64, u64>,
}

impl Overuse {
    pub(crate) fn keep_only(&mut self, keys: &BTreeSet<u64>) {
        self.due.retain(|key, _| keys.contains(key));
        self.revoked.retain(|key, _| keys.contains(key));
    }

    pub(crate) fn count_revoked(&mut self, key: u64) {
        *self.revoked.entry(key).or_default() += 1;
    }

    pub(crate) fn revoked(&self, key: u64) -> u64 {
        self.revoked.get(&key).copied().unwrap_or(0)
    }
}

impl ElasticQuotas {
    /// The runtime, or the max where runtimes are off.
    fn limit(&self, at: At, line: &Line) -> i128 {
        if self.settings.uses_runtime { self.runtimes.shares[at].runtime.get(&line.resource) } else { line.max }
    }

    pub(crate) fn preemptible_limit(&self, at: At, line: &Line) -> i128 {
        (self.limit(at, line) - self.runtimes.shares[at].reserved.get(&line.resource)).max(0)
    }

    /// What the quota's preemptible pods must give up. Those that are leaving have done so already.
    fn excess(&self, at: At, line: &Line) -> i128 {
        let books = &self.ledger.accounts[at].own;
        if !self.settings.uses_runtime && books.amount(WAITING, NON_PREEMPTIBLE, &line.resource) == 0 {
            return 0;
        }
        let [all, preemptible] = [ANY_CLASS, PREEMPTIBLE].map(|classes| books.amount(STAYING, classes, &line.resource));
        (all - self.limit(at, line)).max(preemptible - self.preemptible_limit(at, line)).clamp(0, preemptible)
    }

    /// Starts or stops the quota's delay.
    pub(crate) fn time_overuse(&mut self, at: At, now: Time, out: &mut Outbox) {
        let (Some(delay), quota) = (self.settings.revoke_after, &self.tree.quotas[at]) else { return };
        if !quota.shares || quota.spec.lines.iter().all(|line| self.excess(at, line) == 0) {
            self.overuse.due.remove(&quota.key);
        } else if let Entry::Vacant(timer) = self.overuse.due.entry(quota.key) {
            timer.insert((now + delay, quota.spec.name.clone()));
            self.overuse.next.get_or_insert(now + delay);
            out.wake_at(now + delay);
        }
    }

    /// What cannot be evicted now is tried again a full delay later.
    pub(crate) fn due_revocations(&mut self, model: &Model, out: &mut Outbox) -> Vec<Revocation> {
        if self.overuse.next.is_none_or(|next| next > model.now) {
            return Vec::new();
        }
        let due = self.overuse.due.extract_if(.., |_, (due, _)| *due <= model.now);
        let due: BTreeSet<At> = due.filter_map(|(_, (_, name))| self.tree.named(&name)).collect();
        self.overuse.next = self.overuse.due.values().map(|(due, _)| *due).min();
        due.iter().for_each(|at| self.time_overuse(*at, model.now, out));
        due.into_iter().map(|at| self.revocation(model, at)).collect()
    }

    fn revocation(&self, model: &Model, at: At) -> Revocation {
        let excess = self.tree.quotas[at].spec.amounts(|line| self.excess(at, line));
        let is_candidate = |id: &TaskId| {
            let task = &model.tasks[*id];
            self.ledger.member(*id).is_some_and(|member| member.class == Class::Preemptible)
                && task.job.is_some()
                && task.leaving.is_none()
                && excess.iter().any(|(resource, _)| task.charge().get(resource) > 0)
        };
        let mut candidates: Vec<TaskId> =
            self.ledger.accounts[at].placed.iter().copied().filter(is_candidate).collect();
        candidates.sort_by_key(|id| {
            let task = &model.tasks[*id];
            (task.template.priority, task.started.is_some(), Reverse(task.started), task.namespace(), &task.name)
        });
        Revocation { candidates, message: self.explain(at, &excess), excess }
    }

    fn explain(&self, at: At, excess: &Resources) -> String {
        let (spec, books) = (&self.tree.quotas[at].spec, &self.ledger.accounts[at].own);
        let passed = spec.lines.iter().filter(|line| excess.get(&line.resource) > 0).map(|line| {
            let resource = &line.resource;
            let (bound, limit, classes) = if books.amount(STAYING, ANY_CLASS, resource) > self.limit(at, line) {
                (if self.limit(at, line) == line.max { "max" } else { "runtime" }, self.limit(at, line), ANY_CLASS)
            } else {
                ("preemptible limit", self.preemptible_limit(at, line), PREEMPTIBLE)
            };
            let [limit, used] =
                [limit, books.amount(STAYING, classes, resource)].map(|amount| resource.quantity(amount));
            format!("its {bound} of {limit} {resource} with {used} used")
        });
        format!("elasticquota {:?} is above {}", spec.name, passed.collect::<Vec<_>>().join(", and "))
    }
}
