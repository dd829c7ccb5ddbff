//! How many writes there are, and what follows when they fail.

use std::time::Duration;

use basalt_api::{Kind, Operation};
use serde_json::json;

use crate::server::Server;

fn count(server: &Server, is: fn(&Operation) -> bool) -> usize {
    server.writes.iter().filter(|write| is(&write.operation)).count()
}

#[test]
fn the_first_reconcile_writes_the_whole_tree_at_once() {
    let mut server = Server::default();
    server.label("a", "s0_s4");
    assert_eq!(server.controller.next_wake(), None, "a replica that does not lead has nothing to wake for");
    server.cycle();
    assert_eq!(server.hypernodes().len(), 2);
}

#[test]
fn five_thousand_nodes_cost_one_create_and_one_status_for_each_hypernode() {
    let mut server = Server::with_nodes(&[]);
    for node in 0..5000 {
        server.label(&format!("n{node}"), format!("rack{}_spine{}_core", node % 200, node % 10));
        server.advance(Duration::from_millis(1));
    }
    server.settle();
    assert_eq!(server.hypernodes().len(), 211);
    assert_eq!(server.hypernodes()["core"]["status"]["nodeCount"], 10);
    assert_eq!(count(&server, |operation| matches!(operation, Operation::Create(_))), 211);
    assert_eq!(count(&server, |operation| matches!(operation, Operation::PatchStatus(_))), 211);
    assert_eq!(server.writes.len(), 422);
}

#[test]
fn a_burst_that_never_ends_is_still_written() {
    let mut server = Server::with_nodes(&[]);
    for node in 0..110 {
        server.label(&format!("n{node}"), "s0");
        server.advance(Duration::from_millis(100));
    }
    assert_eq!(server.hypernodes().len(), 1);
}

#[test]
fn changes_that_do_not_concern_the_tree_cause_no_work() {
    let mut server = Server::with_nodes(&[("a", "s0")]);
    server.apply(Kind::Node, "a", json!({"metadata": {"labels": {"color": "red"}}, "spec": {"unschedulable": true}}));
    server.apply(Kind::Node, "plain", json!({}));
    server.delete(Kind::Node, "plain");
    server.apply(Kind::HyperNode, "theirs", json!({"spec": {"tier": 1}}));
    server.apply(Kind::Pod, "pod", json!({}));
    assert_eq!(server.controller.next_wake(), None);
    assert_eq!(server.decide(), []);
}

#[test]
fn a_slow_watch_causes_no_second_create_and_loses_no_member() {
    let mut server = Server::default();
    server.lags = true;
    for node in ["a", "b", "c"] {
        server.label(node, "s0_s4");
        server.advance(Duration::from_secs(20));
    }
    server.settle();
    assert_eq!(server.tree(), ["s0 tier 1 nodes 3: a b c", "s4 tier 2 nodes 1: s0"]);
    assert_eq!((count(&server, |operation| matches!(operation, Operation::Create(_))), server.failed), (2, 0));
}

#[test]
fn without_the_crd_it_warns_once_backs_off_and_recovers() {
    let mut server = Server::default();
    server.refusal = Some(404);
    (0..50).for_each(|node| server.label(&format!("n{node}"), format!("rack{node}")));
    server.advance(Duration::from_secs(600));
    assert!(matches!(&server.notices[..], [notice] if notice.message.contains("CRD")), "{:?}", server.notices);
    assert!((51..80).contains(&server.writes.len()), "{}", server.writes.len());
    server.refusal = None;
    server.settle();
    assert_eq!(server.hypernodes().len(), 50);
}

#[test]
fn a_forbidden_write_is_warned_of_once_and_tried_again() {
    let mut server = Server::default();
    server.refusal = Some(403);
    server.label("a", "s0_s4");
    server.advance(Duration::from_secs(60));
    assert_eq!(server.notices.len(), 1);
    assert!(server.writes.len() < 20, "{}", server.writes.len());
    server.refusal = None;
    server.settle();
    assert_eq!(server.tree(), ["s0 tier 1 nodes 1: a", "s4 tier 2 nodes 1: s0"]);
}

#[test]
fn the_first_tree_is_awaited_until_it_is_seen_or_refused_or_overdue() {
    for (lags, refusal, seconds) in [(false, None, 0), (false, Some(404), 0), (true, None, 3)] {
        let mut server = Server::default();
        (server.lags, server.refusal) = (lags, refusal);
        server.label("a", "s0_s4");
        server.cycle();
        assert!(server.controller.is_building());
        server.cycle();
        assert_eq!(server.controller.is_building(), lags);
        server.advance(Duration::from_secs(seconds));
        assert!(!server.controller.is_building());
    }
}

#[test]
fn a_restart_awaits_no_tree_that_exists() {
    let mut server = Server::with_nodes(&[("a", "s0_s4")]);
    server.restart();
    assert_eq!((server.decide(), server.controller.is_building()), (vec![], false));
}
