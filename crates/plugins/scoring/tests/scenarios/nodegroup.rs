use basalt_api::Kind;
use basalt_testkit::{Lab, Manifest, group, node, pod, queue};
use serde_json::{Value, json};

use crate::{place, scored_by};

const NODEGROUP: &str = "{name: nodegroup}";
const LABEL: &str = "volcano.sh/nodegroup-name";
const LIMITS: &str = "volcano.sh/nodegroup-resource-limits";

fn pools(plugin: &str, queues: impl IntoIterator<Item = Manifest>) -> Lab {
    let nodes = ["a", "b", "c", "d"].map(|name| node(name).label(LABEL, name));
    scored_by(plugin, [node("unlabelled")].into_iter().chain(nodes).chain(queues))
}

fn terms(required: &[&str], preferred: &[&str]) -> Value {
    json!({"requiredDuringSchedulingIgnoredDuringExecution": required, "preferredDuringSchedulingIgnoredDuringExecution": preferred})
}

fn seeking(name: &str, required: &[&str], preferred: &[&str]) -> Manifest {
    queue(name).spec(json!({"affinity": {"nodeGroupAffinity": terms(required, preferred)}}))
}

/// The nodes that node-sized pods of queue `q` get, one after another.
fn fill<const N: usize>(lab: &mut Lab) -> [String; N] {
    std::array::from_fn(|index| place(lab, pod(&format!("p{index}")).cpu(4).queue("q")))
}

#[test]
fn required_comes_before_preferred_and_avoided_and_the_rest_is_barred() {
    let queue = seeking("q", &["d", "a"], &["c"])
        .spec(json!({"affinity": {"nodeGroupAntiAffinity": terms(&["a"], &["a", "b"])}}));
    let mut lab = pools(NODEGROUP, [queue]);
    assert_eq!(fill(&mut lab), ["d", "c", "b", ""]);
    assert!(lab.why("p3").contains("node group"), "{}", lab.why("p3"));
}

#[test]
fn preferred_groups_can_be_ranked() {
    let plugin = "{name: nodegroup, arguments: {enablePreferredOrder: true}}";
    assert_eq!(fill(&mut pools(plugin, [seeking("q", &[], &["c", "a", "b"])])), ["c", "a", "b"]);
}

#[test]
fn a_queue_without_affinity_gets_unlabelled_nodes_only_if_not_strict() {
    assert_eq!(fill(&mut pools(NODEGROUP, [queue("q")])), [""]);
    assert_eq!(fill(&mut pools("{name: nodegroup, arguments: {strict: false}}", [queue("q")])), ["unlabelled", ""]);
}

#[test]
fn affinity_is_inherited_and_a_change_above_wakes_the_pods_below() {
    let child = |name, parent| queue(name).spec(json!({"parent": parent}));
    let queues = || [seeking("top", &["b"], &[]), child("middle", "top"), child("q", "middle")];
    assert_eq!(fill(&mut pools(NODEGROUP, queues())), [""]);
    let mut lab = pools("{name: nodegroup, enableHierarchy: true}", queues());
    assert_eq!(fill(&mut lab), ["b", ""]);
    lab.patch(Kind::Queue, "middle", json!({"spec": {"affinity": {"nodeGroupAffinity": terms(&["d"], &[])}}}));
    lab.settle();
    assert_eq!(lab.node_of("p1"), Some("d"));
    let mut cyclic = pools("{name: nodegroup, enableHierarchy: true}", [child("q", "r"), child("r", "q")]);
    assert_eq!(fill(&mut cyclic), [""]);
}

#[test]
fn a_limit_sends_pods_to_the_next_group_and_then_keeps_them_waiting() {
    let limits = r#"{"a": {"cpu": "2"}, "b": {"cpu": 1, "nvidia.com/gpu": "0"}}"#;
    let mut lab = pools(NODEGROUP, [seeking("q", &["a"], &["b"]).annotation(LIMITS, limits)]);
    assert_eq!(["p", "q", "r", "s", "t"].map(|name| place(&mut lab, pod(name).queue("q"))), ["a", "a", "b", "", ""]);
    assert!(lab.why("s").contains("node group a, where the queue would pass its resource limit"), "{}", lab.why("s"));
    lab.restart();
    lab.finish("p");
    lab.settle();
    assert_eq!((lab.node_of("s"), lab.node_of("t")), (Some("a"), None));
    lab.patch(Kind::Queue, "q", json!({"metadata": {"annotations": {LIMITS: r#"{"a": {"cpu": "2"}}"#}}}));
    lab.settle();
    assert_eq!(lab.node_of("t"), Some("b"));
}

#[test]
fn usage_follows_a_node_to_its_new_group_and_a_job_to_its_new_queue() {
    let mut lab = pools(NODEGROUP, [seeking("q", &["a"], &[]).annotation(LIMITS, r#"{"a": {"cpu": "1"}}"#)]);
    lab.job(group("old", 1).queue("q"), 1, pod("").on("b"));
    lab.settle();
    lab.patch(Kind::Node, "b", json!({"metadata": {"labels": {LABEL: "a"}}}));
    assert_eq!(place(&mut lab, pod("p").queue("q")), "");
    lab.patch(Kind::PodGroup, "old", json!({"spec": {"queue": "default"}}));
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn unreadable_limits_stop_only_their_own_queue() {
    let mut lab = pools(NODEGROUP, [seeking("q", &["a"], &[]).annotation(LIMITS, "a=2"), seeking("r", &["a"], &[])]);
    assert_eq!([place(&mut lab, pod("p").queue("q")), place(&mut lab, pod("other").queue("r"))], ["", "a"]);
    assert!(lab.why("p").contains(r#"queue "q" has an invalid"#), "{}", lab.why("p"));
    lab.patch(Kind::Queue, "q", json!({"metadata": {"annotations": {LIMITS: null}}}));
    lab.settle();
    assert_eq!(lab.node_of("p"), Some("a"));
}

#[test]
fn groups_that_are_not_exclusive_restrict_only_by_what_is_required() {
    let plugin = "{name: nodegroup, arguments: {exclusiveGroups: false}}";
    let shunning = queue("q").spec(json!({"affinity": {"nodeGroupAntiAffinity": terms(&["a"], &["b"])}}));
    assert_eq!(fill(&mut pools(plugin, [queue("q"), seeking("r", &["a"], &[])])), ["unlabelled", "a", "b", "c", "d"]);
    assert_eq!(fill(&mut pools(plugin, [shunning])), ["unlabelled", "c", "d", "b", ""]);
    assert_eq!(fill(&mut pools(plugin, [seeking("q", &[], &["c"])])), ["c", "unlabelled", "a"]);
    assert_eq!(fill(&mut pools(plugin, [seeking("q", &["b", "d"], &["c", "d"])])), ["d", "b", ""]);
}
