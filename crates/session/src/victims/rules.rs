//! Who may go, with whom, and at what cost.

use std::rc::Rc;

use basalt_api::EvictionCause;
use basalt_model::{Job, JobId, Model, Resources, Task, TaskId};
use rustc_hash::FxHashSet;

use crate::framework::Entitlement;
use crate::session::Session;
use crate::{EvictionRequest, Vote};

/// Lower is better: the most important victim, then the number of pods, then their lost running time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    pub(crate) tier: i64,
    pub(crate) pods: u32,
    pub(crate) lost_seconds: u64,
}

impl Cost {
    pub(crate) const NOTHING: Self = Self { tier: i64::MIN, pods: 0, lost_seconds: 0 };

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            tier: self.tier.max(other.tier),
            pods: self.pods.saturating_add(other.pods),
            lost_seconds: self.lost_seconds.saturating_add(other.lost_seconds),
        }
    }
}

pub(crate) enum Rules {
    Eviction(Box<EvictionPolicy>),
    /// Any pod that will end by itself, but for the job's own and those listed. Its tier is when it ends, if that is known.
    Ending(JobId, FxHashSet<TaskId>),
    /// Only room that is already being freed.
    Nobody,
}

/// A claim, and the causes under which it may evict.
pub(crate) struct EvictionPolicy {
    pub(crate) job: Option<JobId>,
    tasks: Vec<TaskId>,
    charge: Resources,
    allocated_after: Resources,
    admitting: bool,
    causes: Vec<(EvictionCause, Entitlement)>,
    whole_gangs: bool,
}

/// Why a task is no victim. The text completes "N pods …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    /// It is outside the claimant's reach: another scheduler's, another queue's, or no less important.
    OutOfReach,
    Protected(&'static str),
}

impl EvictionPolicy {
    /// `None` if no plugin sees entitlement for any of the causes.
    pub(crate) fn for_claim(
        session: &Session,
        (job, tasks, charge): (JobId, &[TaskId], &Resources),
        causes: &[EvictionCause],
        whole_gangs: bool,
        admitting: bool,
    ) -> Option<Self> {
        let (model, claimant) = (&session.model, &session.model.jobs[job]);
        if !claimant.spec.may_preempt || tasks.iter().any(|task| !model.tasks[*task].template.may_preempt) {
            return None;
        }
        let allocated_after = claimant.allocated.clone() + charge;
        let grounded = causes.iter().filter_map(|&cause| {
            let claim =
                EvictionRequest { cause, job: Some(job), tasks, charge, allocated_after: &allocated_after, admitting };
            let entitlement = session.framework.entitlement(model, &claim);
            let is_owed_overruns = cause == EvictionCause::Preempt && session.reservations.has_overruns(model, job);
            (entitlement.any() || is_owed_overruns).then_some((cause, entitlement))
        });
        let causes: Vec<_> = grounded.collect();
        let policy = || Self {
            job: Some(job),
            tasks: tasks.to_vec(),
            charge: charge.clone(),
            allocated_after,
            admitting,
            causes: Vec::new(),
            whole_gangs,
        };
        (!causes.is_empty()).then(|| Self { causes, ..policy() })
    }

    pub(crate) fn for_revocation(whole_gangs: bool) -> Self {
        let causes = vec![(EvictionCause::Revoke, Entitlement::default())];
        let (charge, allocated_after) = (Resources::ZERO, Resources::ZERO);
        Self { job: None, tasks: Vec::new(), charge, allocated_after, admitting: false, causes, whole_gangs }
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
        let owner = victims.first().and_then(|task| model.tasks[*task].job).filter(|job| Some(*job) != self.job);
        let owner = &model.jobs[owner.ok_or(Refusal::OutOfReach)?];
        let mut refusal = Refusal::OutOfReach;
        for (cause, entitlement) in &self.causes {
            let claimant = self.job.map(|job| &model.jobs[job].spec).filter(|_| *cause == EvictionCause::Preempt);
            if claimant
                .is_some_and(|claimant| claimant.queue != owner.spec.queue || claimant.priority < owner.spec.priority)
            {
                continue;
            }
            let Self { job, tasks, charge, allocated_after, admitting, .. } = self;
            let claim =
                EvictionRequest { cause: *cause, job: *job, tasks, charge, allocated_after, admitting: *admitting };
            match session.framework.vote(model, &claim, entitlement, victims) {
                Vote::Veto(why) => refusal = Refusal::Protected(why),
                vote if vote == Vote::Allow || victims.iter().all(|task| self.is_overrun(session, *task)) => {
                    return protection(session, owner, victims).map_or(Ok(*cause), |why| Err(Refusal::Protected(why)));
                }
                _ => {}
            }
        }
        Err(refusal)
    }

    fn is_overrun(&self, session: &Session, task: TaskId) -> bool {
        self.job.is_some_and(|job| session.reservations.is_overrun(&session.model, job, task))
    }
}

fn protection(session: &Session, owner: &Job, victims: &[TaskId]) -> Option<&'static str> {
    victims.iter().find_map(|id| {
        if !owner.spec.preemptable || !session.model.tasks[*id].template.preemptable {
            Some("are marked as not preemptable")
        } else if session.spared.get(id).is_some_and(|until| *until > session.model.now) {
            Some("were refused eviction by the API server")
        } else {
            session.preparing.contains(id).then_some("are waiting for their volumes or devices")
        }
    })
}

impl Rules {
    /// The placed task and all that must go with it, if they may go next.
    pub(crate) fn unit(&self, session: &Session, id: TaskId) -> Result<Vec<TaskId>, Refusal> {
        self.unit_and_cause(session, id).map(|(unit, _)| unit)
    }

    /// Pods that end by themselves have no cause.
    pub(super) fn unit_and_cause(
        &self,
        session: &Session,
        id: TaskId,
    ) -> Result<(Vec<TaskId>, Option<EvictionCause>), Refusal> {
        let task = &session.model.tasks[id];
        match self {
            Self::Nobody => Err(Refusal::OutOfReach),
            Self::Ending(job, _) if task.job == Some(*job) || never_ends(task) => Err(Refusal::OutOfReach),
            Self::Ending(_, staying) if staying.contains(&id) => Err(Refusal::OutOfReach),
            Self::Ending(..) => Ok((vec![id], None)),
            Self::Eviction(_) if task.leaving.is_some() || task.node().is_none() => Err(Refusal::OutOfReach),
            Self::Eviction(policy) => {
                let mut cause = policy.permit(session, &[id])?;
                let (unit, is_surplus) = fellows(session, id);
                if unit.len() > 1 {
                    if !is_surplus && !policy.whole_gangs {
                        return Err(Refusal::Protected("could go only with their whole gang"));
                    }
                    cause = policy.permit(session, &unit)?;
                }
                Ok((unit, Some(cause)))
            }
        }
    }

    /// Whether two placed members of one job differ in nothing that decides whether they may go, or with how many.
    pub(super) fn judges_alike(&self, session: &Session, a: TaskId, b: TaskId) -> bool {
        let traits = |id: TaskId| {
            let task = &session.model.tasks[id];
            let is_special = match self {
                Self::Ending(_, staying) => staying.contains(&id),
                _ => session.spared.contains_key(&id) || session.preparing.contains(&id),
            };
            let times = (task.scheduled, task.started, task.leaving);
            (
                Rc::as_ptr(&task.template),
                task.state,
                task.lifted,
                task.running,
                task.ready,
                times,
                &task.surcharged,
                is_special,
            )
        };
        traits(a) == traits(b)
    }

    pub(crate) fn cost(&self, session: &Session, victims: &[TaskId]) -> Cost {
        victims.iter().fold(Cost::NOTHING, |cost, task| cost.and(self.cost_of(session, *task)))
    }

    pub(crate) fn cost_of(&self, session: &Session, id: TaskId) -> Cost {
        let (model, task) = (&session.model, &session.model.tasks[id]);
        let started = task.started.or(task.scheduled).unwrap_or(model.now);
        match self {
            Self::Ending(..) | Self::Nobody => {
                let end = task.leaving.or_else(|| model.expected_end(task, started));
                Cost { tier: end.map_or(i64::MAX, |end| end.0), pods: 1, lost_seconds: 0 }
            }
            Self::Eviction(policy) => {
                let tier = if policy.is_overrun(session, id) { i64::MIN } else { importance(model, id) };
                // A plan that is called off evicts no pod.
                Cost { tier, pods: task.is_bound().into(), lost_seconds: model.now.since(started).as_secs() }
            }
        }
    }
}

/// The priority of the task's job, and then its own.
pub(super) fn importance(model: &Model, task: TaskId) -> i64 {
    let of_job = model.job_of(task).map_or(0, |job| job.spec.priority);
    (i64::from(of_job) << 32) + (i64::from(model.tasks[task].template.priority) - i64::from(i32::MIN))
}

pub(crate) fn never_ends(task: &Task) -> bool {
    let owner = task.template.owner.as_ref().map(|owner| owner.kind.as_str());
    task.leaving.is_none()
        && matches!(owner, Some("ReplicaSet" | "StatefulSet" | "DaemonSet" | "ReplicationController" | "Node"))
}

/// What goes with the task: nothing or its sub-group if the job can spare that, and else the whole job.
fn fellows(session: &Session, id: TaskId) -> (Vec<TaskId>, bool) {
    let (model, task) = (&session.model, &session.model.tasks[id]);
    let Some(job) = model.job_of(id) else { return (vec![id], true) };
    let gangs = session.framework.features.enforces_gangs;
    let staying = job.tasks.iter().copied().filter(|other| {
        let other = &model.tasks[*other];
        other.node().is_some() && other.leaving.is_none()
    });
    let breaks_sub_group = task.sub_group.as_ref().filter(|key| {
        gangs && job.spec.sub_groups.get(key.policy).is_some_and(|policy| job.standing_in_sub_group(key) <= policy.size)
    });
    let unit = match breaks_sub_group {
        Some(key) => staying.clone().filter(|other| model.tasks[*other].sub_group.as_ref() == Some(key)).collect(),
        None => vec![id],
    };
    let keeps_sub_groups = breaks_sub_group.is_none_or(|key| {
        let policy = &job.spec.sub_groups[key.policy];
        let lost = u32::from(job.standing_in_sub_group(key) == policy.size);
        job.whole_sub_groups(key.policy) >= policy.min_sub_groups.saturating_add(lost)
    });
    let owns_members = unit.iter().any(|task| job.is_owned_by(&model.tasks[*task]));
    if !owns_members && (!gangs || keeps_sub_groups && keeps_minimums(session, job, &unit)) {
        return (unit, true);
    }
    (staying.collect(), false)
}

/// Members that are only planned do not count: the job must not run below a minimum while it waits for them.
fn keeps_minimums(session: &Session, job: &Job, unit: &[TaskId]) -> bool {
    let tasks = unit.iter().map(|task| &session.model.tasks[*task]);
    let firm = job.counts.standing() - job.counts.held;
    let lost_in = |role: &str| tasks.clone().filter(|task| task.template.role == role).count() as u32;
    firm >= job.spec.min_member.saturating_add(tasks.clone().filter(|task| task.is_bound()).count() as u32)
        && job
            .spec
            .min_roles
            .iter()
            .all(|(role, least)| job.standing_in_role(role) >= least.saturating_add(lost_in(role)))
        && job.is_whole()
}
