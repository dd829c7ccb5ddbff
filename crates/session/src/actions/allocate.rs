//! The pass that admits jobs and places them on free room: `enqueue`, `allocate` and `backfill`.

use basalt_model::{AdmissionState, JobId};

use super::action::Action;
use crate::admission::{admit, enqueue};
use crate::cycle::{Budget, Cycle};
use crate::placement::{Claimant, Effort, PlacementFailure, Placer, Turn, Turns};
use crate::session::Session;
use crate::waiting::{Agenda, CohortId, OrderKey, Outlook, WakeConditions};

#[derive(Default)]
pub(super) struct Allocate;

enum Item {
    Fresh,
    /// The first of a cohort that has woken.
    Head(CohortId),
    /// It has had a turn, and has more pods.
    Again(Box<Turns>),
}

impl Action for Allocate {
    fn run(&mut self, cycle: &mut Cycle, budget: &mut Budget) {
        let mut agenda = Agenda::default();
        let awake: Vec<CohortId> = cycle.backlog.awake().collect();
        for cohort in &awake {
            push_head(cycle, &mut agenda, *cohort);
        }
        for job in std::mem::take(&mut cycle.backlog.fresh).into_keys() {
            if wants_anything(&cycle.session, job) {
                agenda.push(&cycle.session, OrderKey::of(&cycle.session, job), Item::Fresh);
            } else {
                conclude(cycle, budget, job, Vec::new(), None);
            }
        }
        while let Some((job, item)) = agenda.pop(&cycle.session) {
            let (turns, cohort) = match item {
                Item::Again(turns) => (Some(turns), None),
                Item::Fresh => (None, None),
                Item::Head(cohort) if cycle.backlog.is_worth_trying(&cycle.session, cohort) => {
                    cycle.backlog.take(job);
                    push_head(cycle, &mut agenda, cohort);
                    (None, Some(cohort))
                }
                Item::Head(_) => continue,
            };
            if let Some(turns) = take_turn(cycle, budget, job, turns, cohort) {
                agenda.push(&cycle.session, OrderKey::of(&cycle.session, job), Item::Again(turns));
            }
        }
        cycle.backlog.end_pass(awake);
    }
}

fn push_head(cycle: &Cycle, agenda: &mut Agenda<Item>, cohort: CohortId) {
    if let Some(head) = cycle.backlog.head(cohort) {
        agenda.push(&cycle.session, head, Item::Head(cohort));
    }
}

fn wants_anything(session: &Session, job: JobId) -> bool {
    let job = &session.model.jobs[job];
    job.counts.waiting > 0 || job.reference().is_some() && !job.is_admitted() && !job.is_finished()
}

/// Places the job's minimums or one further pod, and returns its turns if it may have more.
fn take_turn(
    cycle: &mut Cycle,
    budget: &Budget,
    id: JobId,
    turns: Option<Box<Turns>>,
    cohort: Option<CohortId>,
) -> Option<Box<Turns>> {
    let Cycle { session, options, holds, backlog, .. } = cycle;
    if turns.is_none() {
        backlog.attempts += 1;
        if let Err(failure) = enqueue(session, id, options) {
            conclude(cycle, budget, id, vec![*failure], cohort);
            return None;
        }
        let job = &session.model.jobs[id];
        if job.reference().is_none() {
            session.set_admission(id, AdmissionState::Pending);
        } else if !job.is_admitted() {
            session.set_admission(id, AdmissionState::Admitted);
        }
    }
    let mut turns = turns.unwrap_or_else(|| Box::new(Turns::of(id)));
    let (was_whole, is_in_a_hurry) = (session.is_whole(&session.model.jobs[id]), budget.is_spent(session));
    let mut place = |session: &mut Session, claimant: &Claimant| {
        admit(session, claimant, options)?;
        Placer { is_in_a_hurry, ..Placer::default() }.place(session, claimant)
    };
    if session.model.jobs[id].counts.waiting > 0
        && let Turn::Taken(claimant, ()) = turns.next(session, &mut place)
    {
        holds.add(session, claimant, was_whole);
        // A burst raises a hint or two for each pod, which only a job that already sleeps has not seen.
        if backlog.cohorts.is_empty() {
            session.framework.out.raised.clear();
        }
        if session.model.jobs[id].counts.waiting > 0 {
            return Some(turns);
        }
    }
    if session.model.jobs[id].is_admitted() {
        session.set_admission(id, if turns.has_failed { AdmissionState::Stalled } else { AdmissionState::Admitted });
    }
    conclude(cycle, budget, id, turns.failures, cohort);
    None
}

/// Puts the job to sleep if anything of it still waits.
fn conclude(cycle: &mut Cycle, budget: &Budget, id: JobId, failures: Vec<PlacementFailure>, woke_in: Option<CohortId>) {
    let Cycle { session, backlog, reporter, .. } = cycle;
    if backlog.untriaged.remove(&id) {
        let job = &session.model.jobs[id];
        let hopeless = job.counts.hopeless;
        for task in job.waiting_tasks().collect::<Vec<_>>() {
            session.triage(task);
        }
        if session.model.jobs[id].counts.hopeless != hopeless {
            // The failure to sleep on is that of the hopeless pod.
            backlog.has_changed_demand = true;
            if take_turn(cycle, budget, id, None, woke_in).is_some() {
                cycle.backlog.retry(id);
            }
            return;
        }
    }
    if failures.is_empty() {
        let job = &session.model.jobs[id];
        if job.admission() == AdmissionState::Stalled && job.counts.backing_off == 0 {
            session.set_admission(id, AdmissionState::Admitted);
        }
        backlog.share_outlook(session, id);
        return reporter.forget(id);
    }
    if failures.iter().any(|failure| failure.effort == Effort::Deferred) {
        return backlog.retry(id);
    }
    let outlook = Outlook::of(session, id, &failures);
    let wake = WakeConditions::of(session, id, failures);
    let (cohort, lack) = (wake.cohort(session, id), wake.lack);
    let is_new = woke_in != Some(cohort);
    let has_flipped = backlog.sleep(cohort, OrderKey::of(session, id), wake, is_new);
    if let Some(outlook) = outlook {
        backlog.set_outlook(session, cohort, outlook);
    }
    backlog.share_outlook(session, id);
    if has_flipped {
        for member in backlog.members(cohort) {
            reporter.untold.insert(member);
            session.framework.tell_growers(&session.model, member, lack);
        }
    } else {
        session.framework.tell_growers(&session.model, id, lack);
    }
    if is_new {
        reporter.untold.insert(id);
        reporter.changed.insert(id);
    }
}
