//! Nodes with one label for each tier.

use basalt_api::Kind;
use serde_json::{Value, json};

use crate::server::{Server, policy};

fn types(labels: &[&str]) -> String {
    let tiers: Vec<Value> = labels.iter().map(|label| json!({"nodeLabel": label})).collect();
    json!([{"source": "label", "enabled": true, "config": {"networkTopologyTypes": {"Fabric": tiers}}}]).to_string()
}

fn server(nodes: &[(&str, Option<&str>, Option<&str>)]) -> Server {
    let mut server = Server::default();
    server.configure(&types(&["spine", "rack", "kubernetes.io/hostname"]));
    for (name, spine, rack) in nodes {
        server.apply(Kind::Node, name, json!({"metadata": {"labels": {"spine": spine, "rack": rack}}}));
    }
    server.settle();
    server
}

/// The members of each HyperNode of the tier.
fn groups(server: &Server, tier: u32) -> Vec<String> {
    let lines = server.tree().into_iter().filter(|line| line.contains(&format!(" tier {tier} ")));
    let mut groups: Vec<String> = lines.map(|line| line.split_once(": ").unwrap().1.to_owned()).collect();
    groups.sort();
    groups
}

#[test]
fn equal_racks_under_different_spines_stay_apart() {
    let one = Some("1");
    let server = server(&[("a", Some("x"), one), ("b", Some("x"), one), ("c", Some("y"), one), ("d", Some("X"), one)]);
    assert_eq!(groups(&server, 1), ["a b", "c", "d"]);
    assert_eq!(groups(&server, 2).len(), 3);
}

#[test]
fn names_are_stable_and_tiers_are_named_by_their_label() {
    let mut server = server(&[("a", Some("West_1"), Some("r.7"))]);
    let hypernodes = server.hypernodes();
    let names: Vec<&str> = hypernodes.keys().copied().collect();
    assert_eq!(names, ["hypernode-fabric-tier1-r-7-fffd9125", "hypernode-fabric-tier2-west-1-e212d38c"]);
    assert_eq!(hypernodes[names[0]]["spec"]["tierName"], "rack");
    assert_eq!(hypernodes[names[1]]["metadata"]["labels"]["spine"], "West_1");
    let writes = server.writes.len();
    server.restart();
    server.settle();
    assert_eq!(server.writes.len(), writes);
}

#[test]
fn a_node_goes_up_as_far_as_its_labels() {
    let server = server(&[("no-spine", None, Some("1")), ("no-rack", Some("x"), None), ("empty", Some("x"), Some(""))]);
    assert_eq!((groups(&server, 1), groups(&server, 2)), (vec!["no-spine".to_owned()], vec![]));
}

#[test]
fn the_tree_follows_the_labels_and_the_policy() {
    let mut server = server(&[("a", Some("x"), Some("1")), ("b", Some("y"), Some("1"))]);
    server.apply(Kind::Node, "b", json!({"metadata": {"labels": {"spine": "x"}}}));
    server.settle();
    assert_eq!((groups(&server, 1), server.tree().len()), (vec!["a b".to_owned()], 2));
    server.configure("[]");
    server.settle();
    assert_eq!(server.tree(), [""; 0]);
}

#[test]
fn a_node_that_lists_its_switches_is_not_discovered_too() {
    let mut server = server(&[("a", Some("x"), Some("1"))]);
    server.label("a", "s0");
    server.settle();
    assert_eq!(server.tree(), ["s0 tier 1 nodes 1: a"]);
}

#[test]
fn a_bad_configuration_is_named_and_changes_nothing() {
    let mut server = server(&[("a", Some("x"), Some("1"))]);
    let before = server.tree();
    for (discovery, why) in [
        (types(&["rack"]), "needs a nodeLabel for each tier"),
        (types(&["rack", "rack", "host"]), "lists \"rack\" twice"),
        (types(&["kubernetes.io/hostname", "rack"]), "highest tier first"),
        ("[{source: label, enabled: true}]".to_owned(), "needs config.networkTopologyTypes"),
        ("[{source: lable, enabled: true}]".to_owned(), "did you mean \"label\""),
    ] {
        let error = server.controller.configure(&policy(&discovery).topology_discovery).unwrap_err().to_string();
        assert!(error.starts_with("policy:2:") && error.contains(why), "{error}");
    }
    server.settle();
    assert_eq!(server.tree(), before);
}

#[test]
fn what_has_no_effect_is_warned_of() {
    for (discovery, why) in [
        (types(&["spine", "rack"]), "makes no tier"),
        ("[{source: ufm, enabled: true}]".to_owned(), "does not query UFM"),
    ] {
        let warnings = Server::default().controller.configure(&policy(&discovery).topology_discovery).unwrap();
        assert!(matches!(&warnings[..], [warning] if warning.message.contains(why)), "{warnings:?}");
    }
}

#[test]
fn a_scheduler_deletes_only_the_discovered_hypernodes_that_are_its_own() {
    let mut server = server(&[("a", Some("x"), Some("1"))]);
    let (tree, writes) = (server.tree(), server.writes.len());
    server.configure("[]");
    server.name = "other-pool".into();
    server.restart();
    server.settle();
    assert_eq!((server.tree(), server.writes.len()), (tree, writes));
    server.name = Default::default();
    server.restart();
    server.settle();
    assert_eq!(server.tree(), [""; 0]);
}
