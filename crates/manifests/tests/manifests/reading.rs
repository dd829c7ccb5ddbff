use basalt_api::{Kind, Object};
use basalt_manifests::Manifests;
use serde_json::json;

use crate::support::{Folder, admitted, job, node, object, pod, pod_names, pods, read, with};

const CLEAN: &str = "\
apiVersion: v1
kind: Node
metadata: {name: n1}
status: {capacity: {cpu: 4, pods: 10}}
---
apiVersion: v1
kind: Namespace
metadata: {name: ml}
";

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let node = object("v1", "Node", "n1", json!({"status": {"capacity": {"cpu": "4", "pods": "10"}}}));
    let namespace = object("v1", "Namespace", "ml", json!({}));
    let typed_list = json!({"apiVersion": "v1", "kind": "NamespaceList", "items": [{"metadata": {"name": "ml"}}]});
    let variants: [Vec<u8>; 6] = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("---\n# nothing\n---\n{CLEAN}---\n").into(),
        json!({"apiVersion": "v1", "kind": "List", "items": [node, namespace]}).to_string().into(),
        format!("{node}\n{typed_list}").into(),
        format!("{node}\n---\n{namespace}").into(),
    ];
    let clean = read(CLEAN).unwrap().objects;
    assert_eq!(clean[0].to_value()["status"]["allocatable"], json!({"cpu": "4", "pods": "10"}));
    for variant in variants {
        assert_eq!(read(variant).unwrap().objects, clean);
    }
}

#[test]
fn a_folder_is_read_in_name_order_without_hidden_or_other_files() {
    let folder = Folder::new();
    for (file, name) in [("b.yml", "second"), ("a/deep.json", "first"), (".git/x.yaml", "hidden"), ("x.txt", "other")] {
        folder.file(file, node(name, 1).to_string());
    }
    let objects = Manifests::read(&[folder.0.path().to_owned()]).unwrap().objects;
    assert_eq!(objects.iter().map(|it| &it.metadata().name).collect::<Vec<_>>(), ["first", "second"]);
    assert!(objects[0].metadata().creation_timestamp < objects[1].metadata().creation_timestamp);
}

#[test]
fn bad_input_is_named() {
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "urgent", json!({"value": 9}));
    for (input, expected) in [
        (CLEAN.replace("cpu: 4", "cpu: 4 cores"), r#"Node n1: status.capacity.cpu: "4 cores" is not a quantity"#),
        (CLEAN.replace("name: n1", "name: n1, labels: {gpu: true}"), "put the value in quotes"),
        (CLEAN.replace("kind: Node", "kind: node"), r#"unknown kind "node" (v1); did you mean Node (v1)?"#),
        (CLEAN.replace("kind: Node", ""), "has no `kind`"),
        (CLEAN.replace("name: ml", ""), "metadata.name is missing"),
        (CLEAN.replace("{name: n1}", "{name: n1"), "input.yaml:"),
        ("[".repeat(100_000), "limit"),
        (String::new(), "no object"),
        (json!([class, pod("p", 1, json!({"priorityClassName": "urgnet"}))]).to_string(), r#"did you mean "urgent"?"#),
        (job("huge", 1, json!({"parallelism": 2_000_000_000})).to_string(), "too many pods"),
    ] {
        let message = read(input).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn other_kinds_are_skipped_with_a_note() {
    let others = [("v1", "Service"), ("example.com/v1", "Noed"), ("resource.k8s.io/v1beta1", "DeviceClass")];
    let mut objects = others.map(|(version, kind)| object(version, kind, "x", json!({}))).to_vec();
    objects.push(node("n1", 1));
    let manifests = admitted(&objects);
    assert_eq!(manifests.objects.iter().map(Object::kind).collect::<Vec<_>>(), [Kind::Node]);
    let notes = manifests.notes.join("\n");
    assert!(["Service", "did you mean Node?", "as resource.k8s.io/v1"].iter().all(|it| notes.contains(it)), "{notes}");
}

#[test]
fn a_pod_gets_the_api_servers_defaults() {
    let class = json!({"value": 7, "globalDefault": true, "preemptionPolicy": "Never"});
    let term = json!({"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["run", "absent"]});
    let spec = json!({
        "hostNetwork": true,
        "containers": [{"ports": [{"containerPort": 80}], "resources": {"requests": {"cpu": 0}, "limits": {"cpu": 2, "gpu": 1}}}],
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    });
    let manifests = admitted(&[
        with(pod("p", 1, spec), json!({"metadata": {"labels": {"run": "a"}}})),
        pod("system", 1, json!({"priorityClassName": "system-node-critical"})),
        object("scheduling.k8s.io/v1", "PriorityClass", "usual", class),
    ]);
    let [pod, system] = pods(&manifests)[..] else { panic!("two pods") };
    assert_eq!((pod.metadata.namespace.as_str(), pod.spec.preemption_policy.as_str()), ("default", "Never"));
    assert_eq!((pod.spec.priority, system.spec.priority), (Some(7), Some(2_000_001_000)));
    assert_eq!(json!(pod.spec.containers[0].resources.requests), json!({"cpu": "0", "gpu": "1"}));
    assert_eq!(pod.spec.containers[0].ports[0].host_port, 80);
    let term = &pod.spec.affinity.as_ref().unwrap().pod_affinity.as_ref().unwrap().required[0];
    assert_eq!(
        json!(term.label_selector),
        json!({"matchExpressions": [{"key": "run", "operator": "In", "values": ["a"]}]})
    );
}

#[test]
fn workloads_become_as_many_pods_as_they_run_at_once() {
    let deployment =
        with(job("web", 1, json!({"replicas": 2})), json!({"apiVersion": "apps/v1", "kind": "Deployment"}));
    let names = pod_names(&[
        job("few", 1, json!({"parallelism": 5, "completions": 2})),
        job("paused", 1, json!({"suspend": true})),
        with(job("done", 1, json!({})), json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}})),
        job("web", 1, json!({})),
        deployment,
    ]);
    assert_eq!(names, ["few-0", "few-1", "web-0", "web-0x", "web-1"]);
}

#[test]
fn a_workload_whose_pods_are_given_makes_no_more() {
    let owned = |name: &str, api_version: &str, kind: &str, owner: &str| {
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": owner, "controller": true});
        with(
            pod(name, 1, json!({})),
            json!({"metadata": {"ownerReferences": [owner], "labels": {"pod-template-hash": "5d"}}}),
        )
    };
    let names = pod_names(&[
        job("train", 1, json!({"parallelism": 3})),
        with(job("web", 1, json!({})), json!({"apiVersion": "apps/v1", "kind": "Deployment"})),
        owned("train-abc", "batch/v1", "Job", "train"),
        owned("web-5d-abc", "apps/v1", "ReplicaSet", "web-5d"),
    ]);
    assert_eq!(names, ["train-abc", "web-5d-abc"]);
}

#[test]
fn a_slip_for_a_field_that_is_read_is_an_error() {
    let container = |resources| json!({"containers": [{"resources": resources}]});
    for (input, expected) in [
        (
            pod("p", 1, json!({"nodeSelecter": {"a": "b"}})),
            r#"spec: unknown field "nodeSelecter"; did you mean "nodeSelector"?"#,
        ),
        (pod("p", 1, container(json!({"request": {"cpu": 1}}))), "spec.containers[0].resources: unknown field"),
        (pod("p", 1, json!({"scheduler_name": "basalt"})), r#"did you mean "schedulerName"?"#),
        (job("j", 1, json!({"paralellism": 3})), r#"did you mean "parallelism"?"#),
        (job("j", 1, json!({"template": {"spec": {"toleration": []}}})), r#"did you mean "tolerations"?"#),
        (with(node("n", 1), json!({"metadata": {"lables": {}}})), r#"did you mean "labels"?"#),
        (object("v1", "LimitRange", "r", json!({"spec": {"limit": []}})), r#"did you mean "limits"?"#),
    ] {
        let message = read(input.to_string()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn other_fields_pass() {
    let spec = json!({"hostname": "h", "hostPID": true, "restartPolicy": "Never", "fieldOfNextYear": {"request": 1}});
    let metadata = json!({"metadata": {"generateName": "p-", "labels": {"name": "x", "nam": "y"}}});
    assert_eq!(pod_names(&[with(pod("p", 1, spec), metadata)]), ["p"]);
}

#[test]
fn merge_keys_cannot_blow_up_a_small_file() {
    let merges: String = (1..60).map(|n| format!("a{n}: &a{n} {{<<: [*a{0}, *a{0}], k{n}: v}}\n", n - 1)).collect();
    let message = read(format!("a0: &a0 {{k: v}}\n{merges}")).unwrap_err().to_string();
    assert!(message.contains("expand past the limit"), "{message}");
}

#[test]
fn many_objects_may_merge_one_anchor() {
    let pods: String = (0..2000).map(|n| format!("- {{<<: *pod, metadata: {{name: p{n}}}}}\n")).collect();
    let first = "- &pod {<<: {apiVersion: v1, kind: Pod}, metadata: {name: a}, spec: {containers: [{name: c}]}}";
    assert_eq!(read(format!("{first}\n{pods}")).unwrap().objects.len(), 2002);
}
