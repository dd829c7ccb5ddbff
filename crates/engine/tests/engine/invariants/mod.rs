//! The invariants of docs/architecture.md. Each check reads the stored objects, and trusts nothing in the engine.

mod backfill;
mod churn;
mod layouts;
mod ranking;
mod sharing;
mod victims;

use basalt_api::{Kind, Pod, Settings};
use basalt_testkit::Lab;

/// Runs `case` on each seed, and names the one that fails. `SEEDS` in the environment sets how many there are.
fn for_seeds(count: u64, mut case: impl FnMut(&mut fastrand::Rng)) {
    let count = std::env::var("SEEDS").map_or(count, |text| text.parse().unwrap());
    for seed in 0..count {
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| case(&mut fastrand::Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "seed {seed} failed");
    }
}

/// So small a slice makes most searches of a small cluster long ones.
fn slicing_finely() -> Settings {
    Settings { search_slice: 2, ..Settings::default() }
}

fn pods(lab: &Lab) -> Vec<Pod> {
    lab.all(Kind::Pod).map(|(_, pod)| serde_json::from_value(pod.clone()).unwrap()).collect()
}

/// In whole CPUs.
fn cpu(pod: &Pod) -> i128 {
    pod.spec.containers[0].resources.requests["cpu"].whole()
}

fn holds_room(pod: &Pod) -> bool {
    !pod.spec.node_name.is_empty() && !pod.is_finished()
}

fn node_size(lab: &Lab, node: &str) -> i128 {
    lab.get(Kind::Node, node)["status"]["allocatable"]["cpu"].as_str().unwrap().parse().unwrap()
}

fn used_on(pods: &[Pod], node: &str) -> i128 {
    pods.iter().filter(|pod| holds_room(pod) && pod.spec.node_name == node).map(cpu).sum()
}
