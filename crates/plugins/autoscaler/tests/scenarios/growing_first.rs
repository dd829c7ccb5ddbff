//! A claimant waits for a node before it evicts.

use basalt_api::Kind;
use basalt_testkit::{Lab, group, pod, queue};
use serde_json::json;

use crate::fixtures::*;

fn full(arguments: &str) -> Lab {
    let mut lab = pool(arguments);
    lab.add(pod("low").cpu(4).priority(1).on("n0"));
    lab
}

#[test]
fn the_claimant_evicts_only_if_no_node_comes_in_time() {
    for (nodes, evicted) in [(&["n1"][..], 0), (&[], 1)] {
        let mut lab = full("growBeforeEvicting: 3m");
        lab.add(pod("high").cpu(4).priority(100));
        lab.advance(179);
        assert_eq!((lab.evicted.len(), lab.reason("high")), (0, "Unschedulable"));
        grow(&mut lab, nodes);
        lab.advance(5);
        assert_eq!((lab.evicted.len(), lab.bound("high")), (evicted, 1));
    }
}

#[test]
fn it_does_not_wait_when_a_limit_is_in_the_way_that_nodes_cannot_raise() {
    let mut lab = full("growBeforeEvicting: 3m");
    lab.add(queue("default").spec(json!({"capability": {"cpu": "4"}})));
    lab.add(pod("high").cpu(4).priority(100));
    lab.advance(5);
    assert_eq!((lab.evicted.len(), lab.bound("high")), (1, 1));
}

#[test]
fn a_failed_request_ends_the_wait() {
    let mut lab = full(&format!("growBeforeEvicting: 10m, {ASKING}"));
    lab.job(group("gang", 2).priority(100), 2, pod("").cpu(2).priority(100));
    lab.advance(60);
    assert_eq!((lab.evicted.len(), requests(&lab).len()), (0, 1));
    answer(&mut lab, "Failed");
    lab.advance(5);
    assert_eq!((lab.find(Kind::Pod, "low"), lab.bound("gang")), (None, 2));
}

#[test]
fn a_gang_that_evicts_at_once_asks_for_no_nodes() {
    let mut lab = full(ASKING);
    lab.job(group("gang", 2).priority(100), 2, pod("").cpu(2).priority(100));
    lab.settle();
    assert_eq!(lab.bound("gang"), 2);
    assert!(!format!("{:?}", lab.decisions).contains("PodTemplate"));
}
