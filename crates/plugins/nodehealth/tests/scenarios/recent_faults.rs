//! Large gangs avoid the nodes that were down lately.

use basalt_api::Kind;
use basalt_testkit::{Lab, PLACE, group, node, pod, policy};
use serde_json::json;

const DAY: u64 = 24 * 3600;

fn set_ready(lab: &mut Lab, node: &str, status: &str) {
    lab.patch(Kind::Node, node, json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}));
    lab.settle();
}

/// Five nodes, of which `n0` has just come back after ten days.
fn after_a_repair() -> Lab {
    let mut lab = Lab::new(&policy(PLACE, &["nodehealth"]));
    for index in 0..5 {
        lab.add(node(&format!("n{index}")));
    }
    lab.settle();
    set_ready(&mut lab, "n0", "False");
    lab.advance(10 * DAY);
    set_ready(&mut lab, "n0", "True");
    lab
}

#[test]
fn for_a_week_after_its_repair_a_node_comes_last_for_large_gangs_only() {
    for (days, size, is_used) in [(6, 4, false), (6, 3, true), (6, 5, true), (8, 4, true)] {
        let mut lab = after_a_repair();
        lab.advance(days * DAY);
        lab.job(group("gang", size), size as usize, pod("").cpu(4));
        lab.settle();
        assert_eq!(
            (lab.bound("gang"), lab.nodes_of("gang").contains("n0")),
            (size as usize, is_used),
            "{days}, {size}"
        );
    }
}

#[test]
fn a_new_node_that_turns_ready_has_had_no_fault() {
    let mut lab = Lab::new(&policy(PLACE, &["nodehealth"]));
    lab.add(node("n0").with(json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}})));
    for index in 1..5 {
        lab.add(node(&format!("n{index}")));
    }
    lab.settle();
    set_ready(&mut lab, "n0", "True");
    lab.job(group("gang", 4), 4, pod("").cpu(4));
    lab.settle();
    assert!(lab.nodes_of("gang").contains("n0"));
}
