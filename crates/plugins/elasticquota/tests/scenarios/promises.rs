//! A quota gets its min back where its pods can run.

use std::collections::BTreeMap;

use basalt_api::Kind;
use basalt_testkit::{EVICT, GPU, Lab, Manifest, ZONE, group, node, object, pod, policy, queue};
use fastrand::Rng;
use serde_json::json;

use crate::{below, bound, cluster, copies, evicted, member, parent, quota, quota_of};

#[test]
fn from_pods_that_have_no_quota() {
    let mut lab = cluster(EVICT, "", 8);
    lab.recreate = true;
    lab.add(quota("a", 4, 8));
    copies(&mut lab, 8, pod("stray").on("n1"));
    copies(&mut lab, 8, member("a"));
    assert_eq!(bound(&mut lab, ["a", "stray"]), [4, 4]);
    assert_eq!(lab.evicted.len(), 4);
}

#[test]
fn from_a_quota_that_does_not_name_the_resource_and_for_good() {
    let mut lab = cluster(EVICT, "", 0);
    lab.recreate = true;
    lab.add(node("gpus").cpu(8).gpu(8));
    lab.add(quota("t", 8, 16));
    lab.add(quota_of(GPU, "u", 4, 8));
    copies(&mut lab, 8, member("t").gpu(1).on("gpus"));
    copies(&mut lab, 4, member("u").gpu(1));
    lab.advance(60);
    assert_eq!((lab.bound("t"), lab.bound("u"), lab.evicted.len()), (4, 4, 4));
}

#[test]
fn from_a_sibling_under_a_parent_that_is_at_its_max() {
    let mut lab = cluster(EVICT, "", 32);
    lab.add(parent(quota("p", 8, 8)));
    for name in ["a", "b"] {
        lab.add(below("p", quota(name, 4, 8)));
    }
    copies(&mut lab, 8, member("a").on("n1"));
    lab.job(group("b", 2).cpu(4), 2, member("b").cpu(2));
    assert_eq!(bound(&mut lab, ["a", "b"]), [4, 2]);
}

#[test]
fn first_from_the_quota_that_would_not_reclaim_in_its_turn() {
    let mut lab = cluster(EVICT, "", 8);
    lab.recreate = true;
    lab.add(quota("owed", 1, 1));
    for (name, priority, pods) in [("modest", 1, 2), ("greedy", 9, 6)] {
        lab.add(quota(name, 0, 8));
        copies(&mut lab, pods, member(name).priority(priority).on("n1"));
    }
    lab.add(member("owed"));
    assert_eq!(bound(&mut lab, ["owed", "modest", "greedy"]), [1, 2, 5]);
    assert_eq!(lab.evicted.len(), 1);
}

#[test]
fn from_a_gang_that_is_larger_than_its_min_but_not_from_a_minimum_within_it() {
    for (minimum, expected) in [(4, [0, 1]), (2, [4, 0])] {
        let mut lab = cluster(EVICT, "", 4);
        lab.add(node("elsewhere").cpu(2));
        lab.add(quota("a", 2, 8));
        lab.add(quota("b", 3, 8));
        lab.job(group("a", minimum), 4, member("a").on("n1"));
        lab.add(member("b").cpu(3));
        assert_eq!(bound(&mut lab, ["a", "b"]), expected);
    }
}

#[test]
fn but_not_from_a_queue_that_is_within_what_it_deserves() {
    let mut lab = Lab::new(&policy(EVICT, &["capacity", "elasticquota"]));
    lab.add(node("n1").cpu(8));
    lab.add(queue("q").spec(json!({"deserved": {"cpu": 6}})));
    lab.add(quota("a", 4, 4));
    copies(&mut lab, 8, pod("stray").queue("q").on("n1"));
    copies(&mut lab, 4, member("a"));
    assert_eq!(bound(&mut lab, ["a", "stray"]), [2, 6]);
}

#[test]
fn a_quota_at_its_max_gets_the_room_that_its_own_pod_leaves() {
    let mut lab = cluster(EVICT, "", 8);
    lab.add(quota("greedy", 0, 16));
    lab.add(quota("small", 0, 2));
    copies(&mut lab, 9, member("greedy"));
    copies(&mut lab, 4, member("small"));
    lab.advance(5);
    let before = lab.bound("small");
    lab.finish("small-0");
    assert_eq!(bound(&mut lab, ["small"]), [before]);
    assert_eq!(evicted(&lab), [""; 0]);
}

const DRIVER: &str = "disk.example.com";
const RACK: &str = "example.com/rack";
const OWNERS: [&str; 3] = ["x", "y", "none"];

#[derive(Debug)]
struct Host {
    cpus: u32,
    slots: u32,
    zone: usize,
    is_tainted: bool,
}

#[derive(Clone, Copy, Debug)]
struct Running {
    host: usize,
    owner: usize,
    has_disk: bool,
}

/// Running pods have one CPU each, so that no pod lies across its quota's min.
#[derive(Debug)]
struct Case {
    hosts: Vec<Host>,
    mins: [u32; 3],
    running: Vec<Running>,
    /// The claimant: a gang that is within its min.
    members: u32,
    cpus: u32,
    disk_zone: Option<usize>,
    tolerates: bool,
    needs_one_rack: bool,
}

fn rack_of(host: usize) -> usize {
    host / 2
}

impl Case {
    fn random(random: &mut Rng) -> Self {
        let host = |_| Host {
            cpus: random.u32(2..4),
            slots: random.u32(1..3),
            zone: random.usize(..2),
            is_tainted: random.u32(..4) == 0,
        };
        let hosts: Vec<Host> = (0..4).map(host).collect();
        let mut running = Vec::new();
        for (index, host) in hosts.iter().enumerate() {
            for slot in 0..host.cpus - u32::from(random.u32(..4) == 0) {
                running.push(Running {
                    host: index,
                    owner: random.usize(..3),
                    has_disk: slot < host.slots && random.bool(),
                });
            }
        }
        Self {
            hosts,
            // With the claimant's 4, the mins always fit in the cluster.
            mins: [random.u32(..4), random.u32(..2), 0],
            running,
            members: random.u32(1..3),
            cpus: random.u32(1..3),
            disk_zone: random.bool().then(|| random.usize(..2)),
            tolerates: random.u32(..3) == 0,
            needs_one_rack: random.bool(),
        }
    }

    fn keeps_mins(&self, evicted: u32) -> bool {
        (0..OWNERS.len()).all(|owner| {
            let own = self.running.iter().enumerate().filter(|(_, pod)| pod.owner == owner);
            let (had, lost) = own.fold((0, 0), |(had, lost), (index, _)| (had + 1, lost + (evicted >> index & 1)));
            lost == 0 || had - lost >= self.mins[owner]
        })
    }

    fn fits_without(&self, evicted: u32) -> bool {
        let mut seats: BTreeMap<usize, u32> = BTreeMap::new();
        for (index, host) in self.hosts.iter().enumerate() {
            let staying =
                self.running.iter().enumerate().filter(|(bit, pod)| pod.host == index && evicted >> bit & 1 == 0);
            let by_cpus = (host.cpus - staying.clone().count() as u32) / self.cpus;
            let by_disks = match self.disk_zone {
                Some(zone) if zone != host.zone => 0,
                Some(_) => host.slots - staying.filter(|(_, pod)| pod.has_disk).count() as u32,
                None => u32::MAX,
            };
            if self.tolerates || !host.is_tainted {
                *seats.entry(if self.needs_one_rack { rack_of(index) } else { 0 }).or_default() +=
                    by_cpus.min(by_disks);
            }
        }
        seats.values().any(|seats| *seats >= self.members)
    }

    fn lab(&self) -> Lab {
        let mut lab = Lab::new(&policy(EVICT, &["proportion", "elasticquota", "network-topology"]));
        for (index, host) in self.hosts.iter().enumerate() {
            let (name, taints) =
                (format!("n{index}"), host.is_tainted.then(|| json!([{"key": "gpu", "effect": "NoSchedule"}])));
            let labelled = node(&name).label(ZONE, &format!("z{}", host.zone)).label(RACK, &rack_of(index).to_string());
            lab.add(labelled.cpu(host.cpus).spec(json!({"taints": taints})));
            let drivers = json!([{"name": DRIVER, "nodeID": name, "allocatable": {"count": host.slots}}]);
            lab.add(object(Kind::CsiNode, &name).spec(json!({"drivers": drivers})));
        }
        for rack in 0..2 {
            let members =
                json!([{"type": "Node", "selector": {"labelMatch": {"matchLabels": {RACK: rack.to_string()}}}}]);
            lab.add(object(Kind::HyperNode, &format!("rack{rack}")).spec(json!({"tier": 1, "members": members})));
        }
        for (name, min) in [("x", self.mins[0]), ("y", self.mins[1]), ("owed", 4)] {
            lab.add(quota(name, min, 16));
        }
        lab.add(queue("other"));
        for (index, Running { host, owner, has_disk }) in self.running.iter().enumerate() {
            let plain = if OWNERS[*owner] == "none" { pod("") } else { member(OWNERS[*owner]) };
            let plain =
                plain.named(&format!("r{index}")).queue(["default", "other"][index % 2]).on(&format!("n{host}"));
            let running = if *has_disk { with_disk(&mut lab, plain, self.hosts[*host].zone) } else { plain };
            lab.add(running);
        }
        let topology = self.needs_one_rack.then(|| json!({"mode": "hard", "highestTierAllowed": 1}));
        lab.add(group("claimant", self.members).spec(json!({"networkTopology": topology})));
        for index in 0..self.members {
            let tolerations = self.tolerates.then(|| json!([{"key": "gpu", "operator": "Exists"}]));
            let plain = member("owed").named(&format!("claimant-{index}")).group("claimant").cpu(self.cpus);
            let plain = plain.spec(json!({"tolerations": tolerations}));
            let waiting = self.disk_zone.into_iter().fold(plain, |pod, zone| with_disk(&mut lab, pod, zone));
            lab.add(waiting);
        }
        lab
    }
}

fn with_disk(lab: &mut Lab, pod: Manifest, zone: usize) -> Manifest {
    let name = pod.name().to_owned();
    let terms = json!([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [format!("z{zone}")]}]}]);
    let volume = json!({"csi": {"driver": DRIVER, "volumeHandle": name}, "accessModes": ["ReadWriteOnce"],
        "claimRef": {"namespace": "default", "name": name}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
    lab.add(object(Kind::PersistentVolume, &name).spec(volume));
    let claim = object(Kind::PersistentVolumeClaim, &name).annotation("pv.kubernetes.io/bind-completed", "yes");
    lab.add(claim.spec(json!({"volumeName": name})).with(json!({"status": {"phase": "Bound"}})));
    pod.claim(&name)
}

#[test]
fn whenever_any_lawful_victims_would_do_and_nobody_falls_below_their_own() {
    let (mut reclaimed, mut refused) = (0, 0);
    for seed in 0..400 {
        let case = Case::random(&mut Rng::with_seed(seed));
        let is_owed = (0..1 << case.running.len()).any(|set| case.keeps_mins(set) && case.fits_without(set));
        let mut lab = case.lab();
        lab.advance(10);
        let victims = lab.evicted.iter().map(|name| 1 << name[1..].parse::<u32>().unwrap()).sum();
        let starts = lab.bound("claimant") == case.members as usize;
        assert_eq!(starts, is_owed, "seed {seed}: {}: {case:?}", lab.why("claimant-0"));
        assert!(case.keeps_mins(victims) && (starts || victims == 0), "seed {seed}: {:?}: {case:?}", lab.evicted);
        reclaimed += u32::from(victims != 0);
        refused += u32::from(!starts);
    }
    assert!(reclaimed > 100 && refused > 40, "{reclaimed} reclaimed, {refused} refused");
}
