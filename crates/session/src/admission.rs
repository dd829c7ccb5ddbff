//! Admission: whether a job may compete at all, and whether a claimant stays within its limits.

use basalt_api::{EvictionCause, Kind};
use basalt_model::{JobId, Origin, Resources, TaskId};

use crate::options::{ALLOCATE, BACKFILL, ENQUEUE, Options, WholeGangs};
use crate::placement::{Claimant, PlacementFailure, Sharing};
use crate::reservation::{Reservation, awaits_admission};
use crate::session::Session;
use crate::victims::{EvictionPolicy, Purpose};
use crate::{Applicant, CORE, Horizon, QueueingHint, Reason};

type Outcome = Result<(), Box<PlacementFailure>>;

/// Whether the job is sound, and its queue open.
pub(crate) fn eligibility(session: &Session, id: JobId) -> Outcome {
    let job = &session.model.jobs[id];
    let Some(queue) = job.spec.queue.map(|queue| &session.model.queues[queue]) else {
        return Err(PlacementFailure::refused(
            None,
            Reason::missing(CORE, job.key.kind, &job.key.namespace, &job.key.name),
        )
        .personal());
    };
    if let Some(fault) = &job.spec.fault {
        return Err(PlacementFailure::refused(None, Reason::text(CORE, &**fault)).personal());
    }
    match &queue.object {
        Some(_) if queue.is_open() => Ok(()),
        Some(_) => {
            let closed = Reason::naming(CORE, "queue \"{}\" is closed", queue.name.clone());
            Err(PlacementFailure::refused(
                None,
                closed.hard().woken_by(QueueingHint::object(Kind::Queue, "", &queue.name)),
            ))
        }
        None => Err(PlacementFailure::refused(None, Reason::missing(CORE, Kind::Queue, "", &queue.name))),
    }
}

/// Whether a group is admitted, or may be now.
pub(crate) fn enqueue(session: &Session, id: JobId, options: &Options) -> Outcome {
    eligibility(session, id)?;
    let job = &session.model.jobs[id];
    if job.is_admitted() || job.counts.placed() > 0 || job.spec.min_resources.is_none() {
        return Ok(());
    }
    let tasks: Vec<TaskId> = job.waiting_tasks().take(job.spec.min_member.max(1) as usize).collect();
    vote(session, id, &tasks, &job.unmet_resources(), options)?;
    // A group whose pods are all there meets the reservations when they are placed, where run times count.
    let is_promise = !session.reservations.all.is_empty() && awaits_admission(&session.model, job);
    if is_promise { respect_reservations(session, id, &[], &job.unmet_resources()) } else { Ok(()) }
}

/// An implicit job has no phase to keep, so it is voted on each time that it tries to start.
pub(crate) fn enqueue_implicit(session: &Session, claimant: &Claimant, options: &Options) -> Outcome {
    let job = &session.model.jobs[claimant.job];
    let starts = job.spec.origin == Origin::Implicit && job.counts.placed() == 0;
    if starts { vote(session, claimant.job, &claimant.tasks, &claimant.charge, options) } else { Ok(()) }
}

/// Whether the claimant may be placed now, as far as the policy's actions, its queue and its quota go.
pub(crate) fn admit(session: &Session, claimant: &Claimant, options: &Options) -> Outcome {
    let model = &session.model;
    let lacking = claimant.tasks.iter().find_map(|task| match model.tasks[*task].charge().is_request_free() {
        true if !options.has(BACKFILL) => Some("the pod requests nothing, and the policy lacks the backfill action"),
        false if !options.has(ALLOCATE) => Some("the policy lacks the allocate action"),
        _ => None,
    });
    if let Some(text) = lacking {
        return Err(PlacementFailure::refused(None, Reason::fixed(CORE, text)));
    }
    let verdict = session.framework.admit(model, claimant.job, &claimant.tasks, &claimant.charge, Horizon::Now);
    PlacementFailure::of(None, verdict).map_or(Ok(()), Err)?;
    enqueue_implicit(session, claimant, options)?;
    respect_reservations(session, claimant.job, &claimant.tasks, &claimant.charge)
}

fn respect_reservations(session: &Session, job: JobId, tasks: &[TaskId], charge: &Resources) -> Outcome {
    session.reservations.admit(&session.model, &session.framework, job, tasks, charge).map_err(|reason| {
        let mut failure = PlacementFailure::refused(None, reason);
        failure.sharing = Sharing::Timed;
        failure
    })
}

/// Admission must not stand in eviction's way, nor in that of a reservation.
fn vote(session: &Session, job: JobId, tasks: &[TaskId], need: &Resources, options: &Options) -> Outcome {
    let ask = |credit: &Resources| session.framework.enqueue(&session.model, &Applicant { job, need, credit });
    let Some(reason) = options.has(ENQUEUE).then(|| ask(&Resources::ZERO).err()).flatten() else {
        return Ok(());
    };
    let policy = |cause: EvictionCause| {
        let causes = [Some(cause).filter(|cause| options.causes.contains(cause))?];
        EvictionPolicy::for_claim(session, (job, tasks, need), &causes, WholeGangs::Allowed, Purpose::Admitting)
    };
    let is_waived = !reason.hard
        && (session.reservations.of(job).is_some_and(Reservation::holds_nodes)
            || session.framework.expects_room(&session.model, &Applicant { job, need, credit: &Resources::ZERO })
            || policy(EvictionCause::Reclaim).is_some());
    if is_waived
        || policy(EvictionCause::Preempt).is_some_and(|policy| passes_with_victims(session, job, &policy, &ask))
    {
        return Ok(());
    }
    let mut failure = PlacementFailure::refused(None, reason);
    failure.curable = true;
    Err(failure)
}

/// Counts the job's lawful victims as free, and asks again each time that their number has doubled.
fn passes_with_victims(
    session: &Session,
    job: JobId,
    policy: &EvictionPolicy,
    ask: &dyn Fn(&Resources) -> Result<(), Reason>,
) -> bool {
    let (model, spec) = (&session.model, &session.model.jobs[job].spec);
    let peers = spec.queue.into_iter().flat_map(|queue| &model.queues[queue].jobs).map(|job| &model.jobs[*job]);
    let tasks = peers
        .filter(|peer| peer.counts.placed() > 0 && peer.spec.priority <= spec.priority)
        .flat_map(|peer| &peer.tasks);
    let is_victim = |task: &&TaskId| {
        model.tasks[**task].node().is_some()
            && model.tasks[**task].leaving.is_none()
            && policy.permit(session, &[**task]) == Ok(EvictionCause::Preempt)
    };
    let mut credit = Resources::ZERO;
    for (index, task) in tasks.filter(is_victim).enumerate() {
        credit += model.tasks[*task].charge();
        if (index + 1).is_power_of_two() && ask(&credit).is_ok() {
            return true;
        }
    }
    !credit.is_zero() && ask(&credit).is_ok()
}
