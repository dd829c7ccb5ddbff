use serde_json::{Value, json};

use crate::support::{PLACE, each, job, node, object, pod, simulate, simulate_text, timed, with};

fn quota(spec: Value) -> Value {
    object("v1", "ResourceQuota", "team", json!({"spec": spec}))
}

fn cpus(amount: u32) -> Value {
    quota(json!({"hard": {"requests.cpu": amount}}))
}

#[test]
fn a_resource_quota_admits_only_what_fits_beside_the_pods_that_exist() {
    let objects =
        [node("n1", 16), job("new", 2, json!({"parallelism": 3})), pod("old", 1, json!({"nodeName": "n1"})), cpus(4)];
    let report = simulate(&objects, PLACE);
    assert_eq!(each(&report["bindings"], "pod"), ["default/new-0"]);
    assert_eq!(each(&report["pending"], "reason"), ["Forbidden"; 2]);
    let message = "exceeded quota: ResourceQuota team allows requests.cpu 4, 3 is used, and it asks for 2";
    assert_eq!(report["pending"][0]["message"], message);
}

#[test]
fn the_status_of_a_saved_quota_counts_once() {
    let saved = with(cpus(4), json!({"status": {"hard": {"requests.cpu": 4}, "used": {"requests.cpu": 3}}}));
    let admitted = with(pod("admitted", 3, json!({})), json!({"status": {"phase": "Pending"}}));
    let rest = [node("n1", 16), saved, pod("fits", 1, json!({})), pod("over", 1, json!({}))];
    for objects in [rest.to_vec(), [&rest[..], &[admitted]].concat()] {
        assert_eq!(each(&simulate(&objects, PLACE)["pending"], "pod"), ["default/over"]);
    }
}

#[test]
fn a_quota_holds_only_for_its_scope_and_needs_sizes() {
    let scoped = quota(json!({"hard": {"limits.memory": "1Gi"}, "scopes": ["Terminating"]}));
    let objects =
        [node("n1", 4), scoped, pod("service", 1, json!({})), pod("batch", 1, json!({"activeDeadlineSeconds": 60}))];
    let report = simulate(&objects, PLACE);
    assert_eq!(each(&report["pending"], "pod"), ["default/batch"]);
    assert!(each(&report["pending"], "message")[0].ends_with("must specify limits.memory"));
}

#[test]
fn a_claim_that_a_quota_refuses_is_named() {
    let claim =
        object("v1", "PersistentVolumeClaim", "big", json!({"spec": {"resources": {"requests": {"storage": "2Ti"}}}}));
    let (_, notes) =
        simulate_text(&[node("n1", 1), claim, quota(json!({"hard": {"requests.storage": "1Ti"}}))], PLACE, &[]);
    assert!(notes.contains("PersistentVolumeClaim default/big: exceeded quota"), "{notes}");
}

#[test]
fn in_a_replay_a_refused_pod_gets_in_when_another_ends() {
    let hour = |name, cpu| timed(pod(name, cpu, json!({})), "0s", "1h");
    let replay = &simulate(&[node("n1", 16), cpus(2), hour("a", 2), hour("b", 2), hour("huge", 3)], PLACE)["replay"];
    let starts: Value = replay["jobs"].as_array().unwrap().iter().map(|job| job["startSeconds"].clone()).collect();
    assert_eq!(starts, json!([0.0, 3600.0, null]));
    assert_eq!(replay["waits"]["longestSeconds"], 3600.0);
}
