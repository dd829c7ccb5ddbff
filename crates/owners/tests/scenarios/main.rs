//! Gangs from owners, on the engine. No operator runs: each test makes the objects that one would.

mod job_sets;
mod kubernetes;
mod operators;
mod unreadable;

use basalt_api::Kind;
use basalt_testkit::{EVICT, Lab, Manifest, node, object, pod, policy};
use serde_json::{Value, json};

fn plain_policy() -> String {
    policy(EVICT, &["proportion", "network-topology"])
}

fn deriving_policy() -> String {
    plain_policy().replace("{name: gang}", "{name: gang, arguments: {deriveFromOwners: true}}")
}

fn lab() -> Lab {
    Lab::new(&deriving_policy())
}

/// Its UID is its name.
fn owner(kind: Kind, name: &str, spec: Value) -> Manifest {
    object(kind, name).spec(spec).with(json!({"metadata": {"uid": name}}))
}

fn owned_by(manifest: Manifest, kind: Kind, owner: &str) -> Manifest {
    let reference =
        json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": owner, "uid": owner, "controller": true});
    manifest.with(json!({"metadata": {"ownerReferences": [reference]}}))
}

/// Adds nodes for one pod each until more pods start, and returns how many start together.
fn next_to_start(lab: &mut Lab) -> usize {
    let before = lab.bound("");
    for _ in 0..20 {
        lab.advance(10);
        if lab.bound("") > before {
            break;
        }
        lab.add(node(&format!("n{}", lab.all(Kind::Node).count())).cpu(1));
    }
    lab.bound("") - before
}

/// Two racks of one node each. Their tier's name is `rack`.
fn racks(lab: &mut Lab, cpus: u32) {
    for name in ["r0", "r1"] {
        lab.add(node(name).cpu(cpus));
        let member = json!({"type": "Node", "selector": {"exactMatch": {"name": name}}});
        lab.add(object(Kind::HyperNode, name).spec(json!({"tier": 1, "tierName": "rack", "members": [member]})));
    }
}
