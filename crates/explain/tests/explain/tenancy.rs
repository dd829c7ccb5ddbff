//! What an administrator sets on queues and nodes, and what the scheduler remembers.

use std::time::Duration;

use basalt_api::{Kind, ObjectRef, Time};
use basalt_engine::{DEFAULT_POLICY, Engine, Settings};
use basalt_explain::{Answer, PastUse, Situation};
use basalt_fake_cluster::FakeCluster;
use serde_json::{Value, json};

use crate::support::*;

const WATCHFUL: &str =
    "{actions: allocate, tiers: [{plugins: [{name: predicates}, {name: runtimes}, {name: nodehealth}]}]}";
const HOUR: Duration = Duration::from_hours(1);

fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

fn in_queue(pod: Value) -> Value {
    annotated(pod, "scheduling.volcano.sh/queue-name", "q")
}

fn queue_with(key: &str, value: &str) -> Value {
    annotated(object(Kind::Queue, "q", json!({})), key, value)
}

/// A scheduler that stores its state.
fn running(objects: &[Value], policy: &str, since: Time) -> FakeCluster {
    let situation = situation(objects, policy);
    let settings = Settings { state_namespace: Some("system".into()), ..situation.settings };
    let engine = Engine::new(&situation.policy.parse().unwrap(), settings).unwrap();
    let mut cluster = FakeCluster::new(engine, situation.objects, since);
    cluster.settle().unwrap();
    cluster
}

fn run_until(cluster: &mut FakeCluster, time: Time) {
    cluster.advance(time);
    cluster.settle().unwrap();
}

/// The cluster as a command would read it, with more objects.
fn saved(cluster: &FakeCluster, more: &[Value], policy: &str) -> Situation {
    let mut situation = situation(more, policy);
    situation.objects.extend(cluster.objects().cloned());
    situation
}

fn first_cure(answer: &Answer) -> String {
    cures(answer).first().cloned().unwrap_or_else(|| panic!("{answer}"))
}

#[test]
fn each_limit_on_a_queue_is_named_with_its_cure() {
    let cases = [
        ("basalt.sh/namespaces", "ml", "add default to the basalt.sh/namespaces of queue q"),
        ("basalt.sh/max-running-jobs", "1", "raise the basalt.sh/max-running-jobs of queue q from 1 to 2"),
        ("basalt.sh/max-running-jobs", "many", "remove the basalt.sh/max-running-jobs of queue q"),
        ("basalt.sh/max-runtime", "long", "remove the basalt.sh/max-runtime of queue q"),
    ];
    for (key, value, cure) in cases {
        let pods = [pod("old", 1, on("n1")), pod("p", 1, json!({}))].map(in_queue);
        let answer = ask(&[&[node("n1", 2), queue_with(key, value)], &pods[..]].concat(), "pod/p");
        assert!(answer.blockers[0].message.contains(key), "{answer}");
        assert_eq!(first_cure(&answer), cure);
    }
}

#[test]
fn a_victims_min_runtime_gives_the_start_and_a_cure() {
    let old = with(pod("old", 1, on("n1")), json!({"status": {"phase": "Running", "startTime": NOW - HOUR}}));
    let pods = [old, pod("p", 1, json!({"priority": 9}))].map(in_queue);
    let answer = ask(&[&[node("n1", 1), queue_with("basalt.sh/min-runtime", "3h")], &pods[..]].concat(), "pod/p");
    assert_eq!(answer.expected_start, Some(NOW + HOUR * 2), "{answer}");
    assert_eq!(first_cure(&answer), "remove the basalt.sh/min-runtime of queue q");
}

#[test]
fn a_spent_budget_is_reported_and_can_be_raised() {
    let objects =
        [node("n1", 4), queue_with("basalt.sh/budget", "nvidia.com/gpu=15h"), in_queue(pod("old", 2, json!({})))];
    let mut cluster = running(&objects, DEFAULT_POLICY, NOW - HOUR * 10);
    run_until(&mut cluster, NOW);
    let situation = saved(&cluster, &[in_queue(pod("p", 1, json!({})))], DEFAULT_POLICY);

    let report = PastUse::of(&situation).unwrap().unwrap().report(NOW - HOUR * 24, None).unwrap();
    let gpus = report.items.iter().find(|item| item.resource == GPU).unwrap();
    assert_eq!((&*gpus.queue, &*gpus.namespace, gpus.seconds), ("q", "default", 20.0 * 3600.0));
    assert_eq!(report.budgets[0].left_seconds(), 0.0);

    let answer = ask_in(&situation, "default", "pod/p").unwrap();
    assert_eq!(first_cure(&answer), "raise the basalt.sh/budget of queue q to nvidia.com/gpu=23h");
}

#[test]
fn a_maintenance_window_gives_the_start_and_a_cure() {
    let window = format!("{}/{}", NOW - HOUR, NOW + HOUR * 5);
    let objects = [annotated(node("n1", 1), "basalt.sh/maintenance", &window), pod("p", 1, json!({}))];
    let answer = ask_in(&situation(&objects, WATCHFUL), "default", "pod/p").unwrap();
    assert_eq!(answer.expected_start, Some(NOW + HOUR * 5), "{answer}");
    assert_eq!(first_cure(&answer), "end the maintenance window of n1");
}

#[test]
fn a_start_that_rests_on_learnt_run_times_is_called_a_prediction() {
    const RUNS: u32 = 8;
    let mut cluster = running(&[node("n1", 1)], WATCHFUL, NOW - HOUR * RUNS);
    for run in 0..=RUNS {
        let name = format!("nightly-{run}");
        cluster.apply_all(situation(&[pod(&name, 1, json!({}))], DEFAULT_POLICY).objects);
        cluster.settle().unwrap();
        if run < RUNS {
            let end = cluster.now() + HOUR;
            run_until(&mut cluster, end);
            cluster.finish(&ObjectRef::named(Kind::Pod, "default", name));
            cluster.settle().unwrap();
        }
    }
    let answer = ask_in(&saved(&cluster, &[pod("p", 1, json!({}))], WATCHFUL), "default", "pod/p").unwrap();
    assert!(answer.predicted && answer.to_string().contains("a prediction"), "{answer}");
    assert!((NOW + HOUR / 2..NOW + HOUR * 2).contains(&answer.expected_start.unwrap()), "{answer}");
}
