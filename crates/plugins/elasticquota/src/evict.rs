//! Preemption stays within a quota. Reclaim moves room to a quota that has the better title to it.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::EvictionCause;
use basalt_model::{Model, Resource, TaskId};
use basalt_session::{Entitle, EvictionRequest, VictimPolicy, Vote};
use basalt_shares::{Ancestors, At, Class, Contest, PREEMPTIBLE, Reclaim, STAYING};

use crate::plugin::ElasticQuotas;
use crate::tree::DEFAULT;

impl Entitle for ElasticQuotas {
    fn is_entitled(&self, model: &Model, request: &EvictionRequest<'_>) -> bool {
        let Some(claimant) = self.claimant(model, request).filter(|_| request.cause == EvictionCause::Reclaim) else {
            return false;
        };
        let has_waited = |delay: Duration| request.tasks.iter().all(|it| model.tasks[*it].created + delay <= model.now);
        let shares = &|at, resource: &Resource| self.share(at, resource);
        let contest = Contest { ledger: &self.ledger, model, request, claimant, shares };
        self.delay_before_reclaim().is_none_or(has_waited)
            && (self.outranks_own_pods(model, claimant, request) || contest.is_entitled(|_| true))
    }

    fn may_entitle_anybody(&self, _: &Model, cause: EvictionCause, _: i32) -> bool {
        cause == EvictionCause::Reclaim && !self.catalog.is_empty()
    }
}

impl VictimPolicy for ElasticQuotas {
    fn vote(&self, model: &Model, request: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let mut holders: BTreeMap<At, Vec<TaskId>> = BTreeMap::new();
        for victim in victims {
            if let Some(at) = self.ledger.account_of(*victim) {
                holders.entry(at).or_default().push(*victim);
            }
        }
        let Some(claimant) = self.claimant(model, request).filter(|_| !self.catalog.is_empty()) else {
            return Vote::Abstain;
        };
        let votes = holders.iter().map(|(holder, victims)| match request.cause {
            EvictionCause::Preempt => self.vote_on_preemption(claimant, *holder),
            EvictionCause::Reclaim => self.vote_on_reclaim(model, request, (claimant, *holder), victims),
            _ => Vote::Abstain,
        });
        // A whole job may go for the sake of one member, such as a driver with the workers that hold the excess.
        let weight = |vote: &Vote| match vote {
            Vote::Abstain => 0,
            Vote::Deny | Vote::Object(_) => 1,
            Vote::Veto(_) => 2,
            Vote::Allow => 3,
            Vote::Owed { .. } => 4,
        };
        votes.max_by_key(weight).unwrap_or(Vote::Abstain)
    }

    fn reclaims_without_action(&self) -> bool {
        self.settings.revoke_after.is_some()
    }
}

impl ElasticQuotas {
    /// How long a lender waits for its loan, if the policy monitors quotas and has no `reclaim` action.
    pub(crate) fn delay_before_reclaim(&self) -> Option<Duration> {
        self.settings.revoke_after.filter(|_| self.reclaim_action == Reclaim::Impossible)
    }

    /// A gang that spans quotas claims under that of its first pod.
    fn claimant(&self, model: &Model, request: &EvictionRequest<'_>) -> Option<At> {
        match request.tasks.first() {
            Some(task) => self.ledger.account_of(*task),
            None => self.quota_of_job(model, request.job?),
        }
    }

    fn vote_on_preemption(&self, claimant: At, holder: At) -> Vote {
        if holder != claimant {
            Vote::Veto("are in another quota")
        } else if holder == DEFAULT && !self.settings.preempts_in_default {
            Vote::Veto("are in the default quota, where preemption is off")
        } else {
            Vote::Abstain
        }
    }

    fn vote_on_reclaim(
        &self,
        model: &Model,
        request: &EvictionRequest<'_>,
        (claimant, holder): (At, At),
        victims: &[TaskId],
    ) -> Vote {
        if holder == claimant {
            let is_owed = self.outranks_own_pods(model, claimant, request);
            return if is_owed { Vote::Owed { last_resort: true } } else { Vote::Abstain };
        }
        if self.tree.quotas[holder].spec.is_unreadable {
            return Vote::Veto("are in a quota that cannot be read");
        }
        let shares = &|at, resource: &Resource| self.share(at, resource);
        Contest { ledger: &self.ledger, model, request, claimant, shares }.vote(holder, victims, Ancestors::Cover)
    }

    /// Whether the claimant is non-preemptible, and the quota's other pods hold the `min` that is meant for it.
    fn outranks_own_pods(&self, model: &Model, at: At, request: &EvictionRequest<'_>) -> bool {
        let account = &self.ledger.accounts[at];
        let is_protected = |task: &TaskId| self.ledger.class_of(*task) == Some(Class::NonPreemptible);
        let is_held_by_others = |(resource, min): (&Resource, i128)| {
            let placed = request.job.map_or(0, |job| model.jobs[job].allocated().get(resource));
            request.charge.get(resource) > 0
                && account.own.amount(STAYING, PREEMPTIBLE, resource) > 0
                && account.own.staying(resource) + request.allocated_after.get(resource) - placed > min
        };
        self.settings.revoke_after.is_some()
            && request.tasks.first().is_some_and(is_protected)
            && request.tasks.iter().all(is_protected)
            && account.terms.non_preemptible_limit.iter().any(is_held_by_others)
    }
}
