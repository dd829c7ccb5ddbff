mod admission;
mod eviction;
mod expediting;
mod faults;
mod gangs;
mod membership;
mod nominations;
mod policy;
mod reservation;

use basalt_testkit::{Lab, node, policy};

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
