//! Takes back what a quota has held above its max for too long, as after the max was lowered.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use basalt_api::Time;
use basalt_model::{Model, Resources, TaskId};
use basalt_session::{Outbox, Revocation, Revoke};
use basalt_shares::{ANY_CLASS, At, Class, PREEMPTIBLE, STAYING};

use crate::plugin::ElasticQuotas;

#[derive(Clone, Default)]
pub(crate) struct Overuse {
    due: BTreeMap<At, Time>,
    by_time: BTreeSet<(Time, At)>,
    pub(crate) revoked: BTreeMap<At, u64>,
}

impl Overuse {
    fn stop(&mut self, at: At) {
        if let Some(due) = self.due.remove(&at) {
            self.by_time.remove(&(due, at));
        }
    }
}

impl Revoke for ElasticQuotas {
    /// What cannot be evicted now is tried again a full delay later.
    fn revocations(&mut self, model: &Model, out: &mut Outbox) -> Vec<Revocation> {
        let due = self.overuse.by_time.iter().take_while(|(due, _)| *due <= model.now);
        let due: BTreeSet<At> = due.map(|(_, at)| *at).collect();
        for at in &due {
            self.overuse.stop(*at);
            self.time_overuse(*at, model.now, out);
        }
        // What a child gives up may be enough for its parent too.
        let above: BTreeSet<At> = due.iter().flat_map(|at| self.ledger.path(*at).skip(1)).collect();
        due.difference(&above).map(|at| self.revocation(model, *at)).collect()
    }

    fn revoked(&mut self, _: &Model, victims: &[TaskId]) {
        for at in victims.iter().filter_map(|task| self.ledger.account_of(*task)) {
            *self.overuse.revoked.entry(at).or_default() += 1;
        }
    }
}

impl ElasticQuotas {
    /// Starts or stops the quota's delay.
    pub(crate) fn time_overuse(&mut self, at: At, now: Time, out: &mut Outbox) {
        let Some(delay) = self.settings.revoke_after.filter(|_| self.settings.uses_runtime) else { return };
        if self.tree.quotas[at].spec.object.is_none() {
            self.overuse.revoked.remove(&at);
        }
        if self.excess(at).is_zero() {
            self.overuse.stop(at);
        } else if let Entry::Vacant(due) = self.overuse.due.entry(at) {
            due.insert(now + delay);
            self.overuse.by_time.insert((now + delay, at));
            out.wake_at(now + delay);
        }
    }

    /// What the preemptible pods must give up. Those that are leaving have done so already.
    fn excess(&self, at: At) -> Resources {
        let account = &self.ledger.accounts[at];
        let excess = account.terms.limit.iter().map(|(resource, max)| {
            let evictable = account.branch.amount(STAYING, PREEMPTIBLE, resource);
            (resource.clone(), (account.branch.staying(resource) - max).clamp(0, evictable))
        });
        excess.collect()
    }

    fn revocation(&self, model: &Model, at: At) -> Revocation {
        let excess = self.excess(at);
        let is_candidate = |id: &TaskId| {
            let task = &model.tasks[*id];
            self.ledger.class_of(*id) != Some(Class::NonPreemptible)
                && task.job.is_some()
                && task.leaving.is_none()
                && excess.iter().any(|(resource, _)| task.charge().get(resource) > 0)
        };
        let mut candidates = Vec::new();
        for account in self.ledger.branch(at).map(|below| &self.ledger.accounts[below]) {
            let mut tasks: Vec<TaskId> = account.placed.iter().copied().filter(is_candidate).collect();
            tasks.sort_by_key(|id| importance(model, *id));
            // Under a parent, what its children have borrowed goes before what is within their mins.
            let mut borrowed = account.own.sum(STAYING, ANY_CLASS).beyond(&account.terms.promise.to_resources());
            for task in tasks {
                candidates.push((excess.iter().all(|(resource, _)| borrowed.get(resource) <= 0), task));
                borrowed -= model.tasks[task].charge();
            }
        }
        candidates.sort_by_key(|(is_within_min, id)| (*is_within_min, importance(model, *id)));
        let candidates = candidates.into_iter().map(|(_, task)| task).collect();
        Revocation { candidates, message: self.explain(at, &excess), excess }
    }

    fn explain(&self, at: At, excess: &Resources) -> String {
        let account = &self.ledger.accounts[at];
        let passed =
            account.terms.limit.iter().filter(|(resource, _)| excess.get(resource) > 0).map(|(resource, max)| {
                let [max, used] = [max, account.branch.staying(resource)].map(|amount| resource.display(amount));
                format!("its max of {max} {resource} with {used} used")
            });
        format!(
            "elasticquota {:?} is above {}",
            self.tree.quotas[at].spec.name,
            passed.collect::<Vec<_>>().join(", and ")
        )
    }
}

/// The lowest priority first, and then the latest start.
fn importance(model: &Model, id: TaskId) -> impl Ord {
    let task = &model.tasks[id];
    (task.template.priority, task.started.is_some(), Reverse(task.started), task.namespace(), &task.name)
}
