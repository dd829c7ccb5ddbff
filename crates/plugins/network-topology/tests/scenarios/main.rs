//! The plugin on the engine.

mod brute_force;
mod eviction;
mod hard;
mod moves;
mod offline;
mod packing;
mod soft;
mod sub_groups;
mod trees;

use std::collections::BTreeMap;

use basalt_api::Kind;
use basalt_testkit::{Lab, Manifest, PLACE, group, node, object, pod, policy};
use serde_json::{Value, json};

fn lab() -> Lab {
    Lab::new(&policy(PLACE, &["network-topology"]))
}

fn exact(kind: &str, name: &str) -> Value {
    json!({"type": kind, "selector": {"exactMatch": {"name": name}}})
}

fn hypernode(name: &str, tier: u32, members: impl IntoIterator<Item = impl AsRef<str>>) -> Manifest {
    let (kind, tier_name) =
        if tier == 1 { ("Node", "rack") } else { ("HyperNode", if tier == 2 { "spine" } else { "core" }) };
    let members: Vec<Value> = members.into_iter().map(|member| exact(kind, member.as_ref())).collect();
    object(Kind::HyperNode, name).spec(json!({"tier": tier, "tierName": tier_name, "members": members}))
}

/// Spines `s0`, `s1`, … under one core, with racks of so many 4-CPU nodes. Racks are numbered across spines, and
/// `n2-r0` is the third node of `r0`, so that the order of names favours no rack.
fn fabric(lab: &mut Lab, spines: &[&[usize]]) {
    let mut racks = 0..;
    for (spine, sizes) in spines.iter().enumerate() {
        let names: Vec<String> = sizes.iter().zip(&mut racks).map(|(_, rack)| format!("r{rack}")).collect();
        for (rack, size) in names.iter().zip(*sizes) {
            let nodes: Vec<String> = (0..*size).map(|index| format!("n{index}-{rack}")).collect();
            nodes.iter().for_each(|name| lab.add(node(name)));
            lab.add(hypernode(rack, 1, nodes));
        }
        lab.add(hypernode(&format!("s{spine}"), 2, names));
    }
    lab.add(hypernode("core", 3, (0..spines.len()).map(|spine| format!("s{spine}"))));
}

fn lab_with(spines: &[&[usize]]) -> Lab {
    let mut lab = lab();
    fabric(&mut lab, spines);
    lab
}

fn within(tier: u32) -> Value {
    json!({"mode": "hard", "highestTierAllowed": tier})
}

fn confined(name: &str, minimum: usize, limit: Value) -> Manifest {
    group(name, minimum as u32).spec(json!({"networkTopology": limit}))
}

/// Submits a gang of pods that each fill a node.
fn gang(lab: &mut Lab, name: &str, size: usize, limit: Value) {
    lab.job(confined(name, size, limit), size, pod("").cpu(4));
    lab.settle();
}

/// How many of the pods each rack holds, as in `r0:2 r1:1`.
fn spread(lab: &Lab, prefix: &str) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for node in lab.placed(prefix).into_values() {
        *counts.entry(node.rsplit('-').next().unwrap()).or_default() += 1;
    }
    counts.iter().map(|(rack, count)| format!("{rack}:{count}")).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_waits(lab: &Lab, pod: &str, words: &[&str]) {
    assert_eq!(lab.node_of(pod), None);
    assert!(words.iter().all(|word| lab.why(pod).contains(word)), "{}", lab.why(pod));
}
