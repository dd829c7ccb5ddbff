//! Pools, their generations, and the nodes that reach them.

use basalt_api::Kind;
use basalt_testkit::{HOST, ZONE, node};
use serde_json::{Value, json};

use crate::fixtures::*;

fn in_zone(zone: &str) -> Value {
    json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]})
}

#[test]
fn only_the_newest_generation_counts() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["old"]);
    lab.add(slice("n1", &["new"]).named("n1-next").spec(json!({"pool": {"generation": 2}})));
    submit(&mut lab, "p", of_model(1, "old"));
    assert_eq!(lab.node_of("p"), None);
    lab.delete(Kind::ResourceSlice, "n1-next");
    lab.settle();
    assert_eq!(lab.node_of("p"), Some("n1"));
}

#[test]
fn a_device_that_changes_is_evaluated_again() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    submit(&mut lab, "p", of_model(1, "c"));
    for (model, bound) in [("b", 0), ("c", 1)] {
        lab.add(slice("n1", &[model]));
        lab.settle();
        assert_eq!(lab.bound("p"), bound);
    }
}

#[test]
fn all_waits_until_the_pool_is_complete() {
    let mut lab = lab();
    let half = slice("n1", &["a"]).spec(json!({"pool": {"resourceSliceCount": 2}}));
    lab.add(node("n1"));
    lab.add(half.clone());
    submit(&mut lab, "p", all());
    assert_waits(&mut lab, "p", "resource pool n1 is being updated");
    lab.add(with_device(half.named("n1-more"), 0, json!({"name": "gpu-1"})));
    lab.settle();
    assert_eq!(devices(&lab, "p"), ["n1/gpu-0", "n1/gpu-1"]);
}

#[test]
fn a_pool_with_a_slice_too_few_or_too_many_is_passed_over() {
    for (count, cure) in [(3, "third"), (1, "second")] {
        let mut lab = lab();
        lab.add(node("n1"));
        let part = |name: &str| {
            let slice = slice("n1", &["a"]).named(name).spec(json!({"pool": {"resourceSliceCount": count}}));
            with_device(slice, 0, json!({"name": name}))
        };
        lab.add(part("first"));
        lab.add(part("second"));
        lab.add(slice("other", &["a"]).spec(json!({"nodeName": "n1"})));
        submit(&mut lab, "p", any(1));
        submit(&mut lab, "q", any(1));
        assert_eq!(devices(&lab, "p"), ["other/gpu-0"]);
        assert_waits(&mut lab, "q", "resource pool n1 is being updated");
        match lab.find(Kind::ResourceSlice, cure) {
            Some(_) => lab.delete(Kind::ResourceSlice, cure),
            None => lab.add(part(cure)),
        }
        lab.settle();
        assert_eq!(devices(&lab, "q"), ["n1/first"]);
    }
}

#[test]
fn a_pool_that_names_a_device_twice_is_not_used() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    lab.add(slice("n1", &["a"]).named("again"));
    submit(&mut lab, "p", any(1));
    assert_waits(&mut lab, "p", "resource pool n1 names a device twice");
}

#[test]
fn a_device_that_several_nodes_reach_is_given_once() {
    let mut lab = lab();
    for (name, zone) in [("n1", "a"), ("n2", "a"), ("n3", "b")] {
        lab.add(node(name).label(ZONE, zone));
    }
    lab.add(slice("rack", &["a"]).spec(json!({"nodeName": null, "nodeSelector": in_zone("a")})));
    for name in ["n3", "n1", "n2"] {
        let pinned = claiming(&mut lab, &format!("on-{name}"), any(1)).spec(json!({"nodeSelector": {HOST: name}}));
        lab.add(pinned);
    }
    lab.settle();
    assert_eq!(Vec::from_iter(lab.nodes_of("on-")), ["n1"]);
    assert_eq!(status(&lab, "on-n1")["allocation"]["nodeSelector"], in_zone("a"));

    lab.delete(Kind::Pod, "on-n1");
    lab.settle();
    deallocate(&mut lab, "on-n1");
    assert_eq!(Vec::from_iter(lab.nodes_of("on-")), ["n2"]);
}

#[test]
fn a_node_that_is_relabelled_reaches_other_devices() {
    let mut lab = lab();
    lab.add(node("n1").label(ZONE, "b"));
    lab.add(slice("rack", &["a"]).spec(json!({"nodeName": null, "nodeSelector": in_zone("a")})));
    submit(&mut lab, "p", any(1));
    assert_eq!(lab.bound("p"), 0);
    lab.patch(Kind::Node, "n1", json!({"metadata": {"labels": {ZONE: "a"}}}));
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn each_device_may_name_its_own_nodes() {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(node("n2"));
    let mixed = slice("mixed", &["tied", "loose"]).spec(json!({"nodeName": null, "perDeviceNodeSelection": true}));
    submit(&mut lab, "tied", of_model(1, "tied"));
    submit(&mut lab, "loose", of_model(1, "loose"));
    lab.add(with_device(with_device(mixed, 0, json!({"nodeName": "n2"})), 1, json!({"allNodes": true})));
    lab.settle();
    assert_eq!((lab.node_of("tied"), lab.bound("loose")), (Some("n2"), 1));
    assert_eq!(status(&lab, "loose")["allocation"].get("nodeSelector"), None);
}

#[test]
fn other_claims_and_other_models_cause_no_attempt() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["small"]);
    submit(&mut lab, "p", of_model(1, "large"));
    let attempts = lab.attempts();
    assert!(attempts > 0);
    lab.add(claim("unrelated", &[any(1)]));
    lab.add(class("other", "true"));
    lab.add(slice("n1", &["small", "small"]));
    lab.settle();
    assert_eq!(lab.attempts(), attempts);
}
