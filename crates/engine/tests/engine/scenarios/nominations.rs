use basalt_api::Kind;
use basalt_testkit::*;
use serde_json::json;

use super::*;

/// `high` has evicted `low`, which is still terminating.
fn midway() -> Lab {
    let mut lab = cluster(EVICT, 1);
    (lab.linger, lab.recreate) = (true, true);
    lab.add(pod("low").cpu(3).priority(1).on("n0"));
    lab.add(pod("high").cpu(4).priority(100));
    lab.settle();
    assert_eq!(nomination(&lab), Some("n0"));
    lab
}

fn nomination(lab: &Lab) -> Option<&str> {
    lab.get(Kind::Pod, "high")["status"]["nominatedNodeName"].as_str()
}

#[test]
fn freed_room_is_held_across_a_restart() {
    let mut lab = midway();
    lab.add(pod("small").priority(1));
    lab.restart();
    lab.advance(20);
    assert_eq!(lab.bound(""), 0);
    lab.delete(Kind::Pod, "low");
    lab.advance(20);
    assert_eq!(lab.placed(""), [("high", "n0")].into());
    assert_evicted(&lab, &["low"]);
}

#[test]
fn a_nominated_pod_takes_free_room_elsewhere() {
    let mut lab = midway();
    lab.add(node("n1"));
    lab.settle();
    assert_eq!(lab.node_of("high"), Some("n1"));
}

#[test]
fn a_plan_dies_with_its_node() {
    let mut lab = midway();
    lab.patch(Kind::Node, "n0", json!({"spec": {"unschedulable": true}}));
    lab.advance(2);
    assert_eq!(nomination(&lab), None);
    assert_says(&lab, "high", "were unschedulable");
}

#[test]
fn a_plan_dies_if_its_victim_never_leaves() {
    let mut lab = midway();
    lab.advance(200);
    assert_eq!(nomination(&lab), Some("n0"));
    lab.advance(30);
    assert_eq!(nomination(&lab), None);
    assert_evicted(&lab, &["low"]);
}

#[test]
fn room_that_is_being_freed_is_used_before_anybody_is_evicted() {
    let mut lab = cluster(EVICT, 2);
    lab.add(pod("stays").cpu(4).priority(1).on("n0"));
    lab.add(pod("leaves").cpu(4).priority(1000).on("n1").with(json!({"metadata": {"deletionTimestamp": lab.now}})));
    lab.add(pod("high").cpu(4).priority(100));
    lab.settle();
    assert_eq!(nomination(&lab), Some("n1"));
    assert_evicted(&lab, &[]);
}

#[test]
fn a_higher_priority_takes_over_a_nomination_without_evicting() {
    let mut lab = midway();
    lab.add(pod("highest").cpu(4).priority(1000));
    lab.advance(2);
    assert_eq!(nomination(&lab), None);
    lab.delete(Kind::Pod, "low");
    lab.settle();
    assert_eq!(lab.placed(""), [("highest", "n0")].into());
    assert_evicted(&lab, &["low"]);
}

#[test]
fn a_refused_eviction_leads_to_a_new_plan() {
    let mut lab = cluster(EVICT, 2);
    lab.add(pod("guarded").cpu(4).priority(1).on("n0"));
    lab.add(pod("second").cpu(4).priority(2).on("n1"));
    lab.refused.insert("guarded".into());
    lab.add(pod("high").cpu(4).priority(100));
    lab.advance(2);
    assert_eq!(lab.node_of("high"), Some("n1"));
}
