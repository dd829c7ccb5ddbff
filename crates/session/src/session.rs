//! The model under plan, with the plugins that follow it and all that is cached about it.

use std::collections::BTreeMap;

use basalt_api::{Decision, Evict, EvictionCause, Lane, Time, Wait, WaitReason};
use basalt_model::{AdmissionState, Change, Job, JobId, Model, NodeId, Observer, State, TaskId, fingerprint};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::earmarks::Earmarks;
use crate::framework::Framework;
use crate::ranking::{FeasibleNodeCache, Rankings};
use crate::reach::Reaches;
use crate::reservation::{Reservation, Reservations};
use crate::victim_bounds::VictimBounds;
use crate::{Horizon, Probes, Verdict};

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) model: Model,
    pub(crate) framework: Framework,
    pub(crate) rankings: Rankings,
    pub(crate) feasible_nodes: FeasibleNodeCache,
    /// Whether the last pod that took a scan was hopeless, by its shape, its anonymous probes and the node clock.
    /// Any change ends it.
    pub(crate) last_triage: Option<((u64, u64, u64), bool)>,
    pub(crate) victim_bounds: VictimBounds,
    pub(crate) reaches: Reaches,
    pub(crate) reservations: Reservations,
    pub(crate) earmarks: Earmarks,
    /// The nodes on which a task's plan failed at its bind. Any other is tried first.
    pub(crate) refusals: FxHashMap<TaskId, Vec<NodeId>>,
    /// Unbound tasks for which pods have been evicted. One that is also among the refusals gets no more victims.
    pub(crate) evicted_for: FxHashSet<TaskId>,
    /// Planned tasks for which writes have begun. No plan may move them.
    pub(crate) preparing: FxHashSet<TaskId>,
    /// Tasks whose eviction was refused, and until when they are left alone.
    pub(crate) spared: FxHashMap<TaskId, Time>,
    /// The work that searches have done so far, in steps of about a tenth of a microsecond.
    pub(crate) steps: usize,
    /// The accelerator-seconds that evicted pods had run.
    pub(crate) lost_work: BTreeMap<EvictionCause, f64>,
    pub(crate) undo: UndoLog,
}

#[derive(Default)]
pub(crate) struct UndoLog {
    pub(crate) steps: Vec<Step>,
    /// Whether a step has become final since the cycle last looked.
    pub(crate) has_committed: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Placed(TaskId),
    Withdrawn(TaskId, NodeId, State),
    Lifted(TaskId),
    PutBack(TaskId),
    /// With the node and the state that it had.
    Redirected(TaskId, NodeId, State),
}

impl Session {
    /// A copy to search on, with nothing to send and no ranking yet. No statement may be open.
    pub(crate) fn fork(&self) -> Self {
        Self {
            model: self.model.clone(),
            framework: self.framework.fork(),
            victim_bounds: self.victim_bounds.clone(),
            reservations: self.reservations.clone(),
            earmarks: self.earmarks.clone(),
            refusals: self.refusals.clone(),
            evicted_for: self.evicted_for.clone(),
            preparing: self.preparing.clone(),
            spared: self.spared.clone(),
            ..Self::default()
        }
    }

    /// Whether the job's minimums are met, or are not enforced.
    pub(crate) fn is_whole(&self, job: &Job) -> bool {
        !self.framework.features.enforces_gangs || job.is_whole()
    }

    /// The plugins' probes, and those that keep room for others.
    pub(crate) fn probes(&self, task: TaskId, horizon: Horizon) -> Result<Probes<'_>, Box<Verdict>> {
        let mut probes = self.framework.probes(&self.model, task, horizon)?;
        self.earmarks.guard(&self.model, task, &mut probes);
        self.reservations.guard(&self.model, &self.framework, task, horizon, &mut probes);
        Ok(probes)
    }

    /// Whether pods were evicted for the task, and its plan then failed at the bind.
    pub(crate) fn has_had_its_victims(&self, task: TaskId) -> bool {
        self.refusals.contains_key(&task) && self.evicted_for.contains(&task)
    }

    pub(crate) fn set_admission(&mut self, job: JobId, state: AdmissionState) {
        if self.model.set_admission(job, state) {
            self.framework.observe(&self.model, Change::AdmissionChanged(job));
        }
    }

    /// Sets or ends the job's reservation.
    pub(crate) fn reserve(&mut self, job: JobId, new: Option<Reservation>) {
        self.reservations.set(job, new, &mut self.framework.out);
    }

    pub(crate) fn outdate_scores(&mut self) {
        for node in self.framework.out.rescored.drain(..) {
            self.model.touch(node, false);
        }
    }

    /// Gives up for good the plan for a task that is not bound.
    pub(crate) fn abandon(&mut self, task: TaskId) {
        if self.preparing.remove(&task) {
            let framework = &mut self.framework;
            for pre_bind in framework.plugins.iter_mut().filter_map(|loaded| loaded.plugin.as_pre_bind_mut()) {
                pre_bind.abandon(&self.model, task, &mut framework.out);
            }
        }
        self.model.withdraw(task, &mut self.framework);
        self.outdate_scores();
    }

    /// A task that is only planned just loses its plan.
    pub(crate) fn evict(&mut self, id: TaskId, cause: EvictionCause, claimant: Option<String>, message: String) {
        let task = &self.model.tasks[id];
        if !task.is_bound() {
            return self.abandon(id);
        }
        let (pod, due) = (task.reference(), self.model.now + task.template.grace_period);
        let ran = self.model.now.since(task.running_since().unwrap_or(self.model.now));
        *self.lost_work.entry(cause).or_default() += task.charge().accelerators() * ran.as_secs_f64();
        let respect_budgets = self.framework.features.respects_budgets;
        let budget = self.framework.budget_of(&self.model, id);
        self.framework.out.decisions.push(Decision::from(Evict {
            pod,
            cause,
            claimant,
            message,
            respect_budgets,
            budget,
        }));
        self.model.set_leaving(id, Some(due), &mut self.framework);
        let Framework { plugins, out, .. } = &mut self.framework;
        for handler in plugins.iter_mut().filter_map(|loaded| loaded.plugin.as_outcome_handler_mut()) {
            handler.evicted(&self.model, id, cause, out);
        }
    }

    /// Sets the pod's condition, unless it says so already.
    pub(crate) fn set_condition(&mut self, task: TaskId, reason: WaitReason, message: &str) {
        let task = &mut self.model.tasks[task];
        let before = task.shown.replace((reason, fingerprint(message)));
        if before != task.shown {
            let lane = if before.is_some_and(|(shown, _)| shown == reason) { Lane::Rewording } else { Lane::Status };
            let wait = Wait { pod: task.reference(), reason, message: message.to_owned(), lane };
            self.framework.out.decisions.push(wait.into());
        }
    }
}
