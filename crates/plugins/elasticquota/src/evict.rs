//! Preemption stays within a quota. Reclaim moves room from a quota above its runtime to one that stays within its own.

use basalt_api::EvictionCause;
use basalt_model::{Model, Resource, TaskId};
use basalt_session::{EvictionRequest, Vote};

use crate::admit::Ask;
use crate::ledger::{ANY_CLASS, Class, STAYING};
use crate::plugin::ElasticQuotas;
use crate::tree::{At, DEFAULT, LIMBO};

impl ElasticQuotas {
    pub(crate) fn is_above_runtime(&self, at: At) -> bool {
        let quota = &self.tree.quotas[at];
        (at == LIMBO || quota.shares && quota.children.is_empty())
            && !self.ledger.accounts[at].branch.sum(STAYING, ANY_CLASS).fits_in(&self.runtimes.shares[at].runtime)
    }

    pub(crate) fn is_owed(&self, model: &Model, claim: &EvictionRequest<'_>) -> bool {
        if claim.cause != EvictionCause::Reclaim || !self.settings.uses_runtime || self.above_runtime.is_empty() {
            return false;
        }
        let stays_within = |ask: &Ask| {
            let (spec, runtime) = (&self.tree.quotas[ask.at].spec, &self.runtimes.shares[ask.at].runtime);
            let asked = spec.amounts(|line| ask.amount(ANY_CLASS, &line.resource));
            let after = self.ledger.accounts[ask.at].branch.sum(STAYING, ANY_CLASS) + &asked;
            !asked.is_zero() && after.fits_in(runtime)
        };
        let mut asks = self.asks(model, claim.tasks);
        asks.retain(|ask| self.tree.quotas[ask.at].children.is_empty());
        !asks.is_empty() && asks.iter().all(stays_within)
    }

    /// A gang that spans quotas claims under that of its first pod.
    pub(crate) fn vote_on(&self, model: &Model, claim: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let mine = claim.tasks.first().and_then(|task| self.ledger.member(*task)).map(|member| member.quota());
        let (mut vote, mut refusal) = (Vote::Abstain, None);
        for (task, member) in victims.iter().filter_map(|task| Some((*task, self.ledger.member(*task)?))) {
            if member.class == Class::NonPreemptible {
                return Vote::Veto("are non-preemptible in their quota");
            }
            let theirs = member.quota();
            match (claim.cause, mine) {
                (EvictionCause::Preempt, Some(mine)) if mine != theirs => return Vote::Veto("are in another quota"),
                (EvictionCause::Preempt, _) if theirs == DEFAULT && !self.settings.preempts_in_default => {
                    return Vote::Veto("are in the default quota, where preemption is off");
                }
                (EvictionCause::Reclaim, Some(mine)) if mine != theirs => {
                    match self.vote_on_reclaim(model, mine, theirs, task) {
                        Vote::Veto(why) => refusal = Some(why),
                        Vote::Allow => vote = Vote::Allow,
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        // A whole job may go for the sake of one member, such as a driver with the workers that hold the excess.
        refusal.filter(|_| vote != Vote::Allow).map_or(vote, Vote::Veto)
    }

    fn vote_on_reclaim(&self, model: &Model, mine: At, theirs: At, victim: TaskId) -> Vote {
        let quota = &self.tree.quotas[theirs];
        if !self.settings.uses_runtime || quota.parent.is_none() {
            return Vote::Abstain;
        }
        let judged = if quota.shares { theirs } else { LIMBO };
        let is_above = |bound: &dyn Fn(&Resource) -> i128| {
            let books = &self.ledger.accounts[judged].branch;
            model.tasks[victim]
                .charge()
                .iter()
                .any(|(resource, _)| books.amount(STAYING, ANY_CLASS, resource) > bound(resource))
        };
        if !self.tree.quotas[mine].shares {
            // The claim rests on a queue's share, against which a quota keeps only its min.
            let min = |resource: &Resource| quota.spec.line(resource).and_then(|line| line.min).unwrap_or(0);
            if is_above(&min) { Vote::Abstain } else { Vote::Veto("are in a quota that is within its min") }
        } else if is_above(&|resource| self.runtimes.shares[judged].runtime.get(resource)) {
            Vote::Allow
        } else {
            Vote::Veto("are in a quota that is within its runtime")
        }
    }
}
