//! Volcano's queues.

use schemars::JsonSchema;

use crate::crd::NAME;
use crate::{ObjectMeta, ResourceList, Text};

wire! {
    /// A share of the cluster, and the jobs that wait for it.
    #[derive(JsonSchema)]
    struct Queue {
        metadata: ObjectMeta,
        spec: QueueSpec,
        status: QueueStatus,
    }

    #[derive(JsonSchema)]
    struct QueueSpec {
        /// Its share relative to other queues, under the `proportion` plugin.
        #[schemars(range(min = 1, max = 65535), extend("default" = 1))]
        weight: Option<i32>,
        /// The most that it may use.
        capability: ResourceList,
        /// Its share under the `capacity` plugin. Use above it can be reclaimed.
        deserved: ResourceList,
        guarantee: Guarantee,
        /// Whether other queues may evict its pods to get their share. Absent means true.
        reclaimable: Option<bool>,
        /// Higher goes first.
        #[schemars(range(min = 0))]
        priority: i32,
        #[schemars(length(max = 253), pattern(NAME))]
        parent: Text,
        affinity: Option<QueueAffinity>,
        /// Not read by the scheduler.
        #[schemars(length(max = 253))]
        r#type: Text,
        /// Not read by the scheduler.
        extend_clusters: Vec<ExtendCluster>,
        /// Not read by the scheduler.
        #[schemars(extend("enum" = ["fifo", "traverse"], "default" = "traverse"))]
        dequeue_strategy: Text,
    }

    /// Room that no other queue may use, even while it is idle.
    #[derive(JsonSchema)]
    struct Guarantee {
        resource: ResourceList,
    }

    /// The node groups that its pods use or avoid, under the `nodegroup` plugin.
    #[derive(JsonSchema)]
    struct QueueAffinity {
        node_group_affinity: Option<NodeGroupAffinity>,
        node_group_anti_affinity: Option<NodeGroupAffinity>,
    }

    #[derive(JsonSchema)]
    struct NodeGroupAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<Text>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<Text>,
    }

    #[derive(JsonSchema)]
    struct ExtendCluster {
        name: Text,
        weight: i32,
        capacity: ResourceList,
    }

    #[derive(JsonSchema)]
    struct QueueStatus {
        /// Only an open queue admits jobs. Absent means open.
        #[schemars(extend("enum" = ["Open", "Closed", "Closing", "Unknown"]))]
        state: Text,
        /// What its pods, and those of the queues below it, hold.
        allocated: ResourceList,
        #[schemars(range(min = 0))]
        pending: i32,
        #[schemars(range(min = 0))]
        inqueue: i32,
        #[schemars(range(min = 0))]
        running: i32,
        #[schemars(range(min = 0))]
        unknown: i32,
        #[schemars(range(min = 0))]
        completed: i32,
        reservation: QueueReservation,
    }

    #[derive(JsonSchema)]
    struct QueueReservation {
        nodes: Vec<Text>,
        resource: ResourceList,
    }
}
