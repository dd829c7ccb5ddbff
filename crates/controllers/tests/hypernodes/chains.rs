//! Nodes that list their switches.

use basalt_api::Kind;
use serde_json::{Value, json};

use crate::server::Server;

#[test]
fn labels_and_annotations_build_one_tree() {
    let mut server = Server::with_nodes(&[("a", "s0_s4_s6"), ("c", "s1_s4_s6"), ("d", "s2_s5_s6")]);
    server.annotate("b", "s0, s4,s6\n");
    server.annotate("c", "s1,s4,s6");
    server.label("plain", Value::Null);
    server.settle();
    let tree = [
        "s0 tier 1 nodes 2: a b",
        "s1 tier 1 nodes 1: c",
        "s2 tier 1 nodes 1: d",
        "s4 tier 2 nodes 2: s0 s1",
        "s5 tier 2 nodes 1: s2",
        "s6 tier 3 nodes 2: s4 s5",
    ];
    assert_eq!(server.tree(), tree);
    assert_eq!(server.notices, []);
}

#[test]
fn emptied_hypernodes_go_up_the_tree() {
    let mut server = Server::with_nodes(&[("a", "s0_s4_s6"), ("b", "s1_s5_s6")]);
    server.delete(Kind::Node, "b");
    server.settle();
    assert_eq!(server.tree(), ["s0 tier 1 nodes 1: a", "s4 tier 2 nodes 1: s0", "s6 tier 3 nodes 1: s4"]);
    server.label("a", Value::Null);
    server.settle();
    assert_eq!(server.tree(), [""; 0]);
}

#[test]
fn the_nearest_tier_may_change() {
    let mut server = Server::with_nodes(&[("a", "s0_s4"), ("b", "s0_s4")]);
    server.label("a", "s1_s4");
    server.settle();
    assert_eq!(server.tree(), ["s0 tier 1 nodes 1: b", "s1 tier 1 nodes 1: a", "s4 tier 2 nodes 2: s0 s1"]);
}

#[test]
fn any_other_change_is_refused_once_and_alike_after_a_restart() {
    let too_deep = (0..17).map(|tier| format!("t{tier}")).collect::<Vec<_>>().join("_");
    for (chain, why) in [
        ("s0_s5_s6", "changes tier 2 from s4 to s5"),
        ("s0_s4_s7", "changes tier 3 from s6 to s7"),
        ("s0_s4", "number of tiers from 3 to 2"),
        ("s0_s4_s6_s7", "number of tiers from 3 to 4"),
        ("s2_s4_s6", "s2 is under s5, and cannot have s4 as a second parent"),
        ("s5_s4_s6", "s5 cannot be at both tier 2 and tier 1"),
        ("s4_s4_s6", "s4 cannot be at both tier 1 and tier 2"),
        ("S0_s4_s6", "\"S0\" is an invalid name"),
        ("s0__s6", "\"\" is an invalid name"),
        ("", "\"\" is an invalid name"),
        (&too_deep, "more than 16 tiers"),
    ] {
        let mut server = Server::with_nodes(&[("a", "s0_s4_s6"), ("b", "s2_s5_s6")]);
        let writes = server.writes.len();
        server.label("a", chain);
        server.settle();
        server.label("b", "s2_s5_s6");
        server.label("other", "bad_");
        server.settle();
        let [warning] = server.warnings("a")[..] else { panic!("{chain}: {:?}", server.notices) };
        assert!(warning.contains(why) && warning.contains("drop the key, then set it anew"), "{warning}");
        server.restart();
        server.settle();
        assert_eq!(server.writes.len(), writes, "{chain}");
        assert!(matches!(server.warnings("a")[..], [first, second] if first == second), "{chain}");
    }
}

#[test]
fn a_label_and_an_annotation_that_differ_change_nothing() {
    let mut server = Server::with_nodes(&[("a", "s0_s4")]);
    let before = server.tree();
    server.annotate("a", "s1,s4");
    server.annotate("new", "s1,s4");
    server.label("new", "s2_s4");
    server.settle();
    assert_eq!(server.tree(), before);
    assert!(["a", "new"].iter().all(|node| server.warnings(node)[0].contains("the label and the annotation differ")));
}

#[test]
fn a_new_node_cannot_reshape_the_tree_and_joins_once_the_conflict_is_gone() {
    for (chain, why) in [("s0_s5", "second parent"), ("s0", "leaves that tier out"), ("s1_s4_s6", "adds a tier")] {
        let mut server = Server::with_nodes(&[("old", "s0_s4")]);
        let before = server.tree();
        server.label("new", chain);
        server.settle();
        server.restart();
        server.settle();
        assert_eq!(server.tree(), before);
        assert!(server.warnings("new")[0].contains(why), "{:?}", server.notices);
        server.delete(Kind::Node, "old");
        server.settle();
        assert!(server.tree()[0].ends_with("tier 1 nodes 1: new"));
        assert_eq!(server.tree().len(), chain.split('_').count());
    }
}

#[test]
fn of_two_new_nodes_in_conflict_the_older_wins() {
    let mut server = Server::default();
    for (node, chain, created) in [("a", "s0_s4", "2025-02-01T00:00:00Z"), ("b", "s0_s5", "2025-01-01T00:00:00Z")] {
        server.label(node, chain);
        server.apply(Kind::Node, node, json!({"metadata": {"creationTimestamp": created}}));
    }
    server.settle();
    assert_eq!(server.tree(), ["s0 tier 1 nodes 1: b", "s5 tier 2 nodes 1: s0"]);
}

#[test]
fn dropping_the_key_and_setting_it_anew_moves_a_node_however_quickly_it_is_done() {
    let mut server = Server::with_nodes(&[("a", "s0_s4_s6"), ("b", "s0_s4_s6")]);
    server.label("a", Value::Null);
    server.label("a", "s0_s5");
    server.delete(Kind::Node, "b");
    server.label("b", "s0_s5");
    server.settle();
    assert_eq!(server.tree(), ["s0 tier 1 nodes 2: a b", "s5 tier 2 nodes 1: s0"]);
    assert_eq!(server.notices, []);
}

#[test]
fn a_move_may_take_the_name_that_another_move_frees() {
    let mut server = Server::with_nodes(&[("a", "s0_s4"), ("b", "s1_s5")]);
    server.label("a", "s1_s4");
    server.label("b", "s2_s5");
    server.settle();
    assert_eq!(server.tree()[..2], ["s1 tier 1 nodes 1: a", "s2 tier 1 nodes 1: b"]);
    assert_eq!(server.notices, []);
}

#[test]
fn hypernodes_that_others_made_are_left_alone() {
    let mut server = Server::with_nodes(&[("a", "s0")]);
    let mut copy = server.hypernodes()["s0"].clone();
    copy["metadata"]["name"] = "theirs".into();
    server.apply(Kind::HyperNode, "theirs", copy);
    server.label("b", "theirs");
    server.settle();
    server.restart();
    server.settle();
    assert!(server.writes.iter().all(|write| write.target.name == "s0"));
    assert!(server.warnings("b")[0].contains("theirs exists, and basalt did not make it"));
    server.delete(Kind::HyperNode, "theirs");
    server.settle();
    assert_eq!(server.tree(), ["s0 tier 1 nodes 1: a", "theirs tier 1 nodes 1: b"]);
}

#[test]
fn edits_of_the_members_are_undone_and_other_edits_stay() {
    let mut server = Server::with_nodes(&[("a", "s0_s4")]);
    let before = server.tree();
    let offline = json!({"annotations": {"basalt.sh/unschedulable": "true"}});
    server.apply(Kind::HyperNode, "s0", json!({"metadata": offline, "spec": {"members": [], "tierName": "rack"}}));
    server.delete(Kind::HyperNode, "s4");
    server.settle();
    assert_eq!(server.tree(), before);
    let s0 = server.hypernodes()["s0"];
    assert_eq!(s0["metadata"]["annotations"]["basalt.sh/unschedulable"], "true");
    assert_eq!(s0["spec"]["tierName"], "rack");
}

#[test]
fn an_emptied_hypernode_is_kept_while_it_carries_a_users_setting() {
    let settings = [
        ("metadata", json!({"annotations": {"basalt.sh/unschedulable": "true"}})),
        ("metadata", json!({"labels": {"team": "network"}})),
        ("spec", json!({"tierName": "rack"})),
    ];
    for (part, setting) in settings {
        let mut server = Server::with_nodes(&[("a", "s0_s4")]);
        server.apply(Kind::HyperNode, "s0", json!({part: setting}));
        let before = server.hypernodes()["s0"].clone();
        server.delete(Kind::Node, "a");
        server.settle();
        assert_eq!(server.tree(), ["s0 tier 1 nodes 0: "]);
        server.label("a", "s0_s4");
        server.settle();
        let mut after = server.hypernodes()["s0"].clone();
        after["metadata"]["resourceVersion"] = before["metadata"]["resourceVersion"].clone();
        assert_eq!(after, before);
    }
}
