//! Seeded random histories of nodes, classes, claims, volumes, attachments and pods.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Decision, Kind, Sample};
use basalt_engine::Engine;
use basalt_storage_fixtures::*;
use basalt_testkit::{HOST, Lab, Manifest, ZONE, node, pod};
use fastrand::Rng;
use serde_json::json;

const NODES: [&str; 3] = ["n1", "n2", "n3"];
const DISKS: [&str; 5] = ["v", "w", "x", "y", "z"];
const ZONES: [&str; 2] = ["a", "b"];

fn any(rng: &mut Rng, names: &[&'static str]) -> &'static str {
    names[rng.usize(..names.len())]
}

fn any_object(rng: &mut Rng) -> Manifest {
    let (host, disk, zone) = (any(rng, &NODES), any(rng, &DISKS), any(rng, &ZONES));
    let volume = if rng.bool() { bound_volume(disk) } else { volume(&format!("pv-{disk}")) };
    let worker = pod(&format!("p{}", rng.usize(..8))).claim(disk);
    match rng.usize(..22) {
        0..2 => node(host).label(ZONE, zone),
        2..4 => csi_node(host, &[(DRIVER, Some(rng.u32(..3)))]),
        4 => class("fast").with(allowing(zone)),
        5 => static_class("local"),
        6..9 => bound_claim(disk),
        9 => bound_claim(disk).spec(json!({"storageClassName": "fast", "accessModes": ["ReadWriteOncePod"]})),
        10..12 => claim(disk, any(rng, &["fast", "local"])),
        12 => volume,
        13 => volume.label(ZONE, zone),
        14 => volume.spec(near(HOST, host)),
        15 => local(&format!("local-{}", rng.usize(..3)), host, "1Gi"),
        16 => attachment(disk, host),
        17 => worker.on(host),
        18 => worker.claim(any(rng, &DISKS)),
        _ => worker,
    }
}

fn change_something(lab: &mut Lab, rng: &mut Rng) {
    let object = any_object(rng);
    match lab.find(object.kind, object.name()) {
        Some(_) if rng.usize(..4) == 0 => lab.delete(object.kind, object.name()),
        _ => lab.add(object),
    }
}

fn books(engine: &Engine) -> Vec<Sample> {
    engine.samples().into_iter().filter(|sample| sample.name.contains("attach")).collect()
}

/// The slots taken on each node that exists, counted from the stored objects. A volume's handle is its name.
fn recount(lab: &Lab) -> BTreeMap<&str, BTreeSet<String>> {
    let is_csi = |volume: &str| lab.find(VOLUME, volume).map(|volume| !volume["spec"]["csi"].is_null());
    let disk_of = |name: &str| {
        let spec = &lab.find(CLAIM, name)?["spec"];
        let by_class = spec["storageClassName"] == "fast" && lab.find(Kind::StorageClass, "fast").is_some();
        match spec["volumeName"].as_str() {
            Some(volume) => is_csi(volume).unwrap_or(by_class).then(|| volume.to_owned()),
            None => by_class.then(|| format!("claim-{name}")),
        }
    };
    let on = |node: &str| {
        let here = |kind| lab.all(kind).map(|(_, object)| &object["spec"]).filter(|spec| spec["nodeName"] == node);
        let volumes = here(Kind::Pod).flat_map(|spec| spec["volumes"].as_array().unwrap());
        let mounted = volumes.filter_map(|volume| disk_of(volume["persistentVolumeClaim"]["claimName"].as_str()?));
        let attached = here(Kind::VolumeAttachment).filter_map(|spec| spec["source"]["persistentVolumeName"].as_str());
        mounted.chain(attached.map(str::to_owned)).collect()
    };
    lab.all(Kind::Node).map(|(node, _)| (node, on(node))).collect()
}

#[test]
fn any_order_of_events_gives_the_books_of_a_recount() {
    let mut counted = 0;
    for seed in 0..16 {
        let (mut lab, mut rng) = (lab(), Rng::with_seed(seed));
        for step in 0..80 {
            change_something(&mut lab, &mut rng);
            // Pods that wait for provisioning hold slots that no object shows.
            let pending = lab.all(Kind::Pod).filter(|(_, pod)| pod["spec"]["nodeName"].is_null());
            for name in pending.map(|(name, _)| name.to_owned()).collect::<Vec<_>>() {
                lab.patch(Kind::Pod, &name, json!({"spec": {"nodeName": any(&mut rng, &NODES)}}));
            }
            if step % 4 == 3 {
                lab.settle();
                let mut fresh = lab.fresh_engine();
                fresh.cycle(lab.now);
                assert_eq!(books(&lab.engine), books(&fresh), "seed {seed}, step {step}");
                let taken: usize = recount(&lab).values().map(BTreeSet::len).sum();
                assert_eq!((lab.slots("used") + lab.slots("detaching")) as usize, taken, "seed {seed}, step {step}");
                counted += taken;
            }
        }
    }
    assert!(counted > 200, "only {counted} slots were counted");
}

#[test]
fn no_pod_sleeps_that_a_fresh_engine_would_place_and_none_passes_a_limit() {
    let mut binds = 0;
    for seed in 0..16 {
        let (mut lab, mut rng) = (lab(), Rng::with_seed(seed));
        // A fresh engine knows of the driver only if some node lists it.
        lab.add(node("cordoned").spec(json!({"unschedulable": true})));
        lab.add(csi_node("cordoned", &[(DRIVER, None)]));
        for step in 0..100 {
            change_something(&mut lab, &mut rng);
            let before: BTreeMap<_, _> =
                recount(&lab).into_iter().map(|(node, disks)| (node.to_owned(), disks.len())).collect();
            lab.settle();
            while serve_claims(&mut lab) {
                lab.settle();
            }
            for (node, disks) in recount(&lab) {
                let limit = lab
                    .find(Kind::CsiNode, node)
                    .and_then(|csi| csi["spec"]["drivers"][0]["allocatable"]["count"].as_u64());
                let most = limit.map_or(usize::MAX, |limit| before[node].max(limit as usize));
                assert!(disks.len() <= most, "seed {seed}, step {step}: {node} has {disks:?}");
            }
            let owed = lab.fresh_engine().cycle(lab.now);
            let bind = owed.iter().find(|decision| matches!(decision, Decision::Bind(_)));
            assert_eq!((bind, writes(&owed).first()), (None, None), "seed {seed}, step {step}");
        }
        binds += lab.decisions.iter().filter(|decision| matches!(decision, Decision::Bind(_))).count();
    }
    assert!(binds > 40, "only {binds} pods were bound");
}
