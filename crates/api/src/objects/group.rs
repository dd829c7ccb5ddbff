//! Pod groups: Volcano's, and the simpler ones of Koordinator and scheduler-plugins.

use std::collections::BTreeMap;

use crate::{LabelSelector, ObjectMeta, ResourceList, Text, Time};

wire! {
    struct PodGroup {
        metadata: ObjectMeta,
        spec: PodGroupSpec,
        status: PodGroupStatus,
    }

    struct PodGroupSpec {
        min_member: i32,
        min_task_member: BTreeMap<Text, i32>,
        min_resources: ResourceList,
        queue: Text,
        priority_class_name: Text,
        network_topology: Option<NetworkTopologySpec>,
        sub_group_policy: Vec<SubGroupPolicySpec>,
    }

    struct NetworkTopologySpec {
        mode: Text,
        highest_tier_allowed: Option<i64>,
        highest_tier_name: Text,
    }

    struct SubGroupPolicySpec {
        name: Text,
        sub_group_size: Option<i32>,
        min_sub_groups: Option<i32>,
        label_selector: Option<LabelSelector>,
        match_label_keys: Vec<Text>,
        network_topology: Option<NetworkTopologySpec>,
    }

    struct PodGroupStatus {
        phase: Text,
        running: i32,
        succeeded: i32,
        failed: i32,
        conditions: Vec<PodGroupCondition>,
    }

    struct PodGroupCondition {
        r#type: Text,
        status: Text,
        #[serde(rename = "transitionID")]
        transition_id: Text,
        last_transition_time: Option<Time>,
        reason: Text,
        message: Text,
    }

    struct SimplePodGroup {
        metadata: ObjectMeta,
        spec: SimplePodGroupSpec,
    }

    struct SimplePodGroupSpec {
        min_member: i32,
        min_resources: ResourceList,
        schedule_timeout_seconds: Option<i32>,
    }
}
