//! Reservations that hold amounts and not nodes: for a group that must be admitted before it has its pods, and under
//! the limit of a queue or quota.

use basalt_model::{Job, JobId, Model, QueueId, Resources, TaskId};

use super::{Amount, Footing, PLUGIN, Reservation, Reservations, Timing};
use crate::framework::Framework;
use crate::{Applicant, Reason};

/// A queue, and the plugins' class of a pod, such as its quota.
pub(crate) type Account = (Option<QueueId>, Option<u64>);

pub(crate) fn account_of(model: &Model, framework: &Framework, task: TaskId) -> Account {
    (model.queue_of(task), framework.class_of(model, task))
}

/// Whether the group's `minResources` ask for more than the pods that it has so far.
pub(crate) fn awaits_admission(model: &Model, job: &Job) -> bool {
    let present = || job.waiting_tasks().map(|task| model.tasks[task].charge()).sum::<Resources>();
    job.spec.min_resources.is_some()
        && !job.is_admitted()
        && job.counts.placed() == 0
        && !job.is_finished()
        && !job.unmet_resources().fits_in(&present())
}

fn was_promised(job: &Job, charge: &Resources) -> bool {
    let (unmet, minimum) = (job.unmet_resources(), job.spec.min_resources.as_deref().filter(|_| job.is_admitted()));
    minimum.is_some_and(|minimum| charge.shortages(&unmet).all(|resource| minimum.get(resource) == 0))
}

fn free(model: &Model) -> Resources {
    let taken: Resources = model.queues.values().flat_map(|queue| [&queue.allocated, &queue.inqueue]).sum();
    model.total.clone() - &taken
}

impl Reservation {
    /// `None` if the group would not be admitted even once every pod that can end has ended.
    pub(crate) fn plan_admission(model: &Model, framework: &Framework, id: JobId, footing: Footing) -> Option<Self> {
        let job = &model.jobs[id];
        let (need, [mut lasting, mut credit]) = (job.unmet_resources(), [Resources::ZERO; 2]);
        let is_counted = |node| model.nodes[node].spec.is_ours();
        for (task_id, task) in
            model.tasks.iter().filter(|(_, task)| task.job.is_some() && task.node().is_some_and(is_counted))
        {
            if task.never_ends() {
                lasting += task.charge();
            } else if model.queue_of(task_id) == job.spec.queue {
                credit += task.charge();
            }
        }
        let meets_limit = |credit: &Resources| {
            framework.enqueue(model, &Applicant { job: id, need: &need, credit }).is_err_and(|reason| reason.hard)
        };
        let is_limited = meets_limit(&Resources::ZERO);
        (need.fits_in(&(model.total.clone() - &lasting)) && !meets_limit(&credit)).then(|| {
            let amount = Amount { free: free(model), need: need.clone() };
            Self { amount: Some(Box::new(amount)), is_limited, ..Self::empty(model, id, footing) }
        })
    }

    /// Whether nothing is in the job's way.
    pub(crate) fn is_ready(&self) -> bool {
        self.awaited.is_empty() && !self.is_limited && self.amount.as_ref().is_none_or(|it| it.need.fits_in(&it.free))
    }

    pub(crate) fn holds_nodes(&self) -> bool {
        self.amount.is_none()
    }
}

impl Reservations {
    /// Refuses a job that would take an amount that a reserved job waits for. `tasks` is empty for a group's admission.
    pub(crate) fn admit(
        &self,
        model: &Model,
        framework: &Framework,
        job: JobId,
        tasks: &[TaskId],
        charge: &Resources,
    ) -> Result<(), Reason> {
        let account = |job: JobId| match model.jobs[job].waiting_tasks().next() {
            Some(task) => account_of(model, framework, task),
            None => (model.jobs[job].spec.queue, None),
        };
        // Two amounts may be the same room, so of equals the older goes first: else each would wait for the other.
        let own = self.all.iter().position(|reservation| reservation.job == job).unwrap_or(usize::MAX);
        let ahead = self.all.iter().enumerate().filter(|(place, reservation)| {
            reservation.binds(model, job) && (*place < own || reservation.priority > model.jobs[job].spec.priority)
        });
        for (_, reservation) in ahead {
            let ends_in_time =
                |task: &TaskId| reservation.may_backfill(Timing { model, framework }, &model.tasks[*task]);
            if !reservation.holds_nodes() && was_promised(&model.jobs[job], charge)
                || !tasks.is_empty() && tasks.iter().all(ends_in_time)
            {
                continue;
            }
            let refuse =
                |text| Reason::naming(PLUGIN, text, model.jobs[reservation.job].to_string()).woken_by(Self::hint());
            let shares_the_limit =
                || account(reservation.job) == account(job) || reservation.rivals.contains(&account(job));
            if reservation.is_limited && shares_the_limit() {
                return Err(refuse("the room that is left in its queue is reserved for {}").hard());
            }
            if let Some(Amount { need, .. }) = reservation.amount.as_deref() {
                let spare = free(model) - need;
                if charge.shortages(&spare).any(|resource| need.get(resource) > 0) {
                    return Err(refuse("the room that is left in the cluster is reserved for {}"));
                }
            }
        }
        Ok(())
    }
}
