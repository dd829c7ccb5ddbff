//! Reads gangs from the objects that own pods, and from Kubernetes' own gang API.
//!
//! Each operator has one module, which says how its pods are recognised and what its object asks for. A gang requires
//! only the pods that are created together: a role that waits for another counts once it has a pod.

pub mod batch;
mod gang;
mod jobset;
mod kubeflow;
pub mod kubernetes;
mod leader_worker_set;
mod ray;

use basalt_api::{CustomObject, Kind, Object, ObjectMeta};
use basalt_model::{Objects, Template};

use crate::gang::Operator;
pub use crate::gang::{Gang, Member};
pub use crate::jobset::{JOB_SET, TRAIN_JOB};
pub use crate::kubeflow::{MPI_JOB, PYTORCH_JOB};
pub use crate::kubernetes::{KUBERNETES_POD_GROUP, KUBERNETES_WORKLOAD};
pub use crate::leader_worker_set::LEADER_WORKER_SET;
pub use crate::ray::RAY_CLUSTER;

const OPERATORS: &[Operator] =
    &[jobset::OPERATOR, leader_worker_set::OPERATOR, kubeflow::PYTORCH, kubeflow::MPI, ray::OPERATOR];

/// The annotations that are read on pods and their owners.
pub const ANNOTATIONS: [&str; 4] =
    [jobset::EXCLUSIVE, jobset::BY_NODE_SELECTOR, leader_worker_set::SIZE, leader_worker_set::EXCLUSIVE];

/// The operators' kinds.
pub fn kinds() -> impl Iterator<Item = Kind> {
    OPERATORS.iter().map(|operator| operator.kind).chain([TRAIN_JOB])
}

/// The gang that an operator's pod belongs to. The pod alone tells, so it may be seen before its owner.
pub fn member(pod: &Template) -> Option<Member<'_>> {
    OPERATORS.iter().find_map(|operator| (operator.member)(pod))
}

/// What the owner asks for a gang. `members` has at least one pod of each role that the gang has.
pub fn gang(objects: &Objects, owner: &CustomObject, members: &[&Template]) -> Result<Gang, String> {
    let operator = OPERATORS.iter().find(|operator| operator.kind == Kind::Custom(owner.kind));
    (operator.ok_or("it owns no gang")?.gang)(objects, owner, members)
}

/// The TrainJob that made a JobSet. Its annotations count as the JobSet's.
pub fn parent<'a>(objects: &'a Objects, owner: &ObjectMeta) -> Option<&'a ObjectMeta> {
    let reference = owner.controller().filter(|it| TRAIN_JOB.is_called(&it.api_version, &it.kind))?;
    objects.get(TRAIN_JOB, &owner.namespace, &reference.name).map(Object::metadata)
}

/// The name of the JobSet whose gang also depends on this object.
pub fn job_set_of(object: &Object) -> Option<&str> {
    match object {
        Object::Job(job) => job.metadata.labels.get(jobset::NAME),
        _ if object.kind() == TRAIN_JOB => Some(&object.metadata().name),
        _ => None,
    }
}
