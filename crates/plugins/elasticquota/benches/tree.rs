//! The cost of a cycle with 2,000 quotas in four levels, by how much has changed.

use std::time::{Duration, Instant};

use basalt_api::Kind;
use basalt_testkit::{Lab, PLACE, node, object, pod, policy};
use fastrand::Rng;
use serde_json::json;

/// How many quotas each level has.
const LEVELS: [usize; 4] = [10, 70, 320, 1600];
const LEAVES: usize = LEVELS[3];
const NODES: usize = 100;
const PODS_PER_LEAF: usize = 6;

fn key(name: &str) -> String {
    format!("quota.scheduling.koordinator.sh/{name}")
}

/// The leaves run pods that fill the cluster, each above its min.
fn cluster(random: &mut Rng) -> Lab {
    let mut lab = Lab::new(&policy(PLACE, &["elasticquota"]));
    let cpus = LEAVES * PODS_PER_LEAF / NODES;
    for index in 0..NODES {
        lab.add(node(&format!("n{index}")).cpu(cpus));
    }
    for (level, count) in LEVELS.into_iter().enumerate() {
        for index in 0..count {
            let min = LEAVES / count * (PODS_PER_LEAF - 2);
            let max = min * random.usize(2..5);
            let parent = level.checked_sub(1).map(|above| format!("q{above}-{}", index % LEVELS[above]));
            let quota = object(Kind::ElasticQuota, &format!("q{level}-{index}"))
                .label(&key("is-parent"), &(count != LEAVES).to_string())
                .label(&key("parent"), &parent.unwrap_or_default())
                .spec(json!({"min": {"cpu": min}, "max": {"cpu": max, "memory": format!("{max}Gi")}}));
            lab.add(quota);
        }
    }
    for index in 0..LEAVES * PODS_PER_LEAF {
        let leaf = index % LEAVES;
        let pod = pod(&format!("p{leaf}-{}", index / LEAVES)).resource("memory", "1Gi");
        lab.add(pod.label(&key("name"), &format!("q3-{leaf}")).on(&format!("n{}", index % NODES)));
    }
    lab.settle();
    lab
}

/// Prints the median time of the cycle that follows each change.
fn measure(lab: &mut Lab, what: &str, rounds: usize, mut change: impl FnMut(&mut Lab, usize)) {
    let mut round = |number| {
        change(lab, number);
        let start = Instant::now();
        let decisions = lab.engine.cycle(lab.now);
        let time = start.elapsed();
        lab.carry_out(&decisions);
        lab.settle();
        (time, decisions.len())
    };
    let mut cycles: Vec<(Duration, usize)> = (0..rounds).map(&mut round).collect();
    cycles.sort_unstable();
    let (time, writes) = cycles[rounds / 2];
    println!("| {what:<24} | {:>12.1} | {writes:>6} |", time.as_secs_f64() * 1e6);
}

fn main() {
    let random = &mut Rng::with_seed(1);
    let lab = &mut cluster(random);
    let mut leaves: Vec<usize> = (0..LEAVES).collect();
    random.shuffle(&mut leaves);
    println!("{} quotas in four levels, {} pods\n", LEVELS.iter().sum::<usize>(), LEAVES * PODS_PER_LEAF);
    println!("| {:<24} | {:>12} | {:>6} |\n|---|--:|--:|", "Change", "Cycle (µs)", "Writes");
    measure(lab, "Nothing", 1001, |_, _| {});
    measure(lab, "A pod ends in one leaf", 201, |lab, round| lab.finish(&format!("p{}-0", leaves[round])));
    measure(lab, "A pod ends in every leaf", PODS_PER_LEAF - 1, |lab, round| {
        for leaf in 0..LEAVES {
            lab.finish(&format!("p{leaf}-{}", round + 1));
        }
    });
}
