//! Eviction frees devices.

use basalt_api::Kind;
use basalt_testkit::{EVICT, HOST, Lab, node, pod};
use serde_json::{Value, json};

use crate::fixtures::*;

fn submit_at(lab: &mut Lab, name: &str, priority: i32, request: Value) {
    let pod = claiming(lab, name, request).priority(priority);
    lab.add(pod);
    lab.settle();
}

/// `high` has evicted `low`, whose claim is still allocated.
fn after_an_eviction() -> Lab {
    let mut lab = lab_with(EVICT, &[]);
    device_node(&mut lab, "n1", &["small", "large"]);
    lab.add(pod("deviceless").priority(0).on("n1"));
    submit_at(&mut lab, "other-model", 1, of_model(1, "small"));
    submit_at(&mut lab, "low", 2, of_model(1, "large"));
    submit_at(&mut lab, "high", 100, of_model(1, "large"));
    lab
}

#[test]
fn the_holder_goes_and_the_claimant_binds_once_the_claim_is_deallocated() {
    let mut lab = after_an_eviction();
    lab.advance(60);
    assert_eq!((lab.evicted.clone(), lab.bound("high")), (vec!["low".into()], 0));
    assert!(devices(&lab, "high").is_empty());
    deallocate(&mut lab, "low");
    assert_eq!((devices(&lab, "high"), lab.evicted.len()), (vec!["n1/gpu-1".into()], 1));
}

#[test]
fn the_freed_device_is_kept_from_the_victims_successors_even_after_a_restart() {
    for restart in [false, true] {
        let mut lab = after_an_eviction();
        lab.add(using("same-claim", &["low"]).priority(2));
        submit_at(&mut lab, "new-claim", 2, any(1));
        if restart {
            lab.restart();
            lab.settle();
        }
        assert_eq!(lab.bound("same-claim"), 0);
        deallocate(&mut lab, "low");
        assert_eq!((lab.bound("high"), lab.bound("same-claim"), lab.bound("new-claim")), (1, 0, 0));
    }
}

#[test]
fn a_claim_that_is_never_deallocated_is_given_up_on() {
    let mut lab = lab_with(EVICT, &[]);
    device_node(&mut lab, "n1", &["a", "a"]);
    submit_at(&mut lab, "gone", 1, any(1));
    submit_at(&mut lab, "low", 1, any(1));
    lab.delete(Kind::Pod, "gone");
    submit_at(&mut lab, "high", 100, any(1));
    lab.advance(170);
    assert!(lab.evicted.is_empty());
    lab.advance(60);
    assert_eq!(lab.evicted, ["low"]);
}

#[test]
fn a_shared_claim_is_freed_only_if_all_its_pods_can_go() {
    for (priority, evicted) in [(2, 2), (1000, 0)] {
        let mut lab = lab_with(EVICT, &[]);
        device_node(&mut lab, "n1", &["a"]);
        submit_at(&mut lab, "low", 1, any(1));
        lab.add(using("sharer", &["low"]).priority(priority));
        lab.settle();
        submit_at(&mut lab, "high", 100, any(1));
        assert_eq!(lab.evicted.len(), evicted);
    }
}

#[test]
fn the_holder_may_stand_on_another_node() {
    let mut lab = lab_with(EVICT, &[]);
    lab.add(slice("fabric", &["a"]).spec(json!({"nodeName": null, "allNodes": true})));
    for (name, priority, host) in [("low", 1, "n1"), ("high", 100, "n2")] {
        lab.add(node(host));
        let pod = claiming(&mut lab, name, any(1)).priority(priority).spec(json!({"nodeSelector": {HOST: host}}));
        lab.add(pod);
        lab.settle();
    }
    assert_eq!(lab.evicted, ["low"]);
    deallocate(&mut lab, "low");
    assert_eq!(lab.node_of("high"), Some("n2"));
}

#[test]
fn nobody_is_evicted_in_vain() {
    let mut lab = lab_with(EVICT, &[]);
    device_node(&mut lab, "n1", &["a"]);
    submit_at(&mut lab, "low", 1, any(1));
    submit_at(&mut lab, "too-many", 100, any(2));
    submit_at(&mut lab, "wrong-model", 100, of_model(1, "b"));
    // Without the finalizer, nothing would deallocate the claim.
    lab.patch(Kind::ResourceClaim, "low", json!({"metadata": {"finalizers": null}}));
    submit_at(&mut lab, "high", 100, any(1));
    assert!(lab.evicted.is_empty());
    lab.patch(Kind::ResourceClaim, "low", json!({"metadata": {"finalizers": [FINALIZER]}}));
    lab.advance(2);
    assert_eq!(lab.evicted, ["low"]);
}

#[test]
fn nobody_is_evicted_on_the_hope_that_an_unused_claim_is_deallocated() {
    let mut lab = lab_with(EVICT, &[]);
    device_node(&mut lab, "n1", &["a"]);
    submit_at(&mut lab, "gone", 1, any(1));
    lab.delete(Kind::Pod, "gone");
    lab.add(pod("low").priority(1).cpu(16).on("n1"));
    submit_at(&mut lab, "high", 100, any(1));
    lab.advance(1000);
    assert!(lab.evicted.is_empty());
    deallocate(&mut lab, "gone");
    lab.advance(5);
    assert_eq!((lab.evicted.len(), lab.bound("high")), (1, 1));
}
