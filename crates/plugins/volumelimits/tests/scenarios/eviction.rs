use basalt_api::Kind;
use basalt_storage_fixtures::*;
use basalt_testkit::{EVICT, Lab, group, pod, policy};
use serde_json::json;

/// A node whose two slots are held by `holder-x` and, at a higher priority, `holder-y`.
fn full_node(attached: bool) -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &[]));
    lab.limited_node("n1", 2);
    lab.disks(&["x", "y", "z"]);
    lab.add(pod("no-volume").priority(1).on("n1"));
    for (name, priority) in [("x", 2), ("y", 3)] {
        lab.add(pod(&format!("holder-{name}")).priority(priority).claim(name).on("n1"));
        if attached {
            lab.add(attachment(name, "n1"));
        }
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
        if linger {
            lab.delete(Kind::Pod, "holder-x");
        }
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
fn nobody_is_evicted_on_the_hope_that_an_attachment_without_a_pod_goes() {
    let mut lab = Lab::new(&policy(EVICT, &[]));
    lab.limited_node("n1", 1);
    lab.disks(&["x", "z"]);
    lab.add(attachment("x", "n1"));
    lab.add(pod("low").priority(1).cpu(16).on("n1"));
    lab.add(claimant());
    lab.advance(1000);
    assert!(lab.evicted.is_empty());
    lab.delete(Kind::VolumeAttachment, "x");
    lab.advance(5);
    assert_eq!((lab.evicted.len(), lab.node_of("high")), (1, Some("n1")));
}

#[test]
fn a_gang_evicts_nobody_while_one_member_would_need_such_a_slot() {
    let mut lab = Lab::new(&policy(EVICT, &[]));
    lab.disks(&["x", "gang-0", "gang-1"]);
    lab.limited_node("n1", 1);
    lab.limited_node("n2", 1);
    lab.add(attachment("x", "n1"));
    lab.add(pod("low").priority(1).cpu(16).on("n2"));
    lab.add(group("gang", 2).priority(100));
    for name in ["gang-0", "gang-1"] {
        lab.add(pod(name).priority(100).group("gang").claim(name));
    }
    lab.advance(1000);
    assert!(lab.evicted.is_empty());
    lab.delete(Kind::VolumeAttachment, "x");
    lab.advance(5);
    assert_eq!((lab.evicted.len(), lab.bound("gang")), (1, 2));
}
