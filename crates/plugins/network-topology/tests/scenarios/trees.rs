//! Reading HyperNodes, whoever made them, and showing them.

use basalt_api::Kind;
use basalt_testkit::{Lab, Manifest, node, object, pod};
use serde_json::{Value, json};

use crate::{exact, gang, hypernode, lab, lab_with, spread, within};

fn selecting(name: &str, tier: u32, kind: &str, selector: Value) -> Manifest {
    object(Kind::HyperNode, name).spec(json!({"tier": tier, "members": [{"type": kind, "selector": selector}]}))
}

fn nodes_in(lab: &Lab, name: &str) -> f64 {
    lab.sample("basalt_topology_nodes", &[("hypernode", name)]).unwrap()
}

#[test]
fn patterns_and_labels_select_members_and_follow_the_nodes() {
    let mut lab = lab();
    lab.add(selecting("by-name", 1, "Node", json!({"regexMatch": {"pattern": r"^n\d+-a$"}})));
    lab.add(selecting("by-label", 1, "Node", json!({"labelMatch": {"matchLabels": {"rack": "b"}}})));
    lab.add(selecting("top", 2, "HyperNode", json!({"regexMatch": {"pattern": "."}})));
    [node("n0-a"), node("n0-b").label("rack", "b"), node("n1-b")].into_iter().for_each(|node| lab.add(node));
    gang(&mut lab, "first", 2, within(1));
    gang(&mut lab, "second", 2, within(1));
    assert_eq!((lab.bound(""), nodes_in(&lab, "top")), (0, 2.0));
    lab.patch(Kind::Node, "n1-b", json!({"metadata": {"labels": {"rack": "b"}}}));
    lab.settle();
    assert_eq!(spread(&lab, "first"), "b:2");
    lab.add(node("n1-a"));
    lab.settle();
    assert_eq!(spread(&lab, "second"), "a:2");
    assert_eq!(lab.warnings("top"), [""; 0]);
}

#[test]
fn a_new_node_does_not_inherit_the_place_of_a_deleted_one() {
    let mut lab = lab();
    lab.add(selecting("rack", 1, "Node", json!({"regexMatch": {"pattern": "^in"}})));
    lab.add(node("in"));
    lab.settle();
    lab.delete(Kind::Node, "in");
    lab.add(node("out"));
    gang(&mut lab, "gang", 1, within(1));
    assert_eq!((lab.bound("gang"), nodes_in(&lab, "rack")), (0, 0.0));
}

#[test]
fn a_broken_branch_is_reported_once_and_harms_no_other() {
    let pattern = |pattern: &str| selecting("bad", 1, "Node", json!({"regexMatch": {"pattern": pattern}}));
    let wrong_operator = json!({"labelMatch": {"matchExpressions": [{"key": "rack", "operator": "Is"}]}});
    for (broken, why) in [
        (vec![hypernode("bad", 2, ["bad"])], "cycle"),
        (vec![hypernode("bad", 2, ["loop"]), hypernode("loop", 3, ["bad"])], "cycle"),
        (vec![hypernode("bad", 2, ["r0"])], "HyperNode r0 would have two parents, and stays under s0"),
        (vec![hypernode("bad", 1, ["n0-r0", "n1-r0"])], "stays under r0 alone; and 1 more"),
        (vec![pattern("(")], "unclosed group"),
        (vec![pattern("((a{100}){100}){100}")], "size limit"),
        (vec![pattern(&"a".repeat(5000))], "longer than 4096 bytes"),
        (vec![selecting("bad", 1, "Node", json!({}))], "exactly one of"),
        (vec![selecting("bad", 1, "Node", wrong_operator)], "wrong operator"),
    ] {
        let mut lab = lab_with(&[&[2, 1]]);
        broken.into_iter().for_each(|hypernode| lab.add(hypernode));
        gang(&mut lab, "gang", 3, within(2));
        lab.add(node("causes-a-rebuild"));
        lab.settle();
        assert_eq!(lab.bound("gang"), 3, "{why}");
        assert!(matches!(lab.warnings("bad")[..], [warning] if warning.contains(why)), "{:?}", lab.warnings("bad"));
        assert_eq!(lab.sample("basalt_topology_broken_hypernodes", &[]), Some(1.0));
    }
}

#[test]
fn a_very_deep_tree_is_cut() {
    let mut lab = lab();
    lab.add(node("a"));
    lab.add(hypernode("h1", 1, ["a"]));
    (2..100).for_each(|tier| lab.add(hypernode(&format!("h{tier}"), tier, [format!("h{}", tier - 1)])));
    gang(&mut lab, "gang", 1, within(99));
    assert_eq!(lab.bound("gang"), 1);
    assert!(lab.warnings("h33")[0].contains("32 levels"));
}

#[test]
fn a_hypernode_may_hold_both_nodes_and_hypernodes() {
    let mut lab = lab_with(&[&[2]]);
    lab.add(node("n0-direct"));
    lab.patch(
        Kind::HyperNode,
        "s0",
        json!({"spec": {"members": [exact("HyperNode", "r0"), exact("Node", "n0-direct")]}}),
    );
    gang(&mut lab, "gang", 3, within(2));
    assert_eq!(spread(&lab, "gang"), "direct:1 r0:2");
}

#[test]
fn jobs_are_placed_in_the_tree_that_the_controller_builds() {
    for limit in [within(1), json!({"mode": "soft"})] {
        let mut lab = lab();
        for (name, chain) in [("n0-r0", "r0_s0"), ("n0-r1", "r1_s0"), ("n1-r1", "r1_s0")] {
            lab.add(node(name).label("volcano.sh/hypernodes", chain));
        }
        gang(&mut lab, "gang", 2, limit);
        assert_eq!(spread(&lab, "gang"), "r1:2");
    }
}

#[test]
fn changes_that_leave_the_tree_as_it_is_cause_no_attempt() {
    let mut lab = lab_with(&[&[2, 2]]);
    gang(&mut lab, "gang", 3, within(1));
    let attempts = lab.attempts();
    lab.patch(Kind::HyperNode, "r0", json!({"status": {"nodeCount": 2}}));
    lab.patch(Kind::HyperNode, "r1", json!({"metadata": {"labels": {"color": "red"}}}));
    lab.settle();
    assert_eq!(lab.attempts(), attempts);
}

#[test]
fn the_table_and_the_metrics_show_free_and_total_resources() {
    let mut lab = lab_with(&[&[2, 1]]);
    lab.add(pod("old").cpu(3).on("n0-r0"));
    lab.patch(Kind::HyperNode, "r1", json!({"metadata": {"labels": {"basalt.sh/unschedulable": "true"}}}));
    lab.settle();
    let domains = serde_json::json!(lab.engine.views().topology);
    let fields =
        ["/name", "/parent", "/tier", "/nodes", "/free/cpu", "/free/memory", "/total/cpu", "/total/memory", "/note"];
    let row = |domain: &serde_json::Value| {
        fields.map(|field| domain.pointer(field).unwrap().to_string().replace('"', "")).join("|")
    };
    let rows: Vec<String> = domains.as_array().unwrap().iter().map(row).collect();
    let expected = [
        "core|null|3 (core)|3|5|512Gi|12|768Gi|",
        "s0|core|2 (spine)|3|5|512Gi|12|768Gi|",
        "r0|s0|1 (rack)|2|5|512Gi|8|512Gi|",
        "r1|s0|1 (rack)|1|0|0|4|256Gi|unschedulable",
    ];
    assert_eq!(rows, expected);
    let cpu = |name| lab.sample(name, &[("hypernode", "s0"), ("resource", "cpu")]);
    assert_eq!([cpu("basalt_topology_free"), cpu("basalt_topology_allocatable")], [Some(5.0), Some(12.0)]);
    assert_eq!(lab.sample("basalt_topology_unschedulable", &[]), Some(1.0));
}
