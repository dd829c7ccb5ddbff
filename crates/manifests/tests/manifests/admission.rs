use basalt_api::{Kind, Object, Time};
use basalt_manifests::{Manifests, snapshot_kinds};
use serde_json::{Value, json};

use crate::support::{admitted, job, node, object, pod, pods, with};

fn limit_range(item: Value) -> Value {
    object("v1", "LimitRange", "sizes", json!({"spec": {"limits": [with(json!({"type": "Container"}), item)]}}))
}

fn sized(name: &str, resources: Value) -> Value {
    pod(name, 0, json!({"containers": [{"name": "main", "resources": resources}]}))
}

fn daemon_set(cpu: u32, spec: Value) -> Value {
    let set = job("agent", cpu, json!({"template": {"spec": spec}}));
    with(set, json!({"apiVersion": "apps/v1", "kind": "DaemonSet"}))
}

fn places(manifests: &Manifests) -> Vec<(&str, &str)> {
    pods(manifests).iter().map(|pod| (pod.metadata.name.as_str(), pod.spec.node_name.as_str())).collect()
}

#[test]
fn a_limit_range_fills_in_what_new_pods_of_its_namespace_leave_out() {
    let manifests = admitted(&[
        sized("bare", json!({})),
        sized("limited", json!({"limits": {"cpu": 3}})),
        with(sized("stored", json!({})), json!({"status": {"phase": "Pending"}})),
        with(sized("elsewhere", json!({})), json!({"metadata": {"namespace": "other"}})),
        limit_range(json!({"max": {"cpu": 4}, "defaultRequest": {"cpu": 2}})),
    ]);
    let sizes: Value = pods(&manifests).iter().map(|pod| json!(pod.spec.containers[0].resources)).collect();
    let size = |request: &str, limit: &str| json!({"requests": {"cpu": request}, "limits": {"cpu": limit}});
    assert_eq!(sizes, json!([size("2", "4"), size("3", "3"), {}, {}]));
}

#[test]
fn a_pod_outside_a_limit_range_is_never_created() {
    for (item, resources, expected) in [
        (json!({"max": {"cpu": 4}}), json!({"limits": {"cpu": 5}}), "the maximum cpu of a Container is 4"),
        (json!({"min": {"cpu": 2}}), json!({"requests": {"cpu": 1}}), "the minimum cpu of a Container is 2"),
        (json!({"default": {"cpu": 1}}), json!({"requests": {"cpu": 2}}), "less than the request of 2"),
        (json!({"type": "Pod", "max": {"cpu": 4}}), json!({}), "its own is not set"),
        (json!({"maxLimitRequestRatio": {"cpu": 2}}), json!({"requests": {"cpu": 1}, "limits": {"cpu": 3}}), "2 times"),
    ] {
        let manifests = admitted(&[limit_range(item), sized("p", resources)]);
        assert_eq!(places(&manifests), []);
        assert!(manifests.forbidden[0].message.contains(expected), "{:?}", manifests.forbidden);
    }
}

#[test]
fn a_runtime_class_adds_its_overhead_and_its_nodes() {
    let class = json!({"overhead": {"podFixed": {"cpu": "250m"}}, "scheduling": {"nodeSelector": {"vm": "yes"}}});
    let manifests = admitted(&[
        object("node.k8s.io/v1", "RuntimeClass", "kata", class),
        job("j", 1, json!({"template": {"spec": {"runtimeClassName": "kata"}}})),
    ]);
    let spec = &pods(&manifests)[0].spec;
    assert_eq!((json!(spec.overhead), spec.node_selector.get("vm")), (json!({"cpu": "250m"}), Some("yes")));
}

#[test]
fn a_daemon_runs_on_each_node_that_suits_it_and_has_room() {
    let tainted = |name, key| with(node(name, 4), json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}));
    let manifests = admitted(&[
        daemon_set(2, json!({})),
        node("roomy", 4),
        node("small", 1),
        tainted("dedicated", "gpu"),
        tainted("cordoned", "node.kubernetes.io/unschedulable"),
    ]);
    assert_eq!(places(&manifests), [("agent-roomy", "roomy"), ("agent-small", ""), ("agent-cordoned", "cordoned")]);
}

#[test]
fn a_node_that_is_added_to_a_snapshot_gets_its_daemons() {
    let kind = snapshot_kinds().into_iter().find(|kind| kind.name() == "DaemonSet").unwrap();
    let secret = json!({"spec": {"template": {"metadata": {"annotations": {"vault": "hunter2"}}}}});
    let saved = Object::from_value(kind, &with(daemon_set(1, json!({})), secret)).unwrap().to_value();
    assert!(!saved.to_string().contains("hunter2"));
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "controller": true});
    let running =
        with(pod("agent-x7", 1, json!({"nodeName": "old"})), json!({"metadata": {"ownerReferences": [owner]}}));
    let manifests = admitted(&[saved, running, node("old", 4), node("new", 4)]);
    assert_eq!(places(&manifests), [("agent-new", "new"), ("agent-x7", "old")]);
}

#[test]
fn added_objects_meet_the_rules_of_those_that_exist() {
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "urgent", json!({"value": 9}));
    let existing =
        admitted(&[class, limit_range(json!({"default": {"memory": "1Gi"}})), pod("j-0", 1, json!({}))]).objects;
    let text =
        job("j", 1, json!({"parallelism": 2, "template": {"spec": {"priorityClassName": "urgent"}}})).to_string();
    let added = Manifests::added_to(&existing, "pasted", &text, 2, Time::from_millis(5000)).unwrap();
    assert_eq!(added.objects.iter().map(Object::kind).collect::<Vec<_>>(), [Kind::Job, Kind::Pod, Kind::Pod]);
    let pod = pods(&added)[0];
    assert_eq!((pod.metadata.name.as_str(), pod.spec.priority), ("j-0x", Some(9)));
    assert_eq!(pod.metadata.creation_timestamp, Some(Time::from_millis(5000)));
    assert!(pod.spec.containers[0].resources.requests.contains_key("memory"));
    let refusal = Manifests::added_to(&existing, "pasted", &text, 1, Time::EPOCH).unwrap_err().to_string();
    assert!(refusal.contains("too many pods"), "{refusal}");
}
