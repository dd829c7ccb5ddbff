use std::time::Duration;

use basalt_api::{Kind, Time};
use basalt_engine::DEFAULT_POLICY;
use basalt_explain::{Comparison, Sandbox, what_if};
use serde_json::{Value, json};

use crate::support::*;

const IN_AN_HOUR: Option<Time> = Some(Time::from_millis(NOW.millis() + Duration::from_hours(1).as_millis() as i64));

/// `next` waits for `old` to end.
fn try_out(proposal: Value) -> Result<Comparison, String> {
    let queue = object(Kind::Queue, "default", json!({"spec": {"weight": 1}}));
    let old = pod("old", 1, with(on("n1"), json!({"activeDeadlineSeconds": 3600})));
    let situation = situation(&[node("n1", 1), queue, old, pod("next", 1, json!({}))], DEFAULT_POLICY);
    what_if(&Sandbox::new(&situation).unwrap(), &serde_json::from_value(proposal).unwrap()).map_err(|it| it.to_string())
}

fn moves(comparison: &Comparison) -> Vec<(&str, Option<Time>, Option<Time>)> {
    comparison.jobs.iter().map(|job| (job.name.as_str(), job.before, job.after)).collect()
}

#[test]
fn an_urgent_job_starts_evicts_and_holds_up_the_line() {
    let comparison = try_out(json!({"manifests": pod("urgent", 1, json!({"priority": 9})).to_string()})).unwrap();
    assert_eq!(moves(&comparison), [("urgent", None, Some(NOW)), ("next", IN_AN_HOUR, None)]);
    let evicted: Vec<_> =
        comparison.evictions.iter().map(|it| (it.pod.as_str(), it.claimant.as_deref(), it.at)).collect();
    assert_eq!(evicted, [("default/old", Some("default/urgent"), NOW)]);
}

#[test]
fn nodes_queues_and_the_policy_move_starts() {
    let with_a_node = try_out(json!({"addNodes": {"like": "n1", "count": 1}})).unwrap();
    assert_eq!(moves(&with_a_node), [("next", IN_AN_HOUR, Some(NOW))]);
    let shut = try_out(json!({"queue": {"name": "default", "spec": {"capability": {"cpu": "500m"}}}})).unwrap();
    assert_eq!(moves(&shut), [("next", IN_AN_HOUR, None)]);
    let urgent = pod("urgent", 1, json!({"priority": 9})).to_string();
    let gentle = "{actions: allocate, tiers: [{plugins: [{name: priority}, {name: predicates}]}]}";
    let unforced = try_out(json!({"manifests": urgent, "policy": gentle})).unwrap();
    assert_eq!((moves(&unforced)[0], unforced.evictions.len()), (("urgent", None, IN_AN_HOUR), 0));
    assert!(try_out(json!({"policy": DEFAULT_POLICY})).unwrap().jobs.is_empty());
}

#[test]
fn what_cannot_be_tried_is_refused_with_its_cause() {
    let template = json!({"spec": pod("", 1, json!({}))["spec"]});
    let huge = object(Kind::Job, "huge", json!({"spec": {"parallelism": 2_000_000_000, "template": template}}));
    let cases = [
        (json!({}), "nothing to try"),
        (json!({"addNodes": {"like": "n1", "count": 1001}}), "from 1 to 1000 nodes"),
        (json!({"addNodes": {"like": "n9", "count": 1}}), "no node \"n9\""),
        (json!({"queue": {"name": "typo", "spec": {"weight": 2}}}), "Queue typo does not exist"),
        (json!({"queue": {"name": "default", "spec": {"capabilty": {"cpu": 1}}}}), "no field \"capabilty\""),
        (json!({"policy": "actions: alocate"}), "did you mean \"allocate\""),
        (json!({"manifests": huge.to_string()}), "5000"),
    ];
    for (proposal, expected) in cases {
        let error = try_out(proposal).unwrap_err();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}
