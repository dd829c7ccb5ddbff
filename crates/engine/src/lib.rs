//! The scheduler with no I/O: events and a clock reading go in, and decisions come out.
//!
//! The live scheduler, `simulate`, `explain`, shadow mode, the benchmarks and most tests drive this one engine.

mod assembly;
mod job_samples;
mod registry;

use basalt_api::{
    Decision, Event, Kind, Object, ObjectRef, Outcome, Pod, Policy, PolicyError, Problem, Sample, Text, Time,
};
use basalt_cache::{Books, Cache, Scope};
use basalt_controllers::{GroupController, HyperNodeController, QueueController};
use basalt_model::{JobId, JobKey, Model};
use basalt_session::Scheduler;
pub use basalt_session::{Cause, Census, Explanation, Limit, NearMiss, Obstacle, Reason, Rehearsal, Stage, Table};
use rustc_hash::FxHashSet;

pub const DEFAULT_POLICY: &str = include_str!("../../../config/scheduler.yaml");

/// What the command line decides.
#[derive(Clone, Debug)]
pub struct Settings {
    pub scheduler_names: Vec<Text>,
    pub default_queue: Text,
    /// A node is in the pool if it has any of these labels, or if there are none.
    pub node_selector: Vec<(Text, Text)>,
    pub ignored_provisioners: Vec<Text>,
    pub priority_classes: bool,
    pub storage_capacity: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            scheduler_names: vec!["basalt".into()],
            default_queue: "default".into(),
            node_selector: Vec::new(),
            ignored_provisioners: Vec::new(),
            priority_classes: true,
            storage_capacity: true,
        }
    }
}

pub struct Engine {
    settings: Settings,
    warnings: Vec<Problem>,
    cache: Cache,
    scheduler: Scheduler,
    groups: GroupController,
    /// Jobs of which an event has come that may change their group's status, though not their place in line.
    stirred: FxHashSet<JobId>,
    queues: QueueController,
    hypernodes: HyperNodeController,
}

impl Engine {
    pub fn new(policy: &Policy, settings: Settings) -> Result<Self, PolicyError> {
        let mut assembly = assembly::assemble(policy, &settings)?;
        let mut hypernodes = HyperNodeController::default();
        assembly.warnings.extend(hypernodes.configure(&policy.topology_discovery)?);
        let mut scheduler = Scheduler::new(assembly.members, assembly.options);
        let Settings { scheduler_names, default_queue, node_selector, priority_classes, .. } = settings.clone();
        let scope = Scope { scheduler_names, default_queue, node_selector, priority_classes };
        let cache = scheduler.update(|model, observer| Cache::new(scope, &mut Books { model, observer }));
        let ((groups, stirred), queues) =
            (Default::default(), QueueController::new(!settings.node_selector.is_empty()));
        Ok(Self { settings, warnings: assembly.warnings, cache, scheduler, groups, stirred, queues, hypernodes })
    }

    /// What is doubtful about the policy in force.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// On an error the old policy stays.
    pub fn reload(&mut self, policy: &Policy) -> Result<(), PolicyError> {
        let mut assembly = assembly::assemble(policy, &self.settings)?;
        assembly.warnings.extend(self.hypernodes.configure(&policy.topology_discovery)?);
        self.scheduler.reconfigure(assembly.members, assembly.options);
        self.warnings = assembly.warnings;
        Ok(())
    }

    pub fn apply(&mut self, event: Event) {
        self.hypernodes.observe(&event);
        if let Event::Applied(object) = &event {
            self.stirred.extend(job_of(self.model(), object));
        }
        self.with_cache(|cache, books| cache.apply(event, books));
    }

    pub fn settle(&mut self, outcome: Outcome) {
        if let Outcome::Written { ticket, result } = &outcome {
            self.hypernodes.written(*ticket, result);
            self.queues.written(*ticket, result.is_ok(), self.model().now);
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
        let mut decisions = Vec::new();
        self.hypernodes.reconcile(now, &mut decisions);
        // A pod that is bound before the first tree stands may be far from its peers for good.
        if self.hypernodes.is_building() {
            return decisions;
        }
        decisions.append(&mut self.scheduler.cycle(finished));
        self.with_cache(|_, _| ());
        let mut jobs = self.scheduler.take_changed_jobs();
        jobs.extend(std::mem::take(&mut self.stirred));
        let model = self.scheduler.model();
        jobs.into_iter()
            .for_each(|job| self.groups.reconcile(model, job, self.scheduler.headline(job), &mut decisions));
        self.queues.reconcile(model, &mut decisions);
        decisions.extend(self.cache.take_notices().into_iter().map(Decision::Notice));
        finished(Stage::Close);
        decisions
    }

    /// When to run a cycle if no event or outcome comes first. A time that has passed means at once.
    pub fn next_wake(&self) -> Option<Time> {
        if self.hypernodes.is_building() {
            return self.hypernodes.next_wake();
        }
        let times =
            [self.scheduler.next_wake(), self.cache.next_wake(), self.queues.next_wake(), self.hypernodes.next_wake()];
        times.into_iter().flatten().min()
    }

    /// What a cycle would start and evict. It decides nothing.
    pub fn rehearse(&mut self, now: Time) -> Rehearsal {
        self.catch_up(now);
        self.cache.take_notices();
        self.scheduler.rehearse()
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

    /// The waiting jobs of the job's queue, itself included, in the order in which they are tried.
    pub fn queue_order(&self, job: JobId) -> Vec<JobId> {
        self.scheduler.queue_order(job)
    }

    pub fn samples(&self) -> Vec<Sample> {
        let mut samples = self.scheduler.samples();
        samples.extend(self.cache.samples());
        job_samples::add(self.model(), &mut samples);
        samples
    }

    pub fn tables(&self) -> Vec<Table> {
        self.scheduler.tables()
    }

    pub fn model(&self) -> &Model {
        self.scheduler.model()
    }

    fn catch_up(&mut self, now: Time) {
        self.with_cache(|cache, books| {
            books.model.now = now;
            cache.catch_up(books);
        });
    }

    fn with_cache(&mut self, work: impl FnOnce(&mut Cache, &mut Books<'_>)) {
        self.scheduler.update(|model, observer| work(&mut self.cache, &mut Books { model, observer }));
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
