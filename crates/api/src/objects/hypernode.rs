//! Volcano's network domains.

use crate::{LabelSelector, ObjectMeta, Text, Time};

wire! {
    struct HyperNode {
        metadata: ObjectMeta,
        spec: HyperNodeSpec,
        status: HyperNodeStatus,
    }

    struct HyperNodeSpec {
        tier: i64,
        tier_name: Text,
        members: Vec<MemberSpec>,
    }

    struct MemberSpec {
        r#type: Text,
        selector: MemberSelector,
    }

    struct MemberSelector {
        exact_match: Option<ExactMatch>,
        regex_match: Option<RegexMatch>,
        label_match: Option<LabelSelector>,
    }

    struct ExactMatch {
        name: Text,
    }

    struct RegexMatch {
        pattern: Text,
    }

    struct HyperNodeStatus {
        node_count: i64,
        conditions: Vec<Condition>,
    }

    struct Condition {
        r#type: Text,
        status: Text,
        reason: Text,
        message: Text,
        observed_generation: i64,
        last_transition_time: Option<Time>,
    }
}
