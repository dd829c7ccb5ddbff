//! Volcano's queues.

use crate::{ObjectMeta, ResourceList, Text};

wire! {
    struct Queue {
        metadata: ObjectMeta,
        spec: QueueSpec,
        status: QueueStatus,
    }

    struct QueueSpec {
        weight: Option<i32>,
        capability: ResourceList,
        deserved: ResourceList,
        guarantee: Guarantee,
        reclaimable: Option<bool>,
        priority: i32,
        parent: Text,
        affinity: Option<QueueAffinity>,
        r#type: Text,
        extend_clusters: Vec<ExtendCluster>,
        dequeue_strategy: Text,
    }

    struct Guarantee {
        resource: ResourceList,
    }

    struct QueueAffinity {
        node_group_affinity: Option<NodeGroupAffinity>,
        node_group_anti_affinity: Option<NodeGroupAffinity>,
    }

    struct NodeGroupAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<Text>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<Text>,
    }

    struct ExtendCluster {
        name: Text,
        weight: i32,
        capacity: ResourceList,
    }

    struct QueueStatus {
        state: Text,
        allocated: ResourceList,
        pending: i32,
        inqueue: i32,
        running: i32,
        unknown: i32,
        completed: i32,
        reservation: QueueReservation,
    }

    struct QueueReservation {
        nodes: Vec<Text>,
        resource: ResourceList,
    }
}
