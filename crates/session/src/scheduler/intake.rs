//! What reaches the scheduler between actions and cycles: changes of the model, plugins' requests, outcomes and policies.

use std::time::Duration;

use basalt_api::{Call, ObjectRef, Outcome, WaitReason};
use basalt_model::{Model, NodeId, Observer, Resources, State, TaskId};

use super::Scheduler;
use crate::cycle::Cycle;
use crate::framework::{Framework, Note};
use crate::session::Session;
use crate::{LoadedPlugin, Options, Outbox, OutcomeHandler};

/// How long a pod whose eviction was refused is no victim.
const REPRIEVE: Duration = Duration::from_secs(30);
/// A task remembers so many of the nodes that refused it.
const MOST_REFUSALS: usize = 16;

impl Scheduler {
    /// Lets `change` work on the model, with the plugins following.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut Model, &mut dyn Observer) -> T) -> T {
        let answer = change(&mut self.cycle.session.model, &mut self.cycle.session.framework);
        self.absorb();
        answer
    }

    /// The work on nodes that plugins could not finish, each with its error.
    pub fn take_unfinished(&mut self) -> Vec<(NodeId, String)> {
        std::mem::take(&mut self.cycle.session.framework.out.unfinished)
    }

    pub fn take_calls(&mut self) -> Vec<Call> {
        std::mem::take(&mut self.cycle.session.framework.out.calls)
    }

    /// Hands a section of the store to the plugin of that name.
    pub fn restore(&mut self, plugin: &str, saved: &serde_json::Value) -> Result<(), String> {
        let Session { model, framework: Framework { plugins, out, .. }, .. } = &mut self.cycle.session;
        let named = plugins.iter_mut().find(|loaded| loaded.name() == plugin);
        let Some(keeper) = named.and_then(|loaded| loaded.plugin.as_remember_mut()) else { return Ok(()) };
        keeper.restore(model, saved, out)
    }

    /// Tells the plugin of that name whether its section of the store is unreadable, and why.
    pub fn doubt(&mut self, plugin: &str, problem: Option<&str>) {
        let Framework { plugins, out, .. } = &mut self.cycle.session.framework;
        let named = plugins.iter_mut().find(|loaded| loaded.name() == plugin);
        if let Some(keeper) = named.and_then(|loaded| loaded.plugin.as_remember_mut()) {
            keeper.doubt(problem, out);
        }
    }

    pub fn settle(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Bound { pod } => self.bound(pod),
            Outcome::BindFailed { pod, message } => self.bind_failed(pod, message),
            Outcome::EvictionFailed { pod, .. } => self.eviction_failed(pod),
            Outcome::Written { ticket, result } => {
                self.tell_handlers(|handler, model, out| handler.written(model, *ticket, result, out));
            }
            Outcome::Replied { ticket, result } => {
                self.tell_handlers(|handler, model, out| handler.replied(model, *ticket, result, out));
            }
        }
        self.absorb();
    }

    fn tell_handlers(&mut self, tell: impl Fn(&mut dyn OutcomeHandler, &Model, &mut Outbox)) {
        let Session { model, framework: Framework { plugins, out, .. }, .. } = &mut self.cycle.session;
        for handler in plugins.iter_mut().filter_map(|loaded| loaded.plugin.as_outcome_handler_mut()) {
            tell(handler, model, out);
        }
    }

    /// Plugins whose entry is unchanged stay, and the others are built up from the model.
    pub fn reconfigure(&mut self, plugins: Vec<LoadedPlugin>, options: Options) {
        let Cycle { session, holds, long_searches, .. } = &mut self.cycle;
        *long_searches = Default::default();
        let is_among =
            |one: &LoadedPlugin, all: &[LoadedPlugin]| all.iter().any(|it| it.fingerprint == one.fingerprint);
        let dropped = session.framework.plugins.iter().filter(|old| !is_among(old, &plugins));
        let dropped: Vec<_> = dropped.map(|old| old.registration).collect();
        if dropped.iter().any(|registration| !registration.serves.is_empty()) {
            session.model.total -= &std::mem::take(&mut self.supplied);
            let surcharged = session.model.tasks.iter().filter(|(_, task)| task.surcharged.is_some());
            session.framework.out.surcharges.extend(surcharged.map(|(task, _)| (task, Resources::ZERO)));
        }
        if !dropped.is_empty() {
            holds.end(session, |session, hold| hold.tasks.iter().any(|task| session.preparing.contains(task)));
        }
        let Framework { plugins: mut old, out, notes, .. } = std::mem::take(&mut session.framework);
        let order: Vec<(u64, usize)> = plugins.iter().map(|loaded| (loaded.fingerprint, loaded.tier)).collect();
        let mut newcomers = Framework::new(plugins.into_iter().filter(|loaded| !is_among(loaded, &old)).collect(), &[]);
        newcomers.out = out;
        session.model.replay(&mut newcomers);
        old.append(&mut newcomers.plugins);
        let plugins = order.into_iter().filter_map(|(fingerprint, tier)| {
            let index = old.iter().position(|loaded| loaded.fingerprint == fingerprint)?;
            Some(LoadedPlugin { tier, ..old.swap_remove(index) })
        });
        let mut framework = Framework::new(plugins.collect(), &options.registry);
        (framework.out, framework.notes) = (newcomers.out, notes);
        framework.out.retry_all();
        (session.rankings, session.feasible_nodes) = Default::default();
        self.install(framework, options);
        self.absorb();
    }

    pub(super) fn task(&self, pod: &ObjectRef) -> Option<TaskId> {
        let model = self.model();
        model.task_named(&pod.namespace, &pod.name).filter(|task| model.tasks[*task].uid == pod.uid)
    }

    /// Takes in what has been noted and asked for, and is the one place that notices change. Nothing here grows while no
    /// cycle runs.
    pub(super) fn absorb(&mut self) {
        let has_taken_notes = self.take_notes();
        let Cycle { session, backlog, reporter, version, .. } = &mut self.cycle;
        session.outdate_scores();
        let Session { model, framework: Framework { out, .. }, undo, last_triage, .. } = session;
        let has_changed = std::mem::take(&mut undo.has_committed) | std::mem::take(&mut out.has_timer_rung);
        if has_taken_notes || has_changed || !out.raised.is_empty() || !out.freed.is_empty() || out.retry_all {
            (*version, *last_triage) = (*version + 1, None);
        }
        if std::mem::take(&mut out.retry_all) {
            backlog.retry_all();
        }
        if !backlog.cohorts.is_empty() {
            self.unchecked.raised.extend(&out.raised);
            self.unchecked.freed.extend(&out.freed);
        }
        out.raised.clear();
        out.freed.clear();
        reporter.untold.extend(out.retold.drain(..).filter(|job| backlog.cohort_of(*job).is_some()));
        let (supply, reorders) = (std::mem::take(&mut out.supply), std::mem::take(&mut out.reorder));
        if !supply.is_zero() {
            model.total += &supply;
            self.supplied += &supply;
            backlog.rerank_running(session);
        }
        if reorders {
            backlog.rerank_all(session);
        }
    }

    /// Says whether there were any.
    fn take_notes(&mut self) -> bool {
        let mut has_taken_any = false;
        loop {
            let Session { model, framework, .. } = &mut self.cycle.session;
            for node in framework.out.refiltered.drain(..) {
                model.touch(node, true);
                framework.notes.push(Note::NodeChanged(node));
            }
            if framework.notes.is_empty() && framework.out.surcharges.is_empty() {
                return has_taken_any;
            }
            has_taken_any = true;
            let (mut notes, surcharges) =
                (std::mem::take(&mut framework.notes), std::mem::take(&mut framework.out.surcharges));
            for note in notes.drain(..) {
                self.take_note(note);
            }
            self.cycle.session.framework.notes = notes;
            for (task, extra) in surcharges {
                self.surcharge(task, &extra);
            }
        }
    }

    fn take_note(&mut self, note: Note) {
        let Cycle { session, backlog, holds, long_searches, reporter, .. } = &mut self.cycle;
        match note {
            Note::TaskAdded(id) => {
                let task = session.model.tasks.get(id).filter(|task| task.job.is_some() && !task.is_bound());
                let Some(task) = task else { return };
                self.unchecked.new_tasks.insert(id);
                if !task.nominated.is_empty() {
                    holds.renominated.insert(id);
                }
            }
            Note::TaskRemoved(task) => {
                self.unchecked.new_tasks.remove(&task);
                session.spared.remove(&task);
                for reservation in &mut session.reservations.all {
                    reservation.awaited.remove(&task);
                }
                self.forget_failures(task);
            }
            Note::JobChanged(job) | Note::MemberRefused(job) | Note::EvictionRefused(job) => {
                session.feasible_nodes.on_empty_nodes.remove(&job);
                long_searches.job_changed(job);
                backlog.retry(job);
                reporter.changed.insert(job);
            }
            Note::JobRemoved(job) => {
                session.feasible_nodes.on_empty_nodes.remove(&job);
                long_searches.job_changed(job);
                backlog.forget(job);
                reporter.forget(job);
                session.reserve(job, None);
            }
            Note::NodeChanged(node) => {
                self.unchecked.changed.insert(node);
                session.feasible_nodes.on_empty_nodes.clear();
                // The node that refused a task's bind may accept it now, so the task may have victims again.
                let Session { evicted_for, refusals, .. } = session;
                evicted_for.retain(|task| refusals.get(task).is_none_or(|nodes| !nodes.contains(&node)));
            }
            Note::Other => {}
        }
        for (_, action) in &mut self.actions {
            action.notice(&self.cycle, note);
        }
    }

    fn surcharge(&mut self, id: TaskId, extra: &Resources) {
        let Session { model, framework, .. } = &mut self.cycle.session;
        let Some(task) = model.tasks.get(id) else { return };
        let charge = (!extra.is_zero()).then(|| Box::new(task.request().clone() + extra));
        if task.surcharged != charge {
            let earlier = framework.notes.len();
            model.rewrite_task(id, |task| task.surcharged = charge, framework);
            // It is the same pod, and keeps its back-off and its plan.
            let own = framework.notes.split_off(earlier);
            framework.notes.extend(own.into_iter().filter(|note| !matches!(note, Note::TaskRemoved(_))));
        }
    }

    fn forget_failures(&mut self, task: TaskId) {
        let Cycle { session, reporter, .. } = &mut self.cycle;
        session.refusals.remove(&task);
        session.evicted_for.remove(&task);
        session.preparing.remove(&task);
        self.backoffs.forget(task);
        reporter.changed.extend(session.model.tasks.get(task).and_then(|task| task.job));
    }

    fn bound(&mut self, pod: &ObjectRef) {
        let Some(task) = self.task(pod) else { return };
        let Session { model, framework, .. } = &mut self.cycle.session;
        if model.tasks[task].state == State::Binding {
            model.set_state(task, State::Bound, framework);
        }
        self.forget_failures(task);
    }

    fn bind_failed(&mut self, pod: &ObjectRef, message: &str) {
        let Some(id) = self.task(pod) else { return };
        let Cycle { session, holds, .. } = &mut self.cycle;
        let task = &session.model.tasks[id];
        let (State::Binding, Some(job), Some(node)) = (task.state, task.job, task.assigned) else { return };
        let message = format!("binding to node {} failed: {message}", session.model.nodes[node].name);
        session.model.set_leaving(id, None, &mut session.framework);
        session.abandon(id);
        let refusals = session.refusals.entry(id).or_default();
        refusals.insert(0, node);
        refusals.truncate(MOST_REFUSALS);
        self.backoffs.begin(session, id);
        session.set_condition(id, WaitReason::SchedulerError, &message);
        holds.renominated.insert(id);
        session.framework.notes.push(Note::MemberRefused(job));
    }

    fn eviction_failed(&mut self, pod: &ObjectRef) {
        let Some(id) = self.task(pod) else { return };
        let Session { model, framework, spared, .. } = &mut self.cycle.session;
        if let Some(job) = model.tasks[id].job.filter(|_| model.tasks[id].leaving.is_some()) {
            model.set_leaving(id, None, framework);
            spared.insert(id, model.now + REPRIEVE);
            framework.out.wake_at(model.now + REPRIEVE);
            framework.notes.push(Note::EvictionRefused(job));
        }
    }
}
