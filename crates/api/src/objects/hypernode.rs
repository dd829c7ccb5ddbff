//! Volcano's network domains.

use schemars::JsonSchema;

use crate::crd::NAME;
use crate::{LabelSelector, ObjectMeta, Text, Time};

wire! {
    /// A network domain: the nodes, or the smaller domains, under one switch.
    #[derive(JsonSchema)]
    struct HyperNode {
        metadata: ObjectMeta,
        spec: HyperNodeSpec,
        status: HyperNodeStatus,
    }

    #[derive(JsonSchema)]
    #[schemars(extend("required" = ["tier"]))]
    struct HyperNodeSpec {
        /// Lower tiers are nearer to the nodes, and faster.
        #[schemars(range(min = 0))]
        tier: i64,
        #[schemars(length(max = 253))]
        tier_name: Text,
        #[schemars(length(min = 1))]
        members: Vec<MemberSpec>,
    }

    #[derive(JsonSchema)]
    #[schemars(extend("required" = ["type"]))]
    struct MemberSpec {
        #[schemars(extend("enum" = ["Node", "HyperNode"]))]
        r#type: Text,
        selector: MemberSelector,
    }

    #[derive(JsonSchema)]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "(has(self.exactMatch) ? 1 : 0) + (has(self.regexMatch) ? 1 : 0) + (has(self.labelMatch) ? 1 : 0) == 1",
        "message": "set exactly one of exactMatch, regexMatch and labelMatch",
    }]))]
    struct MemberSelector {
        exact_match: Option<ExactMatch>,
        regex_match: Option<RegexMatch>,
        label_match: Option<LabelSelector>,
    }

    #[derive(JsonSchema)]
    #[schemars(extend("required" = ["name"]))]
    struct ExactMatch {
        #[schemars(length(min = 1, max = 253), pattern(NAME))]
        name: Text,
    }

    #[derive(JsonSchema)]
    #[schemars(extend("required" = ["pattern"]))]
    struct RegexMatch {
        #[schemars(length(min = 1))]
        pattern: Text,
    }

    #[derive(JsonSchema)]
    struct HyperNodeStatus {
        #[schemars(range(min = 0))]
        node_count: i64,
        conditions: Vec<Condition>,
    }

    #[derive(JsonSchema)]
    #[schemars(extend("required" = ["lastTransitionTime", "message", "reason", "status", "type"]))]
    struct Condition {
        #[schemars(length(max = 316), pattern(crate::crd::CONDITION_TYPE))]
        r#type: Text,
        #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
        status: Text,
        #[schemars(length(min = 1, max = 1024), pattern(crate::crd::CONDITION_REASON))]
        reason: Text,
        #[schemars(length(max = 32768))]
        message: Text,
        #[schemars(range(min = 0))]
        observed_generation: i64,
        last_transition_time: Option<Time>,
    }
}

impl HyperNode {
    /// A label on the HyperNodes that basalt makes, which says what from.
    pub const SOURCE_KEY: &str = "basalt.sh/hypernode-source";
    /// The label or annotation in which a node lists its switches, from near to far.
    pub const CHAIN_KEY: &str = "volcano.sh/hypernodes";
}
