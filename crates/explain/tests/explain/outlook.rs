use std::time::Duration;

use basalt_api::{Kind, Object};
use basalt_engine::DEFAULT_POLICY;
use basalt_explain::{Outlook, Sandbox, Sight, Situation, forecast, outlook};
use basalt_views::{IdleCause, JobState, WaitCause};
use serde_json::{Value, json};

use crate::support::*;

fn look_at(situation: &Situation) -> Outlook {
    let sandbox = Sandbox::new(situation).unwrap();
    let (mut outlook, forecast) = (outlook(&sandbox).unwrap(), forecast(&sandbox).unwrap());
    for job in &mut outlook.jobs {
        forecast.complete(job);
    }
    outlook
}

fn look(objects: &[Value]) -> Outlook {
    look_at(&situation(objects, DEFAULT_POLICY))
}

#[test]
fn places_count_from_one_in_each_queue_in_the_order_of_the_scheduler() {
    let protected = json!({"metadata": {"annotations": {"volcano.sh/preemptable": "false"}}});
    let objects = [
        vec![node("n1", 1), object(Kind::Queue, "other", json!({})), with(pod("running", 1, on("n1")), protected)],
        vec![pod("second", 1, json!({})), pod("first", 1, json!({"priority": 5}))],
        vec![with(pod("done", 1, on("n1")), json!({"status": {"phase": "Succeeded"}}))],
        gang("apart", 2, 1, json!({"queue": "other"}), json!({})),
        gang("foreign", 1, 1, json!({}), json!({"schedulerName": "other"})),
    ];
    let jobs = look(&objects.concat()).jobs;
    assert_eq!(
        jobs.iter().map(|job| (job.name.as_str(), job.state, job.position)).collect::<Vec<_>>(),
        [
            ("first", JobState::Waiting, Some(1)),
            ("second", JobState::Waiting, Some(2)),
            ("apart", JobState::Waiting, Some(1)),
            ("running", JobState::Running, None),
        ]
    );
}

#[test]
fn one_forecast_gives_each_job_the_start_that_explain_gives_it() {
    let timed = |name, spec| pod(name, 1, with(json!({"activeDeadlineSeconds": 600}), spec));
    let mut objects = vec![node("n1", 2), timed("running", on("n1")), pod("huge", 9, json!({}))];
    objects.extend(["a", "b", "c", "d"].map(|name| timed(name, json!({}))));
    let jobs = look(&objects).jobs;
    let start = |name| jobs.iter().find(|job| job.name == name).unwrap().expected_start;
    assert_eq!(
        ["a", "b", "c", "d"].map(start),
        [0, 600, 600, 1200].map(|after| Some(NOW + Duration::from_secs(after)))
    );
    for name in ["b", "c", "d", "huge"] {
        assert_eq!(start(name), ask(&objects, name).expected_start, "{name}");
    }
}

#[test]
fn a_forecast_out_of_time_says_so() {
    let objects =
        [node("n1", 1), pod("a", 1, with(on("n1"), json!({"activeDeadlineSeconds": 9}))), pod("b", 1, json!({}))];
    let situation = situation(&objects, DEFAULT_POLICY);
    let hurried = Sandbox::new(&situation).unwrap().within(Duration::ZERO);
    assert_eq!(forecast(&hurried).unwrap().cut_short_at, Some(NOW));
}

#[test]
fn each_wait_has_its_cause_in_a_few_words() {
    let objects = [
        vec![node("n1", 3), object(Kind::Queue, "small", json!({"spec": {"capability": {GPU: 1}}}))],
        vec![pod("fits", 0, json!({})), pod("gated", 1, json!({"schedulingGates": [{"name": "review"}]}))],
        gang("large", 2, 2, json!({}), json!({})),
        gang("limited", 1, 2, json!({"queue": "small"}), json!({})),
    ];
    let jobs = look(&objects.concat()).jobs;
    let wait = |name| jobs.iter().find(|job| job.name == name).unwrap().wait.as_ref().unwrap();
    assert_eq!(
        ["fits", "gated", "large", "limited"].map(|name| (wait(name).cause, wait(name).reason.as_str())),
        [
            (WaitCause::Starting, "can start now"),
            (WaitCause::Incomplete, "behind a scheduling gate"),
            (WaitCause::Room, "not enough free GPUs; 1 of 2 pods fit"),
            (WaitCause::Limit, "queue small is at its capability"),
        ]
    );
}

#[test]
fn idle_gpus_have_their_cause() {
    let idle = |extra: Vec<Value>| {
        let cordoned = with(node("n2", 4), json!({"spec": {"unschedulable": true}}));
        let policy = "{actions: 'enqueue, allocate', tiers: [{plugins: [{name: gang}, {name: predicates}, {name: proportion}]}]}";
        let objects = [vec![node("n1", 4), cordoned, pod("old", 2, on("n1"))], extra].concat();
        let nodes = look_at(&situation(&objects, policy)).nodes;
        assert_eq!(nodes[1].idle, Some(IdleCause::Closed));
        nodes[0].idle.unwrap()
    };
    let small = object(Kind::Queue, "small", json!({"spec": {"capability": {GPU: 1}}}));
    assert_eq!(idle(vec![]), IdleCause::Unwanted);
    assert_eq!(idle(vec![pod("p", 1, json!({}))]), IdleCause::Starting);
    assert_eq!(idle(vec![pod("p", 4, json!({}))]), IdleCause::Fragmented);
    assert_eq!(idle(gang("g", 2, 2, json!({}), json!({}))), IdleCause::Unsuitable);
    assert_eq!(idle([vec![small], gang("g", 1, 2, json!({"queue": "small"}), json!({}))].concat()), IdleCause::Limited);
}

#[test]
fn jobs_of_one_name_are_told_apart() {
    let owner = object(Kind::Job, "train", json!({"metadata": {"uid": "u1"}}));
    let objects = [vec![owned_by(pod("x", 1, json!({})), &owner), owner], gang("train", 1, 1, json!({}), json!({}))];
    let mut names: Vec<_> = look(&objects.concat()).jobs.into_iter().map(|job| job.name).collect();
    names.sort();
    assert_eq!(names, ["podgroup-u1", "train"]);
}

#[test]
fn a_job_knows_who_evicted_its_earlier_pods() {
    let [group, gone, successor] = gang("g", 2, 1, json!({"minMember": 1}), json!({})).try_into().unwrap();
    let condition = json!({"type": "DisruptionTarget", "status": "True", "message": "preempted by default/urgent"});
    let gone = Object::from_value(Kind::Pod, &with(gone, json!({"status": {"conditions": [condition]}})));
    let Ok(Object::Pod(gone)) = gone else { panic!("{gone:?}") };
    let objects = [group, successor, pod("bystander", 1, json!({}))];
    let jobs = look_at(&Situation { evicted: vec![gone], ..situation(&objects, DEFAULT_POLICY) }).jobs;
    let evictions: Vec<_> =
        jobs.iter().flat_map(|job| job.evictions.iter().map(|it| (&*job.name, &*it.message))).collect();
    assert_eq!(evictions, [("g", "preempted by default/urgent")]);
}

#[test]
fn one_namespace_gives_no_place_in_line() {
    let condition =
        json!({"type": "PodScheduled", "status": "False", "reason": "WaitingForQuota", "message": "queue is full"});
    let told = with(pod("p", 1, json!({})), json!({"status": {"phase": "Pending", "conditions": [condition]}}));
    let sight = Sight::Partial { namespace: Some("default".into()) };
    let job = look_at(&Situation { sight, ..situation(&[told], DEFAULT_POLICY) }).jobs.remove(0);
    let wait = job.wait.unwrap();
    assert_eq!((job.position, wait.cause, wait.reason.as_str()), (None, WaitCause::Limit, "queue is full"));
}
