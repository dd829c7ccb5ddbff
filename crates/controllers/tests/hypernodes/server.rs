//! Stores objects as the API server does, with a watch that a test can hold back.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use basalt_api::{Decision, Event, Kind, Notice, Object, Operation, Policy, Text, Time, Write, WriteError};
use basalt_controllers::HyperNodeController;
use serde_json::{Value, json};

pub(crate) const KEY: &str = "volcano.sh/hypernodes";

#[derive(Default)]
pub(crate) struct Server {
    pub(crate) controller: HyperNodeController,
    /// The scheduler's name from the next restart.
    pub(crate) name: Text,
    pub(crate) now: Time,
    pub(crate) writes: Vec<Write>,
    pub(crate) failed: usize,
    pub(crate) notices: Vec<Notice>,
    /// Every write fails with this status.
    pub(crate) refusal: Option<u16>,
    /// Writes land, but their answers are lost.
    pub(crate) loses_answers: bool,
    /// HyperNode events wait in `watch`.
    pub(crate) lags: bool,
    watch: VecDeque<Event>,
    store: BTreeMap<(Kind, String), Value>,
    policy: Policy,
    version: u64,
}

pub(crate) fn policy(discovery: &str) -> Policy {
    Policy::parse("policy", &format!("actions: allocate\nnetworkTopologyDiscovery: {discovery}")).unwrap()
}

impl Server {
    pub(crate) fn with_nodes(nodes: &[(&str, &str)]) -> Self {
        let mut server = Self::default();
        nodes.iter().for_each(|(name, chain)| server.label(name, *chain));
        server.settle();
        server
    }

    pub(crate) fn configure(&mut self, discovery: &str) {
        self.policy = policy(discovery);
        self.controller.configure(&self.policy.topology_discovery).unwrap();
    }

    pub(crate) fn label(&mut self, node: &str, chain: impl Into<Value>) {
        self.apply(Kind::Node, node, json!({"metadata": {"labels": {KEY: chain.into()}}}));
    }

    pub(crate) fn annotate(&mut self, node: &str, chain: &str) {
        self.apply(Kind::Node, node, json!({"metadata": {"annotations": {KEY: chain}}}));
    }

    /// Creates the object, or patches it.
    pub(crate) fn apply(&mut self, kind: Kind, name: &str, patch: Value) {
        self.version += 1;
        let new = json!({"metadata": {"name": name, "uid": format!("uid-{}", self.version)}});
        let stored = self.store.entry((kind, name.to_owned())).or_insert(new);
        json_patch::merge(stored, &patch);
        stored["metadata"]["resourceVersion"] = self.version.to_string().into();
        let event = Event::Applied(Object::from_value(kind, stored).unwrap());
        self.announce(kind, event);
    }

    pub(crate) fn delete(&mut self, kind: Kind, name: &str) {
        if let Some(stored) = self.store.remove(&(kind, name.to_owned())) {
            self.announce(kind, Event::Deleted(Object::from_value(kind, &stored).unwrap().reference()));
        }
    }

    fn announce(&mut self, kind: Kind, event: Event) {
        if kind == Kind::HyperNode && (self.lags || !self.watch.is_empty()) {
            self.watch.push_back(event);
        } else {
            self.controller.observe(&event);
        }
    }

    pub(crate) fn deliver(&mut self, most: usize) {
        self.watch.drain(..most.min(self.watch.len())).for_each(|event| self.controller.observe(&event));
    }

    pub(crate) fn restart(&mut self) {
        self.watch.clear();
        self.controller = HyperNodeController::new(self.name.clone());
        self.controller.configure(&self.policy.topology_discovery).unwrap();
        for ((kind, _), stored) in &self.store {
            self.controller.observe(&Event::Applied(Object::from_value(*kind, stored).unwrap()));
        }
    }

    pub(crate) fn decide(&mut self) -> Vec<Decision> {
        let mut decisions = Vec::new();
        self.controller.reconcile(self.now, &mut decisions);
        decisions
    }

    pub(crate) fn carry_out(&mut self, decision: Decision) {
        match decision {
            Decision::Notice(notice) => self.notices.push(*notice),
            Decision::Write(write) => {
                let result = self.write(&write).map_err(Some).and_then(|version| match self.loses_answers {
                    true => Err(None),
                    false => Ok(version),
                });
                self.failed += usize::from(result.is_err());
                let result = result.map_err(|status| WriteError { status, message: "no".into() });
                self.controller.written(write.ticket.unwrap(), &result);
                self.writes.push(*write);
            }
            other => panic!("unexpected {other:?}"),
        }
    }

    pub(crate) fn cycle(&mut self) {
        self.decide().into_iter().for_each(|decision| self.carry_out(decision));
    }

    /// Moves the clock on, with a cycle whenever the controller asks for one.
    pub(crate) fn advance(&mut self, time: Duration) {
        let end = self.now + time;
        for _ in 0..10_000 {
            self.cycle();
            match self.controller.next_wake().filter(|wake| *wake <= end) {
                Some(wake) => self.now = self.now.max(wake),
                None => return self.now = end,
            }
        }
        panic!("the controller never rests");
    }

    /// Lets the watch catch up, and runs until the controller wants nothing more.
    pub(crate) fn settle(&mut self) {
        self.lags = false;
        self.deliver(usize::MAX);
        self.advance(Duration::from_secs(40));
        assert_eq!(self.controller.next_wake(), None);
    }

    fn write(&mut self, Write { target, operation, .. }: &Write) -> Result<Text, u16> {
        let (kind, name) = (target.kind, target.name.as_str());
        assert_eq!(kind, Kind::HyperNode);
        self.refusal.map_or(Ok(()), Err)?;
        match (operation, self.store.get(&(kind, name.to_owned()))) {
            (Operation::Create(_), Some(_)) => return Err(409),
            (Operation::Create(manifest), None) => self.apply(kind, name, manifest.clone()),
            (_, None) => return Err(404),
            (Operation::Delete, Some(stored)) if stored["metadata"]["uid"] != target.uid.as_str() => return Err(409),
            (Operation::Delete, Some(_)) => self.delete(kind, name),
            (Operation::Patch(patch) | Operation::PatchStatus(patch), Some(stored)) => {
                if patch["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"] {
                    return Err(409);
                }
                self.apply(kind, name, patch.clone());
            }
        }
        Ok(self.version.to_string().into())
    }

    pub(crate) fn hypernodes(&self) -> BTreeMap<&str, &Value> {
        let stored = self.store.iter().filter(|((kind, _), _)| *kind == Kind::HyperNode);
        stored.map(|((_, name), value)| (name.as_str(), value)).collect()
    }

    /// A line for each HyperNode, as in `s4 tier 2 nodes 2: s0 s1`.
    pub(crate) fn tree(&self) -> Vec<String> {
        let line = |(name, stored): (&str, &Value)| {
            let (tier, count) = (&stored["spec"]["tier"], &stored["status"]["nodeCount"]);
            let members = stored["spec"]["members"].as_array().unwrap().iter().filter_map(|member| {
                assert_eq!(member["type"], if tier == 1 { "Node" } else { "HyperNode" });
                member["selector"]["exactMatch"]["name"].as_str()
            });
            format!("{name} tier {tier} nodes {count}: {}", members.collect::<Vec<_>>().join(" "))
        };
        self.hypernodes().into_iter().map(line).collect()
    }

    pub(crate) fn warnings(&self, name: &str) -> Vec<&str> {
        let about = self.notices.iter().filter(|notice| notice.warning && notice.object.name == name);
        about.map(|notice| notice.message.as_str()).collect()
    }
}
