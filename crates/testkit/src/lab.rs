//! An engine, and the API server that its decisions act on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{Bind, Call, Decision, Event, Evict, Kind, ObjectRef, Outcome, Policy, Time, Write, WriteError};
use basalt_engine::{Engine, Settings};
use basalt_fake_cluster::{ApiServer, key};
use serde_json::{Value, json};

use crate::{Manifest, object};

const START: Time = Time::from_millis(1_800_000_000_000);
const REFUSAL: &str = "refused by policy";
const MOST_CYCLES: usize = 2000;

/// Objects are named `name`, or `namespace/name` outside the namespace `default`.
pub struct Lab {
    pub engine: Engine,
    pub now: Time,
    /// Every decision so far.
    pub decisions: Vec<Decision>,
    /// The names of the evicted pods, in order.
    pub evicted: Vec<String>,
    /// Evicted pods stay terminating until the test deletes them.
    pub linger: bool,
    /// An evicted pod is submitted again, with an `r` added to its name.
    pub recreate: bool,
    /// Names of objects whose binds, evictions and writes the server refuses.
    pub refused: BTreeSet<String>,
    pub(crate) server: ApiServer,
    /// Every object that ever existed, by the name that tests use.
    pub(crate) names: BTreeMap<(Kind, String), ObjectRef>,
    policy: String,
    settings: Settings,
}

fn short_name(object: &ObjectRef) -> String {
    if object.namespace == "default" { object.name.to_string() } else { object.to_string() }
}

fn build(policy: &str, settings: &Settings) -> Engine {
    Engine::new(&Policy::parse("policy", policy).unwrap(), settings.clone()).unwrap()
}

impl Lab {
    pub fn new(policy: &str) -> Self {
        Self::with_settings(policy, Settings::default())
    }

    pub fn with_settings(policy: &str, settings: Settings) -> Self {
        Self {
            engine: build(policy, &settings),
            now: START,
            decisions: Vec::new(),
            evicted: Vec::new(),
            linger: false,
            recreate: false,
            refused: BTreeSet::new(),
            server: ApiServer::default(),
            names: BTreeMap::new(),
            policy: policy.to_owned(),
            settings,
        }
    }

    /// Creates the object with a new UID, in place of any of that name.
    pub fn add(&mut self, manifest: Manifest) {
        let class = manifest.value["spec"]["priorityClassName"].as_str().unwrap_or_default();
        if let Some(Ok(value)) = class.strip_prefix('p').map(str::parse::<i32>)
            && self.find(Kind::PriorityClass, class).is_none()
        {
            self.add(object(Kind::PriorityClass, class).with(json!({"value": value})));
        }
        // Creation times have whole seconds on the wire, and tests want objects in the order of their lines.
        let version = self.server.version();
        let created = Time::from_millis(self.now.millis() - 1000 + (version as i64).min(999));
        let mut defaults = json!({"metadata": {"uid": format!("uid-{version}"), "creationTimestamp": created}});
        json_patch::merge(&mut defaults, &manifest.value);
        self.put(Manifest { kind: manifest.kind, value: defaults });
    }

    /// Adds the group, and `size` copies of the pod named `<group>-0`, `<group>-1`, and so on.
    pub fn job(&mut self, group: Manifest, size: usize, pod: Manifest) {
        let name = group.name().to_owned();
        self.add(group);
        for index in 0..size {
            self.add(pod.clone().named(&format!("{name}-{index}")).group(&name));
        }
    }

    /// Applies a JSON merge patch.
    pub fn patch(&mut self, kind: Kind, name: &str, patch: Value) {
        self.put(Manifest { kind, value: self.get(kind, name).clone() }.with(patch));
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        assert!(self.find(kind, name).is_some(), "no {kind} {name}");
        self.server.remove(&self.names[&(kind, name.to_owned())]);
        self.deliver();
    }

    pub fn finish(&mut self, pod: &str) {
        self.patch(Kind::Pod, pod, json!({"status": {"phase": "Succeeded"}}));
    }

    /// Runs one cycle and carries out its decisions.
    pub fn cycle(&mut self) -> Vec<Decision> {
        let decisions = self.engine.cycle(self.now);
        self.carry_out(&decisions);
        decisions
    }

    /// Runs cycles until nothing is left to do at the present time.
    pub fn settle(&mut self) {
        for _ in 0..MOST_CYCLES {
            if self.cycle().is_empty() && self.engine.next_wake().is_none_or(|wake| wake > self.now) {
                return;
            }
        }
        panic!("still busy after {MOST_CYCLES} cycles, lately with {:?}", self.decisions.last());
    }

    /// Plays the servers that plugins call, and settles, until no call is left. Returns the calls.
    pub fn answer_calls(&mut self, mut server: impl FnMut(&Call) -> Result<Value, String>) -> Vec<Call> {
        let mut answered = Vec::new();
        for _ in 0..MOST_CYCLES {
            self.settle();
            let calls = self.engine.take_calls();
            if calls.is_empty() {
                return answered;
            }
            for call in calls {
                self.engine.settle(Outcome::Replied { ticket: call.ticket, result: server(&call) });
                answered.push(call);
            }
        }
        panic!("still calling after {MOST_CYCLES} rounds, lately {:?}", answered.last());
    }

    /// Moves the clock on, and settles at each time that the engine asks for.
    pub fn advance(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        self.settle();
        while self.now < end {
            self.now = self.engine.next_wake().map_or(end, |wake| wake.min(end));
            self.settle();
        }
    }

    /// Replaces the engine with a new one that has heard only of the stored objects.
    pub fn restart(&mut self) {
        self.engine = self.fresh_engine();
    }

    pub fn fresh_engine(&self) -> Engine {
        let mut engine = build(&self.policy, &self.settings);
        for object in self.server.all() {
            engine.apply(Event::Applied(object.clone()));
        }
        engine
    }

    pub fn reload(&mut self, policy: &str) {
        self.engine.reload(&Policy::parse("policy", policy).unwrap()).unwrap();
        policy.clone_into(&mut self.policy);
    }

    pub fn carry_out(&mut self, decisions: &[Decision]) {
        self.server.now = self.now;
        for decision in decisions {
            match decision {
                Decision::Bind(bind) => self.bind(bind),
                Decision::Evict(evict) => self.evict(evict),
                Decision::Wait(wait) => self.server.set_condition(wait),
                Decision::Nominate(nomination) => self.server.nominate(&nomination.pod, nomination.node.as_ref()),
                Decision::Write(write) => self.write(write),
                Decision::Notice(_) => {}
            }
            self.deliver();
        }
        self.decisions.extend_from_slice(decisions);
    }

    fn put(&mut self, Manifest { kind, value }: Manifest) {
        self.server.now = self.now;
        if let Err(error) = self.server.put_manifest(kind, value.clone()) {
            panic!("{value}: {error}");
        }
        self.deliver();
    }

    fn deliver(&mut self) {
        while let Some(update) = self.server.next_update() {
            if let (None, Some(object)) = (&update.before, &update.after) {
                self.names.insert((object.kind(), short_name(&object.reference())), key(object));
            }
            if let Some(event) = update.into_event() {
                self.engine.apply(event);
            }
        }
    }

    fn is_refused(&self, object: &ObjectRef) -> bool {
        self.refused.contains(&short_name(object))
    }

    fn bind(&mut self, bind: &Bind) {
        let outcome = if self.is_refused(&bind.pod) {
            Outcome::BindFailed { pod: bind.pod.clone(), message: REFUSAL.into() }
        } else {
            self.server.bind(bind)
        };
        self.engine.settle(outcome);
    }

    fn evict(&mut self, Evict { pod, .. }: &Evict) {
        if self.is_refused(pod) {
            return self.engine.settle(Outcome::EvictionFailed { pod: pod.clone(), message: REFUSAL.into() });
        }
        let Some(value) = self.server.manifest(pod).cloned() else { return };
        self.server.terminate(pod);
        if !self.linger {
            self.server.remove(pod);
        }
        if self.recreate {
            let metadata = json!({"uid": null, "creationTimestamp": null, "name": format!("{}r", pod.name)});
            let patch = json!({"metadata": metadata, "spec": {"nodeName": null}, "status": null});
            self.add(Manifest { kind: Kind::Pod, value }.with(patch));
        }
        self.evicted.push(short_name(pod));
    }

    fn write(&mut self, write: &Write) {
        let result = if self.is_refused(&write.target) {
            Err(WriteError { status: Some(403), message: REFUSAL.into() })
        } else {
            self.server.write(write)
        };
        if let Err(WriteError { status: Some(422), message }) = &result {
            panic!("the engine wrote an invalid {} {}: {message}", write.target.kind, write.target);
        }
        self.deliver();
        if let Some(ticket) = write.ticket {
            self.engine.settle(Outcome::Written { ticket, result });
        }
    }
}
