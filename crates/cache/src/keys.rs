//! The labels and annotations that the cache reads.

use basalt_api::{Labels, NetworkTopologySpec};

pub const GROUP: &str = "scheduling.k8s.io/group-name";
pub const QUEUE: &str = "scheduling.volcano.sh/queue-name";
pub const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
pub const ROLE: &str = "volcano.sh/task-spec";
pub const TASK_PRIORITY: &str = "volcano.sh/task-priority";
pub const TOPOLOGY_MODE: &str = NetworkTopologySpec::MODE_KEY;
pub const TOPOLOGY_TIER: &str = NetworkTopologySpec::TIER_KEY;
pub const EXPECTED_RUNTIME: &str = "basalt.sh/expected-runtime";
/// On a ReplicaSet: the replicas of its Deployment.
pub const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";

pub const PREEMPTABLE: &str = "volcano.sh/preemptable";
/// A label.
pub const KOORDINATOR_PREEMPTIBLE: &str = "quota.scheduling.koordinator.sh/preemptible";
pub const COOLDOWN: &str = "volcano.sh/cooldown-time";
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

/// On a node, in millicores.
pub const EXTRA_CPU: &str = "volcano.sh/oversubscription-cpu";
/// On a node, in bytes.
pub const EXTRA_MEMORY: &str = "volcano.sh/oversubscription-memory";

/// The annotations that the cache itself reads.
pub const ANNOTATIONS: &[&str] = &{
    let [job_set_exclusive, job_set_selector, group_size, group_exclusive] = basalt_owners::ANNOTATIONS;
    [
        GROUP,
        QUEUE,
        MIN_MEMBER,
        ROLE,
        TASK_PRIORITY,
        TOPOLOGY_MODE,
        TOPOLOGY_TIER,
        EXPECTED_RUNTIME,
        DESIRED_REPLICAS,
        PREEMPTABLE,
        COOLDOWN,
        DO_NOT_DISRUPT,
        SAFE_TO_EVICT,
        DELETION_COST,
        ANNOTATED_GANG,
        ANNOTATED_MINIMUM,
        GANG_GROUPS,
        EXTRA_CPU,
        EXTRA_MEMORY,
        job_set_exclusive,
        job_set_selector,
        group_size,
        group_exclusive,
    ]
};

/// An empty value names nothing.
pub(crate) fn name<'a>(map: &'a Labels, key: &str) -> Option<&'a str> {
    map.get(key).filter(|name| !name.is_empty())
}
