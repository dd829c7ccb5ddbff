mod affinity;
mod nodes;
mod random;
mod reference;
mod spread;

use basalt_testkit::{Lab, Manifest, ZONE, node, policy};
use serde_json::{Value, json};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// A node named `a1` is in zone `a`.
fn zoned(actions: &str, nodes: &[&str]) -> Lab {
    let mut lab = Lab::new(&policy(actions, &[]));
    nodes.iter().for_each(|name| lab.add(node(name).label(ZONE, &name[..1])));
    lab
}

fn term(app: &str, key: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}})
}

fn only_on(pod: Manifest, key: &str, value: &str) -> Manifest {
    pod.spec(json!({"nodeSelector": {key: value}}))
}

#[track_caller]
fn assert_waits(lab: &mut Lab, pod: &str, because: &str) {
    lab.settle();
    assert_eq!(lab.node_of(pod), None);
    assert!(lab.why(pod).contains(because), "{}", lab.why(pod));
}

#[track_caller]
fn assert_runs(lab: &mut Lab, pod: &str, on: &str) {
    lab.settle();
    assert!(lab.node_of(pod).is_some_and(|node| node.starts_with(on)), "{:?}: {}", lab.node_of(pod), lab.why(pod));
}
