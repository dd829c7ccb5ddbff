use basalt_api::{Kind, Object, Time};
use basalt_engine::DEFAULT_POLICY;
use basalt_explain::{Answer, Error, PolicyText, Sandbox, Situation, explain};
use serde_json::{Value, json};

pub(crate) const NOW: Time = Time::from_millis(1_735_689_600_000);
pub(crate) const GPU: &str = "nvidia.com/gpu";

pub(crate) fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub(crate) fn object(kind: Kind, name: &str, body: Value) -> Value {
    let metadata = json!({"name": name, "uid": name, "namespace": if kind.namespaced() { "default" } else { "" }});
    with(json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata}), body)
}

pub(crate) fn node(name: &str, gpus: u32) -> Value {
    object(Kind::Node, name, json!({"status": {"allocatable": {"cpu": 64, "pods": 110, GPU: gpus}}}))
}

pub(crate) fn pod(name: &str, gpus: u32, spec: Value) -> Value {
    let containers = json!([{"name": "main", "resources": {"requests": {"cpu": 1, GPU: gpus}}}]);
    object(Kind::Pod, name, json!({"spec": with(json!({"schedulerName": "basalt", "containers": containers}), spec)}))
}

pub(crate) fn on(node: &str) -> Value {
    json!({"nodeName": node})
}

pub(crate) fn owned_by(object: Value, owner: &Value) -> Value {
    let (kind, metadata) = (&owner["kind"], &owner["metadata"]);
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": kind, "name": metadata["name"], "uid": metadata["uid"], "controller": true,
    });
    with(object, json!({"metadata": {"ownerReferences": [reference]}}))
}

/// The group comes first.
pub(crate) fn gang(name: &str, pods: u32, gpus: u32, group: Value, spec: Value) -> Vec<Value> {
    let membership = json!({"metadata": {"annotations": {"scheduling.k8s.io/group-name": name}}});
    let members = (0..pods).map(|index| with(pod(&format!("{name}-{index}"), gpus, spec.clone()), membership.clone()));
    let group = object(Kind::PodGroup, name, json!({"spec": with(json!({"minMember": pods}), group)}));
    [group].into_iter().chain(members).collect()
}

pub(crate) fn situation(manifests: &[Value], policy: &str) -> Situation {
    let decode = |manifest: &Value| {
        let kind = Kind::from_wire(manifest["apiVersion"].as_str().unwrap(), manifest["kind"].as_str().unwrap());
        Object::from_value(kind.unwrap(), manifest).unwrap()
    };
    let policy = PolicyText { origin: "policy".to_owned(), text: policy.to_owned() };
    Situation { policy, ..Situation::new(manifests.iter().map(decode).collect(), NOW) }
}

pub(crate) fn ask_in(situation: &Situation, namespace: &str, subject: &str) -> Result<Answer, Error> {
    explain(&Sandbox::new(situation)?, namespace, &subject.parse().unwrap())
}

pub(crate) fn ask(manifests: &[Value], subject: &str) -> Answer {
    ask_in(&situation(manifests, DEFAULT_POLICY), "default", subject).unwrap()
}

pub(crate) fn cures(answer: &Answer) -> Vec<String> {
    answer.cures.iter().flatten().map(|cure| cure.steps.join(" + ")).collect()
}
