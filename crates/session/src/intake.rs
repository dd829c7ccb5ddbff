//! What reaches the scheduler between cycles: changes of the model, plugins' requests, outcomes and new policies.

use std::time::Duration;

use basalt_api::{Call, ObjectRef, Outcome, WaitReason};
use basalt_model::{Model, NodeId, Observer, Resources, State, TaskId};

use crate::framework::{Framework, Note};
use crate::placement::{FeasibleNodeCache, Rankings};
use crate::waiting::set_condition;
use crate::{LoadedPlugin, Options, Scheduler};

/// How long a pod whose eviction was refused is no victim.
const REPRIEVE: Duration = Duration::from_secs(30);
/// A task remembers so many of the nodes that refused it.
const MOST_REFUSALS: usize = 16;

impl Scheduler {
    /// Lets `change` work on the model, with the plugins following.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut Model, &mut dyn Observer) -> T) -> T {
        let answer = change(&mut self.session.model, &mut self.session.framework);
        self.absorb();
        answer
    }

    /// The work on nodes that plugins could not finish, each with its error.
    pub fn take_unfinished(&mut self) -> Vec<(NodeId, String)> {
        std::mem::take(&mut self.session.framework.out.unfinished)
    }

    pub fn take_calls(&mut self) -> Vec<Call> {
        std::mem::take(&mut self.session.framework.out.calls)
    }

    /// Hands a section of the store to the plugin of that name.
    pub fn restore(&mut self, plugin: &str, saved: &serde_json::Value) -> Result<(), String> {
        let Framework { plugins, out, .. } = &mut self.session.framework;
        let named = plugins.iter_mut().find(|loaded| loaded.name() == plugin);
        let Some(keeper) = named.and_then(|loaded| loaded.plugin.as_remember_mut()) else { return Ok(()) };
        keeper.restore(&self.session.model, saved, out)
    }

    pub fn settle(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Bound { pod } => {
                if let Some(task) =
                    self.task(pod).filter(|task| self.session.model.tasks[*task].state == State::Binding)
                {
                    self.session.model.set_state(task, State::Bound, &mut self.session.framework);
                }
                self.task(pod).into_iter().for_each(|task| self.forget_failures(task));
            }
            Outcome::BindFailed { pod, message } => {
                self.task(pod).into_iter().for_each(|task| self.bind_failed(task, message))
            }
            Outcome::EvictionFailed { pod, .. } => {
                self.task(pod).into_iter().for_each(|task| self.eviction_failed(task))
            }
            Outcome::Written { ticket, result } => {
                let Framework { plugins, out, .. } = &mut self.session.framework;
                for handler in plugins.iter_mut().filter_map(|loaded| loaded.plugin.as_outcome_handler_mut()) {
                    handler.written(&self.session.model, *ticket, result, out);
                }
            }
            Outcome::Replied { ticket, result } => {
                let Framework { plugins, out, .. } = &mut self.session.framework;
                for handler in plugins.iter_mut().filter_map(|loaded| loaded.plugin.as_outcome_handler_mut()) {
                    handler.replied(&self.session.model, *ticket, result, out);
                }
            }
        }
        self.absorb();
    }

    /// Plugins whose entry is unchanged stay, and the others are built up from the model.
    pub fn reconfigure(&mut self, members: Vec<LoadedPlugin>, options: Options) {
        let is_among = |member: &LoadedPlugin, others: &[LoadedPlugin]| {
            others.iter().any(|other| other.fingerprint == member.fingerprint)
        };
        let dropped = || self.session.framework.plugins.iter().filter(|old| !is_among(old, &members));
        if dropped().any(|old| !old.registration.serves.is_empty()) {
            self.session.model.total -= &std::mem::take(&mut self.supplied);
            let surcharged = self.session.model.tasks.iter().filter(|(_, task)| task.surcharged.is_some());
            self.session.framework.out.surcharges.extend(surcharged.map(|(task, _)| (task, Resources::ZERO)));
        }
        if self.session.framework.plugins.iter().any(|old| !is_among(old, &members)) {
            self.holds
                .end(&mut self.session, |session, hold| hold.tasks.iter().any(|task| session.preparing.contains(task)));
        }
        let Framework { plugins: mut old, out, notes, .. } = std::mem::take(&mut self.session.framework);
        let order: Vec<(u64, usize)> = members.iter().map(|member| (member.fingerprint, member.tier)).collect();
        let mut newcomers = Framework::new(members.into_iter().filter(|member| !is_among(member, &old)).collect(), &[]);
        newcomers.out = out;
        self.session.model.replay(&mut newcomers);
        old.append(&mut newcomers.plugins);
        let members = order.into_iter().filter_map(|(fingerprint, tier)| {
            let index = old.iter().position(|member| member.fingerprint == fingerprint)?;
            Some(LoadedPlugin { tier, ..old.swap_remove(index) })
        });
        let mut framework = Framework::new(members.collect(), &options.registry);
        (framework.out, framework.notes) = (newcomers.out, notes);
        self.session.model.set_task_order(framework.features.orders_tasks_by_priority);
        (self.session.framework, self.options) = (framework, options);
        (self.session.rankings, self.session.feasible_nodes) = (Rankings::default(), FeasibleNodeCache::default());
        self.session.framework.out.retry_all();
        self.absorb();
    }

    pub(crate) fn task(&self, pod: &ObjectRef) -> Option<TaskId> {
        let model = &self.session.model;
        model.task_named(&pod.namespace, &pod.name).filter(|task| model.tasks[*task].uid == pod.uid)
    }

    /// Takes in what has been noted and asked for. Nothing here grows while no cycle runs.
    pub(crate) fn absorb(&mut self) {
        while !self.session.framework.notes.is_empty() || !self.session.framework.out.surcharges.is_empty() {
            self.version += 1;
            let mut notes = std::mem::take(&mut self.session.framework.notes);
            notes.drain(..).for_each(|note| self.take_note(note));
            self.session.framework.notes = notes;
            std::mem::take(&mut self.session.framework.out.surcharges)
                .into_iter()
                .for_each(|(task, extra)| self.surcharge(task, &extra));
        }
        self.session.outdate_scores();
        for node in std::mem::take(&mut self.session.framework.out.refiltered) {
            self.session.model.touch(node, true);
            self.take_note(Note::NodeChanged(node));
            self.version += 1;
        }
        let out = &mut self.session.framework.out;
        self.version += u64::from(!out.raised.is_empty() || !out.freed.is_empty() || out.retry_all);
        if !out.supply.is_zero() {
            self.session.model.total += &out.supply;
            self.supplied += &std::mem::take(&mut out.supply);
            self.backlog.rerank(&self.session, |job| job.counts.placed() > 0);
        }
        if std::mem::take(&mut self.session.framework.out.reorder) {
            self.backlog.rerank(&self.session, |_| true);
        }
        let out = &mut self.session.framework.out;
        if std::mem::take(&mut out.retry_all) {
            self.backlog.retry_all();
        }
        let anyone_sleeps = !self.backlog.cohorts.is_empty();
        self.raised.extend(out.raised.drain(..).filter(|_| anyone_sleeps));
        self.freed.extend(out.freed.drain(..).filter(|_| anyone_sleeps));
    }

    fn take_note(&mut self, note: Note) {
        let model = &self.session.model;
        match note {
            Note::TaskAdded(id) => {
                let Some(task) = model.tasks.get(id).filter(|task| task.job.is_some() && !task.is_bound()) else {
                    return;
                };
                self.untriaged.insert(id);
                self.holds.renominated.extend((!task.nominated.is_empty()).then_some(id));
            }
            Note::TaskRemoved(task) => {
                self.untriaged.remove(&task);
                self.session.spared.remove(&task);
                for reservation in &mut self.session.reservations.all {
                    reservation.awaited.remove(&task);
                }
                self.forget_failures(task);
            }
            Note::JobChanged(job) => {
                self.backlog.retry(job);
                self.reporter.changed.insert(job);
            }
            Note::JobRemoved(job) => {
                self.backlog.forget(job);
                self.reporter.forget(job);
                self.repairs.forget(job);
                self.reserver.forget(job);
                self.session.reserve(job, None);
            }
            Note::NodeChanged(node) => {
                self.changed.insert(node);
                self.session.feasible_nodes.nodes_changed();
                self.reserver.nodes_changed();
            }
            Note::Other => {}
        }
    }

    fn surcharge(&mut self, id: TaskId, extra: &Resources) {
        let Some(task) = self.session.model.tasks.get(id) else { return };
        let charge = (!extra.is_zero()).then(|| Box::new(task.request().clone() + extra));
        if task.surcharged != charge {
            let framework = &mut self.session.framework;
            self.session.model.rewrite_task(id, |task| task.surcharged = charge, framework);
            // It is the same pod, and keeps its back-off and its plan.
            framework.notes.retain(|note| !matches!(note, Note::TaskRemoved(task) if *task == id));
        }
    }

    fn forget_failures(&mut self, task: TaskId) {
        self.session.refusals.remove(&task);
        self.session.preparing.remove(&task);
        self.backoffs.forget(task);
        self.reporter.changed.extend(self.session.model.tasks.get(task).and_then(|task| task.job));
    }

    fn bind_failed(&mut self, id: TaskId, message: &str) {
        let task = &self.session.model.tasks[id];
        let (State::Binding, Some(job), Some(node)) = (task.state, task.job, task.assigned) else { return };
        let message = format!("binding to node {} failed: {message}", self.session.model.nodes[node].name);
        self.session.model.set_leaving(id, None, &mut self.session.framework);
        self.session.abandon(id);
        let refusals = self.session.refusals.entry(id).or_default();
        refusals.insert(0, node);
        refusals.truncate(MOST_REFUSALS);
        self.backoffs.begin(&mut self.session, id);
        set_condition(&mut self.session, id, WaitReason::SchedulerError, &message);
        self.holds.renominated.insert(id);
        self.repairs.suspect(job, self.session.model.now);
        self.take_note(Note::JobChanged(job));
    }

    fn eviction_failed(&mut self, id: TaskId) {
        let (until, session) = (self.session.model.now + REPRIEVE, &mut self.session);
        if let Some(job) = session.model.tasks[id].job.filter(|_| session.model.tasks[id].leaving.is_some()) {
            session.model.set_leaving(id, None, &mut session.framework);
            session.spared.insert(id, until);
            session.framework.out.wake_at(until);
            self.repairs.suspect(job, session.model.now);
        }
    }
}
