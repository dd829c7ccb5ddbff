//! A limit that is unknown for the moment is still a limit.

use basalt_api::{Event, Kind, ObjectRef};
use basalt_storage_fixtures::*;
use basalt_testkit::{Lab, node, pod};

const NOT_INSTALLED: &str = "disk.example.com CSI driver is not installed";

fn garble(lab: &mut Lab, kind: Kind, name: &str) {
    let object = ObjectRef::named(kind, if kind.namespaced() { "default" } else { "" }, name);
    lab.engine.apply(Event::Undecodable { object, node: None, error: "garbled".into() });
}

#[test]
fn a_new_node_gets_no_volume_before_its_driver_has_registered() {
    let mut lab = lab();
    lab.limited_node("old", 0);
    lab.add(node("new"));
    lab.disks(&["x"]);
    lab.add(pod("p").claim("x"));
    lab.assert_waits("p", NOT_INSTALLED);
    lab.add(csi_node("new", &[(DRIVER, Some(1))]));
    lab.settle();
    assert_eq!(lab.node_of("p"), Some("new"));
}

#[test]
fn the_limit_holds_while_every_csinode_is_recreated() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    lab.disks(&["x", "y"]);
    lab.add(pod("first").claim("x"));
    lab.add(pod("second").claim("y"));
    lab.settle();
    lab.delete(Kind::CsiNode, "n1");
    lab.assert_waits("second", NOT_INSTALLED);
    lab.add(csi_node("n1", &[(DRIVER, Some(1))]));
    lab.assert_waits("second", "exceed max volume count");
}

#[test]
fn an_unreadable_object_lifts_no_limit() {
    let cases = [(Kind::CsiNode, "n1"), (VOLUME, "pv-x"), (CLAIM, "x"), (Kind::VolumeAttachment, "other")];
    for (kind, name) in cases {
        let mut lab = lab();
        lab.limited_node("n1", if kind == Kind::VolumeAttachment { 2 } else { 1 });
        lab.disks(&["x", "y"]);
        lab.add(pod("first").claim("x").on("n1"));
        garble(&mut lab, kind, name);
        lab.add(pod("second").claim("y"));
        lab.assert_waits(
            "second",
            if kind == Kind::CsiNode { "csinode \"n1\" cannot be read" } else { "volume count" },
        );
        lab.add(csi_node("n1", &[(DRIVER, Some(3))]));
        lab.settle();
        assert_eq!(lab.node_of("second"), Some("n1"), "{kind}");
    }
}

#[test]
fn a_pod_is_told_which_of_its_objects_cannot_be_read() {
    let mut lab = lab();
    lab.limited_node("n1", 1);
    lab.add(claim("x", "fast"));
    lab.add(pod("p").claim("x"));
    lab.engine.apply(Event::Unlistable { kind: Kind::StorageClass, error: "forbidden".into() });
    lab.assert_waits("p", "storageclass \"fast\" cannot be read: forbidden");
    garble(&mut lab, CLAIM, "x");
    lab.assert_waits("p", "persistentvolumeclaim \"x\" cannot be read: garbled");
}
