//! PyTorchJob and MPIJob: pods for each role, and a Job for the MPI launcher.

use std::collections::BTreeMap;

use basalt_api::{ObjectRef, Text, wire};
use serde_json::{Value, json};

use super::children::{Children, all, mark, pod};
use crate::Milestone;

pub(super) const NAME: &str = "training.kubeflow.org/job-name";
const OPERATOR: &str = "training.kubeflow.org/operator-name";
const JOB_ROLE: &str = "training.kubeflow.org/job-role";

wire! {
    struct TrainingJob {
        spec: Spec,
    }

    struct Spec {
        pytorch_replica_specs: BTreeMap<Text, Role>,
        mpi_replica_specs: BTreeMap<Text, Role>,
        launcher_creation_policy: Text,
    }

    struct Role {
        replicas: Option<u32>,
        template: Value,
    }
}

pub(super) fn expand_pytorch(children: &mut Children<'_>) -> Result<(), String> {
    let TrainingJob { spec } = children.read()?;
    for (name, role) in &spec.pytorch_replica_specs {
        add_pods(children, &name.to_lowercase(), role, &[(OPERATOR, "pytorchjob-controller")])?;
    }
    Ok(())
}

pub(super) fn expand_mpi(children: &mut Children<'_>) -> Result<(), String> {
    let TrainingJob { spec } = children.read()?;
    let role = |name| spec.mpi_replica_specs.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|it| it.1);
    let launcher = role("Launcher").ok_or("spec.mpiReplicaSpecs has no Launcher")?;
    let workers = match role("Worker") {
        Some(worker) => add_pods(children, "worker", worker, &[(OPERATOR, "mpi-operator"), (JOB_ROLE, "worker")])?,
        None => Vec::new(),
    };
    let mut template = launcher.template.clone();
    mark(&mut template, "labels", &[(NAME, children.name), (OPERATOR, "mpi-operator"), (JOB_ROLE, "launcher")]);
    let metadata = json!({"name": format!("{}-launcher", children.name)});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": template}});
    let job = children.add(job);
    if spec.launcher_creation_policy == "WaitForWorkersReady" {
        children.stage(all(&workers, Milestone::Running), vec![job]);
    }
    Ok(())
}

fn add_pods(
    children: &mut Children<'_>,
    name: &str,
    role: &Role,
    labels: &[(&str, &str)],
) -> Result<Vec<ObjectRef>, String> {
    let replicas = role.replicas.unwrap_or(1);
    children.reserve(replicas.into())?;
    let mut pods = Vec::new();
    for index in 0..replicas {
        let mut pod = pod(&format!("{}-{name}-{index}", children.name), &role.template, labels);
        let place = [
            (NAME, children.name),
            ("training.kubeflow.org/replica-type", name),
            ("training.kubeflow.org/replica-index", &index.to_string()),
        ];
        mark(&mut pod, "labels", &place);
        pods.push(children.add(pod));
    }
    Ok(pods)
}
