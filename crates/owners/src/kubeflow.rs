//! Kubeflow's PyTorchJob and MPIJob.

use std::collections::BTreeMap;

use basalt_api::{CustomKind, CustomObject, Kind, Text, fields_of, wire};
use basalt_model::{Objects, Template};

use crate::gang::{Gang, Member, Operator, controller, count, has_role, read};

static PYTORCH_JOBS: CustomKind = CustomKind {
    api_versions: &["kubeflow.org/v1"],
    name: "PyTorchJob",
    plural: "pytorchjobs",
    namespaced: true,
    fields: fields_of::<Job>,
};
static MPI_JOBS: CustomKind = CustomKind {
    api_versions: &["kubeflow.org/v2beta1", "kubeflow.org/v1"],
    name: "MPIJob",
    plural: "mpijobs",
    namespaced: true,
    fields: fields_of::<Job>,
};
pub const PYTORCH_JOB: Kind = Kind::Custom(&PYTORCH_JOBS);
pub const MPI_JOB: Kind = Kind::Custom(&MPI_JOBS);
pub(crate) const PYTORCH: Operator = Operator { kind: PYTORCH_JOB, member: pytorch_member, gang };
pub(crate) const MPI: Operator = Operator { kind: MPI_JOB, member: mpi_member, gang };

const JOB_NAME: &str = "training.kubeflow.org/job-name";
const JOB_ROLE: &str = "training.kubeflow.org/job-role";
const REPLICA_TYPE: &str = "training.kubeflow.org/replica-type";

const LAUNCHER: &str = "launcher";
const WORKER: &str = "worker";

wire! {
    struct Job {
        spec: JobSpec,
    }

    struct JobSpec {
        pytorch_replica_specs: BTreeMap<Text, ReplicaSpec>,
        elastic_policy: ElasticPolicy,
        mpi_replica_specs: BTreeMap<Text, ReplicaSpec>,
        launcher_creation_policy: Text,
        run_policy: RunPolicy,
    }

    struct ReplicaSpec {
        replicas: Option<i32>,
    }

    struct ElasticPolicy {
        min_replicas: Option<i32>,
    }

    struct RunPolicy {
        scheduling_policy: SchedulingPolicy,
    }

    struct SchedulingPolicy {
        min_available: Option<i32>,
        queue: Text,
        priority_class: Text,
    }
}

fn pytorch_member(pod: &Template) -> Option<Member<'_>> {
    let owner = controller(pod, PYTORCH_JOB)?;
    Some(Member { kind: PYTORCH_JOB, owner, gang: owner.into(), role: pod.labels.get(REPLICA_TYPE)? })
}

/// The MPI Operator's launcher belongs to a Job, so only its labels lead to the MPIJob.
fn mpi_member(pod: &Template) -> Option<Member<'_>> {
    let job_role = pod.labels.get(JOB_ROLE).filter(|role| [LAUNCHER, WORKER].contains(role));
    let owner = controller(pod, MPI_JOB).or(job_role.and(pod.labels.get(JOB_NAME)))?;
    Some(Member { kind: MPI_JOB, owner, gang: owner.into(), role: job_role.or(pod.labels.get(REPLICA_TYPE))? })
}

fn gang(_: &Objects, owner: &CustomObject, members: &[&Template]) -> Result<Gang, String> {
    let spec = read::<Job>(owner)?.spec;
    let replicas = spec.pytorch_replica_specs.iter().chain(&spec.mpi_replica_specs);
    let mut roles: BTreeMap<Text, u32> =
        replicas.map(|(role, spec)| (role.to_lowercase().into(), spec.replicas.map_or(1, count))).collect();
    if spec.launcher_creation_policy == "WaitForWorkersReady" && !has_role(members, LAUNCHER) {
        roles.remove(LAUNCHER);
    }
    let policy = spec.run_policy.scheduling_policy;
    let leaders = roles.iter().filter(|(role, _)| *role != WORKER).map(|(_, size)| *size).fold(0, u32::saturating_add);
    // Nothing runs without its master or launcher, so a lower minimum spares only workers.
    let fewest_workers = match policy.min_available {
        Some(least) => Some(count(least).saturating_sub(leaders)),
        None => spec.elastic_policy.min_replicas.map(count),
    };
    if let (Some(workers), Some(fewest)) = (roles.get_mut(WORKER), fewest_workers) {
        *workers = fewest.min(*workers);
    }
    Ok(Gang { queue: policy.queue, priority_class: policy.priority_class, ..Gang::of_roles(roles) })
}
