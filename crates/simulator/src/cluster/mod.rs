//! A cluster in memory. It carries out the engine's decisions at once, and feeds back the events that they cause.

#[macro_use]
mod store;

mod binder;
mod budgets;
mod claims;
mod device_plugin;
mod pods;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use basalt_api::{Bind, Decision, Event, Evict, Kind, Object, ObjectRef, Outcome, Pod, Text, Time, Wait};
use basalt_engine::{Engine, Explanation};
use basalt_model::JobId;
use rustc_hash::FxHashMap;

use self::binder::Binder;
use self::budgets::Budgets;
use self::claims::Claims;
use self::device_plugin::DevicePlugin;
use self::store::{Change, Store};
use crate::Error;

/// Cycles in a row that move no pod, after which the engine is taken to be in a loop.
const MAX_IDLE_CYCLES: u32 = 10_000;

#[derive(Clone, Debug)]
pub struct Eviction {
    pub decision: Evict,
    pub node: Text,
}

/// A pod of ours that has no node, and what its `PodScheduled` condition says.
#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub pod: ObjectRef,
    pub reason: Text,
    pub message: String,
}

pub struct Cluster {
    engine: Engine,
    store: Store,
    binder: Binder,
    claims: Claims,
    budgets: Budgets,
    device_plugin: DevicePlugin,
    /// Evicted pods stay, terminating, until the caller removes them, and the caller replaces them.
    lingering: bool,
    bindings: Vec<Bind>,
    bind_times: Vec<Time>,
    evictions: Vec<Eviction>,
    waits: FxHashMap<ObjectRef, Wait>,
    warnings: BTreeSet<String>,
    decision_time: Duration,
}

impl Cluster {
    /// Nothing is decided until [`Self::settle`]. An evicted pod goes at once and does not come back.
    pub fn new(engine: Engine, objects: impl IntoIterator<Item = Object>, now: Time) -> Self {
        let mut cluster = Self {
            engine,
            store: Store::default(),
            binder: Binder::default(),
            claims: Claims::default(),
            budgets: Budgets::default(),
            device_plugin: DevicePlugin::default(),
            lingering: false,
            bind_times: Vec::new(),
            bindings: Vec::new(),
            evictions: Vec::new(),
            waits: FxHashMap::default(),
            warnings: BTreeSet::new(),
            decision_time: Duration::ZERO,
        };
        cluster.store.now = now;
        objects.into_iter().for_each(|object| cluster.apply(object));
        cluster
    }

    pub(crate) fn with_lingering_victims(self) -> Self {
        Self { lingering: true, ..self }
    }

    /// Creates or replaces an object.
    pub fn apply(&mut self, mut object: Object) {
        if let Object::Pod(pod) = &mut object
            && pod.status.phase.is_empty()
        {
            pods::supply_status(std::sync::Arc::make_mut(pod), self.store.now);
        }
        self.store.put(object);
    }

    pub fn remove(&mut self, object: &ObjectRef) {
        self.store.remove(object);
    }

    /// The pod succeeds.
    pub fn finish(&mut self, pod: &ObjectRef) {
        self.store.update_pod(pod, pods::finish);
    }

    /// Runs the engine and the controllers until neither has more to do at this instant.
    pub fn settle(&mut self) -> Result<(), Error> {
        let now = self.now();
        let mut idle = 0;
        self.deliver();
        while idle < MAX_IDLE_CYCLES {
            let moves = self.moves();
            let began = Instant::now();
            let decisions = self.engine.cycle(now);
            self.decision_time += began.elapsed();
            decisions.into_iter().for_each(|decision| self.carry_out(decision));
            let answered = self.answer_calls();
            let changed = self.deliver() || answered || self.moves() > moves;
            if !changed && self.engine.next_wake().is_none_or(|wake| wake > now) {
                return Ok(());
            }
            idle = if self.moves() > moves { 0 } else { idle + 1 };
        }
        Err(Error::Restless(now))
    }

    /// Settles, and then lets the engine's timers run until no pod has been bound or evicted for `quiet`.
    pub fn wait_out(&mut self, quiet: Duration) -> Result<(), Error> {
        self.settle()?;
        let mut last_move = self.now();
        while let Some(wake) = self.engine.next_wake().filter(|wake| *wake > self.now() && *wake <= last_move + quiet) {
            let moves = self.moves();
            self.advance(wake);
            self.settle()?;
            if self.moves() > moves {
                last_move = wake;
            }
        }
        Ok(())
    }

    /// Brings the engine's books and shares up to date, and leaves every pod where it is.
    pub fn take_stock(&mut self) {
        self.deliver();
        self.engine.rehearse(self.now());
    }

    /// See [`Engine::explain`].
    pub fn explain(&mut self, job: JobId) -> Vec<Explanation> {
        self.engine.explain(job)
    }

    /// Moves the clock forward. It does not settle.
    pub fn advance(&mut self, to: Time) {
        self.store.now = self.store.now.max(to);
    }

    pub fn now(&self) -> Time {
        self.store.now
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// By kind, namespace and name.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.store.all()
    }

    /// A UID in the reference must match.
    pub fn object(&self, reference: &ObjectRef) -> Option<&Object> {
        self.store.get(reference)
    }

    /// Every bind so far, in order.
    pub fn bindings(&self) -> &[Bind] {
        &self.bindings
    }

    /// When each of [`Self::bindings`] was made.
    pub fn bind_times(&self) -> &[Time] {
        &self.bind_times
    }

    /// Every eviction so far, in order.
    pub fn evictions(&self) -> &[Eviction] {
        &self.evictions
    }

    /// By namespace and name.
    pub fn waiting(&self) -> Vec<Waiting> {
        let model = self.engine.model();
        let ours = |pod: &&Pod| model.task_named(&pod.metadata.namespace, &pod.metadata.name).is_some();
        self.unbound().filter(ours).map(|pod| pods::waiting(pod, &self.waits)).collect()
    }

    /// The engine's warning events, each once.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The real time spent in the engine's cycles.
    pub fn decision_time(&self) -> Duration {
        self.decision_time
    }

    fn unbound(&self) -> impl Iterator<Item = &Pod> {
        self.store.of_kind(Kind::Pod).filter_map(|object| match object {
            Object::Pod(pod) if pod.spec.node_name.is_empty() && pods::is_live(pod) => Some(&**pod),
            _ => None,
        })
    }

    fn moves(&self) -> usize {
        self.bindings.len() + self.evictions.len()
    }

    /// Returns whether there was any.
    fn answer_calls(&mut self) -> bool {
        let calls = self.engine.take_calls();
        for call in &calls {
            let result = Err("a simulation calls no server".to_owned());
            self.engine.settle(Outcome::Replied { ticket: call.ticket, result });
        }
        !calls.is_empty()
    }

    /// Shows every change to the controllers and the engine. Returns whether there was any.
    fn deliver(&mut self) -> bool {
        let changed = !self.store.changes.is_empty();
        while !self.store.changes.is_empty() {
            while let Some(change) = self.store.changes.pop_front() {
                self.binder.observe(&change);
                self.claims.observe(&change);
                self.budgets.observe(&change);
                self.device_plugin.observe(&change);
                match change {
                    Change { after: Some(object), .. } => self.engine.apply(Event::Applied(object)),
                    Change { before: Some(object), .. } => self.engine.apply(Event::Deleted(object.reference())),
                    Change { .. } => {}
                }
            }
            self.budgets.reconcile(&mut self.store);
            self.claims.reconcile(&mut self.store);
            self.binder.reconcile(&mut self.store);
            self.device_plugin.reconcile(&mut self.store);
        }
        changed
    }

    fn carry_out(&mut self, decision: Decision) {
        match decision {
            Decision::Bind(bind) => self.bind(bind),
            Decision::Evict(evict) => self.evict(evict),
            Decision::Wait(wait) => drop(self.waits.insert(wait.pod.clone(), wait)),
            Decision::Nominate { pod, node } => {
                self.store.update_pod(&pod, |pod| pod.status.nominated_node_name = node.unwrap_or_default());
            }
            Decision::Write(write) => {
                let ticket = write.ticket;
                let result = self.store.write(write);
                if let Some(ticket) = ticket {
                    self.engine.settle(Outcome::Written { ticket, result });
                }
            }
            // Why a group waits is told with its pods.
            Decision::Notice(notice) if notice.warning && notice.reason != "Unschedulable" => {
                self.warnings.insert(format!("{} {}: {}", notice.object.kind, notice.object, notice.message));
            }
            Decision::Notice(_) => {}
        }
    }

    fn bind(&mut self, bind: Bind) {
        let (pod, now) = (bind.pod.clone(), self.now());
        if !self.store.pod(&pod).is_some_and(|pod| pod.spec.node_name.is_empty() && pods::is_live(&pod)) {
            let message = "the pod is gone or already has a node".to_owned();
            return self.engine.settle(Outcome::BindFailed { pod, message });
        }
        self.store.update_pod(&pod, |pod| {
            pods::start(pod, &bind.node, now);
            for (key, value) in bind.annotations.iter() {
                pod.metadata.annotations.insert(key.clone(), value.clone());
            }
        });
        self.bind_times.push(now);
        self.waits.remove(&pod);
        self.bindings.push(bind);
        self.engine.settle(Outcome::Bound { pod });
    }

    fn evict(&mut self, decision: Evict) {
        let Some(pod) = self.store.pod(&decision.pod).filter(|pod| pods::is_live(pod)) else { return };
        if decision.respect_budgets
            && let Err(message) = self.budgets.charge(&pod)
        {
            return self.engine.settle(Outcome::EvictionFailed { pod: decision.pod, message });
        }
        let now = self.now();
        self.store.update_pod(&decision.pod, |pod| pods::terminate(pod, now));
        if !self.lingering {
            self.budgets.expect_back(&pod);
            self.store.remove(&decision.pod);
        }
        self.evictions.push(Eviction { decision, node: pod.spec.node_name.clone() });
    }
}
