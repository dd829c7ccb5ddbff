//! Random events of every kind, with the limits, the gangs and the books checked after each cycle.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Decision, Event, Kind, Object, Pod, Policy};
use basalt_engine::{Engine, RELEASE_PATIENCE, Settings};
use basalt_model::Resources;
use basalt_testkit::*;
use fastrand::Rng;
use serde_json::json;

use super::*;

const QUEUES: [&str; 3] = ["default", "qa", "qb"];

struct World {
    lab: Lab,
    policy: String,
    names: usize,
    /// The group of each pod that has succeeded and was then deleted.
    departed: Vec<String>,
}

impl World {
    fn new(rng: &mut Rng, settings: Settings) -> Self {
        let sharing = rng
            .choice([&["overcommit", "proportion"][..], &["capacity"], &["proportion", "reservation"], &[]])
            .unwrap();
        let policy = policy(if rng.u8(..4) == 0 { PLACE } else { EVICT }, sharing);
        let policy = policy.replace("enablePreemptable: false", &format!("enablePreemptable: {}", rng.u8(..4) == 0));
        let policy = if rng.u8(..4) == 0 { basalt_engine::DEFAULT_POLICY.to_owned() } else { policy };
        let mut world = Self { lab: Lab::with_settings(&policy, settings), policy, names: 0, departed: Vec::new() };
        (world.lab.linger, world.lab.recreate) = (rng.bool(), rng.bool());
        for name in ["qa", "qb"] {
            let limits =
                json!({"weight": rng.u8(1..4), "deserved": {"cpu": rng.u8(..8)}, "capability": {"cpu": rng.u8(8..16)}});
            world.lab.add(queue(name).spec(limits));
        }
        (0..3).for_each(|_| world.add_node(rng));
        world
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn any(&self, rng: &mut Rng, kind: Kind) -> Option<String> {
        rng.choice(self.lab.all(kind).map(|(name, _)| name.to_owned()).collect::<Vec<_>>())
    }

    fn add_node(&mut self, rng: &mut Rng) {
        let name = self.name("n");
        self.lab.add(node(&name).cpu(rng.u8(2..9)).label(ZONE, rng.choice(["a", "b"]).unwrap()));
    }

    fn add_job(&mut self, rng: &mut Rng) {
        let (name, queue, priority) =
            (self.name("job"), rng.choice(QUEUES).unwrap(), rng.choice([0, 0, 5, 9]).unwrap());
        let (cpu, size) = (rng.u32(1..5), rng.u32(1..5));
        let apart = json!([{"labelSelector": {"matchLabels": {"job": name}}, "topologyKey": HOST}]);
        let member = pod(&name).cpu(cpu).priority(priority).label("job", &name).spec(match rng.u8(..8) {
            0 => json!({"nodeSelector": {ZONE: "a"}}),
            1 => json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}}),
            2 => json!({"activeDeadlineSeconds": rng.u32(60..6000)}),
            _ => json!({}),
        });
        let minimum = rng.u32(1..=size);
        let topology = (size % 2 == 0).then(|| json!({"mode": "soft"}));
        let group = group(&name, minimum).queue(queue).priority(priority).spec(json!({"networkTopology": topology}));
        match rng.u8(..3) {
            0 => self.lab.add(member.queue(queue)),
            1 => self.lab.job(group.cpu(cpu * minimum), size as usize, member),
            _ => self.lab.job(group, size as usize, member),
        }
    }

    fn step(&mut self, rng: &mut Rng) {
        let (pod, node) = (self.any(rng, Kind::Pod), self.any(rng, Kind::Node));
        match (rng.u8(..20), pod, node) {
            (0, ..) => self.add_node(rng),
            (1, _, Some(node)) => self.lab.patch(Kind::Node, &node, json!({"spec": {"unschedulable": rng.bool()}})),
            (2, _, Some(node)) if rng.bool() => self.lab.delete(Kind::Node, &node),
            (3..=5, Some(pod), _) => {
                let stored = self.lab.get(Kind::Pod, &pod);
                let group = stored["metadata"]["annotations"]["scheduling.k8s.io/group-name"].as_str();
                self.departed.extend(group.filter(|_| stored["status"]["phase"] == "Succeeded").map(str::to_owned));
                self.lab.delete(Kind::Pod, &pod);
            }
            (6..=7, Some(pod), _) if self.lab.node_of(&pod).is_some() => self.lab.finish(&pod),
            (8, Some(pod), _) => drop(self.lab.refused.replace(pod)),
            (9, ..) => self.lab.patch(
                Kind::Queue,
                "qa",
                json!({"spec": {"weight": rng.u8(1..4), "deserved": {"cpu": rng.u8(..8)}}}),
            ),
            (10, ..) => self.lab.now = self.lab.now + std::time::Duration::from_secs(rng.u64(1..400)),
            (11, ..) if rng.bool() => self.lab.restart(),
            (11, ..) => {
                self.lab.reload(&self.policy.replace("{name: binpack}", "{name: binpack, enableBestNode: false}"))
            }
            (12, ..) => self.remove_terminating(),
            (13, ..) if rng.bool() => {
                self.any(rng, Kind::PodGroup).into_iter().for_each(|group| self.lab.delete(Kind::PodGroup, &group))
            }
            _ => self.add_job(rng),
        }
    }

    fn remove_terminating(&mut self) {
        let terminating = pods(&self.lab).into_iter().filter(|pod| pod.metadata.deletion_timestamp.is_some());
        terminating.for_each(|pod| self.lab.delete(Kind::Pod, &pod.metadata.name));
    }

    fn group_of(&self, pod: &Pod) -> Option<(&str, &serde_json::Value)> {
        let name = pod.metadata.annotations.get("scheduling.k8s.io/group-name")?;
        self.lab.all(Kind::PodGroup).find(|(group, _)| *group == name).map(|(name, group)| (name, &group["spec"]))
    }

    fn queue_of<'a>(&'a self, pod: &'a Pod) -> Option<&'a str> {
        pod.metadata
            .annotations
            .get("scheduling.volcano.sh/queue-name")
            .or_else(|| self.group_of(pod)?.1["queue"].as_str())
    }

    /// Invariants 1 and 2, on the cluster as it would be if every bind landed.
    fn cycle_and_check(&mut self) {
        let decisions = self.lab.engine.cycle(self.lab.now);
        let mut pods = pods(&self.lab);
        let mut bound = Vec::new();
        for decision in &decisions {
            let Decision::Bind(bind) = decision else { continue };
            let pod = pods.iter_mut().find(|pod| pod.metadata.uid == bind.pod.uid).unwrap();
            assert_eq!(
                std::mem::replace(&mut pod.spec.node_name, bind.node.clone()),
                "",
                "{} is bound twice",
                bind.pod
            );
            bound.push(pod.clone());
        }
        for pod in &bound {
            let node = &pod.spec.node_name;
            assert!(used_on(&pods, node) <= node_size(&self.lab, node), "{node} is overfilled");
            assert_ne!(self.lab.get(Kind::Node, node)["spec"]["unschedulable"], true);
            let queue = self.queue_of(pod).unwrap();
            let capability =
                self.lab.find(Kind::Queue, queue).and_then(|queue| queue["spec"]["capability"]["cpu"].as_i64());
            let is_stuck =
                |pod: &Pod| pod.metadata.deletion_timestamp.is_some_and(|due| due + RELEASE_PATIENCE <= self.lab.now);
            let used: i128 = pods
                .iter()
                .filter(|pod| holds_room(pod) && !is_stuck(pod) && self.queue_of(pod) == Some(queue))
                .map(cpu)
                .sum();
            let is_limited = self.policy.contains("proportion") || self.policy.contains("capacity");
            assert!(
                !is_limited || capability.is_none_or(|most| used <= i128::from(most)),
                "{queue} is past its capability"
            );
            let Some((group, spec)) = self.group_of(pod) else { continue };
            let members = pods.iter().filter(|pod| self.group_of(pod).is_some_and(|(name, _)| name == group));
            let standing =
                members.filter(|pod| !pod.spec.node_name.is_empty() && pod.metadata.deletion_timestamp.is_none());
            let departed = self.departed.iter().filter(|name| *name == group).count();
            assert!(
                (standing.count() + departed) as u64 >= spec["minMember"].as_u64().unwrap(),
                "{group} is bound in part"
            );
        }
        self.lab.carry_out(&decisions);
    }

    /// Lets every refusal and every terminating pod end, and returns once a long while has passed in silence.
    fn come_to_rest(&mut self) {
        self.lab.refused.clear();
        self.lab.linger = false;
        self.remove_terminating();
        let is_silent = |_: u8| {
            self.lab.decisions.clear();
            self.lab.advance(200);
            self.lab.decisions.is_empty()
        };
        let has_rested = (0..8).any(is_silent);
        assert!(has_rested, "still deciding: {:?}", self.lab.decisions);
    }

    fn shuffled_engine(&self, rng: &mut Rng) -> Engine {
        let mut engine = Engine::new(&Policy::parse("policy", &self.policy).unwrap(), Settings::default()).unwrap();
        let stored = |kind| self.lab.all(kind).map(move |(_, value)| Object::from_value(kind, value).unwrap());
        let mut objects: Vec<Object> = Kind::BUILT_IN.into_iter().flat_map(stored).collect();
        rng.shuffle(&mut objects);
        objects.into_iter().for_each(|object| engine.apply(Event::Applied(object)));
        engine
    }
}

fn books(engine: &Engine) -> BTreeMap<String, Vec<Resources>> {
    let model = engine.model();
    let nodes =
        model.nodes.values().map(|node| (format!("node {}", node.name), vec![node.used.clone(), node.free.clone()]));
    let jobs = model.jobs.values().map(|job| {
        let anchors: BTreeSet<_> = job.anchors(None).into_iter().map(|node| &model.nodes[node].name).collect();
        (format!("job {job} {:?} on {anchors:?}", job.counts), vec![job.allocated().clone()])
    });
    let queues = model.queues.values().map(|queue| {
        let amounts = [&queue.allocated, &queue.leaving, &queue.pending, &queue.elastic];
        (format!("queue {} {:?}", queue.name, queue.priorities), amounts.map(Clone::clone).into())
    });
    nodes.chain(jobs).chain(queues).chain([("total".to_owned(), vec![model.total.clone()])]).collect()
}

/// Invariants 1, 2, 4, 5, 6 and 8.
#[test]
fn limits_hold_and_nothing_is_lost_under_random_events() {
    churn(&Settings::default());
}

#[test]
fn the_same_holds_when_the_events_come_in_the_middle_of_searches() {
    churn(&slicing_finely());
}

fn churn(settings: &Settings) {
    let (mut binds, mut evictions, mut compared) = (0, 0, 0);
    for_seeds(60, |rng| {
        let mut world = World::new(rng, settings.clone());
        for _ in 0..40 {
            (0..rng.u8(1..3)).for_each(|_| world.step(rng));
            world.cycle_and_check();
        }
        world.come_to_rest();
        let (lab, pods) = (&world.lab, pods(&world.lab));
        for node in lab.engine.model().nodes.values() {
            assert_eq!(node.used.get(&basalt_model::Resource::Cpu), used_on(&pods, &node.name) * 1000, "{}", node.name);
        }
        for pod in pods.iter().filter(|pod| pod.spec.node_name.is_empty()) {
            assert!(!lab.why(&pod.metadata.name).is_empty(), "{} waits unexplained", pod.metadata.name);
            assert_eq!(pod.status.nominated_node_name, "", "{} is still nominated", pod.metadata.name);
        }
        let mut fresh = world.shuffled_engine(rng);
        let mut decisions: Vec<Decision> = (0..4).flat_map(|_| fresh.cycle(lab.now)).collect();
        decisions.retain(|decision| matches!(decision, Decision::Bind(_) | Decision::Evict(_)));
        // A pod whose group is deleted stays in its queue, which a fresh engine cannot know.
        let is_orphan = |pod: &Pod| holds_room(pod) && world.queue_of(pod).is_none();
        // Nor can it know of past evictions and failed binds.
        let waits_for_history = |pod: &Pod| {
            let why = if pod.spec.node_name.is_empty() { lab.why(&pod.metadata.name) } else { "" };
            ["reclaimed", "only just started", "evicts no more"].iter().any(|words| why.contains(words))
        };
        if !pods.iter().any(|pod| is_orphan(pod) || waits_for_history(pod)) && lab.engine.reserved_nodes().is_empty() {
            assert_eq!(decisions, [], "a fresh engine does more");
            assert_eq!(books(&lab.engine), books(&fresh));
            compared += 1;
        }
        // Which of two equal jobs holds a reservation depends on who came first. So with any policy, the engine itself
        // is made to try every job again, and must find nothing that it slept through.
        let (policy, lab) = (&world.policy, &mut world.lab);
        lab.reload(policy);
        lab.settle();
        let acts = lab.decisions.iter().find(|decision| matches!(decision, Decision::Bind(_) | Decision::Evict(_)));
        assert_eq!(acts, None, "a wake-up was lost");
        binds += pods.iter().filter(|pod| holds_room(pod)).count();
        evictions += lab.evicted.len();
    });
    assert!(binds > 0 && evictions > 0 && compared > 0);
}

#[test]
fn nothing_stays_behind_of_jobs_that_have_come_and_gone() {
    let mut lab = Lab::new(basalt_engine::DEFAULT_POLICY);
    lab.add(node("n0").cpu(8));
    let mut sizes = Vec::new();
    for round in 0..200 {
        let name = format!("job{round}");
        lab.add(queue(&name));
        lab.job(group(&name, 2).queue(&name), 3, pod("").cpu(format!("{}m", 3000 + round)).label("job", &name));
        lab.advance(2);
        (0..3).for_each(|index| lab.delete(Kind::Pod, &format!("{name}-{index}")));
        lab.delete(Kind::PodGroup, &name);
        lab.delete(Kind::Queue, &name);
        lab.advance(2);
        let model = lab.engine.model();
        sizes.push((model.tasks.span(), model.jobs.span(), model.queues.span(), lab.engine.samples().len()));
    }
    assert_eq!(sizes[10], sizes[199]);
}
