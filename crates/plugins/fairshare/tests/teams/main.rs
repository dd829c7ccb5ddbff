//! The queue annotations and fair share, on the engine.

mod budgets;
mod limits;
mod order;
mod store;

use basalt_api::{Kind, Settings};
use basalt_testkit::*;
use serde_json::json;

const HOUR: u64 = 3600;

/// With one node of 4 CPUs, and a store in the namespace `default`.
fn cluster(actions: &str, plugins: &[&str]) -> Lab {
    let settings = Settings { state_namespace: Some("default".into()), ..Settings::default() };
    let mut lab = Lab::with_settings(&policy(actions, plugins), settings);
    lab.add(node("n0"));
    lab
}

fn child(name: &str, parent: &str) -> Manifest {
    queue(name).spec(json!({"parent": parent}))
}

fn annotate(lab: &mut Lab, queue: &str, key: &str, value: Option<&str>) {
    lab.patch(Kind::Queue, queue, json!({"metadata": {"annotations": {key: value}}}));
    lab.advance(2);
}

fn running(lab: &Lab) -> Vec<&str> {
    lab.placed("").into_keys().collect()
}

#[track_caller]
fn assert_held(lab: &Lab, pod: &str, text: &str) {
    assert!(lab.why(pod).contains(text), "{pod} says {:?}, not {text:?}", lab.why(pod));
    assert_eq!(lab.reason(pod), "WaitingForQuota");
}
