//! Stands in for the Cluster Autoscaler and its cloud: pools of nodes that grow, shrink, and lose spot nodes.

mod estimate;
mod signals;
mod spec;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{Object, Text, Time};
use basalt_fake_cluster::FakeCluster;
use fastrand::Rng;

use self::estimate::{BerthState, Estimate};
pub(super) use self::spec::{PoolSpec, is_template, take_templates};
use super::faults::random_wait;
use super::history::PoolBill;

const SCAN_INTERVAL: Duration = Duration::from_secs(10);

pub(super) enum NodeChange {
    /// A node, or something that comes with it.
    Joins(Object),
    Leaves(Text),
}

pub(super) struct Pools {
    pools: Vec<Pool>,
    /// When a node of the pool with this number is ready, and when it is taken away.
    startups: BTreeSet<(Time, usize, Text)>,
    losses: BTreeSet<(Time, usize, Text)>,
    next_scan: Option<Time>,
}

struct Pool {
    spec: PoolSpec,
    rng: Rng,
    nodes: BTreeMap<Text, Bought>,
    /// From when to when each earlier node was paid for.
    retired: Vec<(Time, Time)>,
    lost: usize,
    most: usize,
}

struct Bought {
    ordered: Time,
    is_up: bool,
    empty_since: Option<Time>,
}

impl Pools {
    /// Each pool's fewest nodes are there from the start.
    pub(super) fn new(specs: Vec<PoolSpec>, start: Time, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let pool = |spec| Pool { spec, rng: rng.fork(), nodes: BTreeMap::new(), retired: Vec::new(), lost: 0, most: 0 };
        let pools = specs.into_iter().map(pool).collect();
        let mut all = Self { pools, startups: BTreeSet::new(), losses: BTreeSet::new(), next_scan: None };
        for number in 0..all.pools.len() {
            for _ in 0..all.pools[number].spec.least {
                all.order(number, start, start);
            }
        }
        all.scan_soon_after(start);
        all
    }

    /// Something happens at this time that the autoscaler should look at.
    pub(super) fn scan_soon_after(&mut self, time: Time) {
        if !self.pools.is_empty() {
            self.scan_by(time + SCAN_INTERVAL);
        }
    }

    pub(super) fn next_step(&self) -> Option<Time> {
        self.startups.first().map(|(time, ..)| *time).into_iter().chain(self.next_scan).min()
    }

    pub(super) fn next_loss(&self) -> Option<Time> {
        self.losses.first().map(|(time, ..)| *time)
    }

    /// The scan comes first, as it judges by what the engine has seen.
    pub(super) fn step(&mut self, cluster: &mut FakeCluster) -> Vec<NodeChange> {
        let (now, mut changes) = (cluster.now(), Vec::new());
        if self.next_scan.take_if(|time| *time <= now).is_some() {
            self.scan(cluster, &mut changes);
        }
        while self.next_loss().is_some_and(|time| time <= now)
            && let Some((_, number, name)) = self.losses.pop_first()
        {
            if self.pools[number].retire(&name, now) {
                self.pools[number].lost += 1;
                changes.push(NodeChange::Leaves(name));
            }
        }
        while self.startups.first().is_some_and(|(time, ..)| *time <= now)
            && let Some((_, number, name)) = self.startups.pop_first()
        {
            let pool = &mut self.pools[number];
            pool.nodes.entry(name.clone()).and_modify(|node| node.is_up = true);
            changes.extend(pool.spec.objects(&name).into_iter().map(NodeChange::Joins));
            if let Some(life) = random_wait(&mut pool.rng, pool.spec.losses_per_day) {
                self.losses.insert((now + life, number, name));
            }
        }
        if !changes.is_empty() {
            self.scan_soon_after(now);
        }
        changes
    }

    pub(super) fn bills(&self, end: Time) -> Vec<PoolBill> {
        let bill = |pool: &Pool| {
            let spells = pool.retired.iter().copied().chain(pool.nodes.values().map(|node| (node.ordered, end)));
            PoolBill {
                name: pool.spec.node.metadata.name.clone(),
                node_hours: spells.map(|(from, to)| to.min(end).since(from)).sum::<Duration>().as_secs_f64() / 3600.0,
                nodes_bought: pool.retired.len() + pool.nodes.len(),
                nodes_lost: pool.lost,
                most_nodes: pool.most,
            }
        };
        self.pools.iter().map(bill).collect()
    }

    fn scan_by(&mut self, time: Time) {
        self.next_scan = Some(self.next_scan.map_or(time, |planned| planned.min(time)));
    }

    fn order(&mut self, number: usize, now: Time, ready: Time) {
        let pool = &mut self.pools[number];
        let name = Text::from(format!("{}-{}", pool.spec.node.metadata.name, pool.retired.len() + pool.nodes.len()));
        pool.nodes.insert(name.clone(), Bought { ordered: now, is_up: false, empty_since: None });
        pool.most = pool.most.max(pool.nodes.len());
        self.startups.insert((ready, number, name));
    }

    fn scan(&mut self, cluster: &mut FakeCluster, changes: &mut Vec<NodeChange>) {
        let now = cluster.now();
        for number in 0..self.pools.len() {
            while self.pools[number].nodes.len() < self.pools[number].spec.least {
                self.order(number, now, now + self.pools[number].spec.startup);
            }
        }
        let headroom = self.pools.iter().map(|pool| (&pool.spec, pool.spec.most - pool.nodes.len()));
        let mut estimate = Estimate::new(cluster, headroom.collect());
        for pool in &self.pools {
            for (name, _) in pool.nodes.iter().filter(|(_, node)| !node.is_up) {
                estimate.add_starting(name.clone(), &pool.spec);
            }
        }
        let answers = signals::count_requests(cluster, &mut estimate);
        signals::count_unschedulable(cluster, &mut estimate);
        let wanted: Vec<_> =
            estimate.berths.into_iter().filter(|it| it.is_wanted).map(|it| (it.name, it.state)).collect();
        for (_, state) in &wanted {
            if let BerthState::Missing(number) = *state {
                self.order(number, now, now + self.pools[number].spec.startup);
            }
        }
        let wanted: BTreeSet<Text> = wanted.into_iter().map(|(name, _)| name).collect();
        for number in 0..self.pools.len() {
            if let Some(time) = self.pools[number].shrink(cluster, &wanted, changes) {
                self.scan_by(time);
            }
        }
        for answer in answers {
            // The request was read a moment ago, so the write cannot fail.
            let _ = cluster.write(&answer);
            self.scan_soon_after(now);
        }
    }
}

impl Pool {
    /// Returns whether the node was still there.
    fn retire(&mut self, name: &Text, now: Time) -> bool {
        let Some(node) = self.nodes.remove(name) else { return false };
        self.retired.push((node.ordered, now));
        true
    }

    /// Gives up the nodes that have stood empty for long enough. Returns when the next one will have.
    fn shrink(
        &mut self,
        cluster: &FakeCluster,
        wanted: &BTreeSet<Text>,
        changes: &mut Vec<NodeChange>,
    ) -> Option<Time> {
        let (now, model, daemons) = (cluster.now(), cluster.engine().model(), self.spec.daemons().count());
        let mut deadlines = Vec::new();
        for (name, node) in self.nodes.iter_mut().filter(|(_, node)| node.is_up) {
            let is_used = model.node_named(name).is_some_and(|id| model.nodes[id].tasks.len() > daemons);
            if is_used || wanted.contains(name) {
                node.empty_since = None;
            } else {
                deadlines.push((*node.empty_since.get_or_insert(now) + self.spec.idle, name.clone()));
            }
        }
        deadlines.sort();
        for (deadline, name) in deadlines.into_iter().take(self.nodes.len().saturating_sub(self.spec.least)) {
            if deadline > now {
                return Some(deadline);
            }
            self.retire(&name, now);
            changes.push(NodeChange::Leaves(name));
        }
        None
    }
}
