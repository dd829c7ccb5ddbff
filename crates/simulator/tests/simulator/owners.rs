use serde_json::{Value, json};

use crate::support::{PLACE, PREEMPT, annotated, each, job, node, object, pod, simulate, simulate_text, timed, with};

/// A driver of 1 CPU that runs for an hour, and its executor of 2 that has no run time of its own.
fn application(driver: Value) -> [Value; 3] {
    let member = |pod| annotated(pod, json!({"scheduling.k8s.io/group-name": "app"}));
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "driver", "controller": true});
    [
        object(
            "scheduling.volcano.sh/v1beta1",
            "PodGroup",
            "app",
            json!({"spec": {"minMember": 1, "minResources": {"cpu": 3}}}),
        ),
        member(timed(pod("driver", 1, driver), "0s", "1h")),
        member(with(pod("executor", 2, json!({})), json!({"metadata": {"ownerReferences": [owner]}}))),
    ]
}

fn binds(report: &Value) -> Vec<(&str, f64)> {
    let rows = report["bindings"].as_array().unwrap().iter();
    rows.map(|row| (row["pod"].as_str().unwrap().trim_start_matches("default/"), row["seconds"].as_f64().unwrap()))
        .collect()
}

#[test]
fn a_driver_that_never_runs_creates_no_executor() {
    let objects = [&[node("n1", 8)], &application(json!({"nodeSelector": {"pool": "none"}}))[..]].concat();
    assert_eq!(each(&simulate(&objects, PLACE)["pending"], "pod"), ["default/driver"]);
    let (_, notes) = simulate_text(&objects, PLACE, &[]);
    assert!(notes.contains("the first, default/executor, is created only while default/driver runs"), "{notes}");
}

#[test]
fn an_application_waits_until_its_minimum_runs_and_ends_with_its_driver() {
    let blocker = timed(pod("blocker", 2, json!({"nodeName": "n1"})), "0s", "10m");
    let report = simulate(&[&[node("n1", 3), blocker], &application(json!({}))[..]].concat(), PLACE);
    assert_eq!(binds(&report), [("driver", 0.0), ("executor", 600.0)]);
    let app = &report["replay"]["jobs"][1];
    assert_eq!([&app["startSeconds"], &app["endSeconds"]], [600.0, 3600.0]);
}

#[test]
fn an_executor_goes_with_an_evicted_driver_and_follows_the_next() {
    let pinned = json!({"nodeSelector": {"pool": "drivers"}});
    let nodes = [with(node("n1", 1), json!({"metadata": {"labels": {"pool": "drivers"}}})), node("n2", 2)];
    let urgent = timed(pod("urgent", 1, with(pinned.clone(), json!({"priority": 9}))), "10m", "5m");
    let report = simulate(&[&nodes[..], &application(pinned), &[urgent]].concat(), PREEMPT);
    let expected = [("driver", 0.0), ("executor", 0.0), ("urgent", 630.0), ("driver", 930.0), ("executor", 930.0)];
    assert_eq!(binds(&report), expected);
    assert_eq!(report["replay"]["durationSeconds"], 930.0 + 3600.0);
}

fn two_steps(status: &str) -> Value {
    let role = |name| json!({"name": name, "template": {"spec": job("", 1, json!({}))["spec"]}});
    let roles = [role("fetch"), with(role("train"), json!({"dependsOn": [{"name": "fetch", "status": status}]}))];
    object("jobset.x-k8s.io/v1alpha2", "JobSet", "s", json!({"spec": {"replicatedJobs": roles}}))
}

#[test]
fn a_role_is_created_once_the_role_before_it_is_ready_or_complete() {
    let placed = |status| each(&simulate(&[node("n1", 8), two_steps(status)], PLACE)["bindings"], "pod").len();
    assert_eq!([placed("Ready"), placed("Complete")], [2, 1]);
    let report = simulate(&[node("n1", 8), timed(two_steps("Complete"), "1m", "1h")], PLACE);
    assert_eq!(binds(&report), [("s-fetch-0-0", 60.0), ("s-train-0-0", 3660.0)]);
}
