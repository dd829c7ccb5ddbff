use basalt_api::Kind;
use basalt_storage_fixtures::*;
use basalt_testkit::{EVICT, HOST, Lab, ZONE, node, pod, policy};
use serde_json::json;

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
