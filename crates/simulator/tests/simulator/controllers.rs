use serde_json::{Value, json};

use crate::support::{PLACE, PREEMPT, annotated, each, job, node, object, pod, simulate, with};

const ZONE: &str = "topology.kubernetes.io/zone";

fn zoned(name: &str, cpu: u32, zone: &str) -> Value {
    with(node(name, cpu), json!({"metadata": {"labels": {ZONE: zone}}}))
}

fn claim_spec(class: &str) -> Value {
    json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

fn claim(name: &str, class: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name, json!({"spec": claim_spec(class)}))
}

fn mounting(name: &str, claim: &str) -> Value {
    pod(name, 1, json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}))
}

fn volume(name: &str, size: &str, zone: &str) -> Value {
    let spec = json!({"capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"], "csi": {"driver": "disk", "volumeHandle": name}});
    object("v1", "PersistentVolume", name, json!({"metadata": {"labels": {ZONE: zone}}, "spec": spec}))
}

fn delayed_class() -> Value {
    object(
        "storage.k8s.io/v1",
        "StorageClass",
        "fast",
        json!({"provisioner": "disk", "volumeBindingMode": "WaitForFirstConsumer"}),
    )
}

fn one_slot(node: &str) -> Value {
    object(
        "storage.k8s.io/v1",
        "CSINode",
        node,
        json!({"spec": {"drivers": [{"name": "disk", "allocatable": {"count": 1}}]}}),
    )
}

#[test]
fn a_claim_binds_to_the_smallest_volume_that_is_large_enough() {
    let volumes = [volume("huge", "9Gi", "a"), volume("right", "2Gi", "b"), volume("tiny", "1Mi", "a")];
    let rest = [zoned("n1", 4, "a"), zoned("n2", 4, "b"), claim("data", ""), mounting("p", "data")];
    assert_eq!(each(&simulate(&[&volumes[..], &rest].concat(), PLACE)["bindings"], "node"), ["n2"]);
}

#[test]
fn a_provisioned_volume_stays_in_the_zone_of_its_first_pod() {
    let pods = [mounting("first", "data"), mounting("second", "data")];
    let rest = [zoned("n1", 1, "a"), zoned("n2", 1, "b"), delayed_class(), claim("data", "fast")];
    let report = simulate(&[&pods[..], &rest].concat(), PLACE);
    assert_eq!(each(&report["bindings"], "pod"), ["default/first"]);
    assert_eq!(each(&report["pending"], "pod"), ["default/second"]);
}

#[test]
fn ephemeral_volumes_are_made_and_take_attach_slots() {
    let volumes = json!([{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("fast")}}}]);
    let job = job("work", 1, json!({"parallelism": 2, "template": {"spec": {"volumes": volumes}}}));
    let report = simulate(&[node("n1", 8), one_slot("n1"), delayed_class(), job], PLACE);
    assert_eq!(each(&report["bindings"], "pod"), ["default/work-0"]);
}

#[test]
fn a_victims_volume_detaches() {
    let bound = |name: &str| with(claim(name, ""), json!({"spec": {"volumeName": name}}));
    let attached = json!({"spec": {"attacher": "disk", "nodeName": "n1", "source": {"persistentVolumeName": "old"}}});
    let objects = [
        node("n1", 8),
        one_slot("n1"),
        volume("old", "1Gi", "a"),
        volume("new", "1Gi", "a"),
        bound("old"),
        bound("new"),
        object("storage.k8s.io/v1", "VolumeAttachment", "old", attached),
        with(mounting("low", "old"), json!({"spec": {"nodeName": "n1"}})),
        with(mounting("high", "new"), json!({"spec": {"priority": 9}})),
    ];
    let report = simulate(&objects, PREEMPT);
    assert_eq!(each(&report["evictions"], "pod"), ["default/low"]);
    assert_eq!(each(&report["bindings"], "pod"), ["default/high"]);
}

#[test]
fn a_disruption_budget_is_spent_once() {
    let guarded = |name| with(pod(name, 1, json!({"nodeName": "n1"})), json!({"metadata": {"labels": {"app": "db"}}}));
    let budget = json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "db"}}}});
    let urgent = |name| pod(name, 1, json!({"priority": 9}));
    let budget = object("policy/v1", "PodDisruptionBudget", "db", budget);
    let report = simulate(&[node("n1", 2), guarded("a"), guarded("b"), budget, urgent("x"), urgent("y")], PREEMPT);
    assert_eq!(each(&report["evictions"], "for"), ["default/x"]);
    assert_eq!(each(&report["pending"], "pod"), ["default/y"]);
}

#[test]
fn a_device_from_a_template_passes_from_one_pod_to_the_next() {
    let api = "resource.k8s.io/v1";
    let slice = json!({"spec": {"driver": "gpu.example.com", "nodeName": "n1", "devices": [{"name": "gpu-0"}],
        "pool": {"name": "n1", "generation": 1, "resourceSliceCount": 1}}});
    let template =
        json!({"spec": {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}}});
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "one"}]);
    let job = job("work", 1, json!({"parallelism": 2, "template": {"spec": {"resourceClaims": claims}}}));
    let objects = [
        node("n1", 8),
        object(api, "DeviceClass", "gpu", json!({})),
        object(api, "ResourceSlice", "n1", slice),
        object(api, "ResourceClaimTemplate", "one", template),
        annotated(job, json!({"basalt.sh/arrival": "0s", "basalt.sh/runtime": "1h"})),
    ];
    assert_eq!(simulate(&objects, PLACE)["replay"]["durationSeconds"], 7200.0);
}

#[test]
fn nothing_is_provisioned_for_a_node_that_is_gone() {
    let stranded = annotated(claim("data", "fast"), json!({"volume.kubernetes.io/selected-node": "spot-7"}));
    let report = simulate(&[node("n1", 8), delayed_class(), stranded, mounting("p", "data")], PLACE);
    assert_eq!(each(&report["pending"], "pod"), ["default/p"]);
}

#[test]
fn a_storage_pool_shrinks_by_what_is_provisioned_in_it() {
    let api = "storage.k8s.io/v1";
    let pool = json!({"storageClassName": "fast", "nodeTopology": {"matchLabels": {ZONE: "a"}}, "capacity": "1500Mi"});
    let objects = [
        zoned("n1", 8, "a"),
        delayed_class(),
        object(api, "CSIDriver", "disk", json!({"spec": {"storageCapacity": true}})),
        object(api, "CSIStorageCapacity", "a", pool),
        claim("first", "fast"),
        claim("second", "fast"),
        mounting("first", "first"),
        annotated(mounting("second", "second"), json!({"basalt.sh/arrival": "1m"})),
    ];
    assert_eq!(each(&simulate(&objects, PLACE)["pending"], "pod"), ["default/second"]);
}
