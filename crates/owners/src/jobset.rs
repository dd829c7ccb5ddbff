//! JobSet, and Kubeflow's TrainJob, which runs as one.

use std::collections::BTreeSet;

use basalt_api::{
    CustomKind, CustomObject, Kind, Labels, NetworkTopologySpec, Object, ObjectMeta, Text, WorkloadSpec, fields_of,
    wire,
};
use basalt_model::{Objects, SubGroupPolicy, Template};
use serde::{Deserialize, Serialize};

use crate::batch;
use crate::gang::{Gang, Member, Operator, count, has_role, labelled, read, sub_groups};

static JOB_SETS: CustomKind = CustomKind {
    api_versions: &["jobset.x-k8s.io/v1alpha2"],
    name: "JobSet",
    plural: "jobsets",
    namespaced: true,
    fields: fields_of::<JobSet>,
};
static TRAIN_JOBS: CustomKind = CustomKind {
    api_versions: &["trainer.kubeflow.org/v1alpha1"],
    name: "TrainJob",
    plural: "trainjobs",
    namespaced: true,
    fields: fields_of::<TrainJob>,
};
pub const JOB_SET: Kind = Kind::Custom(&JOB_SETS);
pub const TRAIN_JOB: Kind = Kind::Custom(&TRAIN_JOBS);
pub(crate) const OPERATOR: Operator = Operator { kind: JOB_SET, member, gang };

pub(crate) const NAME: &str = "jobset.sigs.k8s.io/jobset-name";
const ROLE: &str = "jobset.sigs.k8s.io/replicatedjob-name";
const JOB_INDEX: &str = "jobset.sigs.k8s.io/job-index";
const ATTEMPT: &str = "jobset.sigs.k8s.io/restart-attempt";
pub(crate) const EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
pub(crate) const BY_NODE_SELECTOR: &str = "alpha.jobset.sigs.k8s.io/node-selector";

/// No more child Jobs of a role are asked for their successes, whatever `replicas` says.
const MOST_CHILDREN: u32 = 50_000;

wire! {
    /// Only its metadata is read.
    struct TrainJob {}

    struct JobSet {
        spec: JobSetSpec,
    }

    struct JobSetSpec {
        replicated_jobs: Vec<ReplicatedJob>,
        startup_policy: StartupPolicy,
    }

    struct StartupPolicy {
        startup_policy_order: Text,
    }

    struct ReplicatedJob {
        name: Text,
        replicas: Option<i32>,
        template: JobTemplate,
        depends_on: Vec<DependsOn>,
    }

    struct DependsOn {
        name: Text,
        status: Text,
    }

    struct JobTemplate {
        metadata: JobMetadata,
        spec: WorkloadSpec,
    }

    struct JobMetadata {
        annotations: PlacementAnnotations,
    }
}

/// A template's other annotations may hold secrets, which a snapshot must not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Labels")]
#[expect(unreachable_pub, reason = "it is a field of a wire struct")]
pub struct PlacementAnnotations(Labels);

impl From<Labels> for PlacementAnnotations {
    fn from(all: Labels) -> Self {
        let keys = [NetworkTopologySpec::MODE_KEY, NetworkTopologySpec::TIER_KEY, EXCLUSIVE, BY_NODE_SELECTOR];
        Self(keys.into_iter().filter_map(|key| Some((key, all.get(key)?))).collect())
    }
}

/// Each restart is a gang of its own, so that the pods of the last attempt do not count for the next.
fn member(pod: &Template) -> Option<Member<'_>> {
    let (owner, role) = (pod.labels.get(NAME)?, pod.labels.get(ROLE)?);
    let gang = match pod.labels.get(ATTEMPT) {
        None | Some("0") => owner.into(),
        Some(attempt) => format!("{owner}-restart-{attempt}").into(),
    };
    Some(Member { kind: JOB_SET, owner, gang, role })
}

fn gang(objects: &Objects, owner: &CustomObject, members: &[&Template]) -> Result<Gang, String> {
    let spec = read::<JobSet>(owner)?.spec;
    let roles = spec.replicated_jobs.iter();
    let begun: BTreeSet<_> =
        roles.clone().filter(|role| has_role(members, &role.name)).map(|role| spec.stage(role)).collect();
    let required: Vec<&ReplicatedJob> = roles.filter(|role| begun.contains(&spec.stage(role))).collect();

    let size = |role: &ReplicatedJob| role.jobs().saturating_mul(role.pods_per_job(&owner.metadata));
    let mut gang = Gang::of_roles(required.iter().map(|role| (role.name.clone(), size(role))));
    for role in required {
        gang.succeeded = gang.succeeded.saturating_add(role.settled(objects, &owner.metadata));
        if let Some(topology) = NetworkTopologySpec::from_annotations(&role.template.metadata.annotations.0)? {
            gang.sub_groups.push(SubGroupPolicy {
                selector: Some(labelled(ROLE, &role.name)),
                topology: Some(topology),
                ..sub_groups(&role.name, role.pods_per_job(&owner.metadata), JOB_INDEX)
            });
        }
    }
    Ok(gang)
}

impl JobSetSpec {
    /// Equal for roles that are created together.
    fn stage<'a>(&self, role: &'a ReplicatedJob) -> BTreeSet<(&'a str, &'a str)> {
        if self.startup_policy.startup_policy_order == "InOrder" {
            return [(role.name.as_str(), "")].into();
        }
        role.depends_on.iter().map(|dependency| (dependency.name.as_str(), dependency.status.as_str())).collect()
    }
}

impl ReplicatedJob {
    fn jobs(&self) -> u32 {
        self.replicas.map_or(1, count)
    }

    /// Under exclusive placement, JobSet's webhook refuses a Job's other pods until its first is bound.
    fn pods_per_job(&self, set: &ObjectMeta) -> u32 {
        let mut settings = [&self.template.metadata.annotations.0, &set.annotations].into_iter();
        let leader_goes_first = settings
            .any(|annotations| annotations.contains_key(EXCLUSIVE) && !annotations.contains_key(BY_NODE_SELECTOR));
        let width = batch::width(&self.template.spec);
        if leader_goes_first { width.min(1) } else { width }
    }

    fn settled(&self, objects: &Objects, set: &ObjectMeta) -> u32 {
        let child = |index| match objects.get(Kind::Job, &set.namespace, &format!("{}-{}-{index}", set.name, self.name))
        {
            // A Job that is being deleted belongs to an earlier attempt.
            Some(Object::Job(job)) if job.metadata.deletion_timestamp.is_none() => batch::settled(job),
            _ => 0,
        };
        (0..self.jobs().min(MOST_CHILDREN)).map(child).fold(0, u32::saturating_add)
    }
}
