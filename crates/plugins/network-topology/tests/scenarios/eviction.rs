//! Clearing room inside one domain.

use basalt_testkit::{EVICT, Lab, group, pod, policy, queue};
use serde_json::json;

use crate::{confined, fabric, spread, within};

fn full_racks(priorities: &[[i32; 2]]) -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &["network-topology"]));
    fabric(&mut lab, &[&vec![2; priorities.len()]]);
    for (rack, pair) in priorities.iter().enumerate() {
        for (index, priority) in pair.iter().enumerate() {
            let node = format!("n{index}-r{rack}");
            lab.add(pod(&format!("old-{node}")).cpu(4).priority(*priority).on(&node));
        }
    }
    lab
}

fn claim(lab: &mut Lab, size: usize) -> Vec<String> {
    lab.job(confined("gang", size, within(1)).priority(100), size, pod("").cpu(4).priority(100));
    lab.settle();
    let mut evicted = lab.evicted.clone();
    evicted.sort();
    evicted
}

#[test]
fn preempt_clears_the_cheapest_rack_that_works() {
    let mut lab = full_racks(&[[1, 1000], [2, 50], [5, 5]]);
    assert_eq!(claim(&mut lab, 2), ["old-n0-r2", "old-n1-r2"]);
    assert_eq!(spread(&lab, "gang"), "r2:2");
}

#[test]
fn nobody_is_evicted_if_no_rack_can_be_cleared() {
    let mut lab = full_racks(&[[1, 1000], [1000, 1]]);
    assert_eq!(claim(&mut lab, 2), [""; 0]);
}

#[test]
fn a_replacement_evicts_only_in_its_own_rack() {
    let mut lab = full_racks(&[[1, 1], [50, 50]]);
    lab.add(pod("gang-running").cpu(4).priority(100).group("gang").on("n0-r1"));
    lab.finish("old-n0-r1");
    assert_eq!(claim(&mut lab, 1), ["old-n1-r1"]);
    assert_eq!(spread(&lab, "gang"), "r1:2");
}

#[test]
fn reclaim_clears_one_rack_and_evicts_nobody_outside_it() {
    let mut lab = Lab::new(&policy(EVICT, &["capacity", "network-topology"]));
    fabric(&mut lab, &[&[1, 2, 1]]);
    lab.add(queue("owner").spec(json!({"deserved": {"cpu": "12"}})));
    lab.add(queue("borrower").spec(json!({"deserved": {"cpu": "4"}})));
    for node in ["n0-r0", "n0-r1", "n1-r1", "n0-r2"] {
        lab.job(group(node, 1).queue("borrower"), 1, pod("").cpu(4).on(node));
    }
    lab.job(confined("gang", 2, within(1)).queue("owner"), 2, pod("").cpu(4));
    lab.settle();
    lab.evicted.sort();
    assert_eq!(lab.evicted, ["n0-r1-0", "n1-r1-0"]);
    assert_eq!(spread(&lab, "gang"), "r1:2");
}
