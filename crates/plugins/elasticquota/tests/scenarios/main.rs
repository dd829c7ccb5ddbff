//! Elastic quotas on the engine.

mod admission;
mod eviction;
mod objects;
mod pools;
mod promises;
mod properties;
mod reports;
mod revoking;
mod runtime;

use basalt_api::Kind;
use basalt_testkit::{Lab, Manifest, node, object, pod, policy};
use serde_json::json;

fn key(name: &str) -> String {
    format!("quota.scheduling.koordinator.sh/{name}")
}

fn plugin(arguments: &str) -> String {
    format!("{{name: elasticquota, arguments: {{{arguments}}}}}")
}

/// With one node, `n1`.
fn cluster(actions: &str, arguments: &str, cpus: u32) -> Lab {
    let mut lab = Lab::new(&policy(actions, &[&plugin(arguments)]));
    lab.add(node("n1").cpu(cpus));
    lab
}

fn quota_of(resource: &str, name: &str, min: u32, max: u32) -> Manifest {
    object(Kind::ElasticQuota, name).spec(json!({"min": {resource: min}, "max": {resource: max}}))
}

fn quota(name: &str, min: u32, max: u32) -> Manifest {
    quota_of("cpu", name, min, max)
}

fn parent(quota: Manifest) -> Manifest {
    quota.label(&key("is-parent"), "true")
}

fn below(parent: &str, quota: Manifest) -> Manifest {
    quota.label(&key("parent"), parent)
}

fn not_lending(quota: Manifest) -> Manifest {
    quota.label(&key("allow-lent-resource"), "false")
}

/// A pod of one CPU, named after its quota.
fn member(quota: &str) -> Manifest {
    pod(quota).label(&key("name"), quota)
}

fn protected(quota: &str) -> Manifest {
    member(quota).label(&key("preemptible"), "false")
}

/// Adds `<name>-0`, `<name>-1`, and so on.
fn copies(lab: &mut Lab, count: u32, pod: Manifest) {
    for index in 0..count {
        lab.add(pod.clone().named(&format!("{}-{index}", pod.name())));
    }
}

fn bound<const N: usize>(lab: &mut Lab, prefixes: [&str; N]) -> [usize; N] {
    lab.advance(5);
    prefixes.map(|prefix| lab.bound(prefix))
}

fn evicted(lab: &Lab) -> Vec<&str> {
    let mut names: Vec<&str> = lab.evicted.iter().map(String::as_str).collect();
    names.sort_unstable();
    names
}

fn figure(lab: &Lab, quota: &str, field: &str) -> u64 {
    lab.sample("scheduler_elastic_quota_status", &[("name", quota), ("field", field)]).unwrap() as u64
}
