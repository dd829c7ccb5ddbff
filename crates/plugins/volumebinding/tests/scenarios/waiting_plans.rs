//! Limits, classes and CSINodes change and vanish under plans that wait for volumes, and the engine restarts.
//! Every bind is recounted from the stored objects at the moment that it is sent.

use std::collections::BTreeSet;

use basalt_api::{Bind, Decision, Kind};
use basalt_storage_fixtures::*;
use basalt_testkit::{EVICT, Lab, ZONE, group, node, object, pod, policy, queue};
use fastrand::Rng;
use serde_json::{Value, json};

const NODES: [&str; 3] = ["n1", "n2", "n3"];
const ZONES: [&str; 2] = ["a", "b"];
const QUOTA: &str = "quota.scheduling.koordinator.sh/name";

fn any(rng: &mut Rng, names: &[&'static str]) -> &'static str {
    names[rng.usize(..names.len())]
}

fn cluster() -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &["proportion", "elasticquota"]));
    for (name, zone) in NODES.into_iter().zip(ZONES.into_iter().cycle()) {
        lab.add(node(name).cpu(6).label(ZONE, zone));
        lab.add(csi_node(name, &[(DRIVER, Some(3))]));
    }
    lab.add(node("cordoned").spec(json!({"unschedulable": true})));
    lab.add(csi_node("cordoned", &[(DRIVER, None)]));
    lab.add(class("fast"));
    lab.add(queue("team"));
    lab.add(object(Kind::ElasticQuota, "team").spec(json!({"max": {"cpu": "16"}})));
    lab
}

fn submit(lab: &mut Lab, rng: &mut Rng, name: &str) {
    let (size, shares_a_disk) = (rng.u32(1..=3), rng.usize(..4) == 0);
    lab.add(group(name, size).queue("team"));
    for index in 0..size {
        let member = format!("{name}-{index}");
        let disk = if shares_a_disk { name } else { &member };
        if lab.find(CLAIM, disk).is_none() {
            lab.add(claim(disk, "fast"));
        }
        lab.add(pod(&member).group(name).label(QUOTA, "team").claim(disk));
    }
}

fn remove(lab: &mut Lab, kind: Kind, name: &str) {
    if lab.find(kind, name).is_some() {
        lab.delete(kind, name);
    }
}

/// Makes the volume in the zone that the selected node is in now.
fn provision_some(lab: &mut Lab, rng: &mut Rng) {
    let unbound = lab.all(CLAIM).filter(|(_, claim)| claim["spec"]["volumeName"].is_null());
    let due = unbound.filter_map(|(name, _)| Some((name.to_owned(), zone_of(lab, lab.selected(name)?))));
    for (claim, zone) in due.collect::<Vec<_>>() {
        if rng.usize(..4) > 0 {
            lab.provision(&claim, near(ZONE, &zone));
        }
    }
}

fn change_something(lab: &mut Lab, rng: &mut Rng, step: usize) {
    let (host, zone, cpus) = (any(rng, &NODES), any(rng, &ZONES), rng.u32(1..12).to_string());
    match rng.usize(..20) {
        0..4 => submit(lab, rng, &format!("job{step}")),
        4..7 => lab.add(csi_node(host, &[(DRIVER, Some(rng.u32(..5)))])),
        7 => remove(lab, Kind::CsiNode, host),
        8 => remove(lab, Kind::StorageClass, "fast"),
        9 => lab.add(class("fast").with(allowing(zone))),
        10 => lab.add(class("fast")),
        11 => lab.patch(Kind::Queue, "team", json!({"spec": {"capability": {"cpu": cpus}}})),
        12 => lab.patch(Kind::ElasticQuota, "team", json!({"spec": {"max": {"cpu": cpus}}})),
        13 => lab.patch(Kind::Node, host, json!({"metadata": {"labels": {ZONE: zone}}})),
        14 => lab.restart(),
        15 | 16 => {
            for name in lab.placed("").into_keys().map(str::to_owned).collect::<Vec<_>>() {
                lab.delete(Kind::Pod, &name);
            }
        }
        _ => provision_some(lab, rng),
    }
}

fn zone_of(lab: &Lab, node: &str) -> String {
    lab.get(Kind::Node, node)["metadata"]["labels"][ZONE].as_str().unwrap().to_owned()
}

fn claim_of<'a>(lab: &'a Lab, pod: &str) -> &'a str {
    lab.get(Kind::Pod, pod)["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"].as_str().unwrap()
}

fn amount(value: &Value) -> usize {
    value.as_str().map_or(usize::MAX, |amount| amount.parse().unwrap())
}

/// The bind has just been carried out.
fn recount(lab: &Lab, Bind { pod, node, .. }: &Bind) -> Result<(), String> {
    let (placed, claim) = (lab.placed(""), claim_of(lab, &pod.name));
    let csi = lab.find(Kind::CsiNode, node).ok_or("the node has no driver")?;
    let limit = csi["spec"]["drivers"][0]["allocatable"]["count"].as_u64().unwrap() as usize;
    let here = placed.iter().filter(|(_, host)| *host == node).map(|(pod, _)| claim_of(lab, pod));
    let sharers: Vec<&str> = placed.iter().filter(|(pod, _)| claim_of(lab, pod) == claim).map(|(_, it)| *it).collect();
    let volume = lab.get(CLAIM, claim)["spec"]["volumeName"].as_str().ok_or("the claim is not bound")?;
    let zone = &lab.get(VOLUME, volume)["spec"]["nodeAffinity"];
    let broken = [
        (sharers.len() == 1 && here.collect::<BTreeSet<_>>().len() > limit, "the attach limit"),
        (sharers.iter().any(|host| host != node), "one node for a disk"),
        (*zone != near(ZONE, &zone_of(lab, node))["nodeAffinity"], "the volume's zone"),
        (placed.len() > amount(&lab.get(Kind::Queue, "team")["spec"]["capability"]["cpu"]), "the queue's capability"),
        (placed.len() > amount(&lab.get(Kind::ElasticQuota, "team")["spec"]["max"]["cpu"]), "the quota's max"),
    ];
    broken.iter().find(|(is_broken, _)| *is_broken).map_or(Ok(()), |(_, rule)| Err(format!("it breaks {rule}")))
}

#[test]
fn every_bind_passes_the_limits_of_its_moment() {
    let mut binds = 0;
    for seed in 0..16 {
        let (mut lab, mut rng) = (cluster(), Rng::with_seed(seed));
        for step in 0..80 {
            // Several changes may arrive between two cycles.
            for part in 0..rng.usize(1..=2) {
                change_something(&mut lab, &mut rng, 2 * step + part);
            }
            lab.now = lab.now + std::time::Duration::from_secs(rng.u64(..4));
            for decision in lab.engine.cycle(lab.now) {
                lab.carry_out(std::slice::from_ref(&decision));
                if let Decision::Bind(bind) = &decision {
                    assert_eq!(recount(&lab, bind), Ok(()), "seed {seed}, step {step}: {} on {}", bind.pod, bind.node);
                    binds += 1;
                }
            }
        }
    }
    assert!(binds > 100, "only {binds} pods were bound");
}
