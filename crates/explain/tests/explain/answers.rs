use std::time::Duration;

use basalt_api::Kind;
use basalt_engine::DEFAULT_POLICY;
use basalt_explain::{Sandbox, Sight, Situation, State, Subject};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn pods_that_do_not_wait_for_room_get_a_short_answer() {
    let objects = [
        node("n1", 2),
        pod("running", 1, on("n1")),
        with(pod("done", 1, on("n1")), json!({"status": {"phase": "Succeeded"}})),
        pod("gated", 1, json!({"schedulingGates": [{"name": "review"}]})),
        pod("foreign", 1, json!({"schedulerName": "other"})),
        pod("fits", 1, json!({})),
    ];
    let states =
        ["running", "done", "gated", "foreign", "fits"].map(|name| ask(&objects, &format!("pod/{name}")).state);
    assert_eq!(states, [State::Bound, State::Finished, State::Gated, State::OtherScheduler, State::WouldStart]);
}

#[test]
fn a_pod_that_would_start_names_its_node_and_its_victims() {
    let answer = ask(&[node("n1", 1), pod("low", 1, on("n1")), pod("high", 1, json!({"priority": 9}))], "pod/high");
    assert_eq!((answer.state, answer.placements[0].node.as_str()), (State::WouldStart, "n1"));
    assert_eq!(answer.victims, ["default/low"]);
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    let situation = situation(&gang("train", 2, 1, json!({}), json!({})), DEFAULT_POLICY);
    let error = |namespace, subject: &str| ask_in(&situation, namespace, subject).unwrap_err().to_string();
    assert!(error("default", "podgroup/trian").ends_with("did you mean podgroup/train -n default?"));
    assert!(error("ml", "pod/train-1").ends_with("did you mean pod/train-1 -n default?"));
    assert_eq!(error("default", "pod/zzz"), "there is no pod/zzz in namespace default");
    assert!(["", "pod/", "/a", "pod/a/b"].iter().all(|text| text.parse::<Subject>().is_err()));
}

#[test]
fn nodes_are_counted_by_cause_with_the_nearest_misses() {
    let cordoned = with(node("n3", 4), json!({"spec": {"unschedulable": true}}));
    let objects =
        [node("n1", 4), node("n2", 4), cordoned, pod("a", 3, on("n1")), pod("b", 1, on("n2")), pod("p", 4, json!({}))];
    let blocker = serde_json::to_value(&ask(&objects, "pod/p").blockers[0]).unwrap();
    assert_eq!(blocker["causes"][0], json!({"cause": "Insufficient nvidia.com/gpu", "nodes": 2}));
    assert_eq!(blocker["causes"][1]["nodes"], 1);
    assert_eq!(
        blocker["nearestMisses"],
        json!([{"node": "n2", "lacks": {GPU: "1"}}, {"node": "n1", "lacks": {GPU: "3"}}])
    );
}

#[test]
fn the_expected_start_follows_the_jobs_ahead() {
    let timed = |name, spec| pod(name, 1, with(json!({"activeDeadlineSeconds": 600}), spec));
    let objects = [node("n1", 1), timed("running", on("n1")), timed("first", json!({})), timed("second", json!({}))];
    let answer = ask(&objects, "pod/second");
    let place = answer.queue.unwrap();
    assert_eq!((place.position, place.waiting, place.ahead), (2, 2, vec!["default/first".to_owned()]));
    assert_eq!(answer.expected_start, Some(NOW + Duration::from_secs(1200)));
    assert_eq!(
        ask(&[node("n1", 1), pod("endless", 1, on("n1")), pod("p", 1, json!({}))], "pod/p").expected_start,
        None
    );
}

#[test]
fn the_expected_start_is_told_in_whole_seconds() {
    let running = with(pod("running", 1, on("n1")), json!({"spec": {"activeDeadlineSeconds": 600}}));
    let running = with(running, json!({"status": {"startTime": "2024-12-31T23:59:00.250Z"}}));
    let text = ask(&[node("n1", 1), running, pod("p", 1, json!({}))], "pod/p").to_string();
    assert!(text.contains("in 9m, at 2025-01-01T00:09:00Z"), "{text}");
}

#[test]
fn it_says_why_eviction_does_not_help() {
    let why = |victim: Value, gpus, spec, policy| {
        let situation = situation(&[node("n1", 1), victim, pod("p", gpus, spec)], policy);
        ask_in(&situation, "default", "pod/p").unwrap().eviction.join("; ")
    };
    let (low, high) = (|| pod("low", 1, on("n1")), || json!({"priority": 9}));
    let protected = with(low(), json!({"metadata": {"annotations": {"volcano.sh/preemptable": "false"}}}));
    let cases = [
        (why(low(), 1, high(), "actions: allocate\ntiers: [{plugins: [{name: priority}]}]"), "neither the preempt nor"),
        (why(low(), 2, high(), DEFAULT_POLICY), "no eviction would remove"),
        (why(low(), 1, with(high(), json!({"preemptionPolicy": "Never"})), DEFAULT_POLICY), "preemptionPolicy: Never"),
        (why(protected, 1, high(), DEFAULT_POLICY), "1 pod(s) are marked as not preemptable"),
        (why(low(), 1, json!({}), DEFAULT_POLICY), "no pod in its queue has a priority below its 0"),
    ];
    for (said, expected) in cases {
        assert!(said.contains(expected), "{said:?} lacks {expected:?}");
    }
}

#[test]
fn names_cannot_drive_the_terminal() {
    let text = ask(&[node("n\u{1b}[2J", 1), pod("p\u{7}", 2, json!({}))], "pod/p\u{7}").to_string();
    assert!(text.contains(r"n\u{1b}[2J") && !text.contains(['\u{1b}', '\u{7}']), "{text}");
}

#[test]
fn the_tables_show_waiting_pods_as_waiting() {
    let queue = object(Kind::Queue, "team", json!({}));
    let objects = [vec![node("n1", 4), queue], gang("g", 2, 1, json!({"queue": "team"}), json!({}))].concat();
    let views = Sandbox::new(&situation(&objects, DEFAULT_POLICY)).unwrap().views();
    let team = json!(views.queues.iter().find(|queue| queue.name == "team").unwrap());
    assert_eq!((&team["used"], &team["waiting"]), (&json!({}), &json!(2)));
    assert_eq!((&team["backlog"][GPU], &team["share"][GPU]), (&json!("2"), &json!("2")));
}

#[test]
fn nodes_without_gpus_do_not_hide_the_nearest_miss() {
    let mut objects: Vec<_> = (0..4).map(|index| node(&format!("cpu-{index}"), 0)).collect();
    objects.extend([node("gpu", 1), pod("old", 1, json!({"nodeName": "gpu"})), pod("p", 1, json!({}))]);
    let answer = ask(&objects, "pod/p");
    assert_eq!(answer.blockers[0].nearest_misses.iter().map(|miss| miss.node.as_str()).collect::<Vec<_>>(), ["gpu"]);
}

#[test]
fn a_workload_is_found_by_its_own_name_however_far_up() {
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "uid": "d"}});
    let replicas = owned_by(object(Kind::ReplicaSet, "web-5f", json!({})), &deployment);
    let (job, idle) = (object(Kind::Job, "train", json!({})), object(Kind::Job, "idle", json!({})));
    let pods = [owned_by(pod("web-5f-x", 1, json!({})), &replicas), owned_by(pod("train-x", 9, json!({})), &job)];
    let objects = [&[node("n1", 1), replicas, job, idle], &pods[..]].concat();
    for subject in ["deployment/web", "deploy/web", "deployments.apps/web", "rs/web-5f", "web", "web-5f-x"] {
        assert_eq!(ask(&objects, subject).state, State::WouldStart, "{subject}");
    }
    for subject in ["job/train", "jobs.batch/train", "podgroup/train", "train"] {
        assert_eq!(ask(&objects, subject).state, State::Waiting, "{subject}");
    }
    let error = |subject| ask_in(&situation(&objects, DEFAULT_POLICY), "default", subject).unwrap_err().to_string();
    assert!(error("job/idle").starts_with("job/idle has no pods"));
    assert!(error("statefulset/web").starts_with("there is no statefulset/web"));
}

#[test]
fn a_victim_past_its_grace_goes_at_any_moment_unless_it_is_stuck() {
    let start = |deleted: &str| {
        let timed = |name, node| pod(name, 1, with(on(node), json!({"activeDeadlineSeconds": 3600})));
        let victim = with(timed("victim", "n1"), json!({"metadata": {"deletionTimestamp": deleted}}));
        ask(&[node("n1", 1), node("n2", 1), victim, timed("other", "n2"), pod("p", 1, json!({}))], "pod/p")
    };
    assert_eq!(start("2025-01-01T00:00:20Z").expected_start, Some(NOW + Duration::from_secs(20)));
    assert_eq!(start("2024-12-31T23:59:55Z").start(), "at any moment");
    assert_eq!(start("2024-12-31T00:00:00Z").expected_start, Some(NOW + Duration::from_secs(3600)));
}

#[test]
fn a_volume_whose_zone_has_no_node_is_named_and_the_new_node_goes_there() {
    const ZONE: &str = "topology.kubernetes.io/zone";
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]});
    let volume = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}, "claimRef": {"namespace": "default", "name": "data"}});
    let claim = json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": "disk"}});
    let objects = [
        with(node("b1", 1), json!({"metadata": {"labels": {ZONE: "b"}}})),
        object(Kind::PersistentVolume, "disk", json!({"spec": volume, "status": {"phase": "Bound"}})),
        object(Kind::PersistentVolumeClaim, "data", with(claim, json!({"status": {"phase": "Bound"}}))),
        pod("p", 1, json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]})),
    ];
    let answer = ask(&objects, "pod/p");
    assert!(
        answer.to_string().contains("claim data is bound to volume disk in zone a, where no node is left"),
        "{answer}"
    );
    assert_eq!(cures(&answer), ["add 1 nvidia.com/gpu: 1 more node like b1, in zone a"]);
}

#[test]
fn with_one_namespace_in_sight_the_schedulers_words_are_repeated() {
    let message = "0/9 nodes are available; room is reserved on 2 node(s), expected start 2025-01-01T01:00:00Z";
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
    let told = with(pod("p", 1, json!({})), json!({"status": {"phase": "Pending", "conditions": [condition]}}));
    let sight = Sight::Partial { namespace: Some("default".into()) };
    let answer = ask_in(&Situation { sight, ..situation(&[told], DEFAULT_POLICY) }, "default", "p").unwrap();
    assert_eq!(answer.blockers[0].message, message);
    assert_eq!(answer.expected_start, Some(NOW + Duration::from_secs(3600)));
    assert!(answer.cures.is_none() && answer.queue.is_none());
}

#[test]
fn thousands_of_gpus_are_no_kibibytes() {
    let answer = ask(&[node("n1", 1024), pod("p", 4096, json!({}))], "pod/p");
    let printed = format!("{answer} {} {}", json!(answer.blockers), cures(&answer).join(" "));
    assert!(printed.contains("nvidia.com/gpu 4096") && !printed.contains("Ki"), "{printed}");
}
