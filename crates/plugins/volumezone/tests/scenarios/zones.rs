use basalt_api::Kind;
use basalt_storage_fixtures::*;
use basalt_testkit::{ZONE, node, pod};
use serde_json::json;

const REGION: &str = "topology.kubernetes.io/region";
const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";

#[test]
fn labels_are_read_as_kube_scheduler_reads_them() {
    let cases = [
        (json!({ZONE: "a"}), json!({ZONE: "a"}), true),
        (json!({ZONE: "a"}), json!({ZONE: "b"}), false),
        (json!({ZONE: "a"}), json!({}), true),
        (json!({ZONE: "a"}), json!({REGION: "r"}), false),
        (json!({ZONE: "a"}), json!({BETA_ZONE: "a"}), false),
        (json!({BETA_ZONE: "a"}), json!({ZONE: "a"}), true),
        (json!({BETA_ZONE: "a"}), json!({ZONE: "a", BETA_ZONE: "b"}), false),
        (json!({BETA_REGION: "r"}), json!({REGION: "r"}), true),
        (json!({ZONE: "a", REGION: "r"}), json!({ZONE: "a", REGION: "s"}), false),
        (json!({ZONE: "a__b"}), json!({ZONE: "b"}), true),
        (json!({ZONE: "a__b"}), json!({ZONE: "a__b"}), false),
        (json!({ZONE: "a__"}), json!({ZONE: "c"}), true),
    ];
    for (on_volume, on_node, fits) in cases {
        let mut lab = lab();
        lab.add(node("n1").with(json!({"metadata": {"labels": on_node}})));
        lab.disks(&["x"]);
        lab.patch(VOLUME, "pv-x", json!({"metadata": {"labels": on_volume}}));
        lab.add(pod("p").claim("x"));
        lab.settle();
        assert_eq!(lab.bound("p") == 1, fits, "{on_volume} on {on_node}");
    }
}

#[test]
fn each_cure_wakes_the_pod() {
    let cures: [fn(&mut basalt_testkit::Lab); 5] = [
        |lab| lab.add(node("n2").label(ZONE, "b")),
        |lab| lab.add(node("unlabelled")),
        |lab| lab.patch(Kind::Node, "n1", json!({"metadata": {"labels": {ZONE: "b"}}})),
        |lab| lab.patch(VOLUME, "pv-x", json!({"metadata": {"labels": {ZONE: "a__b"}}})),
        |lab| lab.add(bound_claim("y").named("x")),
    ];
    for (index, cure) in cures.into_iter().enumerate() {
        let mut lab = lab();
        lab.add(node("n1").label(ZONE, "a"));
        lab.disks(&["x", "y"]);
        lab.patch(VOLUME, "pv-x", json!({"metadata": {"labels": {ZONE: "b"}}}));
        lab.add(pod("p").claim("x"));
        lab.assert_waits("p", "no available volume zone");
        cure(&mut lab);
        lab.settle();
        assert_eq!(lab.bound("p"), 1, "cure {index}");
    }
}

#[test]
fn the_switch_turns_zones_off() {
    let mut lab = lab_with("predicate.VolumeZoneEnable: false");
    lab.zonal_node("n1", "a");
    lab.add(volume("pv-x").label(ZONE, "b"));
    lab.add(bound_claim("x"));
    lab.add(pod("p").claim("x"));
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn it_waits_for_its_volume_and_class_by_itself() {
    let mut lab = lab_with("predicate.VolumeBindingEnable: false, predicate.NodeVolumeLimitsEnable: false");
    lab.zonal_node("n1", "a");
    lab.add(bound_claim("x"));
    lab.add(claim("y", "late"));
    lab.add(pod("p").claim("x").claim("y"));
    lab.assert_waits("p", "persistentvolume \"pv-x\" not found");
    lab.add(volume("pv-x"));
    lab.assert_waits("p", "storageclass \"late\" not found");
    lab.add(class("late"));
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn a_migrated_volume_goes_by_the_zone_label_of_its_driver() {
    let drivers = [
        (json!({"awsElasticBlockStore": {"volumeID": "vol-1"}}), "topology.ebs.csi.aws.com/zone"),
        (json!({"gcePersistentDisk": {"pdName": "disk"}}), "topology.gke.io/zone"),
        (json!({"cinder": {"volumeID": "id"}}), "topology.cinder.csi.openstack.org/zone"),
    ];
    let places =
        [ZONE, BETA_ZONE].map(|key| [json!({"metadata": {"labels": {key: "b"}}}), json!({"spec": near(key, "b")})]);
    for (source, key) in drivers {
        for place in places.iter().flatten() {
            let mut lab = lab();
            for zone in ["a", "b", "c"] {
                lab.add(node(zone).label(key, zone));
            }
            lab.add(volume("pv-x").spec(json!({"csi": null})).spec(source.clone()).with(place.clone()));
            lab.add(bound_claim("x"));
            lab.add(pod("p").claim("x"));
            lab.settle();
            assert_eq!(lab.node_of("p"), Some("b"), "{source} at {place}");
        }
    }
}
