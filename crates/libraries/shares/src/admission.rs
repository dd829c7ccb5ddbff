//! The limits on admitting a job: its minimum must fit beside the minimums of those admitted before.

use basalt_api::{Policy, Taint};
use basalt_model::{Job, Model, Origin, Resource};
use basalt_session::{Applicant, Limit, Reason};

use crate::cycle::{Gauge, Reading};
use crate::{ANY_CLASS, At, Ledger, STAYING, TOP, USED, counted};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Threshold {
    Limit,
    /// The cluster, less what is kept for other accounts.
    Reach,
}

/// Whether the applicant can make room under a full parent, by taking it from a sibling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reclaim {
    Possible,
    Impossible,
}

impl Reclaim {
    /// As far as the policy's actions go.
    pub fn under(policy: &Policy) -> Self {
        let is_listed = policy.actions.iter().any(|action| matches!(action.name.as_str(), "reclaim" | "gangreclaim"));
        if is_listed { Self::Possible } else { Self::Impossible }
    }
}

/// All the pods of an implicit job exist, so only what was promised to others can be a reason to keep them out.
fn is_implicit(job: &Job) -> bool {
    job.spec.origin == Origin::Implicit
}

/// Whether the nodes know better than the total, which leaves out the free room of cordoned ones.
pub fn is_left_to_nodes(model: &Model, job: &Job) -> bool {
    let cordon =
        Taint { key: "node.kubernetes.io/unschedulable".into(), effect: "NoSchedule".into(), ..Taint::default() };
    let mut shapes = job.waiting.values().filter_map(|turns| Some(model.tasks[turns.first()?.task].shape()));
    is_implicit(job) || shapes.any(|shape| shape.tolerations.iter().any(|toleration| toleration.tolerates(&cordon)))
}

/// Keeps implicit jobs from sharing an answer with declared ones.
pub fn applicant_class(job: &Job) -> Option<u64> {
    is_implicit(job).then_some(1)
}

impl Ledger {
    /// Why the limits of `leaf` and those above it keep the applicant out. `reclaim` is asked only under a full parent.
    pub fn refuse_at_limit(
        &self,
        model: &Model,
        leaf: At,
        applicant: &Applicant<'_>,
        reclaim: impl Fn() -> Reclaim,
    ) -> Option<Reason> {
        let only_for_promises = is_implicit(&model.jobs[applicant.job]);
        for at in self.path(leaf) {
            for (resource, limit) in self.accounts[at].terms.limit.iter() {
                let Some(reason) = self.refusal(Threshold::Limit, (leaf, at), resource, applicant) else { continue };
                let could_reclaim = || at != leaf && applicant.need.get(resource) <= limit;
                if only_for_promises && self.promised(at).get(resource) == 0
                    || could_reclaim() && reclaim() == Reclaim::Possible
                {
                    continue;
                }
                let reason = if could_reclaim() { reason.hard().contested() } else { reason.hard() };
                return Some(self.watch(reason, Threshold::Limit, (leaf, at), resource, applicant));
            }
        }
        None
    }

    /// Why the cluster is too small for the applicant beside the others of its account.
    pub fn refuse_at_reach(&self, model: &Model, leaf: At, applicant: &Applicant<'_>) -> Option<Reason> {
        let only_for_promises = is_left_to_nodes(model, &model.jobs[applicant.job]);
        for at in self.path(leaf).filter(|at| *at != TOP) {
            for (resource, _) in counted(applicant.need) {
                if (!only_for_promises || self.promised(at).get(resource) > 0)
                    && let Some(reason) = self.refusal(Threshold::Reach, (leaf, at), resource, applicant)
                {
                    return Some(self.watch(reason, Threshold::Reach, (leaf, at), resource, applicant));
                }
            }
        }
        None
    }

    /// The most that the account can get: the cluster, less what is kept for others, within its limits.
    pub fn reach(&self, at: At, resource: &Resource) -> i128 {
        self.accounts[at].terms.limit.cap(resource, self.reach_without_limit(at, resource))
    }

    fn reach_without_limit(&self, at: At, resource: &Resource) -> i128 {
        let account = &self.accounts[at];
        let Some(parent) = account.parent else { return account.size.get(resource) };
        let (pool, own) = (self.reach(parent, resource), account.terms.kept.get(resource).unwrap_or(0));
        (pool - self.accounts[parent].kept_below.get(resource) + own).max(own.min(pool))
    }

    fn threshold(&self, threshold: Threshold, at: At, resource: &Resource) -> Option<i128> {
        match threshold {
            Threshold::Limit => self.accounts[at].terms.limit.get(resource),
            Threshold::Reach => {
                let own = self.path(at).take_while(|above| *above != TOP).last()?;
                Some(self.reach_without_limit(own, resource))
            }
        }
    }

    pub(crate) fn room_to_admit(&self, threshold: Threshold, at: At, resource: &Resource) -> Option<i128> {
        let account = &self.accounts[at];
        let held =
            account.branch.amount(if threshold == Threshold::Limit { USED } else { STAYING }, ANY_CLASS, resource);
        let taken = held + account.jobs.promised.get(resource) - account.jobs.elastic.get(resource);
        Some(self.threshold(threshold, at, resource)? - taken.max(0))
    }

    /// The pods that the applicant could preempt may be the elastic ones, so the two do not add up.
    fn credit(&self, at: At, resource: &Resource, applicant: &Applicant<'_>) -> i128 {
        (applicant.credit.get(resource) - self.accounts[at].jobs.elastic.get(resource)).max(0)
    }

    fn refusal(
        &self,
        threshold: Threshold,
        (leaf, at): (At, At),
        resource: &Resource,
        applicant: &Applicant<'_>,
    ) -> Option<Reason> {
        let asked = Some(applicant.need.get(resource)).filter(|asked| *asked > 0)?;
        let limit = self.threshold(threshold, at, resource)?;
        let used = (limit - self.room_to_admit(threshold, at, resource)? - self.credit(at, resource, applicant)).max(0);
        if used + asked <= limit {
            return None;
        }
        let owner = self.accounts[at].terms.owner.clone();
        let (owner, bound) = match threshold {
            Threshold::Limit => (owner, self.words.limit),
            Threshold::Reach if limit == self.accounts[TOP].size.get(resource) => (None, "size"),
            Threshold::Reach => (owner, self.words.kept),
        };
        let limit = Limit { owner, bound, resource: resource.clone(), used, asked, limit };
        Some(Reason::limit(self.words.plugin, limit).woken_by(self.edited(at)).woken_by(self.edited(leaf)))
    }

    fn watch(
        &self,
        reason: Reason,
        threshold: Threshold,
        (leaf, at): (At, At),
        resource: &Resource,
        applicant: &Applicant<'_>,
    ) -> Reason {
        let room = self.room_to_admit(threshold, at, resource).unwrap_or(0);
        // Under a parent, any gain may bring the applicant within the promise that lets it reclaim.
        let needed = if at == leaf { applicant.need.get(resource) - self.credit(at, resource, applicant) } else { 0 };
        let gauge = Gauge { leaf: at, resource: resource.clone(), reading: Reading::ToAdmit(threshold) };
        // The reach follows the cluster's size and the others' guarantees, which change the top.
        let group = if threshold == Threshold::Reach { TOP } else { at };
        let reason = reason.woken_by(self.watches.until(group, gauge, needed.max(room + 1)));
        let promises = Gauge { leaf, resource: resource.clone(), reading: Reading::Promises };
        if self.promised(at).get(resource) > 0 { reason.woken_by(self.watches.until(at, promises, 0)) } else { reason }
    }
}
