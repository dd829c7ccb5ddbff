//! Releases a gang that a failure left below its minimum, once it has had its time to be completed.

use std::collections::BTreeMap;

use basalt_api::{EvictionCause, Time, WaitReason, format_duration};
use basalt_model::{Job, JobId, Model, Resources, TaskId};

use super::Options;
use crate::framework::Entitlement;
use crate::session::Session;
use crate::{EvictionRequest, Vote};

/// A gang that merely lost a member is not here: it goes first when room is free, and is never evicted for it.
#[derive(Default)]
pub(crate) struct Repairs {
    since: BTreeMap<JobId, Time>,
}

impl Repairs {
    pub(crate) fn suspect(&mut self, job: JobId, now: Time) {
        self.since.entry(job).or_insert(now);
    }

    pub(crate) fn forget(&mut self, job: JobId) {
        self.since.remove(&job);
    }

    /// Takes over the gangs that an earlier leader left half bound.
    pub(crate) fn restore(&mut self, model: &Model) {
        for (id, job) in model.jobs.iter().filter(|(_, job)| job.is_broken() && job.counts.waiting > 0) {
            let group = job.reference().and_then(|group| model.objects.pod_group(&group.namespace, &group.name));
            let never_ran =
                group.is_some_and(|group| matches!(group.status.phase.as_str(), "" | "Pending" | "Inqueue"));
            let was_refused =
                |task| model.tasks[task].shown.is_some_and(|(reason, _)| reason == WaitReason::SchedulerError);
            if never_ran || job.waiting_tasks().any(was_refused) {
                self.suspect(id, model.now);
            }
        }
    }

    pub(crate) fn next_wake(&self, now: Time, options: &Options) -> Option<Time> {
        self.since.values().map(|since| *since + options.gang_repair_timeout).filter(|due| *due > now).min()
    }

    /// Says whether it released any gang.
    pub(crate) fn run(&mut self, session: &mut Session, options: &Options) -> bool {
        let is_in_flight = |job: &Job| job.counts.held + job.counts.binding > 0;
        let mut overdue = Vec::new();
        self.since.retain(|id, since| {
            let job = &session.model.jobs[*id];
            let is_due = *since + options.gang_repair_timeout <= session.model.now;
            let is_broken = job.counts.bound > 0 && !session.is_whole(job);
            overdue.extend((is_due && is_broken && !is_in_flight(job)).then_some(*id));
            is_in_flight(job) || is_broken && !is_due
        });
        for id in &overdue {
            let (job, timeout) = (&session.model.jobs[*id], format_duration(options.gang_repair_timeout));
            let message = format!("released, as gang {job} stayed below its minimum for {timeout}");
            let stays =
                |task: &TaskId| session.model.tasks[*task].is_bound() && session.model.tasks[*task].leaving.is_none();
            let members: Vec<TaskId> = job.tasks.iter().copied().filter(stays).collect();
            if is_vetoed(session, &members) {
                self.suspect(*id, session.model.now);
            } else {
                members
                    .into_iter()
                    .for_each(|task| session.evict(task, EvictionCause::BrokenGang, None, message.clone()));
            }
        }
        !overdue.is_empty()
    }
}

fn is_vetoed(session: &Session, members: &[TaskId]) -> bool {
    let (cause, nothing) = (EvictionCause::BrokenGang, &Resources::ZERO);
    let claim =
        EvictionRequest { cause, job: None, tasks: &[], charge: nothing, allocated_after: nothing, admitting: false };
    session.framework.vote(&session.model, &claim, &Entitlement::default(), members) != Vote::Allow
}
