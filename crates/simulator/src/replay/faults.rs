//! Nodes that break and are repaired, by a log or at random.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use basalt_api::{Kind, Limits, Node, NodeCondition, Object, ObjectRef, Place, Problem, Taint, Text, TextFile, Time};
use basalt_fake_cluster::FakeCluster;
use fastrand::Rng;
use serde::Deserialize;

use crate::flags::FaultFlags;

const DAY: f64 = 86_400.0;
const LIMITS: Limits = Limits { bytes: 64 << 20, depth: 0, alias_expansion: 0 };
const NEVER: Time = Time::MAX;

#[derive(Clone, Default)]
pub(super) struct Faults {
    pub(super) count: usize,
    /// When each fault starts, its node, and when it ends.
    coming: BTreeSet<(Time, Text, Time)>,
    repairs: BTreeSet<(Time, Text)>,
    /// Each broken node as it was before, and how many faults it has.
    broken: BTreeMap<Text, (Object, usize)>,
    chance: Option<Chance>,
}

/// Each node has its own stream of numbers, so that two policies meet the same faults.
#[derive(Clone)]
struct Chance {
    per_day: f64,
    repair_time: Duration,
    streams: BTreeMap<Text, Rng>,
}

#[derive(Deserialize)]
struct Entry {
    node_id: Text,
    /// Days from the start.
    event_time: f64,
    event_type: EventType,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum EventType {
    FaultStart,
    FaultEnd,
}

/// The time until an event that comes at random, this often a day on average.
pub(super) fn random_wait(rng: &mut Rng, per_day: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(-(1.0 - rng.f64()).ln() / per_day * DAY)
        .ok()
        .map(|wait| wait.max(Duration::from_secs(1)))
}

impl Faults {
    pub(super) fn new(
        flags: &FaultFlags,
        objects: &[Object],
        start: Time,
        notes: &mut Vec<String>,
    ) -> Result<Self, Problem> {
        let nodes =
            objects.iter().filter(|object| object.kind() == Kind::Node).map(|node| node.metadata().name.clone());
        let (nodes, mut faults) = (nodes.collect::<BTreeSet<Text>>(), Self::default());
        if let Some(path) = &flags.log {
            faults.coming = read_log(path, &nodes, start, notes)?;
        }
        if let Some(rate) = flags.rate {
            let mut rng = Rng::with_seed(flags.seed);
            let streams = nodes.iter().map(|node| (node.clone(), rng.fork())).collect();
            faults.chance = Some(Chance { per_day: rate / 1000.0, repair_time: flags.repair_time, streams });
            for node in nodes {
                faults.draw(node, start);
            }
        }
        Ok(faults)
    }

    pub(super) fn next_fault(&self) -> Option<Time> {
        self.coming.first().map(|(time, ..)| *time)
    }

    pub(super) fn next_repair(&self) -> Option<Time> {
        self.repairs.first().map(|(time, _)| *time).filter(|time| *time < NEVER)
    }

    /// Repairs and breaks the nodes that are due. Returns those that broke.
    pub(super) fn step(&mut self, cluster: &mut FakeCluster) -> Vec<Text> {
        let (now, mut newly_broken) = (cluster.now(), Vec::new());
        while self.next_repair().is_some_and(|time| time <= now)
            && let Some((_, name)) = self.repairs.pop_first()
        {
            match self.broken.remove(&name) {
                Some((node, 1)) => cluster.apply(node),
                Some((node, faults)) => self.broken.extend([(name, (node, faults - 1))]),
                None => {}
            }
        }
        while self.next_fault().is_some_and(|time| time <= now)
            && let Some((_, name, until)) = self.coming.pop_first()
        {
            self.draw(name.clone(), until);
            let node = cluster.object(&ObjectRef::named(Kind::Node, "", name.clone())).filter(|_| until >= now);
            let Some(Object::Node(node)) = node.cloned() else { continue };
            let (_, faults) = self.broken.entry(name.clone()).or_insert((Object::Node(node.clone()), 0));
            *faults += usize::from(self.repairs.insert((until, name.clone())));
            if *faults == 1 {
                self.count += 1;
                cluster.apply(Object::Node(Arc::new(not_ready(Node::clone(&node)))));
                newly_broken.push(name);
            }
        }
        newly_broken
    }

    fn draw(&mut self, node: Text, after: Time) {
        if let Some(chance) = &mut self.chance
            && let Some(wait) = chance.streams.get_mut(&node).and_then(|rng| random_wait(rng, chance.per_day))
        {
            self.coming.insert((after + wait, node, after + wait + chance.repair_time));
        }
    }
}

fn not_ready(mut node: Node) -> Node {
    let mut condition = NodeCondition::default();
    (condition.r#type, condition.status) = ("Ready".into(), "False".into());
    node.status.conditions.retain(|other| other.r#type != condition.r#type);
    node.status.conditions.push(condition);
    let (key, effect) = ("node.kubernetes.io/not-ready".into(), "NoSchedule".into());
    node.spec.taints.push(Taint { key, effect, ..Taint::default() });
    node
}

/// If the log names none of the nodes, it is of another cluster, and its ids stand for the nodes in order.
fn read_log(
    path: &Path,
    nodes: &BTreeSet<Text>,
    start: Time,
    notes: &mut Vec<String>,
) -> Result<BTreeSet<(Time, Text, Time)>, Problem> {
    let TextFile { origin, text } = TextFile::read(path, &LIMITS)?;
    let problem = |message: String| Problem::new(&Place::file(&origin), message);
    let mut entries: Vec<Entry> = serde_json::from_str(&text)
        .map_err(|error| problem(format!("it must be a JSON list of {{node_id, event_time, event_type}}: {error}")))?;
    entries.sort_by(|a, b| a.event_time.total_cmp(&b.event_time));
    let ids: BTreeSet<&Text> = entries.iter().map(|entry| &entry.node_id).collect();
    let node_of: BTreeMap<&Text, &Text> = if ids.iter().any(|id| nodes.contains(*id)) {
        nodes.iter().filter(|node| ids.contains(node)).map(|node| (node, node)).collect()
    } else {
        notes.push(format!("{origin} names none of the nodes, so its ids stand for them in alphabetical order"));
        ids.iter().copied().zip(nodes).collect()
    };
    if node_of.len() < ids.len() {
        notes.push(format!(
            "left out the faults of {} nodes of {origin} that the input lacks",
            ids.len() - node_of.len()
        ));
    }
    let (mut open, mut faults) = (BTreeMap::<&Text, Vec<Time>>::new(), BTreeSet::new());
    for Entry { node_id, event_time, event_type } in &entries {
        let days = Duration::try_from_secs_f64(event_time * DAY);
        let time = start + days.map_err(|_| problem(format!("event_time {event_time} is not a number of days")))?;
        let Some(&node) = node_of.get(node_id) else { continue };
        let starts = open.entry(node).or_default();
        match event_type {
            EventType::FaultStart => starts.push(time),
            // A fault that began before the log did holds from the start.
            EventType::FaultEnd => faults.extend([(starts.pop().unwrap_or(start), node.clone(), time)]),
        }
    }
    for (node, starts) in open {
        faults.extend(starts.into_iter().map(|time| (time, node.clone(), NEVER)));
    }
    Ok(faults)
}
