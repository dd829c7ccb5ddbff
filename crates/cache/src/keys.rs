//! The labels and annotations that the cache reads.

use basalt_api::{Labels, is_listed};

pub const GROUP: &str = "scheduling.k8s.io/group-name";
pub const QUEUE: &str = "scheduling.volcano.sh/queue-name";
pub const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
pub const ROLE: &str = "volcano.sh/task-spec";
pub const TASK_PRIORITY: &str = "volcano.sh/task-priority";
pub const PREEMPTABLE: &str = "volcano.sh/preemptable";
pub const TOPOLOGY_MODE: &str = "volcano.sh/network-topology-mode";
pub const TOPOLOGY_TIER: &str = "volcano.sh/network-topology-highest-tier";
pub const EXPECTED_RUNTIME: &str = "basalt.sh/expected-runtime";

pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

pub const KOORDINATOR_GROUP: &str = "pod-group.scheduling.sigs.k8s.io";
pub const COSCHEDULING_GROUP: &str = "scheduling.x-k8s.io/pod-group";
pub const LABELLED_GANG: &str = "pod-group.scheduling.sigs.k8s.io/name";
pub const LABELLED_MINIMUM: &str = "pod-group.scheduling.sigs.k8s.io/min-available";
pub const ANNOTATED_GANG: &str = "gang.scheduling.koordinator.sh/name";
pub const ANNOTATED_MINIMUM: &str = "gang.scheduling.koordinator.sh/min-available";
pub const GANG_GROUPS: &str = "gang.scheduling.koordinator.sh/groups";

/// The annotations that the cache itself reads.
pub const ANNOTATIONS: &[&str] = &[
    GROUP,
    QUEUE,
    MIN_MEMBER,
    ROLE,
    TASK_PRIORITY,
    PREEMPTABLE,
    TOPOLOGY_MODE,
    TOPOLOGY_TIER,
    EXPECTED_RUNTIME,
    DO_NOT_DISRUPT,
    SAFE_TO_EVICT,
    DELETION_COST,
    ANNOTATED_GANG,
    ANNOTATED_MINIMUM,
    GANG_GROUPS,
];

/// Those of the annotations that are among `keys`.
pub(crate) fn of_interest(annotations: &Labels, keys: &[&str]) -> Labels {
    let wanted = annotations.iter().filter(|(key, _)| is_listed(keys, key));
    wanted.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Absent means true, and what Go cannot read as a boolean means false.
pub(crate) fn is_preemptable(annotations: &Labels, labels: &Labels) -> bool {
    let value = annotations.get(PREEMPTABLE).or_else(|| labels.get(PREEMPTABLE));
    value.is_none_or(|value| matches!(value, "true" | "True" | "TRUE" | "t" | "T" | "1"))
}
