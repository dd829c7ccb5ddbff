//! Random workloads against a server that lags, refuses and loses answers, with restarts in between.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use basalt_api::{Decision, Event, Kind, Operation, Outcome, Text, Write, WriteError};
use basalt_testkit::{Lab, Manifest, group};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixtures::*;

const NODES: [&str; 3] = ["n0", "n1", "n2"];
const DEVICES_PER_NODE: usize = 3;

/// The lab keeps everything but the claims.
struct World {
    lab: Lab,
    random: Rng,
    faulty: bool,
    claims: BTreeMap<String, Manifest>,
    version: u64,
    watch: VecDeque<Manifest>,
    /// Writes on their way to the server. Those without a ticket have been reported lost.
    requests: Vec<Write>,
    answers: Vec<Outcome>,
    /// The pods that are in no gang, and how many devices each asks for.
    lone: BTreeMap<String, usize>,
    binds: usize,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn reserved_for(claim: &Manifest) -> Vec<Value> {
    claim.value["status"]["reservedFor"].as_array().cloned().unwrap_or_default()
}

impl World {
    fn new(seed: u64) -> Self {
        let mut lab = lab();
        NODES.iter().for_each(|node| device_node(&mut lab, node, &["a"; DEVICES_PER_NODE]));
        lab.add(slice("fabric", &["link"]).spec(json!({"nodeName": null, "allNodes": true})));
        let (claims, watch, requests, answers, lone) = Default::default();
        let random = Rng::with_seed(seed);
        Self { lab, random, faulty: true, claims, version: 0, watch, requests, answers, lone, binds: 0 }
    }

    fn strikes(&mut self, percent: u8) -> bool {
        self.faulty && self.random.u8(..100) < percent
    }

    fn store(&mut self, claim: Manifest) -> Text {
        self.version += 1;
        let metadata = json!({"uid": claim.name(), "resourceVersion": self.version.to_string()});
        let claim = claim.with(json!({"metadata": metadata}));
        self.watch.push_back(claim.clone());
        self.claims.insert(claim.name().to_owned(), claim);
        let held = self.held();
        assert_eq!(held.len(), BTreeSet::from_iter(&held).len(), "a device was given twice: {held:?}");
        self.version.to_string().into()
    }

    fn held(&self) -> Vec<String> {
        self.claims.values().flat_map(|claim| devices_in(&claim.value)).collect()
    }

    fn submit(&mut self, job: &str) {
        let (size, count, kind) = (self.random.usize(1..4), self.random.usize(1..3), self.random.u8(..6));
        self.lab.add(group(job, size as u32));
        for member in 0..size {
            let name = format!("{job}-{member}");
            let claimed = if kind == 0 { format!("{job}-0") } else { name.clone() };
            if !self.claims.contains_key(&claimed) {
                let link = kind == 1 && member == 0;
                let request = match kind {
                    _ if link => of_model(1, "link"),
                    2 => json!([of_model(3, "a"), of_model(count, "a")]),
                    _ => of_model(count, "a"),
                };
                self.store(claim(&claimed, &[request]));
                self.lone.extend((size == 1 && !link).then(|| (name.clone(), count)));
            }
            self.lab.add(using(&name, &[&claimed]).group(job));
        }
    }

    fn apply(&mut self, write: &Write) -> Result<Text, WriteError> {
        let (Operation::Patch(patch) | Operation::PatchStatus(patch)) = &write.operation else { panic!("{write:?}") };
        let stored = self.claims[write.target.name.as_str()].clone();
        if patch["metadata"]["resourceVersion"] != stored.value["metadata"]["resourceVersion"] {
            return Err(WriteError { status: Some(409), message: "conflict".into() });
        }
        Ok(self.store(stored.with(patch.clone())))
    }

    fn serve(&mut self, write: Write) {
        let Some(ticket) = write.ticket else { return drop(self.apply(&write)) };
        let failure = |status| Err(WriteError { status, message: "fault".into() });
        let result = if self.strikes(10) {
            failure(Some(if self.random.bool() { 403 } else { 429 }))
        } else if self.strikes(15) {
            let lands_later = self.random.bool();
            self.requests.extend(lands_later.then_some(Write { ticket: None, ..write }));
            failure(None)
        } else {
            let result = self.apply(&write);
            if self.strikes(15) { failure(None) } else { result }
        };
        self.answers.push(Outcome::Written { ticket, result });
    }

    /// The claim controller.
    fn collect(&mut self) {
        for claim in self.claims.clone().into_values() {
            let mut consumers = reserved_for(&claim);
            consumers.retain(|consumer| self.lab.find(Kind::Pod, text(&consumer["name"])).is_some());
            if consumers.len() < reserved_for(&claim).len() && !self.strikes(50) {
                let status = if consumers.is_empty() { Value::Null } else { json!({"reservedFor": consumers}) };
                self.store(claim.with(json!({"status": status})));
            }
        }
    }

    fn restart(&mut self) {
        // What the old scheduler sent has landed or never will by the time that the new one lists.
        for write in std::mem::take(&mut self.requests) {
            if self.random.bool() {
                drop(self.apply(&write));
            }
        }
        self.answers.clear();
        self.watch.clear();
        self.lab.restart();
        self.claims.values().for_each(|claim| self.lab.engine.apply(Event::Applied(claim.decode())));
    }

    fn step(&mut self) {
        for write in std::mem::take(&mut self.requests) {
            if self.strikes(30) { self.requests.push(write) } else { self.serve(write) }
        }
        for answer in std::mem::take(&mut self.answers) {
            if self.strikes(30) { self.answers.push(answer) } else { self.lab.engine.settle(answer) }
        }
        self.collect();
        while !self.strikes(25)
            && let Some(claim) = self.watch.pop_front()
        {
            self.lab.engine.apply(Event::Applied(claim.decode()));
        }
        self.lab.now = self.lab.now + Duration::from_secs(if self.faulty { 1 } else { 5 });
        for decision in self.lab.engine.cycle(self.lab.now) {
            self.lab.refused.clear();
            if let Decision::Bind(bind) = &decision {
                self.binds += 1;
                let refused = self.strikes(15).then(|| bind.pod.name.to_string());
                self.lab.refused.extend(refused);
            }
            match claim_write(&decision) {
                Some(write) => self.requests.push(write.clone()),
                None => self.lab.carry_out(&[decision]),
            }
        }
        self.check_bound_pods();
    }

    fn check_bound_pods(&self) {
        for (pod, node) in self.lab.placed("") {
            let claim = &self.claims[text(&self.lab.get(Kind::Pod, pod)["spec"]["resourceClaims"][0]["name"])];
            let devices = devices_in(&claim.value);
            let reached = |device: &String| device.starts_with(node) || device.starts_with("fabric");
            assert!(!devices.is_empty() && devices.iter().all(reached), "{pod} is on {node} with {devices:?}");
            assert!(reserved_for(claim).iter().any(|consumer| consumer["name"] == pod), "{pod} has no reservation");
        }
    }

    fn check_nothing_is_stranded(&self) {
        for (name, claim) in self.claims.iter().filter(|(_, claim)| !devices_in(&claim.value).is_empty()) {
            let (consumers, runs) = (reserved_for(claim), |pod: &Value| self.lab.node_of(text(&pod["name"])).is_some());
            assert!(!consumers.is_empty() && consumers.iter().all(runs), "{name} is stranded: {consumers:?}");
        }
        let free = |node: &&str| DEVICES_PER_NODE - self.held().iter().filter(|id| id.starts_with(node)).count();
        let most_free = NODES.iter().map(free).max().unwrap();
        for (pod, count) in &self.lone {
            let waits = self.lab.find(Kind::Pod, pod).is_some() && self.lab.node_of(pod).is_none();
            assert!(!waits || *count > most_free, "{pod} could run, but says: {}", self.lab.why(pod));
        }
    }
}

#[test]
fn no_device_is_given_twice_or_stranded() {
    let mut binds = 0;
    for seed in 0..30 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for round in 0..70 {
            let pods: Vec<String> = world.lab.all(Kind::Pod).map(|(name, _)| name.to_owned()).collect();
            match world.random.u8(..20) {
                0..4 => world.submit(&format!("job{round}")),
                4..9 => world.random.choice(pods).into_iter().for_each(|pod| world.lab.delete(Kind::Pod, &pod)),
                9 => world.restart(),
                _ => {}
            }
            world.step();
        }
        world.faulty = false;
        (0..40).for_each(|_| world.step());
        world.check_nothing_is_stranded();
        binds += world.binds;
    }
    assert!(binds > 150, "only {binds} binds were tried");
}
