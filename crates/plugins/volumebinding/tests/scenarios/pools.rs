//! Claims that draw on one storage pool.

use basalt_api::Kind;
use basalt_storage_fixtures::*;
use basalt_testkit::{HOST, Lab, Manifest, ZONE, group, object, pod};
use serde_json::json;

fn metered() -> Lab {
    let mut lab = lab();
    lab.add(object(Kind::CsiDriver, DRIVER).spec(json!({"storageCapacity": true})));
    lab.add(class("lvm"));
    lab
}

fn pool(key: &str, value: &str, size: &str) -> Manifest {
    let topology = json!({"matchLabels": {key: value}});
    object(Kind::CsiStorageCapacity, value)
        .with(json!({"storageClassName": "lvm", "nodeTopology": topology, "capacity": size}))
}

#[test]
fn the_claims_of_a_pod_are_summed() {
    let mut lab = metered();
    lab.zonal_node("n1", "a");
    lab.add(pool(HOST, "n1", "1536Mi").with(json!({"maximumVolumeSize": "1Gi"})));
    lab.add(claim("x", "lvm"));
    lab.add(claim("y", "lvm"));
    lab.add(pod("p").claim("x").claim("y"));
    lab.assert_waits("p", "did not have enough free storage");
    lab.patch(Kind::CsiStorageCapacity, "n1", json!({"capacity": "2Gi"}));
    lab.settle();
    assert_eq!((lab.selected("x"), lab.selected("y")), (Some("n1"), Some("n1")));
}

#[test]
fn the_claims_of_a_gang_are_summed_over_the_nodes_of_a_pool() {
    for nodes in [2, 12] {
        let mut lab = metered();
        for index in 0..nodes {
            lab.zonal_node(&format!("n{index}"), "a");
        }
        lab.add(pool(ZONE, "a", "2Gi"));
        lab.add(group("gang", 3));
        for name in ["gang-0", "gang-1", "gang-2"] {
            lab.add(claim(name, "lvm"));
            lab.add(pod(name).cpu(2).group("gang").claim(name));
        }
        lab.advance(5);
        assert!(writes(&lab.decisions).is_empty());
        lab.zonal_node("other", "b");
        lab.add(pool(ZONE, "b", "1Gi"));
        lab.settle();
        let in_b = ["gang-0", "gang-1", "gang-2"].into_iter().filter(|name| lab.selected(name) == Some("other"));
        assert_eq!((in_b.count(), writes(&lab.decisions).len()), (1, 3));
    }
}

#[test]
fn a_claim_keeps_its_part_of_the_pool_across_a_restart_until_it_is_gone() {
    let mut lab = metered();
    lab.zonal_node("n1", "a");
    lab.add(pool(HOST, "n1", "1Gi"));
    for name in ["first", "second"] {
        lab.add(claim(name, "lvm"));
        lab.add(pod(name).claim(name));
    }
    lab.settle();
    lab.delete(Kind::Pod, "first");
    lab.restart();
    lab.assert_waits("second", "did not have enough free storage");
    lab.delete(CLAIM, "first");
    lab.settle();
    assert_eq!(lab.selected("second"), Some("n1"));
}
