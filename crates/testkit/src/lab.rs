//! An engine, and the stored objects that its decisions act on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{
    Bind, Call, Decision, Event, Evict, Kind, ObjectRef, Operation, Outcome, Policy, Text, Time, Wait, Write,
    WriteError,
};
use basalt_engine::{Engine, Settings};
use serde_json::{Value, json};

use crate::{Manifest, object};

const START: Time = Time(1_800_000_000_000);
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
    pub(crate) store: BTreeMap<(Kind, String), Manifest>,
    policy: String,
    settings: Settings,
    version: u64,
}

pub(crate) fn key(namespace: &str, name: &str) -> String {
    if matches!(namespace, "" | "default") { name.to_owned() } else { format!("{namespace}/{name}") }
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
            store: BTreeMap::new(),
            policy: policy.to_owned(),
            settings,
            version: 0,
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
        let created = Time(self.now.0 - 1000 + (self.version as i64).min(999));
        let mut defaults = json!({"metadata": {"uid": format!("uid-{}", self.version), "creationTimestamp": created}});
        json_patch::merge(&mut defaults, &manifest.value);
        self.put(Manifest { kind: manifest.kind, value: defaults });
    }

    /// Adds the group, and `size` copies of the pod named `<group>-0`, `<group>-1`, and so on.
    pub fn job(&mut self, group: Manifest, size: usize, pod: Manifest) {
        let name = group.name().to_owned();
        self.add(group);
        (0..size).for_each(|index| self.add(pod.clone().named(&format!("{name}-{index}")).group(&name)));
    }

    /// Applies a JSON merge patch.
    pub fn patch(&mut self, kind: Kind, name: &str, patch: Value) {
        let manifest = self.store.get(&(kind, name.to_owned())).unwrap_or_else(|| panic!("no {kind} {name}"));
        self.put(manifest.clone().with(patch));
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        let manifest = self.store.remove(&(kind, name.to_owned())).unwrap_or_else(|| panic!("no {kind} {name}"));
        self.engine.apply(Event::Deleted(manifest.decode().reference()));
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
        self.store.values().for_each(|manifest| engine.apply(Event::Applied(manifest.decode())));
        engine
    }

    pub fn reload(&mut self, policy: &str) {
        self.engine.reload(&Policy::parse("policy", policy).unwrap()).unwrap();
        policy.clone_into(&mut self.policy);
    }

    pub fn carry_out(&mut self, decisions: &[Decision]) {
        for decision in decisions {
            match decision {
                Decision::Bind(bind) => self.bind(bind),
                Decision::Evict(evict) => self.evict(evict),
                Decision::Wait(Wait { pod, reason, message, .. }) => {
                    let condition = json!({"type": "PodScheduled", "status": "False", "reason": reason.as_str(), "message": message});
                    self.patch_pod(pod, json!({"status": {"conditions": [condition]}}));
                }
                Decision::Nominate { pod, node } => self.patch_pod(pod, json!({"status": {"nominatedNodeName": node}})),
                Decision::Write(write) => {
                    let result = self.write(write);
                    write.ticket.into_iter().for_each(|ticket| {
                        self.engine.settle(Outcome::Written { ticket, result: result.clone() });
                    });
                }
                Decision::Notice(_) => {}
            }
        }
        self.decisions.extend_from_slice(decisions);
    }

    fn put(&mut self, manifest: Manifest) {
        self.version += 1;
        let manifest = manifest.with(json!({"metadata": {"resourceVersion": self.version.to_string()}}));
        let object = manifest.decode();
        self.store.insert((manifest.kind, key(&object.metadata().namespace, &object.metadata().name)), manifest);
        self.engine.apply(Event::Applied(object));
    }

    fn patch_pod(&mut self, pod: &ObjectRef, patch: Value) {
        let name = key(&pod.namespace, &pod.name);
        if self.find(Kind::Pod, &name).is_some_and(|stored| stored["metadata"]["uid"] == pod.uid.as_str()) {
            self.patch(Kind::Pod, &name, patch);
        }
    }

    fn bind(&mut self, Bind { pod, node, annotations, .. }: &Bind) {
        if self.refused.contains(&key(&pod.namespace, &pod.name)) {
            return self.engine.settle(Outcome::BindFailed { pod: pod.clone(), message: "refused by policy".into() });
        }
        self.engine.settle(Outcome::Bound { pod: pod.clone() });
        let holds = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": self.now});
        let conditions = [holds("PodScheduled"), holds("Ready")];
        let status =
            json!({"phase": "Running", "startTime": self.now, "conditions": conditions, "nominatedNodeName": null});
        let mut patch = json!({"spec": {"nodeName": node}, "status": status});
        if !annotations.is_empty() {
            patch["metadata"] = json!({"annotations": annotations});
        }
        self.patch_pod(pod, patch);
    }

    fn evict(&mut self, Evict { pod, .. }: &Evict) {
        let name = key(&pod.namespace, &pod.name);
        if self.refused.contains(&name) {
            return self
                .engine
                .settle(Outcome::EvictionFailed { pod: pod.clone(), message: "refused by policy".into() });
        }
        let Some(manifest) = self.store.get(&(Kind::Pod, name.clone())).cloned() else { return };
        self.patch_pod(pod, json!({"metadata": {"deletionTimestamp": self.now + Duration::from_secs(30)}}));
        if !self.linger {
            self.delete(Kind::Pod, &name);
        }
        if self.recreate {
            let metadata = json!({"uid": null, "creationTimestamp": null, "name": format!("{}r", pod.name)});
            self.add(manifest.with(json!({"metadata": metadata, "spec": {"nodeName": null}, "status": null})));
        }
        self.evicted.push(name);
    }

    fn write(&mut self, Write { target, operation, .. }: &Write) -> Result<Text, WriteError> {
        let refuse = |status, message: &str| Err(WriteError { status: Some(status), message: message.into() });
        let name = key(&target.namespace, &target.name);
        match (operation, self.find(target.kind, &name)) {
            _ if self.refused.contains(&name) => return refuse(403, "refused by policy"),
            (Operation::Create(_), Some(_)) => return refuse(409, "already exists"),
            (Operation::Create(value), None) => self.add(Manifest { kind: target.kind, value: value.clone() }),
            (_, None) => return refuse(404, "not found"),
            (Operation::Delete, Some(_)) => self.delete(target.kind, &name),
            (Operation::Patch(patch) | Operation::PatchStatus(patch), Some(stored)) => {
                let differs =
                    |field| patch["metadata"].get(field).is_some_and(|wanted| *wanted != stored["metadata"][field]);
                if differs("resourceVersion") || differs("uid") {
                    return refuse(409, "the object has been modified");
                }
                self.patch(target.kind, &name, patch.clone());
            }
        }
        Ok(self.version.to_string().into())
    }
}
