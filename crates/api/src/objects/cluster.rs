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
        backoff_limit: Option<i32>,
        backoff_limit_per_index: Option<i32>,
        pod_failure_policy: PodFailurePolicy,
    }

    struct PodFailurePolicy {
        rules: Vec<PodFailureRule>,
    }

    /// One with no conditions is about exit codes.
    struct PodFailureRule {
        action: Text,
        on_pod_conditions: Vec<PodConditionPattern>,
    }

    struct PodConditionPattern {
        r#type: Text,
    }

    struct WorkloadStatus {
        start_time: Option<Time>,
        succeeded: i32,
        failed: i32,
        /// Indexes that get no further pod, as in `1,3-5`.
        failed_indexes: Text,
    }
}

impl Workload {
    /// For a Job: whether it is sure to make new pods for so many that are evicted, and not to fail over them.
    pub fn replaces_evicted_pods(&self, pods: usize) -> bool {
        const DEFAULT_BACKOFF_LIMIT: i32 = 6;
        for rule in &self.spec.pod_failure_policy.rules {
            let is_about_evictions = rule.on_pod_conditions.iter().any(|pattern| pattern.r#type == "DisruptionTarget");
            // Nobody knows with which code an evicted pod will exit.
            let may_apply = is_about_evictions || rule.on_pod_conditions.is_empty();
            match rule.action.as_str() {
                "Ignore" if is_about_evictions => return true,
                "Count" if is_about_evictions => break,
                "FailJob" | "FailIndex" if may_apply => return false,
                _ => {}
            }
        }
        let (spec, failed) = (&self.spec, self.status.failed);
        let unlimited = spec.backoff_limit_per_index.map(|_| i32::MAX);
        let retries = spec.backoff_limit.or(unlimited).unwrap_or(DEFAULT_BACKOFF_LIMIT).saturating_sub(failed);
        usize::try_from(retries).is_ok_and(|retries| retries >= pods)
            && spec.backoff_limit_per_index.is_none_or(|per_index| per_index > failed)
    }
}

/// A count, or a percentage such as `50%`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(untagged, expecting = "a count, or a percentage such as 50%")]
pub enum IntOrString {
    Int(i32),
    String(Text),
}
