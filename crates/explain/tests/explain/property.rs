//! Cures are applied to the manifests, as a user would apply them, with none of the library's code.

use basalt_api::{Kind, Object};
use basalt_engine::{DEFAULT_POLICY, Engine};
use basalt_explain::{Change, State};
use basalt_fake_cluster::FakeCluster;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

fn rarely(rng: &mut Rng, patch: Value) -> Value {
    if rng.u8(..5) == 0 { patch } else { json!({}) }
}

fn random_cluster(rng: &mut Rng) -> Vec<Value> {
    let mut objects = Vec::new();
    for index in 0..rng.u32(1..5) {
        let (name, gpus) = (format!("n{index}"), rng.u32(1..5));
        let rack = json!({"metadata": {"labels": {"volcano.sh/hypernodes": format!("rack{}_spine", index % 2)}}});
        let taint = rarely(rng, json!({"taints": [{"key": "team", "effect": "NoSchedule"}]}));
        let spec = with(taint, rarely(rng, json!({"unschedulable": true})));
        objects.push(with(with(node(&name, gpus), rack), json!({"spec": spec})));
        let running = json!({"nodeName": name, "priority": rng.i32(-1..2)});
        objects.push(pod(&format!("running-{index}"), rng.u32(0..=gpus), running));
    }
    let capability = json!({"spec": {"capability": {GPU: rng.u32(1..6)}}});
    let queue = with(rarely(rng, capability), rarely(rng, json!({"status": {"state": "Closed"}})));
    objects.extend((rng.u8(..8) > 0).then(|| object(Kind::Queue, "q", queue)));
    let namespaces = json!({"annotations": {"quota.scheduling.koordinator.sh/namespaces": "[\"default\"]"}});
    let quota = json!({"metadata": namespaces, "spec": {"min": {GPU: 1}, "max": {GPU: rng.u32(1..12)}}});
    objects.extend((rng.u8(..5) == 0).then(|| object(Kind::ElasticQuota, "team", quota)));
    for name in ["rival", "g"] {
        let (pods, gpus) = (rng.u32(1..5), rng.u32(1..4));
        let patches = [
            json!({"minMember": pods + 1}),
            json!({"minResources": {GPU: pods * gpus}}),
            json!({"networkTopology": {"mode": "hard", "highestTierAllowed": 1}}),
        ];
        let group = patches.into_iter().fold(json!({"queue": "q"}), |group, patch| with(group, rarely(rng, patch)));
        let claim = rarely(rng, json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": name}}]}));
        objects.extend(gang(name, pods, gpus, group, claim).into_iter().skip(usize::from(rng.u8(..10) == 0)));
    }
    objects
}

fn apply(objects: &mut Vec<Value>, change: &Change) {
    let name = |it: &Value| [it["apiVersion"].clone(), it["kind"].clone(), it["metadata"]["name"].clone()];
    match change {
        Change::Create(manifest) => {
            assert!(objects.iter().all(|it| name(it) != name(manifest)), "{manifest} exists");
            objects.push(manifest.clone());
        }
        Change::Patch(patch) => {
            json_patch::merge(objects.iter_mut().find(|it| name(it) == name(patch)).unwrap(), patch)
        }
        Change::AddAction(action) => panic!("the built-in policy lacks no useful action, such as {action}"),
    }
}

fn starts(objects: &[Value]) -> bool {
    let situation = situation(objects, DEFAULT_POLICY);
    let mut cluster = FakeCluster::new(
        Engine::new(&situation.policy.parse().unwrap(), situation.settings).unwrap(),
        situation.objects,
        NOW,
    );
    cluster.settle().unwrap();
    let is_bound = |object: &&Object| matches!(object, Object::Pod(pod) if pod.metadata.name.starts_with("g-") && !pod.spec.node_name.is_empty());
    let bound = cluster.objects().filter(is_bound).count() as u64;
    let group = objects.iter().find(|it| it["kind"] == "PodGroup" && it["metadata"]["name"] == "g");
    group.is_some_and(|group| bound >= group["spec"]["minMember"].as_u64().unwrap())
}

#[test]
fn every_offered_cure_works_and_most_waiting_jobs_get_one() {
    let (mut waiting, mut cured) = (0, 0);
    for seed in 0..120 {
        let objects = random_cluster(&mut Rng::with_seed(seed));
        let answer = ask(&objects, "podgroup/g");
        assert_eq!(answer.state == State::WouldStart, starts(&objects), "seed {seed}: {answer}");
        for cure in answer.cures.iter().flatten() {
            let mut changed = objects.clone();
            for change in &cure.changes {
                apply(&mut changed, change);
            }
            assert!(starts(&changed), "seed {seed}: {:?}", cure.steps);
        }
        waiting += u32::from(answer.state == State::Waiting);
        cured += u32::from(!cures(&answer).is_empty());
        if answer.state == State::Waiting && cures(&answer).is_empty() {
            println!("seed {seed} has no cure: {answer}");
        }
    }
    println!("{cured} of {waiting} waiting jobs got a cure");
    assert!(waiting >= 60 && cured * 10 >= waiting * 9);
}
