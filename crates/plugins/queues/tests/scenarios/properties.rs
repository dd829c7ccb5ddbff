use basalt_api::{Decision, Kind};
use basalt_testkit::{EVICT, Lab, Manifest, PLACE, group, node, pod, policy, queue};
use fastrand::Rng;
use serde_json::json;

use crate::{EVERY_FIELD, SHARING, below, cpu, guarantee};

const QUEUES: [&str; 3] = ["a", "b", "c"];

fn random_queue(random: &mut Rng, name: &str) -> Manifest {
    let capability = random.bool().then(|| cpu(random.u32(2..10)));
    let deserved = random.bool().then(|| cpu(random.u32(0..6)));
    let spec = json!({"weight": random.u32(1..4), "deserved": deserved, "capability": capability});
    queue(name)
        .spec(spec)
        .spec(guarantee(random.u32(0..8).saturating_sub(4)))
        .spec(below(["root", "team"][random.usize(..2)]))
}

/// Changes jobs, queues and nodes at random, and calls `check` whenever the engine has settled.
fn churn(actions: &str, seed: u64, check: impl Fn(&mut Lab)) {
    let random = &mut Rng::with_seed(seed);
    let mut lab = Lab::new(&policy(actions, &["overcommit", SHARING[seed as usize % 4]]));
    lab.recreate = true;
    lab.add(node("n").cpu(6).gpu(3));
    lab.add(queue("team").spec(json!({"capability": cpu(random.u32(4..12))})));
    for name in QUEUES {
        lab.add(random_queue(random, name));
    }
    for step in 0..16 {
        let name = QUEUES[random.usize(..3)];
        match random.u32(..8) {
            0 => lab.add(random_queue(random, name)),
            1 => lab.add(node(&format!("n{step}")).cpu(random.u32(1..5))),
            2 | 3 => {
                let placed: Vec<String> = lab.placed("").into_keys().map(str::to_owned).collect();
                if let Some(pod) = random.choice(placed) {
                    lab.finish(&pod);
                }
            }
            _ => {
                let (size, cpus) = (random.u32(1..5), random.u32(1..4));
                let least = random.u32(1..=size);
                let job = group(&format!("{name}{step}"), least).queue(name);
                let job = if random.bool() { job.cpu(least * cpus) } else { job };
                lab.job(job, size as usize, pod("").cpu(cpus).gpu(random.u32(..3) / 2));
            }
        }
        lab.settle();
        check(&mut lab);
    }
}

#[test]
fn no_wake_up_is_lost() {
    for seed in 0..40 {
        churn(PLACE, seed, |lab| {
            let decisions = lab.fresh_engine().cycle(lab.now);
            let bind = decisions.iter().find(|decision| matches!(decision, Decision::Bind(_)));
            assert_eq!(bind, None, "seed {seed}");
        });
    }
}

#[test]
fn under_constant_demand_evictions_stop() {
    for seed in 0..40 {
        churn(EVICT, seed, |lab| {
            lab.advance(20);
            let evicted = lab.evicted.len();
            lab.advance(20);
            assert_eq!(lab.evicted.len(), evicted, "seed {seed}");
        });
    }
}

#[test]
fn after_any_edits_of_the_tree_a_fresh_engine_sees_the_same_queues() {
    const NAMES: [&str; 5] = ["a", "b", "c", "d", "root"];
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let mut lab = Lab::new(&policy(PLACE, &[EVERY_FIELD]));
        lab.add(node("n").cpu(12));
        for step in 0..30 {
            let name = NAMES[random.usize(..4)];
            match random.u32(..5) {
                0 if lab.find(Kind::Queue, name).is_some() => lab.delete(Kind::Queue, name),
                0 | 1 => lab.job(group(&format!("j{step}"), 1).queue(name), 2, pod("")),
                _ => lab.add(random_queue(random, name).spec(below(NAMES[random.usize(..8).min(4)]))),
            }
            if random.bool() {
                lab.advance(2);
                let mut fresh = lab.fresh_engine();
                let binds = fresh.cycle(lab.now).iter().filter(|it| matches!(it, Decision::Bind(_))).count();
                assert_eq!((binds, fresh.views().queues), (0, lab.engine.views().queues), "seed {seed}, step {step}");
            }
        }
    }
}
