use basalt_api::{LabelSelector, Labels, NodeSelector, Taint, Toleration};
use serde_json::{Value, from_value, json};

fn labels() -> Labels {
    [("zone", "b"), ("gpus", "8"), ("zone", "a")].into_iter().collect()
}

fn rule(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

fn selects_node(terms: Value) -> bool {
    from_value::<NodeSelector>(json!({"nodeSelectorTerms": terms})).unwrap().matches("n1", &labels())
}

#[test]
fn node_requirements_follow_kubernetes() {
    for (rule, expected) in [
        (rule("zone", "In", &["a"]), true),
        (rule("zone", "NotIn", &["a"]), false),
        (rule("rack", "NotIn", &["a"]), true),
        (rule("rack", "NotIn", &[]), false),
        (rule("rack", "DoesNotExist", &[]), true),
        (rule("zone", "Exists", &["a"]), false),
        (rule("gpus", "Gt", &["7"]), true),
        (rule("gpus", "Gt", &["8"]), false),
        (rule("gpus", "Lt", &["9", "10"]), false),
        (rule("zone", "Lt", &["9"]), false),
        (rule("zone", "Like", &["a"]), false),
    ] {
        assert_eq!(selects_node(json!([{"matchExpressions": [rule]}])), expected, "{rule}");
    }
}

#[test]
fn an_empty_term_matches_no_node_but_spoils_no_other() {
    assert!(!selects_node(json!([])));
    assert!(!selects_node(json!([{}])));
    assert!(selects_node(json!([{}, {"matchFields": [rule("metadata.name", "In", &["n1"])]}])));
    assert!(!selects_node(json!([{"matchFields": [rule("metadata.name", "In", &["n1", "n2"])]}])));
}

#[test]
fn a_label_selector_needs_all_of_its_parts() {
    let matches = |selector| from_value::<LabelSelector>(selector).unwrap().matches(&labels());
    assert!(matches(json!({})));
    assert!(matches(json!({"matchLabels": {"zone": "a"}, "matchExpressions": [rule("gpus", "Exists", &[])]})));
    assert!(!matches(json!({"matchLabels": {"zone": "a"}, "matchExpressions": [rule("rack", "Exists", &[])]})));
    assert!(!matches(json!({"matchExpressions": [rule("gpus", "Gt", &["1"])]})));
}

#[test]
fn empty_parts_of_a_toleration_are_wildcards() {
    let taint: Taint = from_value(json!({"key": "gpu", "value": "yes", "effect": "NoSchedule"})).unwrap();
    for (toleration, expected) in [
        (json!({"operator": "Exists"}), true),
        (json!({"key": "gpu", "value": "yes"}), true),
        (json!({"key": "gpu"}), false),
        (json!({"key": "cpu", "operator": "Exists"}), false),
        (json!({"operator": "Exists", "effect": "NoExecute"}), false),
    ] {
        assert_eq!(from_value::<Toleration>(toleration.clone()).unwrap().tolerates(&taint), expected, "{toleration}");
    }
}
