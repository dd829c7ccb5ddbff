//! Pods that share a `ReadWriteOnce` disk.

use basalt_api::Kind;
use basalt_storage_fixtures::*;
use basalt_testkit::{EVICT, Lab, group, object, pod, policy};
use serde_json::json;

fn two_nodes() -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &[]));
    lab.limited_node("n1", 8);
    lab.limited_node("n2", 8);
    lab.disks(&["x"]);
    lab
}

#[test]
fn a_second_pod_waits_for_room_beside_the_first_or_for_the_disk_to_be_free() {
    let cures: [fn(&mut Lab); 3] = [
        |lab| lab.finish("writer"),
        |lab| lab.add(object(Kind::CsiDriver, DRIVER).spec(json!({"attachRequired": false}))),
        |lab| lab.patch(VOLUME, "pv-x", json!({"spec": {"accessModes": ["ReadWriteOnce", "ReadWriteMany"]}})),
    ];
    for (index, cure) in cures.into_iter().enumerate() {
        let mut lab = two_nodes();
        lab.add(pod("writer").claim("x").on("n1"));
        lab.add(pod("filler").cpu(15).on("n1"));
        lab.add(pod("reader").cpu(2).claim("x"));
        lab.assert_waits("reader", "ReadWriteOnce volume that is in use on node n1");
        cure(&mut lab);
        lab.settle();
        assert_eq!(lab.node_of("reader"), Some("n2"), "cure {index}");
    }
}

#[test]
fn a_gang_goes_to_the_node_that_holds_all_of_it() {
    let mut lab = two_nodes();
    lab.add(pod("filler").cpu(8).on("n1"));
    lab.job(group("gang", 2), 2, pod("").cpu(6).claim("x"));
    lab.settle();
    assert_eq!((lab.bound("gang"), Vec::from_iter(lab.nodes_of("gang"))), (2, vec!["n2"]));
}

#[test]
fn nobody_is_evicted_for_a_gang_that_no_one_node_holds() {
    let mut lab = two_nodes();
    for name in ["n1", "n2"] {
        lab.add(pod(&format!("low-{name}")).priority(1).cpu(16).on(name));
    }
    lab.job(group("gang", 2).priority(100), 2, pod("").priority(100).cpu(12).claim("x"));
    lab.advance(30);
    assert_eq!((lab.evicted.len(), lab.bound("gang")), (0, 0));
}
