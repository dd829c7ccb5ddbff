//! Who may go, with whom, and at what cost.

use std::rc::Rc;

use basalt_api::EvictionCause;
use basalt_model::{Job, JobId, NodeId, Task, TaskId};
use rustc_hash::FxHashMap;

use super::policy::{EvictionPolicy, Refusal};
use crate::NodeSet;
use crate::options::WholeGangs;
use crate::placement::Cost;
use crate::session::Session;
use crate::victim_bounds::{importance, loss};

pub(crate) enum Rules {
    Eviction(Box<EvictionPolicy>),
    Ending(Endings),
    /// Any of our pods but the job's own, to see whether the job could run on the empty cluster.
    Anybody(JobId),
    /// Only room that is already being freed.
    Nobody,
}

/// Pods that will end by themselves.
#[derive(Clone)]
pub(crate) struct Endings {
    pub(crate) times: Rc<FxHashMap<TaskId, i64>>,
    /// Where they all are, if not everywhere.
    pub(crate) nodes: Option<Rc<NodeSet>>,
}

impl Rules {
    /// Whether the node may have any pod that can go.
    pub(super) fn covers(&self, node: NodeId) -> bool {
        !matches!(self, Self::Ending(Endings { nodes: Some(nodes), .. }) if !nodes.contains(node))
    }

    /// Whether the task, which may go as far as it alone is concerned, takes all of its job with it.
    pub(super) fn takes_its_job(&self, session: &Session, id: TaskId) -> bool {
        let task = &session.model.tasks[id];
        matches!(self, Self::Eviction(policy) if task.leaving.is_none() && task.node().is_some()
            && spare_unit(session, id).is_none() && policy.permit(session, &[id]).is_ok())
    }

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
            Self::Ending(Endings { times, .. }) if !times.contains_key(&id) => Err(Refusal::OutOfReach),
            Self::Anybody(job) if task.job.is_none_or(|owner| owner == *job) => Err(Refusal::OutOfReach),
            Self::Ending(..) | Self::Anybody(_) => Ok((vec![id], None)),
            Self::Eviction(_) if task.leaving.is_some() || task.node().is_none() => Err(Refusal::OutOfReach),
            Self::Eviction(policy) => {
                let mut cause = policy.permit(session, &[id])?;
                let spare = spare_unit(session, id);
                let is_surplus = spare.is_some();
                let whole_job = || session.model.job_of(id).into_iter().flat_map(|job| staying(session, job)).collect();
                let unit = spare.unwrap_or_else(whole_job);
                if unit.len() > 1 {
                    if !is_surplus && policy.whole_gangs == WholeGangs::Spared {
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
                Self::Ending(Endings { times, .. }) => times.get(&id).copied(),
                _ => (session.spared.contains_key(&id) || session.preparing.contains(&id)).then_some(0),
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
        match self {
            Self::Anybody(_) | Self::Nobody => Cost { pods: 1, ..Cost::NOTHING },
            Self::Ending(Endings { times, .. }) => {
                Cost { tier: times.get(&id).copied().unwrap_or(i64::MAX), pods: 1, ..Cost::NOTHING }
            }
            Self::Eviction(policy) => Cost {
                is_last_resort: policy.is_last_resort(task),
                tier: if policy.goes_first(session, id) { i64::MIN } else { importance(model, id) },
                loss: loss(model, task),
                reluctance: task.template.disruption_cost,
                // A plan that is called off evicts no pod.
                pods: task.is_bound().into(),
            },
        }
    }
}

fn staying<'a>(session: &'a Session, job: &'a Job) -> impl Iterator<Item = TaskId> + 'a {
    let stays = |task: &Task| task.node().is_some() && task.leaving.is_none();
    job.tasks.iter().copied().filter(move |task| stays(&session.model.tasks[*task]))
}

/// The task alone or with its sub-group, if its job can spare that.
fn spare_unit(session: &Session, id: TaskId) -> Option<Vec<TaskId>> {
    let (model, task) = (&session.model, &session.model.tasks[id]);
    let Some(job) = model.job_of(id) else { return Some(vec![id]) };
    let gangs = session.framework.features.enforces_gangs;
    let breaks_sub_group = task.sub_group.as_ref().filter(|key| {
        gangs && job.spec.sub_groups.get(key.policy).is_some_and(|policy| job.standing_in_sub_group(key) <= policy.size)
    });
    let unit = match breaks_sub_group {
        Some(key) => {
            staying(session, job).filter(|other| model.tasks[*other].sub_group.as_ref() == Some(key)).collect()
        }
        None => vec![id],
    };
    let keeps_sub_groups = breaks_sub_group.is_none_or(|key| {
        let policy = &job.spec.sub_groups[key.policy];
        let lost = u32::from(job.standing_in_sub_group(key) == policy.size);
        job.whole_sub_groups(key.policy) >= policy.min_sub_groups.saturating_add(lost)
    });
    let owns_members = unit.iter().any(|task| job.is_owned_by(&model.tasks[*task]));
    let can_spare = !gangs || keeps_sub_groups && keeps_minimums(session, job, &unit);
    (!owns_members && !job.spec.is_indivisible && can_spare).then_some(unit)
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
