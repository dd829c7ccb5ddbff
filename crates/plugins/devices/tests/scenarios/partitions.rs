//! Overlapping devices that draw on shared counters.

use basalt_api::Kind;
use basalt_testkit::{EVICT, HOST, Lab, Manifest, PLACE, node, queue};
use serde_json::{Value, json};

use crate::fixtures::*;

/// It takes those of the card's four slots.
fn partition(name: &str, model: &str, slots: &[u32]) -> Value {
    let consumed = json!([{"counterSet": "card", "counters": counters(slots)}]);
    json!({"name": name, "attributes": {"model": {"string": model}}, "consumesCounters": consumed})
}

fn counters(slots: &[u32]) -> Value {
    slots.iter().map(|slot| (format!("slot-{slot}"), json!({"value": "1"}))).collect()
}

fn card() -> Value {
    json!([{"name": "card", "counters": counters(&[0, 1, 2, 3])}])
}

fn partitioned() -> Manifest {
    let devices = [
        partition("whole", "whole", &[0, 1, 2, 3]),
        partition("left", "half", &[0, 1]),
        partition("right", "half", &[2, 3]),
        partition("q0", "quarter", &[0]),
        partition("q2", "quarter", &[2]),
        partition("q1", "quarter", &[1]),
        partition("q3", "quarter", &[3]),
    ];
    slice("n1", &[]).spec(json!({"sharedCounters": card(), "devices": devices}))
}

fn with_card(mut lab: Lab) -> Lab {
    lab.add(node("n1").cpu(16));
    lab.add(partitioned());
    lab
}

#[test]
fn a_partition_waits_until_those_that_overlap_it_are_free() {
    let mut lab = with_card(lab());
    submit(&mut lab, "quarter", of_model(1, "quarter"));
    submit(&mut lab, "whole", of_model(1, "whole"));
    submit(&mut lab, "half", of_model(1, "half"));
    lab.restart();
    assert_waits(&mut lab, "whole", "other partitions of a device hold its counters");
    assert_eq!((devices(&lab, "half"), lab.engine.views().cards["n1"][0].used), (vec!["n1/right".into()], 0.75));
    for name in ["quarter", "half"] {
        lab.delete(Kind::Pod, name);
        deallocate(&mut lab, name);
    }
    assert_eq!(lab.node_of("whole"), Some("n1"));
}

#[test]
fn the_requests_of_one_pod_backtrack_over_the_counters() {
    let mut lab = with_card(lab());
    lab.add(claim("p", &[of_model(2, "quarter"), of_model(1, "half")]));
    lab.add(using("p", &["p"]));
    lab.settle();
    assert_eq!(devices(&lab, "p"), ["n1/q0", "n1/q1", "n1/right"]);
}

#[test]
fn packing_keeps_the_larger_partitions_free() {
    let mut lab = with_card(shipped());
    for (name, model) in [("p0", "quarter"), ("p1", "quarter"), ("p2", "half")] {
        submit(&mut lab, name, of_model(1, model));
    }
    assert_eq!(lab.bound("p"), 3);
}

#[test]
fn counters_in_a_slice_of_their_own_span_the_nodes_of_the_pool() {
    let mut lab = lab();
    let of_pool = |name: &str| slice(name, &[]).spec(json!({"pool": {"name": "rack", "resourceSliceCount": 3}}));
    for name in ["n1", "n2"] {
        lab.add(node(name));
        lab.add(of_pool(name).spec(json!({"devices": [partition(name, "half", &[0, 1])]})));
        let pinned = claiming(&mut lab, &format!("on-{name}"), any(1)).spec(json!({"nodeSelector": {HOST: name}}));
        lab.add(pinned);
    }
    assert_waits(&mut lab, "on-n1", "resource pool rack is being updated");
    lab.add(of_pool("counters").spec(json!({"nodeName": null, "allNodes": true, "sharedCounters": card()})));
    assert_waits(&mut lab, "on-n2", "hold its counters");
    lab.delete(Kind::Pod, "on-n1");
    lab.settle();
    deallocate(&mut lab, "on-n1");
    assert_eq!(lab.node_of("on-n2"), Some("n2"));
}

#[test]
fn a_pool_that_lacks_a_counter_is_not_used() {
    let mut lab = with_card(lab());
    lab.add(with_device(partitioned(), 0, partition("whole", "whole", &[4])));
    submit(&mut lab, "p", of_model(1, "quarter"));
    assert_waits(&mut lab, "p", "counters are not defined");
}

#[test]
fn only_the_pods_on_overlapping_partitions_are_evicted() {
    let mut lab = with_card(lab_with(EVICT, &[]));
    for (name, model, priority) in [("left", "half", 1000), ("low", "quarter", 1), ("high", "half", 100)] {
        let pod = claiming(&mut lab, name, of_model(1, model)).priority(priority);
        lab.add(pod);
        lab.settle();
    }
    submit(&mut lab, "sneak", of_model(1, "quarter"));
    assert_eq!(lab.evicted, ["low"]);
    deallocate(&mut lab, "low");
    assert_eq!((devices(&lab, "high"), lab.bound("sneak")), (vec!["n1/right".into()], 0));
}

#[test]
fn a_queue_is_charged_the_part_of_the_card() {
    let mut lab = with_card(lab_with(PLACE, &["capacity"]));
    lab.add(queue("q").spec(json!({"capability": {"deviceclass/gpu": "750m"}})));
    for index in 0..4 {
        let pod = claiming(&mut lab, &format!("p{index}"), of_model(1, "quarter")).queue("q");
        lab.add(pod);
    }
    assert_waits(&mut lab, "p3", "deviceclass/gpu");
    assert_eq!(lab.bound("p"), 3);
}
