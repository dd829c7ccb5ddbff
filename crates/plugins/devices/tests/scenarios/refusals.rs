//! Pods that cannot be served say why, and harm nobody else.

use basalt_api::Kind;
use basalt_testkit::{Lab, PLACE, pod, policy};
use serde_json::json;

use crate::fixtures::*;

#[test]
fn a_bad_request_stops_only_its_own_pod() {
    let selecting = |expression: &str| with(any(1), "selectors", cel(expression));
    for (request, words) in [
        (selecting("device.driver =="), "resourceclaim \"bad\": request r0: a selector is refused"),
        (selecting("device.attributes['x'].colour == 'red'"), "No such key: colour"),
        (selecting("lists.range(999).all(a, lists.range(999).all(b, true))"), "costs more than"),
        (with(any(1), "allocationMode", "Some"), "allocationMode \"Some\""),
        (with(any(1), "capacity", json!({"requests": {"memory": "-1Gi"}})), "must not be negative"),
        (any(0), "count must be at least 1"),
        (any(33), "more than 32 devices"),
    ] {
        let mut lab = lab();
        device_node(&mut lab, "n1", &["a"]);
        submit(&mut lab, "bad", request);
        assert_waits(&mut lab, "bad", words);
        submit(&mut lab, "good", any(1));
        assert_eq!(lab.bound("good"), 1);
    }
}

#[test]
fn a_device_with_binding_conditions_is_left_alone() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &[]);
    lab.add(with_device(slice("n1", &["a", "a"]), 0, json!({"bindingConditions": ["attached"]})));
    submit(&mut lab, "first", any(1));
    submit(&mut lab, "second", any(1));
    assert_eq!(devices(&lab, "first"), ["n1/gpu-1"]);
    assert_waits(&mut lab, "second", "bindingConditions");
}

#[test]
fn a_pod_waits_for_its_claim_and_then_its_class() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    lab.add(using("p", &["c"]));
    assert_waits(&mut lab, "p", "resourceclaim \"c\" not found");
    lab.add(claim("c", &[json!({"deviceClassName": "late"})]));
    assert_waits(&mut lab, "p", "device class late does not exist");
    lab.add(class("late", "false"));
    assert_waits(&mut lab, "p", "cannot allocate all claims");
    lab.add(class("late", "true"));
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn a_claim_from_a_template_must_belong_to_the_pod() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    lab.add(pod("p").spec(json!({"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "t"}]})));
    assert_waits(&mut lab, "p", "made from its template");
    lab.add(claim("p-gpus", &[any(1)]));
    let statuses = json!([{"name": "gpus", "resourceClaimName": "p-gpus"}]);
    lab.patch(Kind::Pod, "p", json!({"status": {"resourceClaimStatuses": statuses}}));
    assert_waits(&mut lab, "p", "was not made for this pod");
    let owner =
        json!({"kind": "Pod", "name": "p", "uid": lab.get(Kind::Pod, "p")["metadata"]["uid"], "controller": true});
    lab.patch(Kind::ResourceClaim, "p-gpus", json!({"metadata": {"ownerReferences": [owner]}}));
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn a_claim_that_is_being_deleted_is_not_allocated() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    lab.add(claim("c", &[any(1)]).with(json!({"metadata": {"deletionTimestamp": lab.now}})));
    lab.add(using("p", &["c"]));
    assert_waits(&mut lab, "p", "is being deleted");
}

#[test]
fn with_allocation_switched_off_a_claiming_pod_waits() {
    let off = "{name: predicates, arguments: {predicate.DynamicResourceAllocationEnable: false}}";
    let mut lab = Lab::new(&policy(PLACE, &[]).replace("{name: predicates}", off));
    lab.add(class("gpu", "true"));
    device_node(&mut lab, "n1", &["a"]);
    submit(&mut lab, "p", any(1));
    assert_eq!(lab.bound("p"), 0);
    lab.reload(&policy(PLACE, &[]));
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
}
