//! `lostwork`: a job that was reclaimed gets to finish in the end, and a pod that was moved is left where it is.
//!
//! Each time that a job is reclaimed whole, its next run is protected for twice as long as the run that it lost. Nor
//! may a reclaimed job make up for a small loss by preempting a far larger one.

mod history;

use basalt_api::{EvictionCause, Policy, Time};
use basalt_model::{Change, JobId, Model, Origin, TaskId};
use basalt_session::{
    Classify, CycleHooks, EventHandler, EvictionRequest, Outbox, OutcomeHandler, Registration, Remember, VictimPolicy,
    Vote, is_out_of_proportion, loss,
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

#[derive(Clone, Default)]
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
    fn evicted(&mut self, model: &Model, id: TaskId, cause: EvictionCause, out: &mut Outbox) {
        let (task, Some(job)) = (&model.tasks[id], model.job_of(id)) else { return };
        let may_return = task.template.owner.is_some() || job.spec.origin != Origin::Implicit;
        match cause {
            EvictionCause::Reclaim if may_return => {
                out.wake_at(self.history.set_back(job, loss(model, task), model.now));
                if job.counts.placed() == 0 {
                    self.history.reclaimed(job, model.now.since(task.running_since().unwrap_or(model.now)), model.now);
                }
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
        let passes_on_its_loss = || {
            let setback = request.job.and_then(|claimant| self.history.setback(&model.jobs[claimant], model.now));
            let theirs = || victims.iter().map(|task| loss(model, &model.tasks[*task])).fold(0, u64::saturating_add);
            setback.is_some_and(|own| is_out_of_proportion(theirs(), own.loss, request.max_lost_work_ratio))
        };
        match request.cause {
            EvictionCause::Preempt if passes_on_its_loss() => {
                Vote::Veto("would lose far more than was reclaimed from the job")
            }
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

impl Classify for LostWork {
    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        self.history.setback(&model.jobs[job], model.now).map(|setback| setback.loss)
    }
}

impl Remember for LostWork {
    fn revision(&self) -> u64 {
        self.history.revision()
    }

    fn save(&self, _: &Model) -> Value {
        self.history.to_value()
    }

    fn restore(&mut self, model: &Model, saved: &Value, out: &mut Outbox) -> Result<(), String> {
        self.history = History::from_value(saved)?;
        self.placed.extend(model.jobs.ids());
        for until in self.history.ends_of_setbacks().filter(|until| *until > model.now) {
            out.wake_at(until);
        }
        Ok(())
    }
}
