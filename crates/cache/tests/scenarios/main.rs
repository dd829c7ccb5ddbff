//! The cache on the engine.

mod doubts;
mod life;
mod minimums;
mod neighbours;
mod orders;
mod queue_status;
mod standing;

use basalt_api::Kind;
use basalt_testkit::{EVICT, Lab, Manifest, node, object, pod, policy};
use serde_json::json;

const MINIMUM: &str = "scheduling.volcano.sh/group-min-member";
const QUEUE: &str = "scheduling.volcano.sh/queue-name";

/// With one node, `n0`.
fn cluster(cpus: u32) -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &["overcommit", "proportion"]));
    lab.add(node("n0").cpu(cpus));
    lab
}

/// Its UID is its name.
fn owner(kind: Kind, name: &str) -> Manifest {
    object(kind, name).with(json!({"metadata": {"uid": name}}))
}

/// The pod `<owner>-<index>`.
fn owned(kind: Kind, owner: &str, index: usize) -> Manifest {
    let reference =
        json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": owner, "uid": owner, "controller": true});
    pod(&format!("{owner}-{index}")).with(json!({"metadata": {"ownerReferences": [reference]}}))
}

fn fail(lab: &mut Lab, pod: &str) {
    lab.patch(Kind::Pod, pod, json!({"status": {"phase": "Failed"}}));
}

#[track_caller]
fn assert_says(lab: &Lab, pod: &str, text: &str) {
    assert!(lab.why(pod).contains(text), "{pod} says {:?}, not {text:?}", lab.why(pod));
}

#[track_caller]
fn assert_warns(lab: &Lab, object: &str, text: &str) {
    let warnings = lab.warnings(object);
    assert_eq!(warnings.iter().filter(|warning| warning.contains(text)).count(), 1, "{warnings:?}");
}
