use std::collections::BTreeMap;

use basalt_api::{Decision, Kind, Sample};
use basalt_testkit::{EVICT, Lab, Manifest, PLACE, group, node, pod};
use fastrand::Rng;
use serde_json::json;

use crate::{below, cluster, copies, key, member, not_lending, parent, protected, quota};

/// The names of the siblings below each parent.
const FAMILIES: [(&str, &[&str]); 3] = [("", &["p", "a", "b"]), ("p", &["q", "c"]), ("q", &["d", "e"])];
const LEAVES: [&str; 5] = ["a", "b", "c", "d", "e"];

fn random_quota(random: &mut Rng, above: &str, name: &str) -> Manifest {
    let min = random.u32(0..6);
    let quota = below(above, quota(name, min, min + random.u32(0..10)));
    let quota = if random.u32(..5) == 0 { not_lending(quota) } else { quota };
    if LEAVES.contains(&name) { quota } else { parent(quota) }
}

/// Changes pods, quotas and nodes at random, and calls `check` with the total whenever the engine has settled.
fn churn(actions: &str, arguments: &str, seed: u64, check: impl Fn(&mut Lab, u64)) {
    let random = &mut Rng::with_seed(seed);
    let (mut lab, mut total) = (cluster(actions, arguments, 8), 8);
    lab.recreate = true;
    let all: Vec<_> = FAMILIES.iter().flat_map(|(above, names)| names.iter().map(|name| (*above, *name))).collect();
    for (above, name) in &all {
        lab.add(random_quota(random, above, name));
    }
    for step in 0..16 {
        let (leaf, name) = (LEAVES[random.usize(..5)], format!("s{step}"));
        match random.u32(..10) {
            0 | 1 => {
                let (above, name) = all[random.usize(..all.len())];
                lab.add(random_quota(random, above, name));
            }
            2 => {
                lab.add(node(&name));
                total += 4;
            }
            3 | 4 => {
                let placed: Vec<String> = lab.placed("").into_keys().map(str::to_owned).collect();
                if let Some(pod) = random.choice(placed) {
                    lab.finish(&pod);
                }
            }
            5 => lab.add(protected(leaf).named(&name).cpu(random.u32(1..3))),
            6 => lab.job(group(&name, 2), 3, member(leaf)),
            _ => copies(
                &mut lab,
                random.u32(1..5),
                member(leaf).named(&name).cpu(random.u32(1..3)).priority(random.i32(0..3)),
            ),
        }
        lab.settle();
        check(&mut lab, total * 1000);
    }
}

/// By quota and field.
fn figures(samples: Vec<Sample>) -> BTreeMap<(String, String), u64> {
    let ours = samples.into_iter().filter(|sample| sample.name == "scheduler_elastic_quota_status");
    let label = |sample: &Sample, key| sample.labels.iter().find(|label| label.0 == key).unwrap().1.clone();
    ours.map(|sample| ((label(&sample, "name"), label(&sample, "field")), sample.value as u64)).collect()
}

#[test]
fn runtimes_stay_within_the_total_and_max_and_cover_the_scaled_min() {
    for seed in 0..24 {
        churn(PLACE, "", seed, |lab, total| {
            let figures = figures(lab.engine.samples());
            let of = |name: &str, field: &str| figures[&(name.to_owned(), field.to_owned())];
            for (above, names) in FAMILIES {
                let pool = if above.is_empty() { total } else { of(above, "runtime") };
                let sum = |field| names.iter().map(|name| of(name, field)).sum::<u64>();
                let demands: u64 = names.iter().map(|name| of(name, "request").min(of(name, "max"))).sum();
                assert!(sum("runtime") <= pool.min(demands), "seed {seed}");
                for name in names {
                    let scaled = if pool < sum("min") { of(name, "min") * pool / sum("min") } else { of(name, "min") };
                    assert!(of(name, "runtime") <= of(name, "max"), "seed {seed}");
                    assert!(
                        of(name, "runtime") >= scaled.min(of(name, "used")).min(of(name, "request")),
                        "seed {seed}"
                    );
                }
            }
        });
    }
}

#[test]
fn a_fresh_engine_finds_the_same_figures_and_nothing_more_to_place() {
    for seed in 0..24 {
        churn(PLACE, "", seed, |lab, _| {
            let mut fresh = lab.fresh_engine();
            let decisions = fresh.cycle(lab.now);
            assert_eq!(decisions.iter().find(|decision| matches!(decision, Decision::Bind(_))), None, "seed {seed}");
            assert_eq!(figures(fresh.samples()), figures(lab.engine.samples()), "seed {seed}");
        });
    }
}

#[test]
fn revoking_and_reclaim_settle_with_every_quota_within_its_max() {
    for seed in 0..40 {
        let actions = if seed % 4 == 0 { PLACE } else { EVICT };
        churn(actions, "monitorAllQuotas: true, delayEvictTime: 2s", seed, |lab, _| {
            lab.advance(20);
            let evicted = lab.evicted.len();
            lab.advance(20);
            assert_eq!(lab.evicted.len(), evicted, "seed {seed}");
            let figures = figures(lab.engine.samples());
            for name in FAMILIES.iter().flat_map(|(_, names)| names.iter().copied()) {
                let of = |field: &str| figures[&(name.to_owned(), field.to_owned())];
                assert!(of("used") <= of("max").max(of("non-preemptible-used")), "seed {seed}: {name}");
            }
        });
    }
}

#[test]
fn after_any_edits_of_the_tree_a_fresh_engine_sees_the_same_quotas() {
    const NAMES: [&str; 6] = ["a", "b", "c", "p", "q", ""];
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let mut lab = cluster(PLACE, "", 10);
        for step in 0..30 {
            let (name, namespace) = (NAMES[random.usize(..5)], ["x", "y"][random.usize(..2)]);
            match random.u32(..7) {
                0 if lab.find(Kind::ElasticQuota, name).is_some() => lab.delete(Kind::ElasticQuota, name),
                0 | 1 => copies(&mut lab, 2, member(name).named(&format!("s{step}"))),
                2 => lab.add(pod(&format!("s{step}")).namespace(namespace)),
                _ => {
                    let above = NAMES[random.usize(3..8).min(5)];
                    let listed = if random.bool() { json!([namespace]) } else { json!([]) };
                    lab.add(random_quota(random, above, name).annotation(&key("namespaces"), &listed.to_string()));
                }
            }
            if random.bool() {
                lab.advance(2);
                let mut fresh = lab.fresh_engine();
                let binds = fresh.cycle(lab.now).iter().filter(|it| matches!(it, Decision::Bind(_))).count();
                assert_eq!((binds, fresh.views().quotas), (0, lab.engine.views().quotas), "seed {seed}, step {step}");
            }
        }
    }
}
