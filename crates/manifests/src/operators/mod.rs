//! Makes what operators make of their resources: Jobs, StatefulSets and pods, with the labels that name their gang.

mod children;
mod job_set;
mod kubeflow;
mod leader_worker_set;
mod ray;
mod train_job;
mod volcano;

use basalt_fake_cluster::uid;
use rustc_hash::FxHashSet;
use serde_json::Value;

use self::children::{Children, namespace_of, text};
use crate::files::Document;
use crate::recipe::Allowance;
use crate::{Error, Stage};

struct Operator {
    group: &'static str,
    kind: &'static str,
    /// The label that names the resource on its pods, which it may own only through other objects.
    label: &'static str,
    expand: fn(&mut Children<'_>) -> Result<(), String>,
}

const OPERATORS: &[Operator] = &[
    Operator { group: "jobset.x-k8s.io", kind: "JobSet", label: job_set::NAME, expand: job_set::expand },
    Operator {
        group: "leaderworkerset.x-k8s.io",
        kind: "LeaderWorkerSet",
        label: leader_worker_set::NAME,
        expand: leader_worker_set::expand,
    },
    Operator { group: "kubeflow.org", kind: "PyTorchJob", label: kubeflow::NAME, expand: kubeflow::expand_pytorch },
    Operator { group: "kubeflow.org", kind: "MPIJob", label: kubeflow::NAME, expand: kubeflow::expand_mpi },
    Operator { group: train_job::GROUP, kind: "TrainJob", label: job_set::NAME, expand: train_job::expand },
    Operator { group: "ray.io", kind: "RayCluster", label: ray::NAME, expand: ray::expand_cluster },
    Operator { group: "ray.io", kind: "RayJob", label: ray::ORIGIN, expand: ray::expand_job },
    Operator { group: "batch.volcano.sh", kind: "Job", label: volcano::NAME, expand: volcano::expand },
];

fn operator_of(api_version: &str, kind: &str) -> Option<&'static Operator> {
    let (group, _) = api_version.split_once('/')?;
    OPERATORS.iter().find(|operator| operator.kind == kind && operator.group == group)
}

/// Whether documents of this type have served their purpose here.
pub(crate) fn reads(api_version: &str, kind: &str) -> bool {
    operator_of(api_version, kind).is_some() || train_job::is_runtime(api_version, kind)
}

/// Each resource is followed by its children, unless the input already has pods of it.
pub(crate) fn expand(
    documents: Vec<Document>,
    stages: &mut Vec<Stage>,
    mut allowance: Allowance,
    uid_series: u8,
) -> Result<Vec<Document>, Error> {
    let operator = |value: &Value| operator_of(text(&value["apiVersion"]), text(&value["kind"]));
    if !documents.iter().any(|document| operator(&document.value).is_some()) {
        return Ok(documents);
    }
    let in_use = resources_in_use(&documents);
    let is_runtime = |value: &&Value| train_job::is_runtime(text(&value["apiVersion"]), text(&value["kind"]));
    let runtimes: Vec<Value> = documents.iter().map(|document| &document.value).filter(is_runtime).cloned().collect();
    let mut expanded = Vec::new();
    let mut left: Vec<Document> = documents.into_iter().rev().collect();
    while let Some(mut document) = left.pop() {
        if let Some(operator) = operator(&document.value).filter(|_| document.value["metadata"].is_object()) {
            identify(&mut document.value, uid(uid_series, expanded.len() as u64).as_str(), expanded.len());
            let (parent, name) = (&document.value, text(&document.value["metadata"]["name"]));
            if !in_use.contains(&(operator.kind, namespace_of(parent).to_owned(), name.to_owned())) && is_due(parent) {
                let mut children = Children::new(parent, &runtimes, stages, &mut allowance);
                (operator.expand)(&mut children)
                    .map_err(|message| Error::new(&document.origin, format!("{} {name}: {message}", operator.kind)))?;
                let made = children.into_manifests().into_iter().rev();
                left.extend(made.map(|value| Document { origin: document.origin.clone(), value }));
            }
        }
        expanded.push(document);
    }
    Ok(expanded)
}

/// Its children refer to its name and its UID.
fn identify(manifest: &mut Value, uid: &str, number: usize) {
    let metadata = &mut manifest["metadata"];
    if text(&metadata["uid"]).is_empty() {
        metadata["uid"] = uid.into();
    }
    if let (Value::Null, Value::String(prefix)) = (&metadata["name"], &metadata["generateName"]) {
        metadata["name"] = format!("{prefix}{number:05}").into();
    }
}

/// Not if it is suspended or has ended, nor if it comes from a snapshot, which keeps no pod templates.
fn is_due(manifest: &Value) -> bool {
    let has_ended = |condition: &Value| {
        condition["status"] == "True"
            && matches!(text(&condition["type"]), "Succeeded" | "Completed" | "Complete" | "Failed")
    };
    let (spec, is_stored) = (&manifest["spec"], !text(&manifest["metadata"]["resourceVersion"]).is_empty());
    spec["suspend"] != true
        && spec["runPolicy"]["suspend"] != true
        && !manifest["status"]["conditions"].as_array().into_iter().flatten().any(has_ended)
        && (!is_stored || has_containers(spec))
}

fn has_containers(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.contains_key("containers") || fields.values().any(has_containers),
        Value::Array(items) => items.iter().any(has_containers),
        _ => false,
    }
}

/// By kind, namespace and name.
fn resources_in_use(documents: &[Document]) -> FxHashSet<(&'static str, String, String)> {
    let mut in_use = FxHashSet::default();
    for Document { value, .. } in documents {
        let (metadata, namespace) = (&value["metadata"], namespace_of(value));
        for owner in metadata["ownerReferences"].as_array().into_iter().flatten() {
            if let Some(operator) = operator_of(text(&owner["apiVersion"]), text(&owner["kind"])) {
                in_use.insert((operator.kind, namespace.to_owned(), text(&owner["name"]).to_owned()));
            }
        }
        for operator in OPERATORS.iter().filter(|_| value["kind"] == "Pod") {
            if let Some(name) = metadata["labels"][operator.label].as_str() {
                in_use.insert((operator.kind, namespace.to_owned(), name.to_owned()));
            }
        }
    }
    in_use
}
