//! The quotas' answers to placing a job: its turn, its limits and its nodes.

use basalt_api::EvictionCause;
use basalt_model::{JobId, Model, Resource, Resources, TaskId, fingerprint};
use basalt_session::{
    Admission, Admit, Applicant, Classify, Enqueue, EvictionRequest, Horizon, LaneOrder, PreFilter, Probes, Rank,
    Reason, Verdict,
};
use basalt_shares::{At, Contest, Ledger, Reclaim, Standing, TOP, applicant_class};

use crate::plugin::ElasticQuotas;
use crate::pools::Confinement;

impl LaneOrder for ElasticQuotas {
    fn lane_of(&self, model: &Model, job: JobId) -> Option<u64> {
        self.quota_of_job(model, job).map(|at| at as u64)
    }

    /// A job that could reclaim from another goes before it, so that the other does not start only to be evicted.
    fn lane_rank(&self, model: &Model, id: JobId, rank: &mut Rank) {
        let Some(leaf) = self.quota_of_job(model, id) else { return };
        let job = &model.jobs[id];
        let pods = job.spec.min_member.saturating_sub(job.counts.standing()).max(1);
        let next = job.waiting_tasks().next().map(|task| model.tasks[task].charge().map(|it| it * i128::from(pods)));
        let next = next.unwrap_or_else(|| job.unmet_resources());
        let held = |resource: &Resource| self.ledger.accounts[leaf].branch.staying(resource) + next.get(resource);
        let shares = &|at, resource: &Resource| self.share(at, resource);
        let standings =
            [self.ledger.standing(leaf, &next, held, shares), Ledger::standing_by_share(leaf, &next, held, shares)];
        rank.extend(standings.map(|standing| standing.unwrap_or(Standing::WithinShare) as i64));
    }
}

impl Enqueue for ElasticQuotas {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        let refusal = Self::doubt(model).or_else(|| {
            let leaf = self.quota_of_job(model, applicant.job)?;
            let reclaim = || self.reclaim_for(model, leaf, applicant);
            self.ledger.obstacle(leaf).or_else(|| self.ledger.refuse_at_limit(model, leaf, applicant, reclaim))
        });
        refusal.map_or(Admission::Abstain, Admission::Reject)
    }
}

impl Admit for ElasticQuotas {
    fn admit(&self, model: &Model, _: JobId, tasks: &[TaskId], _: &Resources, horizon: Horizon) -> Verdict {
        match Self::doubt(model) {
            Some(reason) => Verdict::Never(reason),
            None if self.is_active => self.ledger.admit(model, tasks, horizon),
            None => Verdict::Fits,
        }
    }

    fn surplus(&self, model: &Model, task: TaskId) -> Option<Reason> {
        self.ledger.surplus(model, task)
    }
}

impl Classify for ElasticQuotas {
    fn class_of(&self, _: &Model, task: TaskId) -> Option<u64> {
        Some(fingerprint((self.ledger.account_of(task)?, self.ledger.class_of(task)?)))
    }

    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        Some(fingerprint((self.quota_of_job(model, job)?, applicant_class(&model.jobs[job]))))
    }
}

impl PreFilter for ElasticQuotas {
    fn probe<'a>(&'a self, _: &'a Model, task: TaskId, _: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let top = self.ledger.account_of(task).and_then(|at| self.ledger.path(at).last()).filter(|top| *top != TOP);
        if let Some(pool) = top.and_then(|top| self.pools.of(&self.tree.quotas[top].name)) {
            probes.add(Confinement(pool));
        }
        Verdict::Fits
    }
}

impl ElasticQuotas {
    fn reclaim_for(&self, model: &Model, claimant: At, applicant: &Applicant<'_>) -> Reclaim {
        let request = &EvictionRequest {
            max_lost_work_ratio: f64::INFINITY,
            cause: EvictionCause::Reclaim,
            job: Some(applicant.job),
            tasks: &[],
            charge: applicant.need,
            allocated_after: &(model.jobs[applicant.job].allocated().clone() + applicant.need),
            admitting: true,
        };
        let shares = &|at, resource: &Resource| self.share(at, resource);
        let can_evict = self.reclaim_action == Reclaim::Possible || self.delay_before_reclaim().is_some();
        if can_evict && (Contest { ledger: &self.ledger, model, request, claimant, shares }).stays_within() {
            Reclaim::Possible
        } else {
            Reclaim::Impossible
        }
    }
}
