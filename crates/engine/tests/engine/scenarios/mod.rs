mod admission;
mod eviction;
mod expediting;
mod faults;
mod gangs;
mod layouts;
mod long_searches;
mod lost_work;
mod membership;
mod moves;
mod nominations;
mod policy;
mod repair;
mod reservation;
mod store;

use basalt_api::Time;
use basalt_testkit::{Lab, Manifest, node, policy};
use serde_json::json;

/// With a queue plugin, and 4-CPU nodes `n0`, `n1`, and so on.
fn cluster(actions: &str, nodes: usize) -> Lab {
    with_nodes(Lab::new(&policy(actions, &["overcommit", "proportion"])), nodes)
}

fn with_nodes(mut lab: Lab, nodes: usize) -> Lab {
    (0..nodes).for_each(|index| lab.add(node(&format!("n{index}"))));
    lab
}

#[track_caller]
fn assert_says(lab: &Lab, pod: &str, text: &str) {
    assert!(lab.why(pod).contains(text), "{pod} says {:?}, not {text:?}", lab.why(pod));
}

#[track_caller]
fn assert_evicted(lab: &Lab, pods: &[&str]) {
    let mut evicted = lab.evicted.clone();
    evicted.sort();
    assert_eq!(evicted, pods);
}

fn started_ago(lab: &Lab, seconds: i64, pod: Manifest) -> Manifest {
    pod.with(json!({"status": {"startTime": Time::from_millis(lab.now.millis() - seconds * 1000)}}))
}

fn owned_by(kind: &str, owner: &str, pod: Manifest) -> Manifest {
    let reference = json!({"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": owner, "controller": true});
    pod.with(json!({"metadata": {"ownerReferences": [reference]}}))
}
