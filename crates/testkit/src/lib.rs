//! Object builders and a lab for tests of the engine.
//!
//! Nothing here acts by itself: a test plays the kubelet, the provisioner and the clock. The API server is the
//! simulator's. A test that names an object which never existed fails.

mod lab;
mod manifest;
mod observations;

pub use lab::Lab;
pub use manifest::{Manifest, group, node, object, pod, queue};

pub const PLACE: &str = "enqueue, allocate, backfill";
pub const EVICT: &str = "enqueue, allocate, preempt, reclaim, backfill";
pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const GPU: &str = "nvidia.com/gpu";

/// A policy with ordering, predicates and scores, but no queue plugin. Each extra is a plugin's name, or its whole
/// entry in YAML's flow style.
pub fn policy(actions: &str, extras: &[&str]) -> String {
    let entry =
        |extra: &&str| if extra.starts_with('{') { format!(", {extra}") } else { format!(", {{name: {extra}}}") };
    let extras: String = extras.iter().map(entry).collect();
    format!(
        "actions: \"{actions}\"
tiers:
- plugins: [{{name: priority}}, {{name: gang}}, {{name: conformance}}]
- plugins: [{{name: drf, enablePreemptable: false}}, {{name: predicates}}, {{name: nodeorder}}, {{name: binpack}}{extras}]
"
    )
}
