//! The labels and annotations that the cache reads.

use basalt_api::Labels;

pub(crate) const GROUP: &str = "scheduling.k8s.io/group-name";
pub(crate) const QUEUE: &str = "scheduling.volcano.sh/queue-name";
pub(crate) const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
pub(crate) const ROLE: &str = "volcano.sh/task-spec";
pub(crate) const TASK_PRIORITY: &str = "volcano.sh/task-priority";
pub(crate) const PREEMPTABLE: &str = "volcano.sh/preemptable";
pub(crate) const TOPOLOGY_MODE: &str = "volcano.sh/network-topology-mode";
pub(crate) const TOPOLOGY_TIER: &str = "volcano.sh/network-topology-highest-tier";
pub(crate) const EXPECTED_RUNTIME: &str = "basalt.sh/expected-runtime";

pub(crate) const KOORDINATOR_GROUP: &str = "pod-group.scheduling.sigs.k8s.io";
pub(crate) const COSCHEDULING_GROUP: &str = "scheduling.x-k8s.io/pod-group";
pub(crate) const LABELLED_GANG: &str = "pod-group.scheduling.sigs.k8s.io/name";
pub(crate) const LABELLED_MINIMUM: &str = "pod-group.scheduling.sigs.k8s.io/min-available";
pub(crate) const ANNOTATED_GANG: &str = "gang.scheduling.koordinator.sh/name";
pub(crate) const ANNOTATED_MINIMUM: &str = "gang.scheduling.koordinator.sh/min-available";
pub(crate) const GANG_GROUPS: &str = "gang.scheduling.koordinator.sh/groups";

/// The annotations that any part of basalt reads.
pub(crate) fn of_interest(annotations: &Labels) -> Labels {
    let wanted = |key: &str| {
        let domain = key.split('/').next().unwrap_or_default();
        matches!(key, GROUP | "sla-waiting-time")
            || ["volcano.sh", "koordinator.sh", "basalt.sh"].iter().any(|ours| domain.ends_with(ours))
    };
    annotations.iter().filter(|(key, _)| wanted(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Absent means true, and what Go cannot read as a boolean means false.
pub(crate) fn is_preemptable(annotations: &Labels, labels: &Labels) -> bool {
    let value = annotations.get(PREEMPTABLE).or_else(|| labels.get(PREEMPTABLE));
    value.is_none_or(|value| matches!(value, "true" | "True" | "TRUE" | "t" | "T" | "1"))
}
