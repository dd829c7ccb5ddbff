//! Kubernetes' own gang API, in each version's wire format. It needs no argument.

use basalt_owners::{KUBERNETES_POD_GROUP, KUBERNETES_WORKLOAD};

use super::*;

fn with_group(version: &str, spec: Value) -> Lab {
    let mut lab = Lab::new(&plain_policy());
    for index in 0..3 {
        lab.add(pod(&format!("train-{index}")).spec(json!({"schedulingGroup": {"podGroupName": "train"}})));
    }
    lab.advance(2);
    assert_eq!(lab.why("train-0"), "podgroup \"train\" not found");
    let group = object(KUBERNETES_POD_GROUP, "train").spec(json!({"schedulingPolicy": {"gang": {"minCount": 3}}}));
    lab.add(group.spec(spec).with(json!({"apiVersion": format!("scheduling.k8s.io/{version}")})));
    lab.advance(2);
    lab
}

fn condition(lab: &Lab) -> [&str; 3] {
    let conditions = lab.get(KUBERNETES_POD_GROUP, "train")["status"]["conditions"].as_array().unwrap();
    assert_eq!(conditions.len(), 1);
    ["type", "status", "reason"].map(|field| conditions[0][field].as_str().unwrap())
}

#[test]
fn a_pod_group_starts_whole_and_gets_its_versions_condition() {
    let later = "PodGroupInitiallyScheduled";
    for (version, kind) in [("v1alpha2", "PodGroupScheduled"), ("v1alpha3", later), ("v1beta1", later)] {
        let mut lab = with_group(version, json!({}));
        assert_eq!(condition(&lab), [kind, "False", "Unschedulable"]);
        assert_eq!(next_to_start(&mut lab), 3);
        assert_eq!(condition(&lab), [kind, "True", "Scheduled"]);
        lab.delete(Kind::Pod, "train-0");
        lab.add(pod("large").cpu(9).spec(json!({"schedulingGroup": {"podGroupName": "train"}})));
        lab.advance(2);
        assert_eq!(condition(&lab), [kind, "True", "Scheduled"]);
    }
}

#[test]
fn a_basic_policy_starts_pods_one_by_one() {
    let mut lab = with_group("v1beta1", json!({"schedulingPolicy": {"gang": null, "basic": {}}}));
    assert_eq!(next_to_start(&mut lab), 1);
}

#[test]
fn a_topology_key_names_a_tier() {
    for (cpus, bound) in [(2, 0), (3, 3)] {
        let mut lab = with_group("v1beta1", json!({"schedulingConstraints": {"topology": [{"key": "rack"}]}}));
        racks(&mut lab, cpus);
        lab.advance(2);
        assert_eq!(lab.bound("train"), bound);
    }
}

#[test]
fn the_groups_priority_and_disruption_mode_are_read_in_both_spellings() {
    for (mode, is_indivisible) in
        [(json!("PodGroup"), true), (json!("Pod"), false), (json!({"all": {}}), true), (json!({"single": {}}), false)]
    {
        let lab = with_group("v1beta1", json!({"disruptionMode": mode, "priority": 70}));
        let spec = &lab.engine.model().jobs.values().next().unwrap().spec;
        assert_eq!((spec.is_indivisible, spec.priority), (is_indivisible, 70));
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_aloud() {
    let composite = json!({"parentCompositePodGroupName": "all"});
    for (spec, word) in
        [(composite, "CompositePodGroup"), (json!({"resourceClaims": [{"name": "link"}]}), "resourceClaims")]
    {
        let mut lab = with_group("v1alpha3", spec);
        assert_eq!(next_to_start(&mut lab), 0);
        assert!(lab.why("train-0").contains(word), "{}", lab.why("train-0"));
    }
}

#[test]
fn each_replica_of_a_workloads_group_starts_whole() {
    let mut lab = Lab::new(&plain_policy());
    for index in 0..4 {
        let reference =
            json!({"name": "train", "podGroup": "workers", "podGroupReplicaKey": format!("r{}", index % 2)});
        lab.add(pod(&format!("train-{index}")).spec(json!({"workloadRef": reference})));
    }
    lab.advance(10);
    assert_eq!(lab.why("train-0"), "workload \"train\" not found");
    let groups = json!([{"name": "workers", "policy": {"gang": {"minCount": 2}}}]);
    lab.add(object(KUBERNETES_WORKLOAD, "train").spec(json!({"podGroups": groups})));
    assert_eq!([next_to_start(&mut lab), next_to_start(&mut lab)], [2, 2]);
}

#[test]
fn a_topology_key_needs_no_hypernodes() {
    let mut lab = with_group("v1beta1", json!({"schedulingConstraints": {"topology": [{"key": "zone"}]}}));
    for (name, zone) in [("a0", "a"), ("b0", "b"), ("b1", "b")] {
        lab.add(node(name).cpu(1).label("zone", zone));
    }
    lab.add(node("b2").cpu(1));
    lab.advance(2);
    assert_eq!(lab.bound("train"), 0);
    lab.patch(Kind::Node, "b2", json!({"metadata": {"labels": {"zone": "b"}}}));
    lab.advance(2);
    assert_eq!(lab.nodes_of("train"), ["b0", "b1", "b2"].into());
}
