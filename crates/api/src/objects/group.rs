//! Pod groups: Volcano's, and the simpler ones of Koordinator and scheduler-plugins.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use crate::crd::NAME;
use crate::{LabelSelector, Labels, ObjectMeta, ResourceList, Text, Time};

wire! {
    /// Pods that start together or not at all.
    #[derive(JsonSchema)]
    struct PodGroup {
        metadata: ObjectMeta,
        spec: PodGroupSpec,
        status: PodGroupStatus,
    }

    #[derive(JsonSchema)]
    struct PodGroupSpec {
        /// No pod starts until this many can.
        #[schemars(range(min = 0))]
        min_member: i32,
        /// The fewest pods of each role.
        min_task_member: BTreeMap<Text, i32>,
        /// The room that the queue must have before the group is admitted.
        min_resources: ResourceList,
        #[schemars(length(max = 253), pattern(NAME), extend("default" = "default"))]
        queue: Text,
        #[schemars(length(max = 253))]
        priority_class_name: Text,
        network_topology: Option<NetworkTopologySpec>,
        /// Smaller gangs inside the group. A pod joins the first that matches it.
        sub_group_policy: Vec<SubGroupPolicySpec>,
    }

    /// How far apart in the network the pods may stand.
    #[derive(JsonSchema)]
    struct NetworkTopologySpec {
        /// With `hard` they wait for one HyperNode that holds them all. With `soft` they may spill over.
        #[schemars(with = "String", extend("enum" = ["hard", "soft"], "default" = "hard"))]
        mode: TopologyMode,
        #[schemars(range(min = 0))]
        highest_tier_allowed: Option<i64>,
        /// The same limit, by the `tierName` of its HyperNodes.
        #[schemars(length(max = 253))]
        highest_tier_name: Text,
    }

    #[derive(JsonSchema)]
    struct SubGroupPolicySpec {
        #[schemars(length(max = 253))]
        name: Text,
        #[schemars(range(min = 1), extend("default" = 1))]
        sub_group_size: Option<i32>,
        #[schemars(range(min = 0), extend("default" = 0))]
        min_sub_groups: Option<i32>,
        label_selector: Option<LabelSelector>,
        /// Pods with equal values for these labels form one sub-group.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        match_label_keys: Vec<Text>,
        network_topology: Option<NetworkTopologySpec>,
    }

    #[derive(JsonSchema)]
    struct PodGroupStatus {
        #[schemars(extend("enum" = ["Pending", "Running", "Unknown", "Inqueue", "Completed"]))]
        phase: Text,
        #[schemars(range(min = 0))]
        running: i32,
        #[schemars(range(min = 0))]
        succeeded: i32,
        #[schemars(range(min = 0))]
        failed: i32,
        conditions: Vec<PodGroupCondition>,
    }

    #[derive(JsonSchema)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TopologyMode {
    Soft,
    /// An unknown mode is read as this, so that it lifts no limit.
    #[default]
    #[serde(other)]
    Hard,
}

impl NetworkTopologySpec {
    pub const MODE_KEY: &str = "volcano.sh/network-topology-mode";
    pub const TIER_KEY: &str = "volcano.sh/network-topology-highest-tier";

    /// The limit that the two annotations state, if there is either.
    pub fn from_annotations(annotations: &Labels) -> Result<Option<Self>, String> {
        Self::parse(annotations.get(Self::MODE_KEY), annotations.get(Self::TIER_KEY))
    }

    /// Reads the values of the two annotations.
    pub fn parse(mode: Option<&str>, tier: Option<&str>) -> Result<Option<Self>, String> {
        if mode.is_none() && tier.is_none() {
            return Ok(None);
        }
        let mode = match mode.unwrap_or("hard").trim().to_lowercase().as_str() {
            "hard" => TopologyMode::Hard,
            "soft" => TopologyMode::Soft,
            other => return Err(format!("{} is {other:?}, but must be hard or soft", Self::MODE_KEY)),
        };
        let number =
            |text: &str| text.trim().parse().map_err(|_| format!("{} is {text:?}, which is no number", Self::TIER_KEY));
        Ok(Some(Self { mode, highest_tier_allowed: tier.map(number).transpose()?, ..Self::default() }))
    }

    pub fn is_soft(&self) -> bool {
        self.mode == TopologyMode::Soft
    }
}
