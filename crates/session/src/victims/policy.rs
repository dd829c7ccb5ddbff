//! Whom a claimant may evict, by the plugins' votes and the protections that always hold.

use std::cell::RefCell;

use basalt_api::{EvictionCause, Kind, Object};
use basalt_model::{Job, JobId, Model, Resources, Task, TaskId};
use rustc_hash::FxHashSet;

use crate::EvictionRequest;
use crate::framework::{Entitlement, Ruling};
use crate::options::WholeGangs;
use crate::placement::Claimant;
use crate::session::Session;

/// A claim, and the causes under which it may evict.
pub(crate) struct EvictionPolicy {
    job: Option<JobId>,
    tasks: Vec<TaskId>,
    charge: Resources,
    allocated_after: Resources,
    purpose: Purpose,
    causes: Vec<(EvictionCause, Entitlement)>,
    pub(super) whole_gangs: WholeGangs,
    /// The jobs that were within their own share when they were last voted on.
    last_resorts: RefCell<FxHashSet<JobId>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Placing,
    /// Only to see whether `enqueue` may admit the job.
    Admitting,
}

/// Why a task is no victim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    /// It is outside the claimant's reach: another scheduler's, another queue's, or no less important.
    OutOfReach,
    /// The text completes "N pods …".
    Protected(&'static str),
}

impl EvictionPolicy {
    /// `None` if the claimant is entitled under none of the causes.
    pub(crate) fn for_claim(
        session: &Session,
        (job, tasks, charge): (JobId, &[TaskId], &Resources),
        causes: &[EvictionCause],
        whole_gangs: WholeGangs,
        purpose: Purpose,
    ) -> Option<Self> {
        let (model, claimant) = (&session.model, &session.model.jobs[job]);
        if !claimant.spec.may_preempt || tasks.iter().any(|task| !model.tasks[*task].template.may_preempt) {
            return None;
        }
        let (allocated_after, admitting) = (claimant.allocated().clone() + charge, purpose == Purpose::Admitting);
        let entitled = causes.iter().filter_map(|&cause| {
            let request = EvictionRequest {
                cause,
                job: Some(job),
                tasks,
                charge,
                allocated_after: &allocated_after,
                admitting,
                max_lost_work_ratio: session.framework.max_lost_work_ratio,
            };
            let entitlement = session.framework.entitlement(model, &request);
            (entitlement.any() || needs_no_entitlement(session, cause, [job])).then_some((cause, entitlement))
        });
        let causes: Vec<_> = entitled.collect();
        causes.first()?;
        let (job, tasks, charge, last_resorts) = (Some(job), tasks.to_vec(), charge.clone(), RefCell::default());
        Some(Self { job, tasks, charge, allocated_after, purpose, causes, whole_gangs, last_resorts })
    }

    /// Whether [`Self::for_claim`] might entitle any job of at most this priority.
    pub(crate) fn is_open_to_anybody(session: &Session, cause: EvictionCause, priority: i32) -> bool {
        session.framework.may_entitle_anybody(&session.model, cause, priority)
            || needs_no_entitlement(session, cause, session.reservations.all.iter().map(|it| it.job))
    }

    pub(crate) fn for_moves(session: &Session, claimant: &Claimant) -> Option<Self> {
        let claim = (claimant.job, &claimant.tasks[..], &claimant.charge);
        Self::for_claim(session, claim, &[EvictionCause::Consolidate], WholeGangs::Spared, Purpose::Placing)
    }

    pub(crate) fn without_claimant(cause: EvictionCause, whole_gangs: WholeGangs) -> Self {
        let (tasks, charge, allocated_after, last_resorts) = Default::default();
        let causes = vec![(cause, Entitlement::default())];
        Self { job: None, tasks, charge, allocated_after, purpose: Purpose::Placing, causes, whole_gangs, last_resorts }
    }

    pub(super) fn has_same_entitlement(&self, other: &Self) -> bool {
        self.causes == other.causes
    }

    pub(crate) fn causes(&self) -> impl Iterator<Item = EvictionCause> {
        self.causes.iter().map(|(cause, _)| *cause)
    }

    /// The first cause under which the tasks, all of one job, may be evicted next.
    pub(crate) fn permit(&self, session: &Session, victims: &[TaskId]) -> Result<EvictionCause, Refusal> {
        let model = &session.model;
        let id = victims.first().and_then(|task| model.tasks[*task].job).filter(|job| Some(*job) != self.job);
        let id = id.ok_or(Refusal::OutOfReach)?;
        let (owner, mut refusal) = (&model.jobs[id], Refusal::OutOfReach);
        let is_overtime = self.is_overtime(session, id);
        for (cause, entitlement) in
            self.causes.iter().filter(|(cause, _)| is_overtime || self.reaches(session, *cause, owner))
        {
            let Self { job, tasks, charge, allocated_after, purpose, .. } = self;
            let admitting = *purpose == Purpose::Admitting;
            let request = EvictionRequest {
                cause: *cause,
                job: *job,
                tasks,
                charge,
                allocated_after,
                admitting,
                max_lost_work_ratio: session.framework.max_lost_work_ratio,
            };
            let ruling = session.framework.vote(model, &request, entitlement, victims);
            match ruling {
                Ruling::Vetoed(why) => refusal = Refusal::Protected(why),
                Ruling::Objected(why) if !is_overtime => refusal = Refusal::Protected(why),
                Ruling::Denied if !is_overtime && !victims.iter().all(|task| self.is_overrun(session, *task)) => {}
                Ruling::Allowed | Ruling::LastResort | Ruling::Denied | Ruling::Objected(_) => {
                    if let Some(why) = victims.iter().find_map(|task| protection(session, owner, *task, *cause)) {
                        return Err(Refusal::Protected(why));
                    }
                    if ruling == Ruling::LastResort && !is_overtime {
                        self.last_resorts.borrow_mut().insert(id);
                    } else {
                        self.last_resorts.borrow_mut().remove(&id);
                    }
                    return Ok(*cause);
                }
            }
        }
        Err(refusal)
    }

    fn reaches(&self, session: &Session, cause: EvictionCause, victim: &Job) -> bool {
        let Some(claimant) = self.job.map(|job| &session.model.jobs[job].spec) else { return true };
        match cause {
            EvictionCause::Preempt => claimant.queue == victim.spec.queue && claimant.priority >= victim.spec.priority,
            EvictionCause::Consolidate => claimant.priority >= victim.spec.priority,
            _ => true,
        }
    }

    pub(super) fn is_last_resort(&self, task: &Task) -> bool {
        task.job.is_some_and(|job| self.last_resorts.borrow().contains(&job))
    }

    /// Whether the task has outstayed its welcome, and so goes before all others.
    pub(super) fn goes_first(&self, session: &Session, task: TaskId) -> bool {
        self.is_overrun(session, task)
            || session.model.tasks[task].job.is_some_and(|job| self.is_overtime(session, job))
    }

    /// Whether any task might.
    pub(super) fn may_put_some_first(&self, session: &Session) -> bool {
        self.job.is_some_and(|job| session.reservations.of(job).is_some())
            || session.framework.victim_policies().any(|it| it.has_overtime())
    }

    fn is_overtime(&self, session: &Session, job: JobId) -> bool {
        self.job.is_some() && session.framework.victim_policies().any(|it| it.is_overtime(&session.model, job))
    }

    fn is_overrun(&self, session: &Session, task: TaskId) -> bool {
        self.job.is_some_and(|job| session.reservations.is_overrun(&session.model, job, task))
    }
}

/// Whether any of the jobs may evict although no plugin entitles it.
fn needs_no_entitlement(session: &Session, cause: EvictionCause, jobs: impl IntoIterator<Item = JobId>) -> bool {
    let has_overruns = |job| session.reservations.has_overruns(&session.model, job);
    cause == EvictionCause::Consolidate
        || session.framework.victim_policies().any(|it| it.has_overtime())
        || cause == EvictionCause::Preempt && jobs.into_iter().any(has_overruns)
}

fn protection(session: &Session, owner: &Job, id: TaskId, cause: EvictionCause) -> Option<&'static str> {
    let task = &session.model.tasks[id];
    if !owner.spec.preemptable || !task.template.preemptable {
        Some("are marked as not preemptable")
    } else if session.spared.get(&id).is_some_and(|until| *until > session.model.now) {
        Some("were refused eviction by the API server")
    } else if cause == EvictionCause::Reclaim && session.reservations.turns.covers(&session.model, id) {
        Some("have only just started on their reservation")
    } else if session.preparing.contains(&id) {
        Some("are waiting for their volumes or devices")
    } else if cause == EvictionCause::Consolidate && !comes_back(&session.model, task) {
        Some("could not be moved, as no controller would make them again")
    } else {
        None
    }
}

fn comes_back(model: &Model, task: &Task) -> bool {
    let Some(owner) = task.template.owner.as_ref().filter(|_| task.is_bound()) else { return false };
    match model.objects.get(Kind::Job, task.namespace(), &owner.name) {
        Some(Object::Job(job)) if job.metadata.uid == owner.uid => {
            let lifted = |job: &Job| job.tasks.iter().filter(|task| model.tasks[**task].lifted).count();
            job.replaces_evicted_pods(1 + task.job.map_or(0, |job| lifted(&model.jobs[job])))
        }
        _ => matches!(owner.kind.as_str(), "ReplicaSet" | "StatefulSet" | "ReplicationController"),
    }
}
