use basalt_api::Kind;
use basalt_engine::Settings;
use basalt_storage_fixtures::*;
use basalt_testkit::{Lab, Manifest, PLACE, ZONE, group, node, object, pod, policy};
use serde_json::{Value, json};

const FULL: &str = "exceed max volume count";
const EBS: &str = "ebs.csi.aws.com";

fn mounting(name: &str, source: Value) -> Manifest {
    let mut volume = source;
    volume["name"] = "data".into();
    pod(name).spec(json!({"volumes": [volume]}))
}

#[test]
fn a_shared_volume_takes_one_slot_until_its_last_pod_goes() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    lab.disks(&["x", "y"]);
    lab.add(pod("x-0").claim("x"));
    lab.add(pod("x-1").claim("x"));
    lab.add(pod("y").claim("y"));
    lab.assert_waits("y", &format!("{FULL} of driver {DRIVER} (mounts 1, limit 1)"));
    assert_eq!((lab.bound("x"), lab.slots("used"), lab.slots("free")), (2, 1, 0));
    assert_eq!(lab.sample("basalt_nodes_at_attach_limit", &[("driver", DRIVER)]), Some(1.0));
    lab.delete(Kind::Pod, "x-0");
    lab.assert_waits("y", FULL);
    lab.finish("x-1");
    lab.settle();
    assert_eq!(lab.node_of("y"), Some("n1"));
}

#[test]
fn a_pod_that_shares_a_volume_is_not_judged_by_the_pod_before_it() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    lab.disks(&["x", "y"]);
    lab.add(pod("holder").claim("x").on("n1"));
    lab.add(pod("other").claim("y"));
    lab.add(pod("sharer").claim("x"));
    lab.settle();
    assert_eq!((lab.node_of("other"), lab.node_of("sharer")), (None, Some("n1")));
}

#[test]
fn a_limit_that_appears_later_meets_the_right_count() {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.disks(&["x", "y"]);
    lab.add(pod("first").claim("x"));
    lab.settle();
    lab.add(csi_node("n1", &[(DRIVER, Some(1))]));
    lab.add(pod("second").claim("y"));
    lab.assert_waits("second", FULL);
    lab.add(csi_node("n1", &[(DRIVER, Some(2))]));
    lab.settle();
    assert_eq!(lab.bound(""), 2);
}

#[test]
fn each_driver_has_its_own_limit_and_zero_is_one() {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(csi_node("n1", &[(DRIVER, Some(0)), ("other", Some(1))]));
    lab.disks(&["x", "y"]);
    lab.patch(VOLUME, "pv-y", json!({"spec": {"csi": {"driver": "other"}}}));
    lab.add(pod("x").claim("x"));
    lab.add(pod("y").claim("y"));
    lab.assert_waits("x", FULL);
    assert_eq!(lab.node_of("y"), Some("n1"));
}

#[test]
fn an_attachment_keeps_its_slot_and_spares_its_next_pod_one() {
    let mut lab = lab();
    lab.add(attachment("x", "n1"));
    lab.limited_node("n1", 1);
    lab.disks(&["x", "y"]);
    lab.add(pod("new").claim("y"));
    lab.assert_waits("new", FULL);
    assert_eq!(lab.slots("detaching"), 1);
    lab.add(pod("again").claim("x"));
    lab.settle();
    assert_eq!((lab.node_of("again"), lab.slots("used"), lab.slots("detaching")), (Some("n1"), 1, 0));
    lab.delete(Kind::Pod, "again");
    lab.assert_waits("new", FULL);
    lab.delete(Kind::VolumeAttachment, "x");
    lab.settle();
    assert_eq!(lab.node_of("new"), Some("n1"));
}

#[test]
fn a_volume_that_arrives_on_a_full_node_wakes_its_pod() {
    let mut lab = lab();
    lab.limited_node("n1", 0);
    lab.disks(&["x"]);
    lab.add(pod("p").claim("x"));
    lab.assert_waits("p", FULL);
    lab.add(attachment("x", "n1"));
    lab.settle();
    assert_eq!(lab.node_of("p"), Some("n1"));
}

#[test]
fn a_migrated_disk_is_one_volume_inline_and_through_a_claim() {
    let mut lab = lab();
    lab.add(node("n1").cpu(8));
    lab.add(csi_node("n1", &[(EBS, Some(1))]));
    lab.disks(&["tree", "csi"]);
    lab.patch(VOLUME, "pv-tree", json!({"spec": {"csi": null, "awsElasticBlockStore": {"volumeID": "aws://a/vol-1"}}}));
    lab.patch(VOLUME, "pv-csi", json!({"spec": {"csi": {"driver": EBS, "volumeHandle": "vol-1"}}}));
    lab.add(pod("same-tree").claim("tree"));
    lab.add(pod("same-csi").claim("csi"));
    lab.add(mounting("same-inline", json!({"awsElasticBlockStore": {"volumeID": "vol-1"}})));
    lab.add(mounting("scratch", json!({"csi": {"driver": EBS}})));
    lab.add(mounting("other", json!({"awsElasticBlockStore": {"volumeID": "vol-2"}})));
    lab.assert_waits("other", FULL);
    assert_eq!((lab.bound("same"), lab.bound("scratch")), (3, 1));
}

#[test]
fn a_gce_disk_is_named_by_its_zone_or_region() {
    for (zones, handle) in [("eu-a", "zones/eu-a"), ("eu-a__eu-b", "regions/eu")] {
        let (mut lab, driver) = (lab(), "pd.csi.storage.gke.io");
        lab.add(node("n1"));
        lab.disks(&["tree", "csi"]);
        let spec = json!({"csi": null, "gcePersistentDisk": {"pdName": "d"}});
        lab.patch(VOLUME, "pv-tree", json!({"metadata": {"labels": {ZONE: zones}}, "spec": spec}));
        let csi = json!({"driver": driver, "volumeHandle": format!("projects/UNSPECIFIED/{handle}/disks/d")});
        lab.patch(VOLUME, "pv-csi", json!({"spec": {"csi": csi}}));
        lab.add(pod("p").claim("tree").claim("csi").on("n1"));
        lab.settle();
        assert_eq!((lab.sample("basalt_attach_slots", &[("driver", driver)]), lab.slots("used")), (Some(1.0), 1));
    }
}

#[test]
fn an_ephemeral_volume_counts_once_its_pod_owns_the_claim() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    lab.add(mounting("p", json!({"ephemeral": {"volumeClaimTemplate": {"spec": {}}}})));
    lab.assert_waits("p", "waiting for ephemeral volume controller to create the persistentvolumeclaim \"p-data\"");
    lab.disks(&["p-data"]);
    lab.assert_waits("p", "pod is not owner");
    let owner =
        json!({"kind": "Pod", "name": "p", "uid": lab.get(Kind::Pod, "p")["metadata"]["uid"], "controller": true});
    lab.patch(CLAIM, "p-data", json!({"metadata": {"ownerReferences": [owner]}}));
    lab.settle();
    assert_eq!((lab.node_of("p"), lab.slots("used")), (Some("n1"), 1));
}

#[test]
fn a_claim_counts_once_at_each_step_from_unbound_to_attached() {
    let mut lab = lab();
    lab.limited_node("n1", 4);
    lab.add(class("fast"));
    lab.add(claim("x", "fast"));
    lab.add(pod("p").claim("x"));
    let steps: [fn(&mut Lab); 4] = [
        |_| {},
        |lab| lab.patch(CLAIM, "x", bound_to("pv-x")),
        |lab| lab.add(attachment("x", "n1")),
        |lab| lab.add(volume("pv-x")),
    ];
    for step in steps {
        step(&mut lab);
        lab.settle();
        assert_eq!((lab.slots("used"), lab.slots("free")), (1, 3));
    }
    assert_eq!(lab.node_of("p"), Some("n1"));
}

#[test]
fn a_class_without_a_provisioner_counts_for_the_driver_of_its_volumes() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    lab.add(static_class("shelf"));
    for name in ["a", "b"] {
        lab.add(volume(name).spec(json!({"storageClassName": "shelf"})));
        lab.add(claim(name, "shelf"));
        lab.add(pod(name).claim(name));
    }
    lab.settle();
    lab.complete_bindings();
    assert_eq!(lab.bound("a"), 1);
    lab.assert_waits("b", FULL);
}

#[test]
fn a_running_pod_with_a_missing_class_is_retried_and_counted_when_it_comes() {
    let mut lab = lab();
    let retries = |lab: &Lab| lab.sample("basalt_node_queue_retries_total", &[]).unwrap_or_default();
    lab.limited_node("n1", 1);
    lab.add(claim("x", "late"));
    lab.add(pod("p").claim("x").on("n1"));
    lab.advance(60);
    assert!((2.0..30.0).contains(&retries(&lab)), "{} retries", retries(&lab));
    lab.add(class("late"));
    assert_eq!(lab.slots("used"), 1);
    lab.advance(2000);
    let settled = retries(&lab);
    lab.advance(2000);
    assert_eq!((retries(&lab), lab.sample("basalt_node_queue_depth", &[])), (settled, Some(0.0)));
}

#[test]
fn ignored_provisioners_and_the_switch_lift_the_limit() {
    let settings = Settings { ignored_provisioners: vec![DRIVER.into()], ..Settings::default() };
    for mut lab in
        [Lab::with_settings(&policy(PLACE, &[]), settings), lab_with("predicate.NodeVolumeLimitsEnable: false")]
    {
        lab.limited_node("n1", 0);
        lab.disks(&["x"]);
        lab.add(pod("p").claim("x"));
        lab.settle();
        assert_eq!(lab.node_of("p"), Some("n1"));
    }
}

#[test]
fn a_driver_may_demand_to_be_installed() {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(object(Kind::CsiDriver, DRIVER).spec(json!({"preventPodSchedulingIfMissing": true})));
    lab.disks(&["x"]);
    lab.add(pod("p").claim("x"));
    lab.assert_waits("p", "disk.example.com CSI driver is not installed");
    lab.add(csi_node("n1", &[(DRIVER, None)]));
    lab.settle();
    assert_eq!(lab.node_of("p"), Some("n1"));
}

#[test]
fn a_missing_claim_is_named_and_holds_its_gang() {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(group("gang", 2));
    lab.add(pod("gang-0").group("gang").claim("dataset"));
    lab.add(pod("gang-1").group("gang"));
    lab.assert_waits("gang-0", "persistentvolumeclaim \"dataset\" not found");
    assert_eq!((lab.reason("gang-0"), lab.bound("gang")), ("Unschedulable", 0));
    lab.disks(&["dataset"]);
    lab.settle();
    assert_eq!(lab.bound("gang"), 2);
}

#[test]
fn a_slot_of_another_driver_wakes_nobody() {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(csi_node("n1", &[(DRIVER, Some(0)), ("other", Some(1))]));
    lab.add(attachment("y", "n1").spec(json!({"attacher": "other"})));
    lab.disks(&["x"]);
    lab.add(pod("p").claim("x"));
    lab.advance(5);
    let before = lab.attempts();
    lab.delete(Kind::VolumeAttachment, "y");
    lab.add(csi_node("n1", &[(DRIVER, Some(0)), ("other", Some(2))]));
    lab.settle();
    assert_eq!((lab.attempts(), lab.bound("p")), (before, 0));
}

#[test]
fn in_a_class_of_local_and_attached_volumes_only_the_attached_take_slots() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    lab.add(static_class("local"));
    lab.add(local("small", "n1", "1Gi"));
    for name in ["large-0", "large-1"] {
        lab.add(volume(name).spec(json!({"storageClassName": "local", "capacity": {"storage": "2Gi"}})));
    }
    for name in ["p0", "p1", "p2"] {
        lab.add(claim(name, "local"));
        lab.add(pod(name).claim(name));
    }
    lab.settle();
    assert_eq!(
        [lab.claimant("small"), lab.claimant("large-0"), lab.claimant("large-1")],
        [Some("p0"), Some("p1"), None]
    );
    lab.complete_bindings();
    lab.assert_waits("p2", FULL);
    lab.add(local("late", "n1", "1Gi"));
    lab.settle();
    lab.complete_bindings();
    assert_eq!((lab.bound("p"), lab.slots("used")), (3, 1));
}

#[test]
fn a_freed_slot_costs_a_few_attempts_however_many_pods_wait() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    for index in 0..50 {
        let name = format!("p{index}");
        lab.disks(&[&name]);
        lab.add(pod(&name).claim(&name));
    }
    lab.advance(5);
    let before = lab.attempts();
    lab.finish("p0");
    lab.settle();
    assert_eq!(lab.node_of("p1"), Some("n1"));
    assert!(lab.attempts() - before <= 3, "{} attempts", lab.attempts() - before);
}

#[test]
fn a_pod_whose_volume_changes_does_not_speak_for_those_that_slept_with_it() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    for name in ["running", "first", "second"] {
        lab.disks(&[name]);
        lab.add(pod(name).claim(name));
    }
    lab.settle();
    lab.patch(VOLUME, "pv-first", json!({"spec": near("rack", "far")}));
    lab.settle();
    lab.finish("running");
    lab.settle();
    assert_eq!(lab.node_of("second"), Some("n1"));
}
