//! Pods.

use crate::{
    LabelSelector, Labels, NodeSelector, NodeSelectorTerm, ObjectMeta, ResourceList, Text, Time, Toleration, Volume,
};

wire! {
    struct Pod {
        metadata: ObjectMeta,
        spec: PodSpec,
        status: PodStatus,
    }

    struct PodSpec {
        scheduler_name: Text,
        node_name: Text,
        priority: Option<i32>,
        priority_class_name: Text,
        preemption_policy: Text,
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        overhead: ResourceList,
        resources: ResourceRequirements,
        node_selector: Labels,
        affinity: Option<Affinity>,
        tolerations: Vec<Toleration>,
        topology_spread_constraints: Vec<TopologySpreadConstraint>,
        scheduling_gates: Vec<PodSchedulingGate>,
        host_network: bool,
        host_users: Option<bool>,
        active_deadline_seconds: Option<i64>,
        termination_grace_period_seconds: Option<i64>,
        resource_claims: Vec<PodResourceClaim>,
        volumes: Vec<Volume>,
        scheduling_group: PodSchedulingGroup,
        workload_ref: WorkloadReference,
    }

    /// Its group in Kubernetes' own gang API, from 1.36.
    struct PodSchedulingGroup {
        pod_group_name: Text,
    }

    /// The same in 1.35.
    struct WorkloadReference {
        name: Text,
        pod_group: Text,
        pod_group_replica_key: Text,
    }

    struct Container {
        name: Text,
        image: Text,
        restart_policy: Text,
        restart_policy_rules: Vec<ContainerRestartRule>,
        ports: Vec<ContainerPort>,
        resources: ResourceRequirements,
        volume_mounts: Vec<VolumeMount>,
    }

    struct ContainerRestartRule {
        action: Text,
    }

    struct VolumeMount {
        name: Text,
        bind_mount_options: Vec<Text>,
    }

    struct ContainerPort {
        container_port: i32,
        host_port: i32,
        #[serde(rename = "hostIP")]
        host_ip: Text,
        protocol: Text,
    }

    struct ResourceRequirements {
        requests: ResourceList,
        limits: ResourceList,
    }

    struct Affinity {
        node_affinity: Option<NodeAffinity>,
        pod_affinity: Option<PodAffinity>,
        pod_anti_affinity: Option<PodAntiAffinity>,
    }

    struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<PreferredSchedulingTerm>,
    }

    struct PreferredSchedulingTerm {
        weight: i32,
        preference: NodeSelectorTerm,
    }

    struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<PodAffinityTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<WeightedPodAffinityTerm>,
    }

    struct PodAffinityTerm {
        label_selector: Option<LabelSelector>,
        namespaces: Vec<Text>,
        namespace_selector: Option<LabelSelector>,
        topology_key: Text,
        match_label_keys: Vec<Text>,
        mismatch_label_keys: Vec<Text>,
    }

    struct WeightedPodAffinityTerm {
        weight: i32,
        pod_affinity_term: PodAffinityTerm,
    }

    struct TopologySpreadConstraint {
        max_skew: i32,
        topology_key: Text,
        when_unsatisfiable: Text,
        label_selector: Option<LabelSelector>,
        min_domains: Option<i32>,
        node_affinity_policy: Text,
        node_taints_policy: Text,
        match_label_keys: Vec<Text>,
    }

    struct PodSchedulingGate {
        name: Text,
    }

    struct PodResourceClaim {
        name: Text,
        resource_claim_name: Text,
        resource_claim_template_name: Text,
    }

    struct PodStatus {
        phase: Text,
        /// Why it failed, such as `OutOfcpu` or `Evicted`.
        reason: Text,
        conditions: Vec<PodCondition>,
        nominated_node_name: Text,
        start_time: Option<Time>,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
        resources: ResourceRequirements,
        allocated_resources: ResourceList,
        resource_claim_statuses: Vec<PodResourceClaimStatus>,
    }

    struct PodCondition {
        r#type: Text,
        status: Text,
        reason: Text,
        message: Text,
        last_transition_time: Option<Time>,
    }

    struct ContainerStatus {
        name: Text,
        resources: ResourceRequirements,
        allocated_resources: ResourceList,
    }

    struct PodResourceClaimStatus {
        name: Text,
        resource_claim_name: Text,
    }
}

pub type PodAntiAffinity = PodAffinity;

impl Pod {
    /// Whether it has succeeded or failed, and so holds no room.
    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    pub fn is_resize_infeasible(&self) -> bool {
        self.condition("PodResizePending").is_some_and(|pending| pending.reason == "Infeasible")
    }

    pub fn condition(&self, r#type: &str) -> Option<&PodCondition> {
        self.status.conditions.iter().find(|condition| condition.r#type == r#type)
    }
}
