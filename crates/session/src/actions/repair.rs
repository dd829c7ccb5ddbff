//! Releases a gang that is below its minimum, once it has had its time to be completed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{Arguments, EvictionCause, PolicyError, Time, WaitReason, format_duration};
use basalt_model::{Job, JobId, Model, State, Task, TaskId};

use super::action::Action;
use crate::cycle::{Budget, Cycle};
use crate::framework::Note;
use crate::options::{Options, WholeGangs};
use crate::session::Session;
use crate::victims::EvictionPolicy;

/// Creation times have whole seconds, and come from another clock.
const CLOCK_SKEW: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Repair {
    broken: BTreeMap<JobId, (Damage, Time)>,
    /// The jobs that have changed since the last run, and may be below their minimum.
    suspects: BTreeSet<JobId>,
    has_taken_over: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Damage {
    /// A bind, a kubelet or an eviction failed it, so it has no work to lose.
    HalfStarted,
    /// It ran, and lost a member.
    Stranded,
}

impl Damage {
    fn timeout(self, options: &Options) -> Option<Duration> {
        match self {
            Self::HalfStarted => Some(options.gang_repair_timeout),
            Self::Stranded => options.stranded_gang_timeout,
        }
    }
}

pub(super) fn configure(arguments: &Arguments, options: &mut Options) -> Result<(), PolicyError> {
    options.gang_repair_timeout = arguments.duration("gangRepairTimeout", options.gang_repair_timeout)?;
    let stranded = arguments.duration("strandedGangTimeout", Duration::ZERO)?;
    options.stranded_gang_timeout = Some(stranded).filter(|timeout| !timeout.is_zero());
    Ok(())
}

impl Action for Repair {
    fn notice(&mut self, cycle: &Cycle, note: Note) {
        let model = &cycle.session.model;
        match note {
            Note::MemberRefused(job) if model.jobs.get(job).is_none_or(|job| has_work_to_lose(model, job)) => {}
            Note::MemberRefused(job) | Note::EvictionRefused(job) => {
                let since = self.broken.get(&job).map_or(model.now, |(_, since)| *since);
                self.broken.insert(job, (Damage::HalfStarted, since));
            }
            Note::JobChanged(job) if model.jobs.get(job).is_some_and(|job| has_lost_a_member(model, job)) => {
                self.suspects.insert(job);
            }
            Note::JobRemoved(job) => {
                self.broken.remove(&job);
                self.suspects.remove(&job);
            }
            _ => {}
        }
    }

    fn next_wake(&self, Cycle { session, options, .. }: &Cycle) -> Option<Time> {
        let due = self.broken.values().filter_map(|(damage, since)| Some(*since + damage.timeout(options)?));
        due.filter(|due| *due > session.model.now).min()
    }

    fn run(&mut self, Cycle { session, options, .. }: &mut Cycle, _: &mut Budget) {
        let now = session.model.now;
        if !std::mem::replace(&mut self.has_taken_over, true) {
            for (id, job) in session.model.jobs.iter().filter(|(_, job)| job.is_broken()) {
                if was_left_half_bound(&session.model, job) {
                    self.broken.insert(id, (Damage::HalfStarted, now));
                } else if has_lost_a_member(&session.model, job) {
                    self.suspects.insert(id);
                }
            }
        }
        for job in std::mem::take(&mut self.suspects) {
            self.broken.entry(job).or_insert((Damage::Stranded, now));
        }
        for (id, (damage, since)) in std::mem::take(&mut self.broken) {
            let job = &session.model.jobs[id];
            let is_in_flight = job.counts.held + job.counts.binding > 0;
            if !is_in_flight && (job.counts.bound == 0 || session.is_whole(job)) {
                continue;
            }
            let overdue = damage.timeout(options).filter(|timeout| !is_in_flight && since + *timeout <= now);
            let since = match overdue {
                Some(timeout) if release(session, id, timeout) => continue,
                Some(_) => now,
                None => since,
            };
            self.broken.insert(id, (damage, since));
        }
    }
}

/// A job may also be below its minimum because it started before it had one.
fn has_lost_a_member(model: &Model, job: &Job) -> bool {
    let is_short = job.counts.failed + job.counts.leaving > 0 || job.tasks.len() < job.spec.min_member as usize;
    job.is_broken() && (is_short || has_work_to_lose(model, job))
}

/// Whether a member ran before some unbound one was created, which then replaces a member that was lost.
fn has_work_to_lose(model: &Model, job: &Job) -> bool {
    let members = || job.tasks.iter().map(|task| &model.tasks[*task]).filter(|task| task.leaving.is_none());
    let first_start = members().filter_map(Task::running_since).min();
    let unbound = members().filter(|task| !task.is_bound() && task.state != State::Succeeded);
    first_start
        .zip(unbound.map(|task| task.created).max())
        .is_some_and(|(started, created)| started + CLOCK_SKEW < created)
}

/// Whether an earlier leader had begun to bind the gang, which never ran.
fn was_left_half_bound(model: &Model, job: &Job) -> bool {
    let was_refused = |task| model.tasks[task].shown.is_some_and(|(reason, _)| reason == WaitReason::SchedulerError);
    job.counts.waiting > 0
        && !has_work_to_lose(model, job)
        && (job.reference().is_some() && !job.spec.has_run() || job.waiting_tasks().any(was_refused))
}

/// Evicts all that is left of the gang, unless any of it is protected. Says whether it did.
fn release(session: &mut Session, id: JobId, timeout: Duration) -> bool {
    let (model, job) = (&session.model, &session.model.jobs[id]);
    let stays = |task: &TaskId| model.tasks[*task].is_bound() && model.tasks[*task].leaving.is_none();
    let members: Vec<TaskId> = job.tasks.iter().copied().filter(stays).collect();
    // A service that was scaled down below its minimum lacks nobody.
    let is_scaled_down = job.counts.waiting == 0 && members.iter().all(|task| model.tasks[*task].never_ends());
    let policy = EvictionPolicy::without_claimant(EvictionCause::BrokenGang, WholeGangs::Allowed);
    if is_scaled_down || policy.permit(session, &members).is_err() {
        return false;
    }
    let message = format!("released, as gang {job} stayed below its minimum for {}", format_duration(timeout));
    for task in members {
        session.evict(task, EvictionCause::BrokenGang, None, message.clone());
    }
    true
}
