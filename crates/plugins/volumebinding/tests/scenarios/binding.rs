//! Bound claims, static volumes and volumes that cannot be shared.

use basalt_api::{Kind, Policy};
use basalt_engine::{Engine, Settings};
use basalt_storage_fixtures::*;
use basalt_testkit::{HOST, Lab, ZONE, group, node, pod};
use serde_json::json;

const NO_VOLUME: &str = "didn't find available persistent volumes to bind";

fn local_lab() -> Lab {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(node("n2"));
    lab.add(static_class("local"));
    lab
}

#[test]
fn a_bound_volume_takes_its_pod_to_its_node() {
    let mut lab = local_lab();
    for (name, node) in [("x", "n2"), ("y", "n3")] {
        lab.add(volume(&format!("pv-{name}")).spec(near(HOST, node)));
        lab.add(bound_claim(name));
        lab.add(pod(name).claim(name));
    }
    lab.assert_waits("y", "didn't match PersistentVolume's node affinity");
    lab.add(node("n3"));
    lab.settle();
    assert_eq!((lab.node_of("x"), lab.node_of("y")), (Some("n2"), Some("n3")));
    assert!(writes(&lab.decisions).is_empty());
}

#[test]
fn a_claim_that_cannot_be_used_says_why() {
    let cases = [
        (claim("x", "now"), "unbound immediate PersistentVolumeClaims: \"x\""),
        (claim("x", ""), "unbound immediate PersistentVolumeClaims: \"x\""),
        (claim("x", "local").spec(json!({"volumeName": "pv-x"})), "unbound immediate"),
        (claim("x", "local").annotation("volume.beta.kubernetes.io/storage-class", "old"), "\"old\" not found"),
        (bound_claim("x").with(json!({"status": {"phase": "Lost"}})), "non-existent persistentvolume \"pv-x\""),
        (bound_claim("x").with(json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}})), "being deleted"),
    ];
    for (claim, why) in cases {
        let mut lab = local_lab();
        lab.add(class("now").with(json!({"volumeBindingMode": "Immediate"})));
        lab.add(volume("pv-x"));
        lab.add(claim);
        lab.add(pod("p").claim("x"));
        lab.assert_waits("p", why);
        lab.add(bound_claim("x"));
        lab.settle();
        assert_eq!(lab.bound("p"), 1, "{why}");
    }
}

#[test]
fn the_smallest_volume_that_suits_is_matched_and_awaited() {
    let mut lab = local_lab();
    let fast = |name, size| local(name, "n2", size).label("tier", "fast");
    lab.add(fast("small", "1Gi"));
    lab.add(local("slow", "n2", "2Gi"));
    lab.add(fast("block", "2Gi").spec(json!({"volumeMode": "Block"})));
    lab.add(fast("read-only", "2Gi").spec(json!({"accessModes": ["ReadOnlyMany"]})));
    lab.add(fast("other-class", "2Gi").spec(json!({"storageClassName": "other"})));
    lab.add(fast("gold", "2Gi").spec(json!({"volumeAttributesClassName": "gold"})));
    lab.add(fast("released", "2Gi").with(json!({"status": {"phase": "Released"}})));
    lab.add(fast("going", "2Gi").with(json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}})));
    lab.add(fast("large", "4Gi"));
    lab.add(fast("right", "3Gi"));
    let selector = json!({"matchLabels": {"tier": "fast"}});
    lab.add(claim("x", "local").spec(json!({"selector": selector, "resources": {"requests": {"storage": "2Gi"}}})));
    lab.add(pod("p").claim("x"));
    lab.assert_waits("p", "waiting for persistentvolumeclaim \"x\" to be bound");
    let right = lab.get(VOLUME, "right");
    assert_eq!(right["spec"]["claimRef"]["uid"], lab.get(CLAIM, "x")["metadata"]["uid"]);
    assert_eq!(right["metadata"]["annotations"]["pv.kubernetes.io/bound-by-controller"], "yes");
    lab.complete_bindings();
    assert_eq!((lab.node_of("p"), writes(&lab.decisions).len()), (Some("n2"), 1));
}

#[test]
fn a_volume_is_matched_once_and_a_new_one_wakes_the_next_pod() {
    let mut lab = local_lab();
    lab.add(local("first", "n2", "1Gi"));
    for name in ["a", "b"] {
        lab.add(claim(name, "local"));
        lab.add(pod(name).claim(name));
    }
    lab.settle();
    lab.complete_bindings();
    lab.assert_waits("b", NO_VOLUME);
    lab.add(local("second", "n1", "1Gi"));
    lab.settle();
    lab.complete_bindings();
    assert_eq!((lab.node_of("a"), lab.node_of("b")), (Some("n2"), Some("n1")));
}

#[test]
fn two_claims_of_a_pod_need_two_volumes_on_one_node() {
    let mut lab = local_lab();
    for (name, node) in [("a", "n1"), ("b", "n2"), ("c", "n2")] {
        lab.add(local(name, node, "1Gi"));
    }
    lab.add(claim("x", "local"));
    lab.add(claim("y", "local"));
    lab.add(pod("p").claim("x").claim("y"));
    lab.settle();
    lab.complete_bindings();
    assert_eq!((lab.node_of("p"), lab.claimant("b"), lab.claimant("c")), (Some("n2"), Some("x"), Some("y")));
}

#[test]
fn a_volume_that_names_the_claim_wins() {
    let mut lab = local_lab();
    lab.add(local("free", "n1", "1Gi"));
    lab.add(local("meant", "n2", "9Gi").spec(json!({"claimRef": {"namespace": "default", "name": "x"}})));
    lab.add(claim("x", "local"));
    lab.add(pod("p").claim("x"));
    lab.settle();
    assert!(lab.get(VOLUME, "meant")["metadata"]["annotations"].is_null());
    lab.complete_bindings();
    assert_eq!((lab.node_of("p"), lab.claimant("free")), (Some("n2"), None));
}

#[test]
fn a_static_volume_is_matched_only_in_its_zone() {
    let mut lab = lab();
    lab.zonal_node("n1", "a");
    lab.add(static_class("local"));
    lab.add(volume("disk").label(ZONE, "b").spec(json!({"storageClassName": "local"})));
    lab.add(claim("x", "local"));
    lab.add(pod("p").claim("x"));
    lab.assert_waits("p", NO_VOLUME);
    lab.patch(VOLUME, "disk", json!({"metadata": {"labels": {ZONE: "a"}}}));
    lab.settle();
    assert_eq!(lab.claimant("disk"), Some("x"));
}

#[test]
fn a_gang_that_does_not_fit_takes_no_volume() {
    let mut lab = local_lab();
    lab.add(local("only", "n1", "1Gi"));
    lab.add(group("gang", 2));
    for name in ["gang-0", "gang-1"] {
        lab.add(claim(name, "local"));
        lab.add(pod(name).group("gang").claim(name));
    }
    lab.advance(5);
    assert!(writes(&lab.decisions).is_empty());
    lab.add(claim("x", "local"));
    lab.add(pod("lone").claim("x"));
    lab.settle();
    assert_eq!(lab.claimant("only"), Some("x"));
}

#[test]
fn a_volume_lost_to_another_claim_is_replaced() {
    let mut lab = local_lab();
    lab.add(local("first", "n1", "1Gi"));
    lab.add(local("second", "n1", "2Gi"));
    lab.add(claim("x", "local"));
    lab.add(pod("p").claim("x"));
    let in_flight = lab.engine.cycle(lab.now);
    assert_eq!(writes(&in_flight)[0].target.name, "first");
    lab.patch(VOLUME, "first", json!({"spec": {"claimRef": {"namespace": "default", "name": "rival"}}}));
    lab.carry_out(&in_flight);
    lab.advance(2);
    assert_eq!((lab.claimant("first"), lab.claimant("second")), (Some("rival"), Some("x")));
}

#[test]
fn a_restart_keeps_the_matched_volume() {
    let mut lab = local_lab();
    lab.add(local("large", "n2", "2Gi"));
    lab.add(claim("x", "local"));
    lab.add(pod("p").claim("x"));
    lab.settle();
    lab.add(local("snug", "n1", "1Gi"));
    lab.restart();
    lab.settle();
    lab.complete_bindings();
    assert_eq!((lab.node_of("p"), writes(&lab.decisions).len()), (Some("n2"), 1));
}

#[test]
fn the_shape_scores_how_well_a_volume_is_filled() {
    for ([empty, full], best) in [([0, 10], "n2"), ([10, 0], "n1")] {
        let points = format!("[{{utilization: 0, score: {empty}}}, {{utilization: 100, score: {full}}}]");
        let mut lab = lab_with(&format!("volumebinding.shape: {points}"));
        lab.add(static_class("local"));
        for (name, size) in [("n1", "10Gi"), ("n2", "1Gi")] {
            lab.add(node(name));
            lab.add(local(name, name, size));
        }
        lab.add(claim("x", "local"));
        lab.add(pod("p").claim("x"));
        lab.settle();
        assert_eq!(lab.claimant(best), Some("x"));
    }
}

#[test]
fn bad_arguments_are_refused_by_name() {
    for argument in ["volumebinding.bindTimeoutSeconds: 0", "volumebinding.shape: [{utilization: 0, score: 11}]"] {
        let policy = Policy::parse("policy", &with_arguments(argument)).unwrap();
        let error = Engine::new(&policy, Settings::default()).err().unwrap().to_string();
        assert!(error.contains(argument.split(':').next().unwrap()), "{error}");
    }
}

#[test]
fn a_read_write_once_pod_claim_serves_one_pod_at_a_time() {
    let mut lab = local_lab();
    lab.add(volume("pv-x"));
    lab.add(bound_claim("x").spec(json!({"accessModes": ["ReadWriteOncePod"]})));
    lab.add(pod("first").claim("x"));
    lab.add(pod("second").claim("x"));
    lab.assert_waits("second", "ReadWriteOncePod");
    lab.finish("first");
    lab.settle();
    assert_eq!(lab.bound("second"), 1);
}

#[test]
fn inline_disks_clash_on_one_node_unless_both_only_read() {
    let gce = |read_only| json!({"gcePersistentDisk": {"pdName": "d", "readOnly": read_only}});
    let ebs = json!({"awsElasticBlockStore": {"volumeID": "d", "readOnly": true}});
    let iscsi = json!({"iscsi": {"iqn": "d"}});
    let rbd = |monitor| json!({"rbd": {"pool": "p", "image": "i", "monitors": [monitor]}});
    let cases = [
        (gce(true), gce(true), false),
        (gce(true), gce(false), true),
        (ebs.clone(), ebs.clone(), true),
        (ebs, gce(false), false),
        (iscsi.clone(), iscsi, true),
        (rbd("m1"), rbd("m1"), true),
        (rbd("m1"), rbd("m2"), false),
    ];
    for (first, second, clash) in cases {
        let mut lab = lab();
        lab.add(node("n1"));
        lab.add(pod("first").spec(json!({"volumes": [first]})).on("n1"));
        lab.add(pod("second").spec(json!({"volumes": [second]})));
        lab.settle();
        assert_eq!(lab.bound("second") == 0, clash, "{first} and {second}");
        lab.delete(Kind::Pod, "first");
        lab.settle();
        assert_eq!(lab.bound("second"), 1);
    }
}

#[test]
fn a_static_volume_wakes_only_the_pods_that_it_suits() {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(static_class("local"));
    lab.add(claim("x", "local"));
    lab.add(pod("p").claim("x"));
    lab.advance(5);
    let before = lab.attempts();
    lab.add(local("small", "n1", "1Mi"));
    lab.add(local("far", "n9", "1Gi"));
    lab.add(volume("other-class"));
    lab.settle();
    assert_eq!(lab.attempts(), before);
    lab.add(node("n9"));
    lab.settle();
    assert_eq!(lab.claimant("far"), Some("x"));
}

#[test]
fn pods_that_no_volume_suits_sleep_together_and_wake_without_the_last_of_them() {
    let mut lab = local_lab();
    for name in ["a", "b", "c"] {
        lab.add(claim(name, "local"));
        lab.add(pod(name).claim(name));
    }
    lab.assert_waits("b", NO_VOLUME);
    let cohorts: Vec<_> = lab.engine.model().jobs.ids().map(|job| lab.engine.cohort_of(job).unwrap()).collect();
    assert_eq!(cohorts, [cohorts[0]; 3]);
    lab.delete(Kind::Pod, "c");
    lab.add(local("late", "n2", "10Gi"));
    lab.settle();
    assert_eq!(lab.get(Kind::PersistentVolume, "late")["spec"]["claimRef"]["name"], "a");
    assert!(lab.why("b").contains(NO_VOLUME), "{}", lab.why("b"));
}
