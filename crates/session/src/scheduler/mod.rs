//! One cycle: take stock, run the actions, bind what is ready, and tell the rest why they wait.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{Decision, EvictionCause, Time, WaitReason};
use basalt_model::{Job, JobId, Model, NodeId, Resources, TaskId};
use rustc_hash::FxHashSet;

use crate::actions::{self, Action};
use crate::backoff::Backoffs;
use crate::cycle::{Budget, Cycle};
use crate::framework::{Framework, Note};
use crate::idle::IdleMeter;
use crate::session::Session;
use crate::waiting::{CohortId, Telling};
use crate::{LoadedPlugin, Options, QueueingHint};

mod inspection;
mod intake;

/// Every cohort is tried this often while the cluster changes, in case a plugin failed to name a hint.
const SWEEP_PERIOD: Duration = Duration::from_secs(300);
const COHORTS_SWEPT_PER_CYCLE: usize = 500;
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
    cycle: Cycle,
    actions: Vec<(&'static str, Box<dyn Action>)>,
    backoffs: Backoffs,
    idle: IdleMeter,
    unchecked: Unchecked,
    /// What plugins have added to the cluster's total.
    supplied: Resources,
    /// The version and the time of the last sweep. `None` before the first cycle.
    swept: Option<(u64, Time)>,
    unswept: Vec<CohortId>,
    /// The version at which the holds were last reviewed.
    reviewed: u64,
    has_skipped_telling: bool,
    next_wake: Option<Time>,
}

/// What has happened since the sleeping jobs were last checked.
#[derive(Default)]
struct Unchecked {
    raised: FxHashSet<QueueingHint>,
    freed: BTreeSet<NodeId>,
    changed: BTreeSet<NodeId>,
    new_tasks: BTreeSet<TaskId>,
}

impl Unchecked {
    fn is_empty(&self) -> bool {
        self.raised.is_empty() && self.freed.is_empty() && self.changed.is_empty() && self.new_tasks.is_empty()
    }
}

impl Scheduler {
    pub fn new(plugins: Vec<LoadedPlugin>, options: Options) -> Self {
        let (session, backlog, holds, long_searches, reporter) = Default::default();
        let framework = Framework::new(plugins, &options.registry);
        let mut scheduler = Self {
            cycle: Cycle { session, options: options.clone(), backlog, holds, long_searches, reporter, version: 0 },
            actions: Vec::new(),
            backoffs: Backoffs::default(),
            idle: IdleMeter::default(),
            unchecked: Unchecked::default(),
            supplied: Resources::ZERO,
            swept: None,
            unswept: Vec::new(),
            reviewed: 0,
            has_skipped_telling: false,
            next_wake: None,
        };
        scheduler.install(framework, options);
        scheduler
    }

    /// A scheduler on a copy of the model, with other plugins. Plans that have not been bound are left behind.
    pub fn fork(&self, plugins: Vec<LoadedPlugin>, options: Options) -> Self {
        // No pod waits for a fork, so its searches need not give way.
        let mut fork = Self::new(plugins, Options { search_slice: u64::MAX, ..options });
        let Session { model, framework, .. } = &mut fork.cycle.session;
        *model = self.model().without_plans();
        model.total -= &self.supplied;
        model.set_task_order(framework.features.orders_tasks_by_priority);
        model.replay(framework);
        fork.cycle.reporter.telling = Telling::Once;
        fork.absorb();
        fork
    }

    fn install(&mut self, mut framework: Framework, mut options: Options) {
        framework.max_lost_work_ratio = options.max_lost_work_ratio;
        framework.lacks_reclaim = !options.causes.contains(&EvictionCause::Reclaim);
        if framework.lacks_reclaim && framework.features.reclaims_without_action {
            actions::imply_reclaim(&mut options);
        }
        self.actions = actions::line_up(&options, std::mem::take(&mut self.actions));
        self.cycle.session.model.set_task_order(framework.features.orders_tasks_by_priority);
        (self.cycle.session.framework, self.cycle.options) = (framework, options);
    }

    pub fn model(&self) -> &Model {
        &self.cycle.session.model
    }

    /// When the next cycle is due if nothing else happens.
    pub fn next_wake(&self) -> Option<Time> {
        self.next_wake
    }

    /// The jobs whose group's status may be out of date. Some may have been removed.
    pub fn take_changed_jobs(&mut self) -> BTreeSet<JobId> {
        std::mem::take(&mut self.cycle.reporter.changed)
    }

    /// Takes those of them that have been removed.
    pub fn take_removed_jobs(&mut self) -> Vec<JobId> {
        let Cycle { session, reporter, .. } = &mut self.cycle;
        reporter.changed.extract_if(.., |job| session.model.jobs.get(*job).is_none()).collect()
    }

    /// Waiting pods are told nothing until [`Self::resume_messages`].
    pub fn suspend_messages(&mut self) {
        self.cycle.reporter.telling = Telling::Suspended;
    }

    /// The next cycle's decisions bring every message up to date.
    pub fn resume_messages(&mut self) {
        let Cycle { session, options, backlog, reporter, .. } = &mut self.cycle;
        reporter.telling = Telling::Continually;
        reporter.reword_all(session, backlog, options);
    }

    /// Runs at [`Model::now`].
    pub fn cycle(&mut self, finished: &mut dyn FnMut(Stage)) -> Vec<Decision> {
        self.decide(finished);
        let Cycle { session, options, holds, long_searches, .. } = &mut self.cycle;
        holds.evict_victims(session, options);
        let has_bound = holds.bind_ready(session, |session, tasks| long_searches.holds_back(session, tasks));
        self.retry_failed_plans();
        self.cycle.holds.publish_nominations(&mut self.cycle.session);
        // What this cycle has changed may wake others, and only the plugins can tell.
        self.take_stock();
        // Skip status updates in a cycle that binds, but never in two cycles running.
        self.has_skipped_telling = has_bound && !self.has_skipped_telling;
        let Cycle { session, options, backlog, long_searches, reporter, version, .. } = &mut self.cycle;
        if !self.has_skipped_telling {
            // Why a job waits is not known while it searches.
            let searching = long_searches.job().filter(|job| reporter.untold.remove(job));
            reporter.tell_untold(session, backlog, options);
            reporter.untold.extend(searching);
            reporter.reword(session, backlog, options, *version);
        }
        session.framework.close_cycle(&session.model, &mut |name| finished(Stage::Plugin { name, closing: true }));
        self.idle.update(&mut self.cycle);
        self.next_wake = self.soonest_work();
        std::mem::take(&mut self.cycle.session.framework.out.decisions)
    }

    /// Everything up to the plans. Nothing has been written for them yet.
    fn decide(&mut self, finished: &mut dyn FnMut(Stage)) {
        self.open(finished);
        finished(Stage::Open);
        let mut budget = Budget::of_one_cycle(&self.cycle.session);
        for index in 0..self.actions.len() {
            let (name, action) = &mut self.actions[index];
            action.run(&mut self.cycle, &mut budget);
            if self.cycle.options.has(name) {
                finished(Stage::Action(name));
            }
            // An action may have found that some demand cannot start, which changes the shares for the next.
            if std::mem::take(&mut self.cycle.backlog.has_changed_demand) {
                self.open_plugins(&mut |_| {});
            }
            self.absorb();
        }
        // These are steps of the allocation pass, and report no time of their own.
        for name in
            self.cycle.options.actions.iter().filter(|name| self.actions.iter().all(|(other, _)| other != *name))
        {
            finished(Stage::Action(name));
        }
    }

    fn open(&mut self, finished: &mut dyn FnMut(Stage)) {
        let Cycle { session, backlog, .. } = &mut self.cycle;
        let now = session.model.now;
        session.framework.out.ring_timers(now);
        session.earmarks.expire(now, &mut session.framework.out);
        for job in self.backoffs.end_due(session) {
            backlog.retry(job);
        }
        self.open_plugins(finished);
        let Cycle { session, options, backlog, holds, version, .. } = &mut self.cycle;
        if self.swept.is_none() {
            holds.restore(session);
        }
        let (swept, at) = *self.swept.get_or_insert((*version, now));
        if swept != *version && at + SWEEP_PERIOD <= now {
            self.swept = Some((*version, now));
            self.unswept = backlog.cohorts.keys().copied().collect();
        }
        for cohort in self.unswept.drain(self.unswept.len().saturating_sub(COHORTS_SWEPT_PER_CYCLE)..) {
            backlog.wake(cohort);
        }
        if self.reviewed != *version {
            holds.drop_broken(session);
            holds.review(session, options);
            self.retry_failed_plans();
        }
        self.take_stock();
        self.reviewed = self.cycle.version;
    }

    fn open_plugins(&mut self, finished: &mut dyn FnMut(Stage)) {
        self.absorb();
        let Cycle { session, backlog, .. } = &mut self.cycle;
        if session.model.refresh_total() {
            backlog.rerank_running(session);
        }
        session.framework.open_cycle(&session.model, &mut |name| finished(Stage::Plugin { name, closing: false }));
        self.absorb();
    }

    /// Wakes the sleepers that what has happened concerns, and brings demand and shares up to date. It decides nothing.
    pub fn take_stock(&mut self) {
        self.absorb();
        loop {
            self.wake_sleepers();
            self.triage();
            self.open_plugins(&mut |_| {});
            if self.unchecked.is_empty() {
                return;
            }
        }
    }

    fn wake_sleepers(&mut self) {
        let (Cycle { session, backlog, .. }, unchecked) = (&mut self.cycle, &mut self.unchecked);
        for hint in std::mem::take(&mut unchecked.raised) {
            backlog.wake_on(hint);
        }
        let (freed, changed) = (std::mem::take(&mut unchecked.freed), std::mem::take(&mut unchecked.changed));
        if !freed.is_empty() || !changed.is_empty() {
            backlog.wake_for_nodes(session, &freed, &changed);
        }
    }

    /// New tasks, and those of changed jobs that were hopeless or may have become so.
    fn triage(&mut self) {
        let Cycle { session, backlog, .. } = &mut self.cycle;
        let (model, mut tasks) = (&session.model, std::mem::take(&mut self.unchecked.new_tasks));
        for (id, all) in &mut backlog.fresh {
            let (job, all) = (&model.jobs[*id], std::mem::take(all));
            if all || job.counts.hopeless > 0 {
                tasks.extend(job.waiting_tasks().filter(|task| all || model.tasks[*task].hopeless));
            }
        }
        for id in tasks {
            let task = &session.model.tasks[id];
            // A job that has no pod to spare needs no choice among them, so it can be tried first. Most then start.
            let is_rigid = |job: &Job| job.tasks.len() <= job.spec.min_member.max(1) as usize;
            match task.job.filter(|job| is_rigid(&session.model.jobs[*job]) && backlog.fresh.contains_key(job)) {
                _ if !task.is_waiting() => {}
                Some(job) if !task.hopeless => {
                    backlog.untriaged.insert(job);
                }
                _ => session.triage(id),
            }
        }
    }

    fn retry_failed_plans(&mut self) {
        let Cycle { session, backlog, holds, .. } = &mut self.cycle;
        for (job, failure) in std::mem::take(&mut holds.died) {
            if session.model.jobs.get(job).is_some() {
                backlog.retry(job);
            }
            let Some((tasks, reason)) = failure else { continue };
            for task in tasks {
                session.refusals.entry(task).or_default();
                self.backoffs.begin(session, task);
                session.set_condition(task, WaitReason::Unschedulable, &reason.to_string());
            }
            if session.model.jobs.get(job).is_some_and(Job::is_broken) {
                session.framework.notes.push(Note::MemberRefused(job));
            }
        }
    }

    fn soonest_work(&mut self) -> Option<Time> {
        if self.cycle.is_making_room() || !self.unswept.is_empty() {
            return Some(self.model().now);
        }
        let Cycle { session, backlog, holds, .. } = &mut self.cycle;
        let (now, out) = (session.model.now, &session.framework.out);
        if backlog.has_work() || !out.raised.is_empty() || !out.freed.is_empty() || !out.retold.is_empty() {
            return Some(now);
        }
        if out.timers.first().is_none_or(|first| *first > now + NOMINATION_CHECK) && holds.any_nominated(session) {
            session.framework.out.wake_at(now + NOMINATION_CHECK);
        }
        let cycle = &self.cycle;
        let own = [
            cycle.session.framework.out.timers.first().copied(),
            cycle.reporter.next_wake(&cycle.backlog, cycle.version),
            self.backoffs.next_wake(),
        ];
        let of_actions = self.actions.iter().map(|(_, action)| action.next_wake(cycle));
        own.into_iter().chain(of_actions).flatten().min().map(|time| time.max(now))
    }
}
