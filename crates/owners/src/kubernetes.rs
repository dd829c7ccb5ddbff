//! Kubernetes' own gang API: a Workload in 1.35, and a PodGroup from 1.36.

use basalt_api::{Condition, CustomKind, CustomObject, Kind, NetworkTopologySpec, Text, fields_of, wire};
use serde::{Deserialize, Serialize};

use crate::gang::{Gang, count, read};

/// Its PodGroup's condition has another name than that of later versions.
const V1_ALPHA_2: &str = "scheduling.k8s.io/v1alpha2";

static POD_GROUPS: CustomKind = CustomKind {
    api_versions: &["scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha3", V1_ALPHA_2],
    name: "PodGroup",
    plural: "podgroups",
    namespaced: true,
    fields: fields_of::<PodGroup>,
};
/// In later versions a Workload holds only templates, which scheduling does not need.
static WORKLOADS: CustomKind = CustomKind {
    api_versions: &["scheduling.k8s.io/v1alpha1"],
    name: "Workload",
    plural: "workloads",
    namespaced: true,
    fields: fields_of::<Workload>,
};
pub const KUBERNETES_POD_GROUP: Kind = Kind::Custom(&POD_GROUPS);
pub const KUBERNETES_WORKLOAD: Kind = Kind::Custom(&WORKLOADS);

wire! {
    struct PodGroup {
        spec: PodGroupSpec,
        status: PodGroupStatus,
    }

    struct PodGroupSpec {
        scheduling_policy: SchedulingPolicy,
        scheduling_constraints: SchedulingConstraints,
        disruption_mode: Option<DisruptionMode>,
        priority_class_name: Text,
        priority: Option<i32>,
        preemption_policy: Text,
        parent_composite_pod_group_name: Text,
        resource_claims: Vec<ResourceClaim>,
    }

    /// Without `gang`, the pods start one by one.
    struct SchedulingPolicy {
        gang: Option<GangPolicy>,
    }

    struct GangPolicy {
        min_count: i32,
    }

    struct SchedulingConstraints {
        topology: Vec<TopologyConstraint>,
    }

    struct TopologyConstraint {
        key: Text,
    }

    struct ResourceClaim {
        name: Text,
    }

    struct Chosen {}

    struct PodGroupStatus {
        conditions: Vec<Condition>,
    }

    struct Workload {
        spec: WorkloadSpec,
    }

    struct WorkloadSpec {
        pod_groups: Vec<WorkloadGroup>,
    }

    struct WorkloadGroup {
        name: Text,
        policy: SchedulingPolicy,
    }
}

/// A name in 1.36, and a union from 1.37.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "Pod, PodGroup, {single: {}} or {all: {}}")]
pub enum DisruptionMode {
    Name(Text),
    Union {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        all: Option<Chosen>,
    },
}

impl SchedulingPolicy {
    fn minimum(&self) -> u32 {
        self.gang.as_ref().map_or(1, |gang| count(gang.min_count))
    }
}

pub fn pod_group(group: &CustomObject) -> Result<Gang, String> {
    let spec = read::<PodGroup>(group)?.spec;
    if !spec.parent_composite_pod_group_name.is_empty() {
        return Err("it is part of a CompositePodGroup, which is not supported".to_owned());
    }
    if !spec.resource_claims.is_empty() {
        return Err("it has resourceClaims of its own, which are not supported".to_owned());
    }
    // A tier's name is the key of the node label that it was discovered from, or of any other.
    let within = |constraint: &TopologyConstraint| NetworkTopologySpec {
        highest_tier_name: constraint.key.clone(),
        ..NetworkTopologySpec::default()
    };
    Ok(Gang {
        min_member: spec.scheduling_policy.minimum(),
        topology: spec.scheduling_constraints.topology.first().map(within),
        priority_class: spec.priority_class_name,
        priority: spec.priority,
        never_preempts: spec.preemption_policy == "Never",
        is_indivisible: spec.disruption_mode.is_some_and(|mode| match mode {
            DisruptionMode::Name(name) => name == "PodGroup",
            DisruptionMode::Union { all } => all.is_some(),
        }),
        ..Gang::default()
    })
}

/// One of a Workload's groups.
pub fn workload_group(workload: &CustomObject, name: &str) -> Result<Gang, String> {
    let groups = read::<Workload>(workload)?.spec.pod_groups;
    let group =
        groups.iter().find(|group| group.name == name).ok_or_else(|| format!("it has no pod group {name:?}"))?;
    Ok(Gang { min_member: group.policy.minimum(), ..Gang::default() })
}

/// The type of the condition that the scheduler writes on the PodGroup.
pub fn condition_type(group: &CustomObject) -> &'static str {
    if group.api_version == V1_ALPHA_2 { "PodGroupScheduled" } else { "PodGroupInitiallyScheduled" }
}
