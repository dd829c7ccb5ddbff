//! The queues' answers: their order, their limits, and who may reclaim.

use basalt_api::EvictionCause;
use basalt_model::{JobId, Model, QueueId, Resource, Resources, TaskId};
use basalt_session::{
    Admission, Admit, Applicant, Classify, Enqueue, Entitle, EvictionRequest, Horizon, QueueOrder, Rank, Reason,
    Verdict, VictimPolicy, Vote, rank_of_share,
};
use basalt_shares::{Ancestors, At, Class, Contest, Reclaim, TOP, applicant_class};

use super::{NOT_RECLAIMABLE, Sharing};

impl QueueOrder for Sharing {
    /// Two queues compare at the branches where their paths part.
    fn queue_rank(&self, _: &Model, queue: QueueId, rank: &mut Rank) {
        let Some(leaf) = self.tree.account(queue) else { return };
        rank.push(-i64::from(self.tree.branches[leaf].spec.priority));
        let mut path = self.ledger.path(leaf).filter(|at| *at != TOP);
        if self.yields_to_fairshare {
            return rank.push(i64::from(!path.any(|at| self.is_below_promise(at))));
        }
        let top = rank.len();
        for at in path {
            rank.insert(top, rank_of_share(self.fullness(at, self.entitlements(at))));
        }
    }
}

impl Enqueue for Sharing {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        let Some(leaf) = self.account_of(model, applicant.job) else { return Admission::Abstain };
        let refusal = (self.ledger.obstacle(leaf))
            .or_else(|| self.ledger.refuse_at_limit(model, leaf, applicant, || self.reclaim_for(model, applicant)))
            .or_else(|| self.ledger.refuse_at_reach(model, leaf, applicant));
        refusal.map_or(Admission::Permit, Admission::Reject)
    }
}

impl Admit for Sharing {
    fn admit(&self, model: &Model, _: JobId, tasks: &[TaskId], _: &Resources, horizon: Horizon) -> Verdict {
        self.ledger.admit(model, tasks, horizon)
    }

    fn surplus(&self, model: &Model, task: TaskId) -> Option<Reason> {
        self.ledger.surplus(model, task)
    }
}

impl Classify for Sharing {
    fn class_of(&self, _: &Model, task: TaskId) -> Option<u64> {
        self.ledger.class_of(task).filter(|class| *class != Class::Evictable).map(|class| class as u64)
    }

    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        applicant_class(&model.jobs[job])
    }
}

impl Entitle for Sharing {
    fn is_entitled(&self, model: &Model, request: &EvictionRequest<'_>) -> bool {
        let is_reclaimable = |at: At| self.tree.branches[at].spec.is_reclaimable;
        self.contest(model, request, |contest| contest.is_entitled(is_reclaimable)).unwrap_or(false)
    }

    fn may_entitle_anybody(&self, model: &Model, cause: EvictionCause, _: i32) -> bool {
        cause == EvictionCause::Reclaim && model.queues.values().filter(|it| !it.jobs.is_empty()).nth(1).is_some()
    }
}

impl VictimPolicy for Sharing {
    fn vote(&self, model: &Model, request: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let Some(holder) = victims.first().and_then(|task| self.tree.account(model.queue_of(*task)?)) else {
            return Vote::Abstain;
        };
        let vote = self.contest(model, request, |contest| match holder {
            _ if holder == contest.claimant => Vote::Abstain,
            _ if !self.tree.branches[holder].spec.is_reclaimable => Vote::Veto(NOT_RECLAIMABLE),
            _ => contest.vote(holder, victims, Ancestors::Levels(self.rule.ancestor_levels)),
        });
        vote.unwrap_or(Vote::Abstain)
    }
}

impl Sharing {
    /// `None` unless a job of some queue wants to reclaim.
    fn contest<T>(&self, model: &Model, request: &EvictionRequest<'_>, ask: impl Fn(Contest<'_>) -> T) -> Option<T> {
        let claimant = self.account_of(model, request.job.filter(|_| request.cause == EvictionCause::Reclaim)?)?;
        let if_admitted = (request.admitting && self.rule.reads_weights)
            .then(|| self.weights.if_admitted(&self.tree, &self.ledger, claimant, request.charge));
        let shares = |at: At, resource: &Resource| match &if_admitted {
            Some(weights) => weights.share(&self.tree, &self.ledger, at, resource),
            None => self.share(at, resource),
        };
        Some(ask(Contest { ledger: &self.ledger, model, request, claimant, shares: &shares }))
    }

    pub(super) fn reclaim_for(&self, model: &Model, applicant: &Applicant<'_>) -> Reclaim {
        let request = EvictionRequest {
            max_lost_work_ratio: f64::INFINITY,
            cause: EvictionCause::Reclaim,
            job: Some(applicant.job),
            tasks: &[],
            charge: applicant.need,
            allocated_after: &(model.jobs[applicant.job].allocated().clone() + applicant.need),
            admitting: true,
        };
        let stays_within = self.contest(model, &request, |contest| contest.stays_within());
        if stays_within == Some(true) { self.reclaim } else { Reclaim::Impossible }
    }

    fn is_below_promise(&self, at: At) -> bool {
        let account = &self.ledger.accounts[at];
        let promised = account.terms.promise.iter().filter(|(_, amount)| *amount > 0);
        promised.map(|(resource, amount)| account.branch.staying(resource) < amount).min().unwrap_or(false)
    }
}
