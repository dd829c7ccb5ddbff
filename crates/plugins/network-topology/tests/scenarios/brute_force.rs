//! A hard job of one shape is placed whenever a recount of every domain finds one for it.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::Kind;
use basalt_testkit::{Lab, node, pod};
use fastrand::Rng;
use serde_json::json;

use crate::{confined, hypernode, lab, within};

struct Cluster {
    lab: Lab,
    /// By node: its CPUs, or none if it is cordoned, and its switches from near to far.
    nodes: BTreeMap<String, (usize, [String; 3])>,
    offline: BTreeSet<String>,
    /// By pod.
    requests: BTreeMap<String, usize>,
}

impl Cluster {
    fn random(rng: &mut Rng) -> Self {
        let mut cluster =
            Self { lab: lab(), nodes: BTreeMap::new(), offline: BTreeSet::new(), requests: BTreeMap::new() };
        let mut members: BTreeMap<(u32, String), BTreeSet<String>> = BTreeMap::new();
        for index in 0..rng.usize(4..24) {
            let (name, rack, cpus, cordoned) =
                (format!("n{index}"), rng.usize(..8), rng.usize(1..9), rng.u32(..8) == 0);
            cluster.lab.add(node(&name).cpu(cpus).spec(json!({"unschedulable": cordoned})));
            let switches = [format!("r{rack}"), format!("s{}", rack / 2), format!("c{}", rack / 6)];
            for (tier, member) in (1..).zip([&name, &switches[0], &switches[1]]) {
                members.entry((tier, switches[tier as usize - 1].clone())).or_default().insert(member.clone());
            }
            cluster.nodes.insert(name, (if cordoned { 0 } else { cpus }, switches));
        }
        for ((tier, name), members) in members {
            cluster.lab.add(hypernode(&name, tier, members));
        }
        cluster
    }

    fn disturb(&mut self, rng: &mut Rng) {
        let running: Vec<String> = self.lab.placed("").into_keys().map(str::to_owned).collect();
        running.iter().filter(|_| rng.u32(..4) == 0).for_each(|pod| self.lab.finish(pod));
        if rng.u32(..4) == 0 {
            let switch = rng.choice(self.nodes.values()).unwrap().1[rng.usize(..2)].clone();
            let offline = !self.offline.remove(&switch) && self.offline.insert(switch.clone());
            let labels = json!({"basalt.sh/unschedulable": offline.to_string()});
            self.lab.patch(Kind::HyperNode, &switch, json!({"metadata": {"labels": labels}}));
        }
    }

    fn is_empty(&self, tier: usize, switch: &str) -> bool {
        let mut used = self.lab.placed("").into_values().map(|node| &self.nodes[node].1);
        !used.any(|switches| switches[tier - 1] == switch && switches.iter().all(|it| !self.offline.contains(it)))
    }

    /// How many such pods fit in each domain, by tier and name.
    fn slots(&self, cpu: usize) -> BTreeMap<(usize, String), usize> {
        let (placed, mut slots) = (self.lab.placed(""), BTreeMap::new());
        for (name, (cpus, switches)) in &self.nodes {
            let used: usize = placed.iter().filter(|(_, node)| *node == name).map(|(pod, _)| self.requests[*pod]).sum();
            let online = switches.iter().all(|switch| !self.offline.contains(switch));
            for key in (1..).zip(switches.clone()) {
                *slots.entry(key).or_default() += if online { (cpus - used) / cpu } else { 0 };
            }
        }
        slots
    }
}

#[test]
fn a_hard_gang_gets_the_tightest_used_domain_of_the_lowest_tier_whenever_there_is_one() {
    let (mut placed, mut refused) = (0, 0);
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let mut cluster = Cluster::random(&mut rng);
        for job in 0..10 {
            cluster.disturb(&mut rng);
            let (name, size, cpu, limit) = (format!("j{job}"), rng.usize(1..8), rng.usize(1..5), rng.usize(1..4));
            let slots = cluster.slots(cpu);
            let fitting = slots.iter().filter(|((tier, _), slots)| *tier <= limit && **slots >= size);
            let ranks: BTreeMap<_, _> =
                fitting.map(|(key, slots)| (key, (key.0, cluster.is_empty(key.0, &key.1), *slots))).collect();
            let best = ranks.values().min();

            let pods: Vec<String> = (0..size).map(|index| format!("{name}-{index}")).collect();
            cluster.requests.extend(pods.iter().map(|pod| (pod.clone(), cpu)));
            cluster.lab.job(confined(&name, size, within(limit as u32)), size, pod("").cpu(cpu));
            cluster.lab.settle();

            let nodes = cluster.lab.nodes_of(&name);
            let taken = (1..=3).find_map(|tier| {
                let mut switches: BTreeSet<&String> =
                    nodes.iter().map(|node| &cluster.nodes[*node].1[tier - 1]).collect();
                let only = switches.pop_first().filter(|_| switches.is_empty())?;
                ranks.get(&(tier, only.clone()))
            });
            assert_eq!((taken, cluster.lab.bound(&name)), (best, best.map_or(0, |_| size)), "seed {seed}, {name}");
            if best.is_some() {
                placed += 1;
            } else {
                refused += 1;
                pods.iter().for_each(|pod| cluster.lab.delete(Kind::Pod, pod));
            }
        }
    }
    assert!(placed > 100 && refused > 100, "{placed} placed and {refused} refused");
}
