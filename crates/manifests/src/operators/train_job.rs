//! TrainJob: the JobSet of its runtime, at the job's own size.

use std::collections::BTreeMap;

use basalt_api::{Text, wire};
use serde_json::Value;

use super::children::{Children, from_template, map_at, mark, namespace_of, text};

pub(super) const GROUP: &str = "trainer.kubeflow.org";
const CLUSTER_RUNTIME: &str = "ClusterTrainingRuntime";
const STEP: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
/// The replicated job, and the container in it, that trains.
const TRAINER: &str = "node";

wire! {
    struct TrainJob {
        spec: Spec,
    }

    struct Spec {
        runtime_ref: RuntimeRef,
        trainer: Trainer,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
        pod_template_overrides: Vec<Override>,
    }

    struct RuntimeRef {
        name: Text,
        kind: Option<Text>,
    }

    struct Trainer {
        num_nodes: Option<u32>,
        resources_per_node: Option<Value>,
    }

    struct Override {
        target_jobs: Vec<Target>,
        metadata: Value,
        spec: Value,
    }

    struct Target {
        name: Text,
    }
}

pub(super) fn is_runtime(api_version: &str, kind: &str) -> bool {
    api_version.starts_with(GROUP) && matches!(kind, "TrainingRuntime" | CLUSTER_RUNTIME)
}

pub(super) fn expand(children: &mut Children<'_>) -> Result<(), String> {
    let TrainJob { spec } = children.read()?;
    let (name, kind) = (spec.runtime_ref.name.as_str(), spec.runtime_ref.kind.as_deref().unwrap_or(CLUSTER_RUNTIME));
    let is_named = |runtime: &&Value| {
        let is_near = kind == CLUSTER_RUNTIME || namespace_of(runtime) == namespace_of(children.parent);
        runtime["kind"] == kind && runtime["metadata"]["name"] == name && is_near
    };
    let runtime = children.runtimes.iter().rfind(is_named).ok_or_else(|| {
        format!("the input has no {kind} {name:?}; add `kubectl get {} {name} -o yaml`", kind.to_lowercase())
    })?;
    let policy = &runtime["spec"]["mlPolicy"];
    let nodes = spec.trainer.num_nodes.map(u64::from).or(policy["numNodes"].as_u64()).unwrap_or(1);
    let trainers = if policy["mpi"]["runLauncherAsNode"] == true { nodes.saturating_sub(1).max(1) } else { nodes };
    let mut set = from_template("jobset.x-k8s.io/v1alpha2", "JobSet", children.name, &runtime["spec"]["template"]);
    for (field, marks) in [("labels", &spec.labels), ("annotations", &spec.annotations)] {
        mark(&mut set, field, &marks.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect::<Vec<_>>());
    }
    let roles = set.pointer_mut("/spec/replicatedJobs").and_then(Value::as_array_mut).map_or(&mut [][..], |it| it);
    let has_trainer = roles.iter().any(|role| role["name"] == TRAINER);
    for role in roles {
        let name = text(&role["name"]).to_owned();
        let is_marked = role["template"]["metadata"]["labels"][STEP] == "trainer";
        let job = map_at(role, &["template", "spec"]);
        if name == TRAINER || (is_marked && !has_trainer) {
            job.extend(["parallelism", "completions"].map(|field| (field.to_owned(), trainers.into())));
        }
        let pod = job.entry("template").or_insert(Value::Null);
        if let Some(resources) = spec.trainer.resources_per_node.as_ref().filter(|_| name == TRAINER || is_marked) {
            resize(pod, resources);
        }
        for changes in spec.pod_template_overrides.iter().filter(|it| it.target_jobs.iter().any(|job| job.name == name))
        {
            override_pod(pod, changes);
        }
    }
    children.add(set);
    Ok(())
}

fn resize(pod: &mut Value, resources: &Value) {
    let containers = pod.pointer_mut("/spec/containers").and_then(Value::as_array_mut).into_iter().flatten();
    for container in containers.filter(|container| container["name"] == TRAINER) {
        container["resources"] = resources.clone();
    }
}

fn override_pod(pod: &mut Value, changes: &Override) {
    for field in ["labels", "annotations"] {
        map_at(pod, &["metadata", field]).extend(changes.metadata[field].as_object().cloned().unwrap_or_default());
    }
    for field in ["nodeSelector", "affinity", "tolerations", "schedulingGates"] {
        if let Some(value) = changes.spec.get(field) {
            map_at(pod, &["spec"]).insert(field.to_owned(), value.clone());
        }
    }
}
