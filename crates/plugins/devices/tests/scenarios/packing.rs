//! Under the shipped policy, devices stay usable.

use basalt_api::Kind;
use basalt_testkit::{node, pod};

use crate::fixtures::*;

const FOUR: &[&str] = &["h100"; 4];

#[test]
fn a_pod_without_claims_stays_off_device_nodes_while_others_have_room() {
    let mut lab = shipped();
    device_node(&mut lab, "a-devices", FOUR);
    lab.add(node("plain").cpu(16));
    for (name, expected) in [("first", "plain"), ("second", "a-devices")] {
        lab.add(pod(name).cpu(10));
        lab.settle();
        assert_eq!(lab.node_of(name), Some(expected));
    }
}

#[test]
fn the_tightest_fit_wins_so_that_a_whole_node_stays_free() {
    let mut lab = shipped();
    device_node(&mut lab, "a-large", FOUR);
    device_node(&mut lab, "small", &["h100"; 2]);
    submit(&mut lab, "one", any(1));
    submit(&mut lab, "other", any(1));
    submit(&mut lab, "large", any(4));
    assert_eq!(["one", "other", "large"].map(|pod| lab.node_of(pod)), ["small", "small", "a-large"].map(Some));
}

#[test]
fn devices_are_not_left_without_cpu() {
    let mut lab = shipped();
    device_node(&mut lab, "a-small", FOUR);
    lab.add(node("roomy").cpu(64));
    lab.add(slice("roomy", FOUR));
    let hungry = claiming(&mut lab, "hungry", any(1)).cpu(15);
    lab.add(hungry);
    lab.settle();
    assert_eq!(lab.node_of("hungry"), Some("roomy"));
}

#[test]
fn the_score_follows_claims_that_others_allocate_and_release() {
    let mut lab = shipped();
    for name in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        device_node(&mut lab, name, &["h100"; 2]);
    }
    submit(&mut lab, "first", any(1));
    submit(&mut lab, "second", any(1));
    for (foreign, node) in [("x", "c"), ("y", "d")] {
        lab.add(claim(foreign, &[any(1)]));
        lab.patch(Kind::ResourceClaim, foreign, allocated(&lab, node, "gpu-0", &[]));
    }
    deallocate(&mut lab, "x");
    submit(&mut lab, "third", any(1));
    assert_eq!(lab.node_of("third"), Some("d"));
}

#[test]
fn other_policies_do_not_score_devices() {
    let mut lab = lab();
    device_node(&mut lab, "a-devices", FOUR);
    lab.add(node("plain").cpu(16));
    lab.add(pod("p").cpu(1));
    lab.settle();
    assert_eq!(lab.node_of("p"), Some("a-devices"));
}
