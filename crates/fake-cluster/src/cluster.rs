//! An engine in a cluster that carries out its decisions at once, and feeds back the events that they cause.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use basalt_api::{
    Bind, Decision, Event, Evict, EvictionCause, Kind, Object, ObjectRef, Outcome, Policy, PolicyError, Text, Time,
    Wait, Write, WriteError,
};
use basalt_engine::Engine;
use rustc_hash::FxHashMap;

use crate::controllers::Controllers;
use crate::pods;
use crate::server::ApiServer;
use crate::waiting::Waiting;

/// Cycles in a row that move no pod, after which the engine is taken to be in a loop.
const MAX_IDLE_CYCLES: u32 = 10_000;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the scheduler did not come to rest at {0}; this is a fault in basalt")]
pub struct Restless(pub Time);

#[derive(Clone, Debug)]
pub struct Eviction {
    pub decision: Evict,
    pub node: Text,
}

/// What becomes of an evicted pod.
#[derive(Clone, Copy)]
enum Victims {
    /// It goes at once. It comes back only if it was evicted in order to be moved.
    Vanish,
    /// It stays, terminating, until the caller removes it.
    Linger,
}

pub struct FakeCluster {
    engine: Engine,
    server: ApiServer,
    controllers: Controllers,
    victims: Victims,
    bindings: Vec<Bind>,
    bind_times: Vec<Time>,
    evictions: Vec<Eviction>,
    /// The pods' `PodScheduled` conditions. They are kept aside, as nothing waits for their events.
    waits: FxHashMap<ObjectRef, Wait>,
    warnings: BTreeSet<String>,
    decision_time: Duration,
}

impl FakeCluster {
    /// Nothing is decided until [`Self::settle`].
    pub fn new(engine: Engine, objects: impl IntoIterator<Item = Object>, now: Time) -> Self {
        let mut cluster = Self::around(engine, ApiServer::default(), Controllers::default());
        cluster.server.now = now;
        cluster.apply_all(objects);
        cluster
    }

    /// Evicted pods stay, terminating, until the caller removes them, and the caller replaces them.
    pub fn with_lingering_victims(self) -> Self {
        Self { victims: Victims::Linger, ..self }
    }

    /// A second cluster with the same objects, under this policy. It has bound and evicted nothing yet.
    pub fn fork(&self, policy: &Policy) -> Result<Self, PolicyError> {
        Ok(Self::around(self.engine.fork(policy)?, self.server.clone(), self.controllers.clone()))
    }

    fn around(engine: Engine, server: ApiServer, controllers: Controllers) -> Self {
        Self {
            engine,
            server,
            controllers,
            victims: Victims::Vanish,
            bindings: Vec::new(),
            bind_times: Vec::new(),
            evictions: Vec::new(),
            waits: FxHashMap::default(),
            warnings: BTreeSet::new(),
            decision_time: Duration::ZERO,
        }
    }

    /// Creates or replaces an object. A pod or a claim with no status is new, and must pass the ResourceQuotas.
    pub fn apply(&mut self, mut object: Object) {
        let is_new = match &mut object {
            Object::Pod(pod) if pod.status.phase.is_empty() => {
                pods::supply_status(Arc::make_mut(pod), self.server.now);
                pod.spec.node_name.is_empty()
            }
            Object::PersistentVolumeClaim(claim) => claim.status.phase.is_empty() && claim.spec.volume_name.is_empty(),
            _ => false,
        };
        if is_new && self.server.in_namespace(Kind::ResourceQuota, &object.metadata().namespace).next().is_some() {
            self.controllers.quotas.submit(object);
        } else {
            self.server.put(object);
        }
    }

    /// A ResourceQuota among the objects holds for all of them, wherever it stands.
    pub fn apply_all(&mut self, objects: impl IntoIterator<Item = Object>) {
        let (quotas, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(|it| it.kind() == Kind::ResourceQuota);
        for object in quotas.into_iter().chain(others) {
            self.apply(object);
        }
    }

    /// Follows a watch of a real cluster.
    pub fn apply_event(&mut self, event: Event) {
        match event {
            Event::Applied(object) => self.apply(object),
            Event::Deleted(object) if self.server.get(&object).is_some() => self.remove(&object),
            other => {
                self.deliver();
                self.engine.apply(other);
            }
        }
    }

    /// A write by anyone but the engine.
    pub fn write(&mut self, write: &Write) -> Result<Text, WriteError> {
        self.server.write(write)
    }

    pub fn remove(&mut self, object: &ObjectRef) {
        if self.server.get(object).is_none() {
            self.controllers.quotas.withdraw(object);
        }
        self.server.remove(object);
        self.waits.remove(object);
    }

    /// The pod succeeds.
    pub fn finish(&mut self, pod: &ObjectRef) {
        self.server.update_pod(pod, pods::finish);
    }

    /// Runs the engine and the controllers until neither has more to do at this instant.
    pub fn settle(&mut self) -> Result<(), Restless> {
        let now = self.now();
        let mut idle = 0;
        self.deliver();
        while idle < MAX_IDLE_CYCLES {
            let moves = self.moves();
            let began = Instant::now();
            let decisions = self.engine.cycle(now);
            self.decision_time += began.elapsed();
            for decision in decisions {
                self.carry_out(decision);
            }
            let calls = self.engine.take_calls();
            for call in &calls {
                let result = Err("a simulation calls no server".to_owned());
                self.engine.settle(Outcome::Replied { ticket: call.ticket, result });
            }
            let has_news = self.deliver() || !calls.is_empty();
            if !has_news && self.engine.next_wake().is_none_or(|wake| wake > now) {
                return Ok(());
            }
            idle = if self.moves() > moves { 0 } else { idle + 1 };
        }
        Err(Restless(now))
    }

    /// Settles, and then lets the engine's timers run until no pod has been bound or evicted for `quiet`.
    pub fn wait_out(&mut self, quiet: Duration) -> Result<(), Restless> {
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
        self.engine.take_stock(self.now());
    }

    /// Moves the clock forward. It does not settle.
    pub fn advance(&mut self, to: Time) {
        self.server.now = self.server.now.max(to);
    }

    pub fn now(&self) -> Time {
        self.server.now
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }

    pub fn server(&self) -> &ApiServer {
        &self.server
    }

    /// By kind, namespace and name.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.server.all()
    }

    /// A UID in the reference must match.
    pub fn object(&self, reference: &ObjectRef) -> Option<&Object> {
        self.server.get(reference)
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

    /// Our pods that have no node, by namespace and name, and then the pods that a ResourceQuota refuses.
    pub fn waiting(&self) -> Vec<Waiting> {
        let model = self.engine.model();
        let mut waiting = Vec::new();
        for object in self.server.of_kind(Kind::Pod) {
            if let Object::Pod(pod) = object
                && pods::is_waiting(pod)
                && model.task_named(&pod.metadata.namespace, &pod.metadata.name).is_some()
            {
                waiting.push(Waiting::of(pod, self.waits.get(&object.reference())));
            }
        }
        let refused = self.controllers.quotas.refused().filter(|(object, _)| object.kind() == Kind::Pod);
        waiting.extend(refused.map(|(pod, message)| Waiting::forbidden(pod.reference(), message.clone())));
        waiting
    }

    /// The engine's warning events, each once, and the claims that a ResourceQuota refuses.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let refused = self.controllers.quotas.refused().filter(|(object, _)| object.kind() != Kind::Pod);
        let refused = refused.map(|(object, message)| format!("{} {}: {message}", object.kind(), object.reference()));
        self.warnings.iter().cloned().chain(refused)
    }

    /// The real time spent in the engine's cycles.
    pub fn decision_time(&self) -> Duration {
        self.decision_time
    }

    fn moves(&self) -> usize {
        self.bindings.len() + self.evictions.len()
    }

    /// Shows every update to the controllers and the engine. Returns whether there was any.
    fn deliver(&mut self) -> bool {
        let mut was_any = false;
        while self.server.has_updates() || self.controllers.quotas.has_work() {
            while let Some(update) = self.server.next_update() {
                was_any = true;
                self.controllers.observe(&update);
                if let Some(event) = update.into_event() {
                    self.engine.apply(event);
                }
            }
            self.controllers.reconcile(&mut self.server);
        }
        was_any
    }

    fn carry_out(&mut self, decision: Decision) {
        match decision {
            Decision::Bind(bind) => self.bind(*bind),
            Decision::Evict(evict) => self.evict(*evict),
            Decision::Wait(wait) => {
                self.waits.insert(wait.pod.clone(), *wait);
            }
            Decision::Nominate(nomination) => self.server.nominate(&nomination.pod, nomination.node.as_ref()),
            Decision::Write(write) => {
                let result = self.server.write(&write);
                if let Some(ticket) = write.ticket {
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
        let outcome = self.server.bind(&bind);
        if matches!(outcome, Outcome::Bound { .. }) {
            self.waits.remove(&bind.pod);
            self.bindings.push(bind);
            self.bind_times.push(self.now());
        }
        self.engine.settle(outcome);
    }

    fn evict(&mut self, decision: Evict) {
        let Some(pod) = self.server.pod(&decision.pod).filter(|pod| pods::is_live(pod)) else { return };
        if decision.respect_budgets
            && let Err(message) = self.controllers.budgets.charge(&pod)
        {
            return self.engine.settle(Outcome::EvictionFailed { pod: decision.pod, message });
        }
        self.server.terminate(&decision.pod);
        if matches!(self.victims, Victims::Vanish) {
            self.server.remove(&decision.pod);
            if decision.cause == EvictionCause::Consolidate && pod.metadata.controller().is_some() {
                self.apply(Object::Pod(Arc::new(pods::replacement(&pod))));
            } else {
                self.controllers.budgets.expect_back(&pod);
            }
        }
        self.evictions.push(Eviction { decision, node: pod.spec.node_name.clone() });
    }
}
