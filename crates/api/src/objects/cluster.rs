//! Nodes, and the built-in objects that describe pods' surroundings.

use crate::{LabelSelector, Labels, ObjectMeta, ResourceList, Taint, Text, Time};

wire! {
    struct Node {
        metadata: ObjectMeta,
        spec: NodeSpec,
        status: NodeStatus,
    }

    struct NodeSpec {
        taints: Vec<Taint>,
        unschedulable: bool,
    }

    struct NodeStatus {
        allocatable: ResourceList,
        capacity: ResourceList,
        conditions: Vec<NodeCondition>,
        images: Vec<ContainerImage>,
        declared_features: Vec<Text>,
    }

    struct NodeCondition {
        r#type: Text,
        status: Text,
    }

    struct ContainerImage {
        names: Vec<Text>,
        size_bytes: i64,
    }

    struct Namespace {
        metadata: ObjectMeta,
    }

    struct PriorityClass {
        metadata: ObjectMeta,
        value: i32,
        global_default: bool,
        preemption_policy: Text,
    }

    struct PodDisruptionBudget {
        metadata: ObjectMeta,
        spec: PodDisruptionBudgetSpec,
        status: PodDisruptionBudgetStatus,
    }

    struct PodDisruptionBudgetSpec {
        selector: Option<LabelSelector>,
        min_available: Option<IntOrString>,
        max_unavailable: Option<IntOrString>,
        unhealthy_pod_eviction_policy: Text,
    }

    struct PodDisruptionBudgetStatus {
        observed_generation: i64,
        disruptions_allowed: i32,
        current_healthy: i32,
        desired_healthy: i32,
        expected_pods: i32,
        /// Pods whose eviction is already counted, with its time.
        disrupted_pods: Labels,
    }

    struct ResourceQuota {
        metadata: ObjectMeta,
        spec: ResourceQuotaSpec,
        status: ResourceQuotaStatus,
    }

    struct ResourceQuotaSpec {
        hard: ResourceList,
        scopes: Vec<Text>,
        scope_selector: Option<ScopeSelector>,
    }

    struct ScopeSelector {
        match_expressions: Vec<ScopedResourceSelectorRequirement>,
    }

    struct ScopedResourceSelectorRequirement {
        scope_name: Text,
        operator: Text,
        values: Vec<Text>,
    }

    struct ResourceQuotaStatus {
        hard: ResourceList,
        used: ResourceList,
    }

    /// A Job, ReplicaSet, StatefulSet or DaemonSet, as the owner of pods.
    struct Workload {
        metadata: ObjectMeta,
        spec: WorkloadSpec,
        status: WorkloadStatus,
    }

    struct WorkloadSpec {
        replicas: Option<i32>,
        parallelism: Option<i32>,
        completions: Option<i32>,
        completion_mode: Text,
        active_deadline_seconds: Option<i64>,
    }

    struct WorkloadStatus {
        start_time: Option<Time>,
        succeeded: i32,
        /// Indexes that get no further pod, as in `1,3-5`.
        failed_indexes: Text,
    }
}

/// A count, or a percentage such as `50%`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(untagged, expecting = "a count, or a percentage such as 50%")]
pub enum IntOrString {
    Int(i32),
    String(Text),
}
