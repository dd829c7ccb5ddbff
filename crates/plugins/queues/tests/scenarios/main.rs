//! The queue plugins on the engine.

mod admission;
mod drf;
mod fields;
mod gate;
mod hierarchy;
mod limits;
mod properties;
mod protection;
mod reclaim;
mod reports;
mod shares;

use basalt_testkit::{Lab, Manifest, group, node, pod, policy, queue};
use serde_json::{Value, json};

const NESTED: &str = "{name: capacity, enableHierarchy: true}";
const EVERY_FIELD: &str = "{name: capacity, enableHierarchy: true, arguments: {shareByWeight: true}}";
const SHARING: [&str; 4] = ["proportion", "capacity", NESTED, EVERY_FIELD];

/// With one node, `n1`.
fn cluster(actions: &str, plugins: &[&str], cpus: u32) -> Lab {
    let mut lab = Lab::new(&policy(actions, plugins));
    lab.add(node("n1").cpu(cpus));
    lab
}

fn cpu(amount: impl ToString) -> Value {
    json!({"cpu": amount.to_string()})
}

fn deserving(name: &str, cpus: u32) -> Manifest {
    queue(name).spec(json!({"deserved": cpu(cpus)}))
}

fn capped(name: &str, cpus: u32) -> Manifest {
    queue(name).spec(json!({"capability": cpu(cpus)}))
}

fn guarantee(cpus: impl ToString) -> Value {
    json!({"guarantee": {"resource": cpu(cpus)}})
}

fn below(parent: &str) -> Value {
    json!({"parent": parent})
}

/// A job with a minimum of one and pods of one CPU, named after its queue.
fn submit(lab: &mut Lab, queue: &str, pods: usize) {
    lab.job(group(queue, 1).queue(queue), pods, pod(""));
}

/// The same, already running on `n1`.
fn run(lab: &mut Lab, queue: &str, pods: usize) {
    lab.job(group(queue, 1).queue(queue), pods, pod("").on("n1"));
}

fn bound<const N: usize>(lab: &mut Lab, prefixes: [&str; N]) -> [usize; N] {
    lab.advance(5);
    prefixes.map(|prefix| lab.bound(prefix))
}
