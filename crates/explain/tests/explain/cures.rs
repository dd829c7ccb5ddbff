use basalt_api::Kind;
use serde_json::{Value, json};

use crate::support::*;

fn of_gang(mut cluster: Vec<Value>, pods: u32, group: Value, spec: Value) -> Vec<String> {
    cluster.extend(gang("g", pods, 1, group, spec));
    cures(&ask(&cluster, "podgroup/g"))
}

#[test]
fn a_gang_needs_the_fewest_more_nodes_or_a_lower_minimum() {
    assert_eq!(
        of_gang(vec![node("n1", 2)], 7, json!({}), json!({})),
        ["add 6 nvidia.com/gpu: 3 more nodes like n1", "lower minMember from 7 to 2, the pods that fit"]
    );
}

#[test]
fn jobs_that_are_ahead_take_new_nodes_first() {
    let mut objects: Vec<_> = (0..6).map(|index| pod(&format!("p{index}"), 1, json!({}))).collect();
    objects.push(node("n1", 1));
    assert_eq!(cures(&ask(&objects, "pod/p5")), ["add 5 nvidia.com/gpu: 5 more nodes like n1"]);
}

#[test]
fn a_pod_larger_than_any_node_needs_an_enlarged_one() {
    assert_eq!(
        cures(&ask(&[node("small", 1), node("large", 4), pod("p", 8, json!({}))], "pod/p")),
        ["add 8 nvidia.com/gpu: 1 more node like large, but with nvidia.com/gpu 8"]
    );
}

#[test]
fn obstacles_behind_one_another_make_a_chain() {
    let queue = object(Kind::Queue, "q", json!({"spec": {"capability": {GPU: 1}}, "status": {"state": "Closed"}}));
    let cures = of_gang(vec![node("n1", 2), queue], 3, json!({"queue": "q"}), json!({}));
    let chain = "open queue q + raise the capability of queue q from 1 to 3 nvidia.com/gpu + add 2 nvidia.com/gpu: 1 more node like n1";
    assert!(cures.iter().any(|cure| cure == chain), "{cures:?}");
}

#[test]
fn a_quota_needs_a_higher_max() {
    let quota = object(Kind::ElasticQuota, "default", json!({"spec": {"min": {GPU: 1}, "max": {GPU: 2}}}));
    let quota = with(
        quota,
        json!({"metadata": {"name": "team", "annotations": {"quota.scheduling.koordinator.sh/namespaces": "[\"default\"]"}}}),
    );
    let cures = of_gang(vec![node("n1", 8), quota], 3, json!({}), json!({}));
    assert_eq!(cures[0], "raise the max of elasticquota default/team from 2 to 3 nvidia.com/gpu");
}

#[test]
fn what_is_missing_is_created() {
    let n1 = || vec![node("n1", 4)];
    assert_eq!(of_gang(n1(), 2, json!({"queue": "q"}), json!({})), ["create queue q"]);
    assert_eq!(
        of_gang(n1(), 2, json!({"minMember": 3}), json!({})),
        ["lower minMember from 3 to 2, the pods that exist"]
    );
    let cures_of_claim = of_gang(
        n1(),
        1,
        json!({}),
        json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}),
    );
    assert!(cures_of_claim[0].starts_with("create persistentvolumeclaim default/data"), "{cures_of_claim:?}");
    let orphans = [n1(), gang("g", 2, 1, json!({}), json!({})).split_off(1)].concat();
    assert_eq!(cures(&ask(&orphans, "podgroup/g")), ["create podgroup default/g with minMember 2"]);
}

#[test]
fn closed_nodes_are_opened() {
    let closed = |spec| vec![with(node("n1", 1), json!({"spec": spec}))];
    assert_eq!(of_gang(closed(json!({"unschedulable": true})), 1, json!({}), json!({}))[0], "uncordon n1");
    let taint = json!({"taints": [{"key": "team", "value": "a", "effect": "NoSchedule"}]});
    assert_eq!(of_gang(closed(taint), 1, json!({}), json!({}))[0], "tolerate the taint team=a:NoSchedule");
}

#[test]
fn a_confined_gang_needs_a_larger_rack_or_a_higher_tier() {
    let racked = |name, rack| {
        with(node(name, 1), json!({"metadata": {"annotations": {"volcano.sh/hypernodes": format!("{rack},spine")}}}))
    };
    let limit = json!({"networkTopology": {"mode": "hard", "highestTierAllowed": 1}});
    let cures = of_gang(vec![racked("a1", "a"), racked("b1", "b")], 2, limit, json!({}));
    assert!(cures[0].starts_with("add 1 nvidia.com/gpu: 1 more node like"), "{cures:?}");
    assert_eq!(cures[1], "allow network tier 2");
}

#[test]
fn a_group_with_no_pods_yet_needs_nodes_for_its_admission() {
    let group = json!({"minMember": 1, "minResources": {GPU: 12}});
    assert_eq!(of_gang(vec![node("n1", 1)], 0, group, json!({})), ["add 11 nvidia.com/gpu: 11 more nodes like n1"]);
}

#[test]
fn gates_that_keep_a_gang_below_its_minimum_are_removed() {
    let mut objects = [vec![node("n1", 2)], gang("g", 2, 1, json!({}), json!({}))].concat();
    objects[3]["spec"]["schedulingGates"] = json!([{"name": "example.com/data"}]);
    assert_eq!(cures(&ask(&objects, "podgroup/g"))[0], "remove the scheduling gates of 1 pod");
}

#[test]
fn a_missing_resource_claim_is_named() {
    let claims = json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "card"}]});
    let cures = of_gang(vec![node("n1", 1)], 1, json!({}), claims);
    assert_eq!(cures, ["create resourceclaim default/card (tried with one that asks for no device)"]);
}

#[test]
fn a_resource_quota_needs_a_higher_limit() {
    let hard = json!({"hard": {"requests.nvidia.com/gpu": 2}});
    let quota = object(Kind::ResourceQuota, "team", json!({"spec": hard, "status": hard}));
    let group = json!({"minMember": 3, "minResources": {"requests.nvidia.com/gpu": 3}});
    let objects = [vec![node("n1", 8), quota], gang("g", 0, 1, group, json!({}))].concat();
    let policy = "{actions: 'enqueue, allocate', tiers: [{plugins: [{name: gang}, {name: resourcequota}]}]}";
    let answer = ask_in(&situation(&objects, policy), "default", "podgroup/g");
    let raise = "raise the limit of resourcequota default/team from 2 to 3 requests.nvidia.com/gpu";
    assert_eq!(cures(&answer.unwrap()), [raise]);
}

#[test]
fn a_full_quota_on_a_full_cluster_needs_two_changes() {
    let namespaces = json!({"annotations": {"quota.scheduling.koordinator.sh/namespaces": "[\"default\"]"}});
    let quota = json!({"metadata": namespaces, "spec": {"min": {GPU: 2}, "max": {GPU: 2}}});
    let objects =
        [node("n1", 2), object(Kind::ElasticQuota, "team", quota), pod("old", 2, on("n1")), pod("p", 2, json!({}))];
    assert_eq!(
        cures(&ask(&objects, "pod/p"))[0],
        "raise the max of elasticquota default/team from 2 to 4 nvidia.com/gpu + add 2 nvidia.com/gpu: 1 more node like n1"
    );
}

#[test]
fn a_cure_comes_as_commands_in_which_names_stay_text() {
    let queue =
        object(Kind::Queue, "q; reboot", json!({"spec": {"capability": {GPU: 1}}, "status": {"state": "Closed"}}));
    let objects = [vec![node("n1", 1), queue], gang("g", 1, 2, json!({"queue": "q; reboot"}), json!({}))].concat();
    let cure = ask(&objects, "podgroup/g").cures.unwrap().remove(0);
    assert_eq!(cure.steps.len(), 3, "the third step, a new node, has no command");
    let patch = |rest: &[&str]| {
        let words = [&["kubectl", "patch", "queues.scheduling.volcano.sh/q; reboot"], rest].concat();
        words.into_iter().map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(
        cure.commands.iter().map(|command| shlex::split(command).unwrap()).collect::<Vec<_>>(),
        [
            patch(&["--subresource", "status", "--type", "merge", "-p", r#"{"status":{"state":"Open"}}"#]),
            patch(&["--type", "merge", "-p", r#"{"spec":{"capability":{"nvidia.com/gpu":"2"}}}"#]),
        ]
    );
}

#[test]
fn scattered_room_is_cured_by_consolidation() {
    let owner = object(Kind::ReplicaSet, "web", json!({}));
    let small = |name, node| with(owned_by(pod(name, 1, on(node)), &owner), json!({"status": {"phase": "Running"}}));
    let objects =
        [node("n1", 2), node("n2", 2), small("a", "n1"), small("b", "n2"), owner.clone(), pod("p", 2, json!({}))];
    let policy = "{actions: 'enqueue, allocate', tiers: [{plugins: [{name: gang}, {name: predicates}]}]}";
    let answer = ask_in(&situation(&objects, policy), "default", "pod/p").unwrap();
    let moving = answer.cures.iter().flatten().find(|cure| cure.steps[0].contains("consolidate"));
    assert_eq!(moving.map(|cure| cure.evictions), Some(1), "{answer}");
}
