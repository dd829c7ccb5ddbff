//! Maintenance windows.

use std::time::Duration;

use basalt_api::{Decision, Kind, Time};
use basalt_nodehealth::MAINTENANCE;
use basalt_testkit::{EVICT, Lab, Manifest, node, pod, policy};
use fastrand::Rng;
use serde_json::json;

const HOUR: u64 = 3600;

fn lab() -> Lab {
    Lab::new(&policy(EVICT, &["nodehealth"]))
}

fn in_hours(lab: &Lab, hours: u64) -> Time {
    lab.now + Duration::from_secs(hours * HOUR)
}

fn window(lab: &Lab, start: u64, end: u64) -> String {
    format!("{}/{}", in_hours(lab, start), in_hours(lab, end))
}

fn lasting(name: &str, hours: u64) -> Manifest {
    pod(name).spec(json!({"activeDeadlineSeconds": hours * HOUR}))
}

#[test]
fn only_what_ends_in_time_starts_before_the_window_and_the_rest_after_it() {
    let mut lab = lab();
    lab.add(node("n1").cpu(8).annotation(MAINTENANCE, &window(&lab, 2, 6)));
    lab.add(lasting("long", 3));
    lab.add(pod("unknown"));
    lab.add(lasting("short", 2));
    lab.add(pod("short-declared").annotation("basalt.sh/expected-runtime", "90m"));
    lab.advance(2 * HOUR);
    lab.add(lasting("during", 1));
    lab.advance(4 * HOUR - 1);
    assert_eq!((lab.bound("short"), lab.bound("")), (2, 2));
    assert!(lab.why("long").contains("1 node(s) had maintenance from 2027-01-15T10:00:00Z to"), "{}", lab.why("long"));
    assert_eq!(lab.sample("basalt_node_closed", &[("node", "n1"), ("reason", "maintenance")]), Some(1.0));
    lab.advance(1);
    assert_eq!(lab.bound(""), 5);
}

#[test]
fn a_short_pod_is_not_judged_by_the_long_one_before_it() {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(pod("running").cpu(4).on("n1"));
    lab.add(lasting("long", 3));
    lab.add(lasting("short", 1));
    lab.settle();
    lab.add(node("n1").annotation(MAINTENANCE, &window(&lab, 2, 6)));
    lab.finish("running");
    lab.settle();
    assert_eq!((lab.bound("long"), lab.bound("short")), (0, 1));
}

#[test]
fn nobody_is_evicted_for_a_pod_that_would_run_into_the_window() {
    let mut lab = lab();
    lab.add(node("n1").annotation(MAINTENANCE, &window(&lab, 2, 6)));
    lab.add(pod("low").cpu(4).priority(1).on("n1"));
    lab.add(lasting("long", 3).priority(100));
    lab.advance(10);
    assert!(lab.evicted.is_empty());
    lab.add(lasting("short", 1).priority(100));
    lab.advance(10);
    assert_eq!((lab.evicted.len(), lab.bound("short"), lab.bound("long")), (1, 1, 0));
}

#[test]
fn a_bad_value_is_named_and_keeps_the_node_shut() {
    let values = [
        ("tomorrow", "START/END"),
        ("", "START/END"),
        ("2030-01-01/2030-01-02", "is not a time"),
        ("2030-01-02T00:00:00Z/2030-01-01T00:00:00Z", "its end is not after its start"),
    ];
    for (value, words) in values {
        let mut lab = lab();
        lab.add(node("n1").annotation(MAINTENANCE, value));
        lab.add(lasting("p", 1));
        lab.advance(5);
        assert!(lab.why("p").contains("an unreadable basalt.sh/maintenance annotation"), "{}", lab.why("p"));
        assert!(matches!(lab.warnings("n1")[..], [only] if only.contains(words) && only.contains(value)), "{value}");
        lab.add(node("n1").annotation(MAINTENANCE, " 2030-01-01T01:00:00+01:00 / 2030-01-02T00:00:00Z\n"));
        lab.settle();
        assert_eq!(lab.bound("p"), 1);
    }
}

#[test]
fn no_bind_runs_into_a_window_and_no_pod_that_could_start_sleeps() {
    let mut binds = 0;
    for seed in 0..12 {
        let (mut lab, mut rng) = (lab(), Rng::with_seed(seed));
        let mut windows: [Vec<(Time, Time)>; 3] = Default::default();
        for step in 0..50 {
            let (index, hours) = (rng.usize(..3), rng.u64(1..5));
            match rng.usize(..8) {
                0 | 1 => {
                    let starts = (0..rng.usize(..3)).map(|_| rng.u64(..6));
                    windows[index] = starts.map(|at| (in_hours(&lab, at), in_hours(&lab, at + hours))).collect();
                    let text: Vec<String> =
                        windows[index].iter().map(|(start, end)| format!("{start}/{end}")).collect();
                    let value = (!text.is_empty()).then(|| text.join(", "));
                    lab.add(
                        node(&format!("n{index}")).with(json!({"metadata": {"annotations": {MAINTENANCE: value}}})),
                    );
                }
                2 => lab.now = in_hours(&lab, 1),
                3 => {
                    let running = lab.all(Kind::Pod).filter(|(_, pod)| pod["spec"]["nodeName"].is_string());
                    for name in running.map(|(name, _)| name.to_owned()).collect::<Vec<_>>() {
                        lab.delete(Kind::Pod, &name);
                    }
                }
                _ => lab.add(lasting(&format!("p{step}"), hours).cpu(2)),
            }
            let seen = lab.decisions.len();
            lab.settle();
            for decision in &lab.decisions[seen..] {
                let Decision::Bind(bind) = decision else { continue };
                let seconds = lab.get(Kind::Pod, &bind.pod.name)["spec"]["activeDeadlineSeconds"].as_u64().unwrap();
                let end = lab.now + Duration::from_secs(seconds);
                let own = &windows[bind.node[1..].parse::<usize>().unwrap()];
                assert!(own.iter().all(|it| end <= it.0 || it.1 <= lab.now), "seed {seed}, step {step}");
                binds += 1;
            }
            let owed = lab.fresh_engine().cycle(lab.now);
            assert!(!owed.iter().any(|it| matches!(it, Decision::Bind(_))), "seed {seed}, step {step}");
        }
    }
    assert!(binds > 100, "only {binds} pods were bound");
}
