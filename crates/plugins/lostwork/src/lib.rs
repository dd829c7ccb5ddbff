//! `lostwork`: a job that was reclaimed gets to finish in the end, and a pod that was moved is left where it is.
//!
//! Each time that a job is reclaimed whole, its next run is protected for twice as long as the run that it lost.

mod history;

use basalt_api::{EvictionCause, Policy, Time};
use basalt_model::{Change, JobId, Model, Origin, TaskId};
use basalt_session::{
    CycleHooks, EventHandler, EvictionRequest, Outbox, OutcomeHandler, Registration, Remember, VictimPolicy, Vote,
};
use rustc_hash::FxHashSet;
use serde_json::Value;

use crate::history::History;

pub const PLUGINS: &[Registration] = &[Registration {
    is_implied: evicts_across_queues,
    ..Registration::new(&["lostwork"], |_| Ok(Box::<LostWork>::default()))
}];

fn evicts_across_queues(policy: &Policy) -> bool {
    policy.actions.iter().any(|it| matches!(it.name.as_str(), "reclaim" | "gangreclaim" | "consolidate" | "shuffle"))
}

#[derive(Default)]
struct LostWork {
    history: History,
    /// The jobs that have had a pod placed in this cycle, and so may have started again.
    placed: FxHashSet<JobId>,
}

basalt_session::plugin!(LostWork);

impl EventHandler for LostWork {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        match change {
            Change::Placed(task, _) if !self.history.is_empty() => self.placed.extend(model.tasks[task].job),
            Change::JobRemoving(job) => {
                self.placed.remove(&job);
            }
            _ => {}
        }
    }
}

impl CycleHooks for LostWork {
    fn close(&mut self, model: &Model, out: &mut Outbox) {
        for job in self.placed.drain().map(|job| &model.jobs[job]) {
            if job.counts.placed() > 0
                && let Some(until) = self.history.restarted(job, model.now)
            {
                out.wake_at(until);
            }
        }
    }
}

impl OutcomeHandler for LostWork {
    fn evicted(&mut self, model: &Model, id: TaskId, cause: EvictionCause, _: &mut Outbox) {
        let (task, Some(job)) = (&model.tasks[id], model.job_of(id)) else { return };
        let may_return = task.template.owner.is_some() || job.spec.origin != Origin::Implicit;
        match cause {
            EvictionCause::Reclaim if may_return && job.counts.placed() == 0 => {
                self.history.reclaimed(job, model.now.since(task.running_since().unwrap_or(model.now)), model.now);
            }
            EvictionCause::Consolidate | EvictionCause::Shuffle => self.history.moved(job, model.now),
            _ => {}
        }
    }
}

impl VictimPolicy for LostWork {
    fn vote(&self, model: &Model, request: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let job = victims.first().and_then(|task| model.job_of(*task)).filter(|_| !self.history.is_empty());
        let Some(job) = job else { return Vote::Abstain };
        let replaces_a_moved_pod = |task: &TaskId| self.history.was_moved(job, model.tasks[*task].created, model.now);
        match request.cause {
            EvictionCause::Reclaim
                if (job.counts.placed() as usize) < victims.len() + job.spec.min_member.max(1) as usize
                    && self.history.protected_until(job, model.now).is_some() =>
            {
                Vote::Veto("were reclaimed before, and get time to finish")
            }
            EvictionCause::Consolidate | EvictionCause::Shuffle if victims.iter().any(replaces_a_moved_pod) => {
                Vote::Veto("have been moved already")
            }
            _ => Vote::Abstain,
        }
    }

    fn protected_until(&self, model: &Model, victim: TaskId) -> Option<Time> {
        self.history.protected_until(model.job_of(victim)?, model.now)
    }
}

impl Remember for LostWork {
    fn revision(&self) -> u64 {
        self.history.revision()
    }

    fn save(&self, _: &Model) -> Value {
        self.history.to_value()
    }

    fn restore(&mut self, model: &Model, saved: &Value, _: &mut Outbox) -> Result<(), String> {
        self.history = History::from_value(saved)?;
        self.placed.extend(model.jobs.ids());
        Ok(())
    }
}
