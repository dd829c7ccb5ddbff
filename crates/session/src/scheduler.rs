//! One cycle: take stock, run the actions, bind what is ready, and tell the rest why they wait.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{Decision, Time, WaitReason};
use basalt_model::{JobId, Model, NodeId, Resources, TaskId};
use rustc_hash::FxHashSet;

use crate::actions::{self, Evictor, Repairs, Reserver};
use crate::backoff::Backoffs;
use crate::framework::Framework;
use crate::holds::Holds;
use crate::session::Session;
use crate::waiting::{Backlog, Reporter, set_condition};
use crate::{Action, LoadedPlugin, Options, QueueingHint};

/// Every cohort is tried this often while the cluster changes, in case a plugin failed to name a hint.
const SWEEP_PERIOD: Duration = Duration::from_secs(300);
/// How often a nomination is checked for victims that have overstayed.
const NOMINATION_CHECK: Duration = Duration::from_secs(10);

/// A part of a cycle, for latency metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Open,
    Plugin { name: &'static str, closing: bool },
    Action(&'static str),
    Close,
}

pub struct Scheduler {
    pub(crate) session: Session,
    pub(crate) options: Options,
    pub(crate) backlog: Backlog,
    pub(crate) holds: Holds,
    pub(crate) reporter: Reporter,
    pub(crate) backoffs: Backoffs,
    pub(crate) repairs: Repairs,
    pub(crate) reserver: Reserver,
    /// Rises with everything that could change an answer.
    pub(crate) version: u64,
    pub(crate) attempts: u64,
    /// No search for victims is repeated before then.
    pub(crate) searches_rest_until: Time,
    /// What has happened since the sleepers were last checked.
    pub(crate) raised: FxHashSet<QueueingHint>,
    pub(crate) freed: BTreeSet<NodeId>,
    pub(crate) changed: BTreeSet<NodeId>,
    pub(crate) untriaged: BTreeSet<TaskId>,
    /// What plugins have added to the cluster's total.
    pub(crate) supplied: Resources,
    /// The version and the time of the last sweep. `None` before the first cycle.
    swept: Option<(u64, Time)>,
    reviewed: u64,
    has_put_off_telling: bool,
    pub(crate) next_wake: Option<Time>,
}

impl Scheduler {
    pub fn new(members: Vec<LoadedPlugin>, options: Options) -> Self {
        let mut session = Session::default();
        session.framework = Framework::new(members, &options.registry);
        session.model.set_task_order(session.framework.features.orders_tasks_by_priority);
        Self {
            session,
            options,
            backlog: Backlog::default(),
            holds: Holds::default(),
            reporter: Reporter::default(),
            backoffs: Backoffs::default(),
            repairs: Repairs::default(),
            reserver: Reserver::default(),
            version: 0,
            attempts: 0,
            searches_rest_until: Time::default(),
            raised: FxHashSet::default(),
            freed: BTreeSet::new(),
            changed: BTreeSet::new(),
            untriaged: BTreeSet::new(),
            supplied: Resources::ZERO,
            swept: None,
            reviewed: 0,
            has_put_off_telling: false,
            next_wake: None,
        }
    }

    /// A scheduler on a copy of the model, with other plugins. Plans that have not been bound are left behind.
    pub fn fork(&self, plugins: Vec<LoadedPlugin>, options: Options) -> Self {
        let mut fork = Self::new(plugins, options);
        let Session { model, framework, .. } = &mut fork.session;
        *model = self.session.model.without_plans();
        model.total -= &self.supplied;
        model.set_task_order(framework.features.orders_tasks_by_priority);
        model.replay(framework);
        fork.absorb();
        fork
    }

    pub fn model(&self) -> &Model {
        &self.session.model
    }

    /// When the next cycle is due if nothing else happens.
    pub fn next_wake(&self) -> Option<Time> {
        self.next_wake
    }

    /// The jobs whose group's status may be out of date. Some may have been removed.
    pub fn take_changed_jobs(&mut self) -> BTreeSet<JobId> {
        std::mem::take(&mut self.reporter.changed)
    }

    /// Why the job's group waits for its minimums.
    pub fn headline(&self, job: JobId) -> Option<&str> {
        self.reporter.headlines.get(&job).map(|headline| &**headline)
    }

    /// Runs at [`Model::now`].
    pub fn cycle(&mut self, finished: &mut dyn FnMut(Stage)) -> Vec<Decision> {
        self.decide(finished);
        let has_bound = self.holds.bind_ready(&mut self.session);
        self.retry_failed_plans();
        self.holds.publish_nominations(&mut self.session);
        // What this cycle has changed may wake others, and only the plugins can tell.
        self.take_stock();
        // Binds do not wait for words, but words are put off only once in a row.
        self.has_put_off_telling = has_bound && !self.has_put_off_telling;
        if !self.has_put_off_telling {
            self.reporter.tell_untold(&mut self.session, &mut self.backlog, &self.options);
            self.reporter.reword(&mut self.session, &mut self.backlog, &self.options, self.version);
        }
        let Session { model, framework, .. } = &mut self.session;
        for index in &framework.phases.cycle_hooks {
            let loaded = &mut framework.plugins[*index];
            if let Some(hooks) = loaded.plugin.as_cycle_hooks_mut() {
                hooks.close(model, &mut framework.out);
            }
            finished(Stage::Plugin { name: loaded.name(), closing: true });
        }
        self.next_wake = self.soonest_work();
        std::mem::take(&mut self.session.framework.out.decisions)
    }

    /// Everything up to the plans. Nothing has been written for them yet.
    pub(crate) fn decide(&mut self, finished: &mut dyn FnMut(Stage)) {
        self.open(finished);
        finished(Stage::Open);
        actions::revoke(self);
        self.version += u64::from(self.repairs.run(&mut self.session, &self.options));
        self.version += u64::from(self.reserver.run(&mut self.session, &mut self.backlog, self.version));
        actions::allocate(self);
        finished(Stage::Action(Action::Allocate.name()));
        let (mut evictor, version) = (Evictor::new(self), self.version);
        for action in self.options.actions.clone() {
            action.cause().into_iter().for_each(|cause| evictor.pass(self, cause));
            if action != Action::Allocate {
                finished(Stage::Action(action.name()));
            }
        }
        evictor.finish(self, version);
    }

    fn open(&mut self, finished: &mut dyn FnMut(Stage)) {
        let now = self.session.model.now;
        let timers = &mut self.session.framework.out.timers;
        self.version += timers.extract_if(..=now, |_| true).count() as u64;
        self.backoffs.end_due(&mut self.session).into_iter().for_each(|job| self.backlog.retry(job));
        self.open_plugins(finished);
        if self.swept.is_none() {
            self.repairs.restore(&self.session.model);
            self.holds.restore(&mut self.session);
        }
        let (swept, at) = *self.swept.get_or_insert((self.version, now));
        if swept != self.version && at + SWEEP_PERIOD <= now {
            self.swept = Some((self.version, now));
            self.backlog
                .cohorts
                .keys()
                .copied()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|cohort| self.backlog.wake(cohort));
        }
        if self.reviewed != self.version {
            self.holds.drop_broken(&mut self.session);
            self.holds.review(&mut self.session, &self.options);
            self.retry_failed_plans();
        }
        self.take_stock();
        self.reviewed = self.version;
    }

    fn open_plugins(&mut self, finished: &mut dyn FnMut(Stage)) {
        self.absorb();
        if self.session.model.refresh_total() {
            self.backlog.rerank(&self.session, |job| job.counts.placed() > 0);
        }
        let Session { model, framework, .. } = &mut self.session;
        for index in &framework.phases.cycle_hooks {
            let loaded = &mut framework.plugins[*index];
            if let Some(hooks) = loaded.plugin.as_cycle_hooks_mut() {
                hooks.open(model, &mut framework.out);
            }
            finished(Stage::Plugin { name: loaded.name(), closing: false });
        }
        self.absorb();
    }

    /// Wakes the sleepers that what has happened concerns, and brings demand and shares up to date.
    fn take_stock(&mut self) {
        self.absorb();
        loop {
            self.wake_sleepers();
            self.triage();
            self.open_plugins(&mut |_| {});
            if self.raised.is_empty() && self.freed.is_empty() && self.changed.is_empty() && self.untriaged.is_empty() {
                return;
            }
        }
    }

    fn wake_sleepers(&mut self) {
        std::mem::take(&mut self.raised).into_iter().for_each(|hint| self.backlog.wake_on(hint));
        let (freed, changed) = (std::mem::take(&mut self.freed), std::mem::take(&mut self.changed));
        if !freed.is_empty() || !changed.is_empty() {
            self.backlog.wake_for_nodes(&mut self.session, &freed, &changed);
        }
    }

    /// New tasks, and those of changed jobs that were hopeless or may have become so.
    fn triage(&mut self) {
        let model = &self.session.model;
        let mut tasks = std::mem::take(&mut self.untriaged);
        for (id, all) in &mut self.backlog.fresh {
            let (job, all) = (&model.jobs[*id], std::mem::take(all));
            if all || job.counts.hopeless > 0 {
                tasks.extend(job.waiting_tasks().filter(|task| all || model.tasks[*task].hopeless));
            }
        }
        tasks.retain(|task| model.tasks[*task].is_waiting());
        tasks.into_iter().for_each(|task| self.session.triage(task));
    }

    /// The jobs of plans that have died are tried anew.
    fn retry_failed_plans(&mut self) {
        for (job, failure) in std::mem::take(&mut self.holds.died) {
            self.version += 1;
            if self.session.model.jobs.get(job).is_some() {
                self.backlog.retry(job);
            }
            let Some((tasks, reason)) = failure else { continue };
            for task in tasks {
                self.backoffs.begin(&mut self.session, task);
                set_condition(&mut self.session, task, WaitReason::Unschedulable, &reason.to_string());
            }
        }
    }

    fn soonest_work(&mut self) -> Option<Time> {
        let (now, out) = (self.session.model.now, &self.session.framework.out);
        if self.backlog.has_work() || !out.raised.is_empty() || !out.freed.is_empty() {
            return Some(now);
        }
        if out.timers.first().is_none_or(|first| *first > now + NOMINATION_CHECK)
            && self.holds.any_nominated(&self.session)
        {
            self.session.framework.out.wake_at(now + NOMINATION_CHECK);
        }
        let times = [
            self.session.framework.out.timers.first().copied(),
            self.claimants().map(|(_, due)| due.unwrap_or(now)).min(),
            self.reporter.next_wake(&self.backlog, self.version),
            self.backoffs.next_wake(),
            self.repairs.next_wake(now, &self.options),
            self.reserver.next_wake(&self.session, &self.backlog, self.version),
        ];
        times.into_iter().flatten().min().map(|time| time.max(now))
    }
}
