use std::collections::{BTreeMap, BTreeSet};

use basalt_testkit::group;
use fastrand::Rng;

use crate::*;

#[derive(Default)]
struct Use {
    users: u64,
    memory: u64,
    cores: u64,
}

/// Recounts every card from the stored pods, the terminating ones included.
fn recount(lab: &Lab) -> BTreeMap<String, Use> {
    let mut cards: BTreeMap<String, Use> = BTreeMap::new();
    for (name, pod) in lab.all(Kind::Pod).filter(|(_, pod)| pod["status"]["phase"] == "Running") {
        let entries: Vec<&str> = annotation(lab, name, RECORD).split([':', ';']).filter(|it| !it.is_empty()).collect();
        assert!(!entries.is_empty(), "{name} has no record");
        for entry in entries {
            let fields: Vec<&str> = entry.split(',').collect();
            assert!(fields[0].starts_with(pod["spec"]["nodeName"].as_str().unwrap()), "{name} has {entry}");
            let card = cards.entry(fields[0].into()).or_default();
            card.users += 1;
            card.memory += fields[2].parse::<u64>().unwrap();
            card.cores += fields[3].parse::<u64>().unwrap();
        }
    }
    cards
}

fn random_pod(rng: &mut Rng) -> Manifest {
    let request = |rng: &mut Rng| {
        let cores = [0, 0, 30, 50, 100][rng.usize(..5)];
        json!({NUMBER: if rng.u8(..5) == 0 { 2 } else { 1 }, MEMORY: 1000 * rng.u64(1..=12), CORES: cores})
    };
    let requests: Vec<Value> = (0..if rng.u8(..5) == 0 { 2 } else { 1 }).map(|_| request(rng)).collect();
    containers("", &requests)
}

fn pick(rng: &mut Rng, lab: &Lab, wanted: impl Fn(&Value) -> bool) -> Option<String> {
    rng.choice(lab.all(Kind::Pod).filter(|(_, pod)| wanted(pod)).map(|(name, _)| name.to_owned()).collect::<Vec<_>>())
}

#[test]
fn no_card_is_ever_overfilled_and_no_two_pods_wait_on_one_node() {
    let (mut binds, mut evictions) = (BTreeSet::new(), 0);
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let preference = ["\"\"", "binpack", "spread", "fragmentation"][seed as usize % 4];
        let arguments = format!(", deviceshare.SchedulePolicy: {preference}, deviceshare.AllocationTimeout: 1h");
        let mut lab = cluster(&arguments, [card_node("a", 1), card_node("b", 2), card_node("c", 4)]);
        lab.linger = true;
        for step in 0..80 {
            match rng.u8(..12) {
                0..=2 => {
                    let (size, priority) = (rng.u32(1..=3), rng.i32(0..4));
                    let pod = random_pod(rng).priority(priority);
                    lab.job(group(&format!("g{step}"), size).priority(priority), size as usize, pod);
                }
                3..=6 => {
                    for pod in unserved(&lab) {
                        serve(&mut lab, &pod);
                    }
                }
                7 | 8 => {
                    let terminating = pick(rng, &lab, |pod| pod["metadata"]["deletionTimestamp"].is_string());
                    if let Some(pod) = terminating.or_else(|| pick(rng, &lab, |_| true)) {
                        lab.delete(Kind::Pod, &pod);
                    }
                }
                9 => lab.restart(),
                10 => lab.reload(&policy(EVICT, &[&vgpu(&format!("{arguments}, deviceshare.ScheduleWeight: {step}"))])),
                _ => lab.advance(5),
            }
            lab.cycle();
            for (name, card) in recount(&lab) {
                assert!(card.users <= 10 && card.memory <= CARD_MIB && card.cores <= 100, "seed {seed}, card {name}");
            }
            let waiting = unserved(&lab);
            let nodes: BTreeSet<_> = waiting.iter().map(|pod| annotation(&lab, pod, "volcano.sh/vgpu-node")).collect();
            assert_eq!(nodes.len(), waiting.len(), "seed {seed}: {waiting:?}");
            binds.extend(waiting.into_iter().map(|pod| (seed, pod)));
        }
        evictions += lab.evicted.len();
    }
    assert!(binds.len() > 200 && evictions > 20, "{} binds and {evictions} evictions test too little", binds.len());
}

#[test]
fn a_pod_waits_only_if_no_card_has_room() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let mut lab = cluster(", deviceshare.SchedulePolicy: fragmentation", [card_node("a", 2), card_node("b", 3)]);
        for step in 0..40 {
            lab.add(fraction(&format!("p{step}"), 1000 * rng.u64(2..=14)));
            if let Some(pod) = pick(rng, &lab, |pod| pod["status"]["phase"] == "Running").filter(|_| rng.bool()) {
                lab.finish(&pod);
            }
            run(&mut lab);
            let cards = recount(&lab);
            let least_used = if cards.len() < 5 { 0 } else { cards.values().map(|card| card.memory).min().unwrap() };
            for (name, pod) in lab.all(Kind::Pod).filter(|(_, pod)| pod["spec"]["nodeName"].is_null()) {
                let asked = pod["spec"]["containers"][0]["resources"]["requests"][MEMORY].as_str().unwrap();
                assert!(least_used + asked.parse::<u64>().unwrap() > CARD_MIB, "seed {seed}: {name} fits");
            }
        }
    }
}
