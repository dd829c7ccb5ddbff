//! The scheduler with no I/O: events and a clock reading go in, and decisions come out.
//!
//! The live scheduler, `simulate`, `explain`, shadow mode, the benchmarks and most tests drive this one engine.

mod assembly;
mod job_samples;
mod needs;
mod registry;
mod store;

use assembly::Assembly;
pub use basalt_api::{CONFIG_MAP, Settings};
use basalt_api::{
    Call, Decision, Event, Kind, Object, ObjectRef, Outcome, Pod, Policy, PolicyError, Problem, Sample, Text, Time,
};
use basalt_cache::{Cache, CacheOptions, Grouping, Observed};
use basalt_controllers::{GroupController, HyperNodeController, QueueController};
use basalt_model::{JobId, JobKey, Model, NodeId, TaskId};
use basalt_session::Scheduler;
pub use basalt_session::{
    Cause, Explanation, FitErrors, Limit, NearMiss, Obstacle, RELEASE_PATIENCE, Reason, ReservedRoom, Stage,
};
use basalt_views::Views;
pub use needs::{Needs, kinds, reads_annotation};
use rustc_hash::FxHashSet;
use store::Store;
pub use store::{STORE_LABEL, default_store_name, read_section};

pub const DEFAULT_POLICY: &str = include_str!("../../../config/scheduler.yaml");
const LEAST_EVENTS_TO_TIDY: usize = 1024;

/// The policy's warnings, or else all its errors.
pub fn check(policy: &Policy) -> Result<Vec<Problem>, Vec<PolicyError>> {
    let Assembly { mut warnings, mut errors, .. } = Assembly::of(policy, &Settings::default());
    match HyperNodeController::default().configure(&policy.topology_discovery) {
        Ok(more) => warnings.extend(more),
        Err(error) => errors.push(error),
    }
    if errors.is_empty() { Ok(warnings) } else { Err(errors) }
}

pub struct Engine {
    settings: Settings,
    warnings: Vec<Problem>,
    cache: Cache,
    scheduler: Scheduler,
    groups: GroupController,
    /// Jobs of which an event has come that may change their group's status, though not their place in line.
    stirred: FxHashSet<JobId>,
    events_since_tidying: usize,
    queues: QueueController,
    hypernodes: HyperNodeController,
    store: Store,
    /// Decided between two cycles.
    outgoing: Vec<Decision>,
}

impl Engine {
    pub fn new(policy: &Policy, settings: Settings) -> Result<Self, PolicyError> {
        let mut assembly = Assembly::of(policy, &settings).checked()?;
        let mut hypernodes = HyperNodeController::new(settings.scheduler_names.first().cloned().unwrap_or_default());
        assembly.warnings.extend(hypernodes.configure(&policy.topology_discovery)?);
        let mut scheduler = Scheduler::new(assembly.plugins, assembly.options);
        let Settings { scheduler_names, default_queue, node_selector, priority_classes, .. } = settings.clone();
        let annotations = needs::ANNOTATIONS.clone();
        let options = CacheOptions { scheduler_names, default_queue, node_selector, priority_classes, annotations };
        let cache = scheduler.update(|model, observer| Cache::new(options, &mut Observed { model, observer }));
        let ((groups, stirred), queues) =
            (Default::default(), QueueController::new(!settings.node_selector.is_empty()));
        let mut engine = Self {
            settings,
            warnings: assembly.warnings,
            cache,
            scheduler,
            groups,
            stirred,
            events_since_tidying: 0,
            queues,
            hypernodes,
            store: Store::default(),
            outgoing: Vec::new(),
        };
        engine.regroup();
        Ok(engine)
    }

    /// A second engine that knows the same cluster, under this policy. It starts as a new leader would, but reads no
    /// event again.
    pub fn fork(&self, policy: &Policy) -> Result<Self, PolicyError> {
        let assembly = Assembly::of(policy, &self.settings).checked()?;
        let mut fork = Self::new(policy, self.settings.clone())?;
        fork.scheduler = self.scheduler.fork(assembly.plugins, assembly.options);
        fork.cache = self.cache.clone();
        fork.hypernodes = self.hypernodes.clone();
        fork.hypernodes.configure(&policy.topology_discovery)?;
        fork.regroup();
        fork.store = self.store.fork(&self.scheduler, &mut fork.scheduler);
        Ok(fork)
    }

    /// What the policy in force needs of the API server. It may change with a reload.
    pub fn needs(&self) -> Needs {
        let registrations = self.scheduler.plugins().iter().map(|loaded| loaded.registration);
        let mut needs = Needs::of(self.cache.grouping(), registrations);
        for configured in self.scheduler.plugins().iter().filter_map(|loaded| loaded.plugin.as_configured_needs()) {
            needs.watches.extend(configured.watches());
            needs.rights.extend(configured.rights());
        }
        if let Some((watch, rights)) = Store::needs(&self.scheduler, &self.settings) {
            needs.watches.push(watch);
            needs.rights.extend(rights);
        }
        needs
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The calls that plugins have made. Each must be answered with [`Outcome::Replied`].
    pub fn take_calls(&mut self) -> Vec<Call> {
        self.scheduler.take_calls()
    }

    /// The write that stores what is not stored yet, for a leader that is about to stop.
    pub fn flush(&mut self) -> Option<Decision> {
        self.store.flush(&self.scheduler, &self.settings)
    }

    /// What is doubtful about the policy in force.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// On an error the old policy stays.
    pub fn reload(&mut self, policy: &Policy) -> Result<(), PolicyError> {
        let mut assembly = Assembly::of(policy, &self.settings).checked()?;
        assembly.warnings.extend(self.hypernodes.configure(&policy.topology_discovery)?);
        let kept: Vec<u64> = assembly.plugins.iter().map(|loaded| loaded.fingerprint).collect();
        let saved = self.store.handover(&self.scheduler);
        self.scheduler.reconfigure(assembly.plugins, assembly.options);
        self.store.take_over(&mut self.scheduler, saved, &kept);
        self.warnings = assembly.warnings;
        self.regroup();
        Ok(())
    }

    pub fn apply(&mut self, event: Event) {
        self.hypernodes.observe(&event);
        if let Event::Applied(object) = &event {
            self.stirred.extend(job_of(self.model(), object));
        }
        self.with_cache(|cache, observed| cache.apply(event, observed));
        self.events_since_tidying += 1;
        if self.events_since_tidying > self.model().jobs.len().max(LEAST_EVENTS_TO_TIDY) {
            self.forget_removed_jobs();
        }
    }

    pub fn settle(&mut self, outcome: Outcome) {
        if let Outcome::Written { ticket, result } = &outcome {
            self.hypernodes.written(*ticket, result);
            self.queues.written(*ticket, result.is_ok(), self.model().now);
            let warning = self.store.written(&self.scheduler, &self.settings, *ticket, result);
            self.outgoing.extend(warning.map(Decision::from));
        }
        self.scheduler.settle(&outcome);
    }

    /// Call it only once all caches are in sync, and with a `now` that never runs backwards.
    pub fn cycle(&mut self, now: Time) -> Vec<Decision> {
        self.cycle_staged(now, &mut |_| {})
    }

    /// Calls `finished` as each stage ends.
    pub fn cycle_staged(&mut self, now: Time, finished: &mut dyn FnMut(Stage)) -> Vec<Decision> {
        self.catch_up(now);
        let mut decisions = std::mem::take(&mut self.outgoing);
        self.store.restore(&mut self.scheduler, &self.settings, &mut decisions);
        self.hypernodes.reconcile(now, &mut decisions);
        // A pod that is bound before the first tree stands may be far from its peers for good.
        if self.hypernodes.is_building() {
            return decisions;
        }
        // A cycle may bind a whole backlog, so its decisions are not copied to a new list.
        let earlier = std::mem::replace(&mut decisions, self.scheduler.cycle(finished));
        decisions.splice(..0, earlier);
        self.with_cache(|_, _| ());
        self.events_since_tidying = 0;
        let mut jobs = self.scheduler.take_changed_jobs();
        jobs.extend(std::mem::take(&mut self.stirred));
        let model = self.scheduler.model();
        for job in jobs {
            self.groups.reconcile(model, job, self.scheduler.headline(job), &mut decisions);
        }
        self.queues.reconcile(model, &mut decisions);
        decisions.extend(self.cache.take_notices().into_iter().map(Decision::from));
        if self.store.next_wake(&self.scheduler, &self.settings).is_some_and(|due| due <= now) {
            decisions.extend(self.flush());
        }
        finished(Stage::Close);
        decisions
    }

    /// For a replay, in which nobody reads why a pod waits until the end.
    pub fn suspend_messages(&mut self) {
        self.scheduler.suspend_messages();
    }

    /// The next cycle's decisions bring every message up to date.
    pub fn resume_messages(&mut self) {
        self.scheduler.resume_messages();
    }

    /// When to run a cycle if no event or outcome comes first. A time that has passed means at once.
    pub fn next_wake(&self) -> Option<Time> {
        if self.hypernodes.is_building() {
            return self.hypernodes.next_wake();
        }
        let times = [
            self.scheduler.next_wake(),
            self.cache.next_wake(),
            self.queues.next_wake(),
            self.hypernodes.next_wake(),
            self.store.next_wake(&self.scheduler, &self.settings),
        ];
        times.into_iter().flatten().min()
    }

    /// Brings shares and totals up to date, for a look at the cluster as it is. It decides nothing.
    pub fn take_stock(&mut self, now: Time) {
        self.follow(now);
        self.store.restore(&mut self.scheduler, &self.settings, &mut Vec::new());
        self.scheduler.take_stock();
    }

    /// Does the cache's queued work, for an engine that only follows the cluster in order to be forked.
    pub fn follow(&mut self, now: Time) {
        self.catch_up(now);
        self.cache.take_notices();
    }

    /// Sorts the jobs of one queue into the order in which they are tried.
    pub fn sort_in_line(&self, jobs: &mut [JobId]) {
        self.scheduler.sort_in_line(jobs);
    }

    /// Equal for sleeping jobs that wait for the same reason.
    pub fn cohort_of(&self, job: JobId) -> Option<u64> {
        self.scheduler.cohort_of(job)
    }

    /// Each reservation's job, nodes and expected start.
    pub fn reserved_nodes(&self) -> Vec<(JobId, Vec<NodeId>, Option<Time>)> {
        self.scheduler.reserved_nodes()
    }

    /// When the bound task is expected to end, by what it declares or by what has been learnt.
    pub fn predicted_end(&self, task: TaskId) -> Option<Time> {
        self.scheduler.predicted_end(task)
    }

    pub fn quota_of(&self, job: JobId) -> Option<Text> {
        self.scheduler.quota_of(job)
    }

    /// If the pod's event, not yet applied, shows that another scheduler has bound it: the constraint that this breaks.
    pub fn audit(&mut self, pod: &Pod) -> Option<String> {
        if pod.spec.node_name.is_empty() || pod.is_finished() {
            return None;
        }
        self.catch_up(self.model().now);
        self.scheduler.audit(&ObjectRef::of(Kind::Pod, &pod.metadata), &pod.spec.node_name)
    }

    /// What blocks the job now. It is empty if the job has no waiting pod or could be placed.
    pub fn explain(&mut self, job: JobId) -> Vec<Explanation> {
        self.scheduler.explain(job)
    }

    pub fn samples(&self) -> Vec<Sample> {
        let mut samples = self.scheduler.samples();
        samples.extend(self.cache.samples());
        job_samples::add(self.model(), &mut samples);
        samples
    }

    pub fn views(&self) -> Views {
        self.scheduler.views()
    }

    pub fn model(&self) -> &Model {
        self.scheduler.model()
    }

    /// A cycle does this too, but a standby runs none.
    fn forget_removed_jobs(&mut self) {
        self.events_since_tidying = 0;
        let mut removed = self.scheduler.take_removed_jobs();
        let model = self.scheduler.model();
        removed.extend(self.stirred.extract_if(|job| model.jobs.get(*job).is_none()));
        for job in removed {
            self.groups.forget(job);
        }
    }

    /// Tells the cache what the policy in force makes a job of.
    fn regroup(&mut self) {
        let mut gangs = self.scheduler.plugins().iter().filter_map(|loaded| loaded.plugin.as_gang());
        let derives = gangs.any(|gang| gang.derives_from_owners());
        let grouping = if derives { Grouping::FromOwners } else { Grouping::ByController };
        self.with_cache(|cache, observed| cache.set_grouping(grouping, observed));
    }

    fn catch_up(&mut self, now: Time) {
        self.with_cache(|cache, observed| {
            observed.model.now = now;
            cache.catch_up(observed);
        });
    }

    fn with_cache(&mut self, work: impl FnOnce(&mut Cache, &mut Observed<'_>)) {
        self.scheduler.update(|model, observer| work(&mut self.cache, &mut Observed { model, observer }));
        for (node, error) in self.scheduler.take_unfinished() {
            self.cache.retry_node(self.scheduler.model(), node, error);
        }
    }
}

fn job_of(model: &Model, object: &Object) -> Option<JobId> {
    let (namespace, name) = (&object.metadata().namespace, &object.metadata().name);
    match object.kind() {
        Kind::Pod => model.tasks[model.task_named(namespace, name)?].job,
        kind @ Kind::PodGroup => model.job_named(&JobKey { namespace: namespace.clone(), name: name.clone(), kind }),
        _ => None,
    }
}
