//! Label selectors, node selectors and tolerations, and what they match.

use schemars::JsonSchema;

use crate::{Labels, Text, Time};

wire! {
    #[derive(JsonSchema)]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    struct LabelSelector {
        match_labels: Labels,
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        match_expressions: Vec<LabelSelectorRequirement>,
    }

    #[derive(JsonSchema)]
    #[schemars(extend("required" = ["key", "operator"]))]
    struct LabelSelectorRequirement {
        key: Text,
        operator: Text,
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        values: Vec<Text>,
    }

    struct NodeSelector {
        node_selector_terms: Vec<NodeSelectorTerm>,
    }

    struct NodeSelectorTerm {
        match_expressions: Vec<NodeSelectorRequirement>,
        match_fields: Vec<NodeSelectorRequirement>,
    }

    struct NodeSelectorRequirement {
        key: Text,
        operator: Text,
        values: Vec<Text>,
    }

    struct Taint {
        key: Text,
        value: Text,
        effect: Text,
        time_added: Option<Time>,
    }

    struct Toleration {
        key: Text,
        operator: Text,
        value: Text,
        effect: Text,
    }
}

/// The four set operators. A malformed requirement matches nothing.
fn in_set(operator: &str, values: &[Text], label: Option<&str>) -> bool {
    let listed = || label.is_some_and(|label| values.iter().any(|value| value == label));
    match operator {
        "In" => listed(),
        "NotIn" => !values.is_empty() && !listed(),
        "Exists" => values.is_empty() && label.is_some(),
        "DoesNotExist" => values.is_empty() && label.is_none(),
        _ => false,
    }
}

/// `Gt` and `Lt`, which fail unless both sides are integers.
fn compares(operator: &str, left: &str, right: &str) -> bool {
    match (operator, left.parse::<i64>(), right.parse::<i64>()) {
        ("Gt", Ok(left), Ok(right)) => left > right,
        ("Lt", Ok(left), Ok(right)) => left < right,
        _ => false,
    }
}

impl LabelSelector {
    /// An empty selector matches everything.
    pub fn matches(&self, labels: &Labels) -> bool {
        labels.includes(&self.match_labels) && self.match_expressions.iter().all(|rule| rule.matches(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }
}

impl LabelSelectorRequirement {
    pub fn matches(&self, labels: &Labels) -> bool {
        in_set(&self.operator, &self.values, labels.get(&self.key))
    }
}

impl NodeSelector {
    /// Whether any term matches the node.
    pub fn matches(&self, name: &str, labels: &Labels) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches(name, labels))
    }
}

impl NodeSelectorTerm {
    /// An empty or malformed term matches no node.
    pub fn matches(&self, name: &str, labels: &Labels) -> bool {
        let names = |rule: &NodeSelectorRequirement| {
            rule.key == "metadata.name" && rule.values.len() == 1 && in_set(&rule.operator, &rule.values, Some(name))
        };
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_expressions.iter().all(|rule| rule.matches(labels))
            && self.match_fields.iter().all(names)
    }
}

impl NodeSelectorRequirement {
    pub fn matches(&self, labels: &Labels) -> bool {
        let label = labels.get(&self.key);
        match (self.operator.as_str(), label, self.values.as_slice()) {
            (operator @ ("Gt" | "Lt"), Some(label), [bound]) => compares(operator, label, bound),
            (operator, ..) => in_set(operator, &self.values, label),
        }
    }
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.as_str() {
                "" | "Equal" => self.value == taint.value,
                "Exists" => true,
                operator => compares(operator, &taint.value, &self.value),
            }
    }
}
