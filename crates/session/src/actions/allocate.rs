//! The pass that admits jobs and places them on free room.

use basalt_model::JobId;

use super::{admit, enqueue};
use crate::placement::{PlacementFailure, Placer, Turn, Turns};
use crate::scheduler::Scheduler;
use crate::waiting::{Agenda, CohortId, OrderKey, WakeConditions};

enum Item {
    Fresh,
    /// The first of a cohort that has woken.
    Head(CohortId),
    /// It has had a turn, and has more pods.
    Again(Box<Turns>),
}

pub(crate) fn allocate(scheduler: &mut Scheduler) {
    let mut agenda = Agenda::new();
    let awake: Vec<CohortId> = scheduler.backlog.awake().collect();
    awake.iter().for_each(|cohort| push_head(scheduler, &mut agenda, *cohort));
    for job in std::mem::take(&mut scheduler.backlog.fresh).into_keys() {
        if wants_anything(scheduler, job) {
            agenda.push(&scheduler.session, OrderKey::of(&scheduler.session, job), Item::Fresh);
        } else {
            conclude(scheduler, job, Vec::new(), None);
        }
    }
    while let Some((job, item)) = agenda.pop(&scheduler.session) {
        let (turns, cohort) = match item {
            Item::Again(turns) => (Some(turns), None),
            Item::Fresh => (None, None),
            Item::Head(cohort) if scheduler.backlog.is_worth_trying(&scheduler.session, cohort) => {
                scheduler.backlog.take(job);
                push_head(scheduler, &mut agenda, cohort);
                (None, Some(cohort))
            }
            Item::Head(_) => continue,
        };
        if let Some(turns) = take_turn(scheduler, job, turns, cohort) {
            agenda.push(&scheduler.session, OrderKey::of(&scheduler.session, job), Item::Again(turns));
        }
    }
    scheduler.backlog.end_pass(awake);
}

fn push_head(scheduler: &Scheduler, agenda: &mut Agenda<Item>, cohort: CohortId) {
    scheduler
        .backlog
        .head(cohort)
        .into_iter()
        .for_each(|head| agenda.push(&scheduler.session, head, Item::Head(cohort)));
}

fn wants_anything(scheduler: &Scheduler, job: JobId) -> bool {
    let job = &scheduler.session.model.jobs[job];
    job.counts.waiting > 0 || job.reference().is_some() && !job.admitted && !job.is_finished()
}

/// Places the job's minimums or one further pod, and returns its turns if it may have more.
fn take_turn(
    scheduler: &mut Scheduler,
    id: JobId,
    turns: Option<Box<Turns>>,
    cohort: Option<CohortId>,
) -> Option<Box<Turns>> {
    let Scheduler { session, options, holds, .. } = scheduler;
    if turns.is_none() {
        scheduler.attempts += 1;
        if let Err(failure) = enqueue(session, id, options) {
            conclude(scheduler, id, vec![*failure], cohort);
            return None;
        }
        let job = &session.model.jobs[id];
        session.model.set_admission(id, job.reference().is_some(), job.stalled);
    }
    let mut turns = turns.unwrap_or_else(|| Box::new(Turns::of(id)));
    let was_whole = session.is_whole(&session.model.jobs[id]);
    if session.model.jobs[id].counts.waiting > 0
        && let Turn::Taken(claimant, ()) = turns.next(session, &mut |session, claimant| {
            admit(session, claimant, options)?;
            Placer::default().place(session, claimant)
        })
    {
        session.commit();
        session.reserve(id, None);
        holds.add(session, claimant, was_whole);
        scheduler.version += 1;
        if session.model.jobs[id].counts.waiting > 0 {
            return Some(turns);
        }
    }
    let job = &session.model.jobs[id];
    session.model.set_admission(id, job.admitted, turns.has_failed);
    conclude(scheduler, id, turns.failures, cohort);
    None
}

/// Puts the job to sleep if anything of it still waits.
fn conclude(scheduler: &mut Scheduler, id: JobId, failures: Vec<PlacementFailure>, woke_in: Option<CohortId>) {
    let Scheduler { session, backlog, reporter, .. } = scheduler;
    if failures.is_empty() {
        let job = &session.model.jobs[id];
        session.model.set_admission(id, job.admitted, job.stalled && job.counts.backing_off > 0);
        return reporter.forget(id);
    }
    let wake = WakeConditions::of(session, id, failures);
    let cohort = wake.cohort(session, id);
    let is_new = woke_in != Some(cohort);
    if backlog.sleep(cohort, OrderKey::of(session, id), wake, is_new) {
        let members = backlog.cohorts.get(&cohort).into_iter().flat_map(|cohort| &cohort.members);
        reporter.untold.extend(members.map(|member| member.job));
    }
    if is_new {
        reporter.untold.insert(id);
        reporter.changed.insert(id);
    }
}
