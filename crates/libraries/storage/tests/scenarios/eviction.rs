use basalt_api::Kind;
use basalt_testkit::{EVICT, HOST, Lab, ZONE, node, pod, policy};
use serde_json::json;

use crate::fixtures::*;

/// A node whose two slots are held by `holder-x` and, at a higher priority, `holder-y`.
fn full_node(attached: bool) -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &[]));
    lab.limited_node("n1", 2);
    lab.disks(&["x", "y", "z"]);
    lab.add(pod("no-volume").priority(1).on("n1"));
    for (name, priority) in [("x", 2), ("y", 3)] {
        lab.add(pod(&format!("holder-{name}")).priority(priority).claim(name).on("n1"));
        attached.then(|| lab.add(attachment(name, "n1")));
    }
    lab
}

fn claimant() -> basalt_testkit::Manifest {
    pod("high").priority(100).claim("z")
}

#[test]
fn the_victim_holds_a_slot_of_the_right_driver() {
    let mut lab = full_node(false);
    lab.disks(&["w"]);
    lab.patch(VOLUME, "pv-w", json!({"spec": {"csi": {"driver": "other"}}}));
    lab.add(pod("other-driver").priority(1).claim("w").on("n1"));
    lab.add(claimant());
    lab.advance(5);
    assert_eq!(lab.evicted, ["holder-x"]);
    assert_eq!(lab.bound("high"), 1);
}

#[test]
fn the_detach_is_awaited_and_nobody_more_is_evicted() {
    let mut lab = full_node(true);
    lab.advance(1000);
    lab.add(claimant());
    lab.advance(100);
    assert_eq!((lab.evicted.len(), lab.bound("high")), (1, 0));
    lab.restart();
    lab.advance(100);
    lab.delete(Kind::VolumeAttachment, "x");
    lab.settle();
    assert_eq!(lab.evicted, ["holder-x"]);
    assert_eq!(lab.bound("high"), 1);
}

#[test]
fn a_recreated_victim_cannot_retake_its_attachment() {
    for linger in [false, true] {
        let mut lab = full_node(true);
        (lab.recreate, lab.linger) = (true, linger);
        lab.add(claimant());
        lab.advance(10);
        linger.then(|| lab.delete(Kind::Pod, "holder-x"));
        lab.advance(10);
        assert_eq!(lab.bound("holder-x"), 0);
        lab.delete(Kind::VolumeAttachment, "x");
        lab.advance(10);
        assert_eq!((lab.evicted.len(), lab.bound("high"), lab.bound("holder-x")), (1, 1, 0));
    }
}

#[test]
fn a_detach_under_way_comes_before_eviction_until_it_is_stuck() {
    let mut lab = full_node(true);
    lab.delete(Kind::Pod, "holder-x");
    lab.add(claimant());
    lab.advance(170);
    assert_eq!((lab.evicted.len(), lab.slots("detaching")), (0, 1));
    lab.advance(60);
    assert_eq!(lab.evicted, ["holder-y"]);
    assert_eq!(lab.slots("stuck"), 1);
    lab.delete(Kind::VolumeAttachment, "y");
    lab.settle();
    assert_eq!(lab.bound("high"), 1);
}

#[test]
fn a_shared_volume_goes_only_with_all_its_holders() {
    for (priority, victims) in [(2, &["holder-x", "sharer"][..]), (1000, &["holder-y"])] {
        let mut lab = full_node(false);
        lab.add(pod("sharer").priority(priority).claim("x").on("n1"));
        lab.add(claimant());
        lab.advance(5);
        lab.evicted.sort();
        assert_eq!(lab.evicted, victims);
        assert_eq!(lab.bound("high"), 1);
    }
}

#[test]
fn the_holder_of_a_read_write_once_pod_claim_is_evicted_from_another_node() {
    let mut lab = Lab::new(&policy(EVICT, &[]));
    lab.linger = true;
    lab.add(node("n1"));
    lab.add(node("n2"));
    lab.add(volume("pv-x"));
    lab.add(bound_claim("x").spec(json!({"accessModes": ["ReadWriteOncePod"]})));
    lab.add(pod("bystander").priority(1).on("n2"));
    lab.add(pod("holder").priority(2).claim("x").on("n1"));
    lab.add(pod("high").priority(100).claim("x").spec(json!({"nodeSelector": {HOST: "n2"}})));
    lab.advance(10);
    assert_eq!(lab.evicted, ["holder"]);
    assert_eq!(lab.bound("high"), 0);
    lab.delete(Kind::Pod, "holder");
    lab.settle();
    assert_eq!(lab.node_of("high"), Some("n2"));
}

#[test]
fn nobody_is_evicted_for_a_volume_that_cannot_be_had() {
    let mut lab = Lab::new(&policy(EVICT, &[]));
    lab.zonal_node("n1", "a");
    lab.add(pod("low").priority(1).cpu(4).on("n1"));
    lab.add(volume("pv-far").label(ZONE, "b"));
    lab.add(bound_claim("far"));
    lab.add(static_class("local"));
    lab.add(claim("unmatched", "local"));
    for claim in ["absent", "far", "unmatched"] {
        lab.add(pod(claim).priority(100).claim(claim));
    }
    lab.advance(30);
    assert!(lab.evicted.is_empty());
    lab.linger = true;
    lab.add(local("disk", "n1", "1Gi"));
    lab.advance(5);
    assert_eq!((lab.evicted.len(), lab.claimant("disk")), (1, None));
    lab.delete(Kind::Pod, "low");
    lab.settle();
    lab.complete_bindings();
    assert_eq!(lab.bound("unmatched"), 1);
}
