//! Random events against the reference: each bind is lawful, and no pod sleeps that could be placed.

use std::collections::BTreeSet;

use basalt_api::{Decision, Kind};
use basalt_testkit::{HOST, Lab, Manifest, PLACE, ZONE, group, node, object, pod, policy};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::REQUIRED;
use crate::reference::World;

const SEEDS: u64 = 30;
const STEPS: usize = 40;
const NODES: [&str; 5] = ["n0", "n1", "n2", "n3", "n4"];
const NAMESPACES: [&str; 3] = ["default", "default", "other"];
const APPS: [&str; 3] = ["web", "db", "cache"];

#[test]
fn the_counters_equal_a_recount_and_no_wake_up_is_lost() {
    let mut objections = BTreeSet::new();
    for seed in 0..SEEDS {
        let (mut lab, mut dice) = (Lab::new(&policy(PLACE, &[])), Dice(Rng::with_seed(seed)));
        for step in 0..STEPS {
            (0..dice.0.usize(1..=3)).for_each(|index| dice.disturb(&mut lab, &format!("p{step}x{index}")));
            let context = format!("seed {seed}, step {step}");
            let world = settle_lawfully(&mut lab, &context);
            // The search for a gang with rules between its pods is bounded, so only lone pods must be placed.
            for pod in
                world.pods.iter().filter(|pod| pod.spec.node_name.is_empty() && pod.metadata.annotations.is_empty())
            {
                for (name, node) in &world.nodes {
                    let objection = world.objection(pod, node);
                    assert!(objection.is_some(), "{context}: {name} could take {}", json!(pod));
                    objections.extend(objection);
                }
            }
        }
    }
    assert_eq!(
        Vec::from_iter(objections),
        ["affinity", "anti-affinity", "node", "ports", "room", "spread", "symmetry"]
    );
}

fn settle_lawfully(lab: &mut Lab, context: &str) -> World {
    let mut world = World::of(lab);
    lab.decisions.clear();
    lab.settle();
    for decision in &lab.decisions {
        let Decision::Bind(bind) = decision else { continue };
        let index = world.pods.iter().position(|pod| pod.metadata.uid == bind.pod.uid).unwrap();
        let objection = world.objection(&world.pods[index], &world.nodes[&bind.node]);
        assert_eq!(objection, None, "{context}: {} got {}", bind.node, json!(world.pods[index]));
        world.pods[index].spec.node_name = bind.node.clone();
    }
    world
}

struct Dice(Rng);

impl Dice {
    fn disturb(&mut self, lab: &mut Lab, fresh: &str) {
        let (some_node, some_pod) = (self.existing(lab, Kind::Node), self.existing(lab, Kind::Pod));
        match (self.0.u8(..24), some_node, some_pod) {
            (0..=2, ..) | (_, None, _) => {
                let fresh = node(self.pick(&NODES)).cpu(self.pick(&[2, 4]));
                lab.add(fresh.with(self.node_change()));
            }
            (3, Some(node), _) => lab.delete(Kind::Node, &node),
            (4 | 5, Some(node), _) => lab.patch(Kind::Node, &node, self.node_change()),
            (6, ..) => {
                lab.add(object(Kind::Namespace, self.pick(&NAMESPACES)).label("team", self.pick(&["red", "blue"])))
            }
            (7..=11, _, Some(pod)) => lab.delete(Kind::Pod, &pod),
            (12, _, Some(pod)) => {
                lab.patch(Kind::Pod, &pod, json!({"metadata": {"labels": {"app": self.pick(&APPS)}}}))
            }
            (13, _, Some(pod)) if lab.node_of(&pod).is_some() => {
                lab.patch(Kind::Pod, &pod, json!({"metadata": {"deletionTimestamp": lab.now}}));
            }
            (14, ..) => lab.add(self.pod(fresh).spec(json!({"schedulerName": "other"})).on(self.pick(&NODES))),
            (15, ..) if self.one_in(2) => lab.job(group(fresh, 3), 3, self.pod(fresh).namespace("default")),
            (16, ..) if self.one_in(4) => lab.restart(),
            _ => lab.add(self.pod(fresh)),
        }
    }

    fn node_change(&mut self) -> Value {
        let zone = self.pick(&[Some("a"), Some("a"), Some("b"), Some("b"), Some("c"), None]);
        let taints = self.one_in(6).then(|| json!([{"key": "gpu", "effect": "NoSchedule"}]));
        let labels = json!({ZONE: zone, "disk": self.pick(&["ssd", "ssd", "hdd"])});
        json!({"metadata": {"labels": labels}, "spec": {"taints": taints, "unschedulable": self.one_in(12)}})
    }

    fn pod(&mut self, name: &str) -> Manifest {
        let (sought, shunned, spread) = (self.some(Self::term), self.some(Self::term), self.some(Self::constraint));
        let ports = self.one_in(10).then(|| json!([{"hostPort": 80}]));
        let spec = json!({
            "containers": [{"name": "main", "ports": ports, "resources": {"requests": {"cpu": self.pick(&["100m", "1"])}}}],
            "affinity": {"podAffinity": {REQUIRED: sought}, "podAntiAffinity": {REQUIRED: shunned}},
            "topologySpreadConstraints": spread,
            "nodeSelector": self.one_in(3).then(|| self.pick(&[json!({"disk": "ssd"}), json!({HOST: "n0"})])),
            "tolerations": self.one_in(3).then(|| json!([{"key": "gpu", "operator": "Exists"}])),
        });
        pod(name).namespace(self.pick(&NAMESPACES)).label("app", self.pick(&APPS)).spec(spec)
    }

    fn term(&mut self) -> Value {
        let red = json!({"matchLabels": {"team": "red"}});
        json!({
            "topologyKey": self.pick(&[HOST, ZONE]),
            "labelSelector": self.selector(),
            "namespaces": self.one_in(5).then_some(["other"]),
            "namespaceSelector": self.one_in(3).then(|| self.pick(&[json!({}), red.clone(), red])),
        })
    }

    fn constraint(&mut self) -> Value {
        json!({
            "topologyKey": self.pick(&[HOST, ZONE]),
            "labelSelector": self.selector(),
            "whenUnsatisfiable": "DoNotSchedule",
            "maxSkew": self.pick(&[1, 1, 2]),
            "minDomains": self.one_in(4).then_some(3),
            "nodeAffinityPolicy": self.pick(&["", "Ignore"]),
            "nodeTaintsPolicy": self.pick(&["", "Honor"]),
        })
    }

    fn selector(&mut self) -> Value {
        let apps = [self.pick(&APPS), self.pick(&APPS)];
        let rule = |operator, values: &[&str]| json!({"matchExpressions": [{"key": "app", "operator": operator, "values": values}]});
        match self.0.u8(..12) {
            0 => self.pick(&[Value::Null, json!({})]),
            1 => rule("Exists", &[]),
            2 | 3 => rule("NotIn", &apps),
            4 | 5 => rule("In", &apps),
            _ => json!({"matchLabels": {"app": apps[0]}}),
        }
    }

    fn existing(&mut self, lab: &Lab, kind: Kind) -> Option<String> {
        self.0.choice(lab.all(kind).map(|(name, _)| name.to_owned()).collect::<Vec<_>>())
    }

    fn some(&mut self, make: fn(&mut Self) -> Value) -> Vec<Value> {
        (0..self.pick(&[0, 0, 0, 0, 0, 1, 1, 2])).map(|_| make(self)).collect()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.0.u8(..odds) == 0
    }
}
