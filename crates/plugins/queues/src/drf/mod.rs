//! Dominant resource fairness: among jobs, and optionally among the branches of a tree of queues.

pub(crate) mod hierarchy;

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{EvictionCause, PolicyError, Sample};
use basalt_model::{Change, Job, JobId, Model, QueueId, Resources, TaskId};
use basalt_session::{
    CycleHooks, Entitle, EventHandler, EvictionRequest, JobOrder, Outbox, Plugin, QueueOrder, Rank, Report, Setup,
    VictimPolicy, Vote, rank_of_share,
};

use self::hierarchy::Hierarchy;

pub(crate) const NAME: &str = "drf";

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(Drf {
        with_surplus: setup.switches.preemptable.then(BTreeSet::new),
        hierarchy: setup.switches.hierarchy.then(Hierarchy::default),
    }))
}

#[derive(Clone)]
struct Drf {
    /// The jobs that could lose a pod and run on. Kept only if the plugin votes on preemption.
    with_surplus: Option<BTreeSet<JobId>>,
    hierarchy: Option<Hierarchy>,
}

fn share(model: &Model, amounts: &Resources) -> i64 {
    rank_of_share(amounts.dominant_share(&model.total))
}

/// Room moves only from a strictly richer holder, who stays at least as rich, so it never moves back.
fn is_fairer(claimant_after: i64, victim_before: i64, victim_after: i64) -> bool {
    claimant_after <= victim_after && claimant_after < victim_before
}

fn has_surplus(job: &Job) -> bool {
    job.counts.placed() > 1 && job.counts.standing() > job.spec.min_member
}

fn charge_of(model: &Model, tasks: &[TaskId]) -> Resources {
    tasks.iter().map(|task| model.tasks[*task].charge()).sum()
}

impl Drf {
    fn could_preempt(&self, model: &Model, id: JobId, claim: &EvictionRequest<'_>) -> bool {
        let (spec, after) = (&model.jobs[id].spec, share(model, claim.allocated_after));
        let queue_is_richer = spec.queue.is_some_and(|queue| share(model, &model.queues[queue].allocated) > after);
        let mut rivals =
            self.with_surplus.iter().flatten().filter(|rival| **rival != id).map(|rival| &model.jobs[*rival]);
        queue_is_richer
            && rivals.any(|rival| {
                rival.spec.queue == spec.queue
                    && rival.spec.priority <= spec.priority
                    && share(model, rival.allocated()) > after
            })
    }
}

basalt_session::plugin!(Drf);

impl EventHandler for Drf {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        if let Some(hierarchy) = &mut self.hierarchy {
            hierarchy.observe(model, change);
        }
        let Some(with_surplus) = &mut self.with_surplus else { return };
        let job = match change {
            Change::Placed(task, _) | Change::Unplaced(task, _) => model.tasks[task].job,
            Change::JobChanged(job) | Change::JobRemoving(job) => Some(job),
            _ => None,
        };
        if let Some(job) = job {
            if has_surplus(&model.jobs[job]) {
                with_surplus.insert(job)
            } else {
                with_surplus.remove(&job)
            };
        }
    }
}

impl CycleHooks for Drf {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        if let Some(hierarchy) = &mut self.hierarchy {
            hierarchy.refresh(model, out);
        }
    }
}

impl JobOrder for Drf {
    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        Some(share(model, model.jobs[job].allocated()))
    }
}

impl QueueOrder for Drf {
    fn queue_rank(&self, _: &Model, queue: QueueId, rank: &mut Rank) {
        if let Some(hierarchy) = &self.hierarchy {
            hierarchy.rank(queue, rank);
        }
    }
}

impl Entitle for Drf {
    fn is_entitled(&self, model: &Model, claim: &EvictionRequest<'_>) -> bool {
        match (claim.cause, claim.job, &self.hierarchy) {
            (EvictionCause::Preempt, Some(job), _) => self.could_preempt(model, job, claim),
            (EvictionCause::Reclaim, Some(job), Some(hierarchy)) => {
                hierarchy.is_entitled(model, &model.jobs[job], claim)
            }
            _ => false,
        }
    }

    fn may_entitle_anybody(&self, _: &Model, cause: EvictionCause, _: i32) -> bool {
        cause == EvictionCause::Preempt || self.hierarchy.is_some()
    }
}

impl VictimPolicy for Drf {
    fn vote(&self, model: &Model, claim: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let victim = victims.first().and_then(|task| model.tasks[*task].job);
        let Some((claimant, victim)) = claim.job.zip(victim).filter(|(claimant, victim)| claimant != victim) else {
            return Vote::Abstain;
        };
        let (claimant, victim) = (&model.jobs[claimant], &model.jobs[victim]);
        match (claim.cause, &self.hierarchy) {
            (EvictionCause::Preempt, _) => {
                let left = victim.allocated().beyond(&charge_of(model, victims));
                let [after, before, left] =
                    [claim.allocated_after, victim.allocated(), &left].map(|held| share(model, held));
                if is_fairer(after, before, left) { Vote::Allow } else { Vote::Deny }
            }
            (EvictionCause::Reclaim, Some(hierarchy)) => {
                hierarchy.vote(model, claimant, claim, victim, &charge_of(model, victims))
            }
            _ => Vote::Abstain,
        }
    }
}

impl Report for Drf {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        // A series for each lone pod would swamp the scrape.
        let groups = model.jobs.values().filter(|job| job.reference().is_some() || job.tasks.len() > 1);
        // Groups of different kinds may have one name.
        let shares: BTreeMap<_, _> = groups.map(|job| ((&job.key.namespace, &job.key.name), job.allocated())).collect();
        samples.extend(shares.into_iter().map(|((namespace, name), allocated)| Sample {
            name: "volcano_job_share",
            help: "The job's dominant share of the cluster.",
            labels: vec![("job_ns", namespace.to_string()), ("job_id", name.to_string())],
            value: allocated.dominant_share(&model.total),
        }));
    }
}
