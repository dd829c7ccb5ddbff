//! Claims that get a new volume once their pod has a node.

use basalt_api::{Kind, Outcome, WriteError};
use basalt_storage_fixtures::*;
use basalt_testkit::{HOST, Lab, Manifest, ZONE, group, node, object, pod};
use serde_json::json;

/// The pod `p` with the claim `x`, and a node in each of two zones.
fn waiting(mut lab: Lab) -> Lab {
    lab.zonal_node("n1", "a");
    lab.zonal_node("n2", "b");
    lab.add(class("fast"));
    lab.add(claim("x", "fast"));
    lab.add(pod("p").claim("x"));
    lab
}

fn capacity(zone: &str, size: &str) -> Manifest {
    let topology = json!({"matchLabels": {ZONE: zone}});
    object(Kind::CsiStorageCapacity, zone)
        .with(json!({"storageClassName": "fast", "nodeTopology": topology, "capacity": size}))
}

#[test]
fn a_slow_provisioner_delays_only_its_own_pod() {
    let mut lab = waiting(lab());
    lab.patch(Kind::StorageClass, "fast", allowing("b"));
    lab.assert_waits("p", "waiting for persistentvolumeclaim \"x\"");
    lab.add(pod("quick"));
    lab.settle();
    assert_eq!((lab.selected("x"), lab.reason("p"), lab.bound("quick")), (Some("n2"), "Preparing", 1));
    lab.provision("x", near(ZONE, "b"));
    lab.settle();
    assert_eq!((lab.node_of("p"), writes(&lab.decisions).len()), (Some("n2"), 1));
}

#[test]
fn a_gang_writes_nothing_until_it_fits_and_binds_once_all_is_ready() {
    let mut lab = lab();
    lab.add(class("fast"));
    lab.limited_node("n1", 1);
    lab.add(group("gang", 2));
    for name in ["gang-0", "gang-1"] {
        lab.add(claim(name, "fast"));
        lab.add(pod(name).group("gang").claim(name));
    }
    lab.advance(5);
    assert!(writes(&lab.decisions).is_empty());
    lab.limited_node("n2", 1);
    lab.settle();
    assert_eq!(writes(&lab.decisions).len(), 2);
    lab.provision("gang-0", json!({}));
    lab.advance(5);
    assert_eq!(lab.bound("gang"), 0);
    lab.provision("gang-1", json!({}));
    lab.settle();
    assert_eq!(lab.nodes_of("gang").len(), 2);
}

#[test]
fn a_gang_that_shares_a_claim_for_one_node_goes_where_all_of_it_fits() {
    let mut lab = lab();
    lab.add(node("small").cpu(2));
    lab.add(node("just-right").cpu(3));
    lab.add(node("a-large-but-busy").cpu(64));
    lab.add(pod("busy").cpu(62).on("a-large-but-busy"));
    lab.add(pod("other").on("just-right").cpu("0"));
    lab.add(class("fast"));
    lab.add(claim("x", "fast"));
    lab.job(group("gang", 3), 3, pod("").claim("x"));
    lab.settle();
    assert_eq!((lab.selected("x"), writes(&lab.decisions).len()), (Some("just-right"), 1));
    lab.provision("x", near(HOST, "just-right"));
    lab.settle();
    assert_eq!(lab.bound("gang"), 3);
}

#[test]
fn a_gang_that_shares_a_claim_for_many_nodes_spreads_over_its_zone() {
    let mut lab = lab();
    lab.zonal_node("n1", "a");
    lab.zonal_node("n2", "a");
    lab.add(class("fast"));
    lab.add(claim("x", "fast").spec(json!({"accessModes": ["ReadWriteMany"]})));
    lab.job(group("gang", 2), 2, pod("").cpu(4).claim("x"));
    lab.settle();
    assert_eq!(writes(&lab.decisions).len(), 1);
    lab.zonal_node("elsewhere", "b");
    lab.restart();
    lab.settle();
    lab.provision("x", near(ZONE, "a"));
    lab.settle();
    assert_eq!(Vec::from_iter(lab.nodes_of("gang")), ["n1", "n2"]);
}

#[test]
fn after_a_failure_the_pod_is_placed_in_another_zone() {
    let mut lab = waiting(lab());
    lab.zonal_node("n1-too", "a");
    lab.add(pod("magnet").on("n1-too").cpu("0"));
    lab.settle();
    let failed_in_a = lab.selected("x") != Some("n2");
    lab.patch(CLAIM, "x", json!({"metadata": {"annotations": {SELECTED: null}}}));
    lab.advance(30);
    assert_eq!(lab.selected("x").map(|node| node == "n2"), Some(failed_in_a));
    assert_eq!((lab.bound("p"), writes(&lab.decisions).len()), (0, 2));
}

#[test]
fn a_volume_made_for_the_wrong_node_moves_the_pod() {
    let mut lab = waiting(lab());
    lab.settle();
    let other = if lab.selected("x") == Some("n1") { "n2" } else { "n1" };
    lab.provision("x", near(HOST, other));
    lab.advance(30);
    assert_eq!(lab.node_of("p"), Some(other));
}

#[test]
fn the_timeout_gives_the_room_to_others() {
    let mut lab = lab_with("volumebinding.bindTimeoutSeconds: 60");
    lab.add(node("n1"));
    lab.add(class("fast"));
    lab.add(claim("x", "fast"));
    lab.add(pod("p").cpu(4).claim("x"));
    lab.settle();
    lab.add(pod("next"));
    lab.advance(59);
    assert_eq!(lab.bound("next"), 0);
    lab.advance(2);
    assert_eq!(lab.bound("next"), 1);
}

#[test]
fn a_restart_waits_on_the_selected_node_and_writes_nothing() {
    let mut lab = waiting(lab());
    lab.patch(CLAIM, "x", json!({"metadata": {"annotations": {SELECTED: "n2"}}}));
    lab.restart();
    lab.assert_waits("p", "waiting for persistentvolumeclaim");
    lab.provision("x", json!({}));
    lab.settle();
    assert_eq!((lab.node_of("p"), writes(&lab.decisions).len()), (Some("n2"), 0));
}

#[test]
fn a_conflict_is_written_again_on_the_new_version() {
    let mut lab = waiting(lab());
    let in_flight = lab.engine.cycle(lab.now);
    lab.patch(CLAIM, "x", json!({"metadata": {"labels": {"edited": "yes"}}}));
    lab.carry_out(&in_flight);
    assert_eq!(lab.selected("x"), None);
    lab.advance(2);
    assert_eq!((lab.selected("x").is_some(), writes(&lab.decisions).len()), (true, 2));
}

#[test]
fn a_write_is_sent_once_while_unanswered_and_again_if_the_answer_is_lost() {
    let mut lab = waiting(lab());
    let lost = lab.engine.cycle(lab.now);
    lab.add(pod("bystander"));
    lab.advance(5);
    assert!(writes(&lab.decisions).is_empty());
    let result = Err(WriteError { status: None, message: "no answer".into() });
    lab.engine.settle(Outcome::Written { ticket: writes(&lost)[0].ticket.unwrap(), result });
    lab.advance(2);
    assert_eq!(writes(&lab.decisions), writes(&lost));
}

#[test]
fn a_write_that_the_watch_does_not_show_yet_is_not_repeated_and_its_undoing_is_noticed() {
    let mut lab = waiting(lab());
    let sent = lab.engine.cycle(lab.now);
    lab.engine.settle(Outcome::Written { ticket: writes(&sent)[0].ticket.unwrap(), result: Ok("later".into()) });
    lab.advance(30);
    assert!(writes(&lab.decisions).is_empty());
    lab.patch(CLAIM, "x", json!({}));
    lab.advance(30);
    assert!(lab.selected("x").is_some());
}

#[test]
fn a_refused_write_backs_off_and_says_why() {
    let mut lab = waiting(lab());
    lab.refused.insert("x".into());
    lab.advance(60);
    assert!((2..20).contains(&writes(&lab.decisions).len()), "{} writes", writes(&lab.decisions).len());
    let told = format!("{:?}", lab.decisions);
    assert!(told.contains("refused by policy"), "{told}");
    lab.refused.clear();
    lab.advance(120);
    assert!(lab.selected("x").is_some());
}

#[test]
fn published_capacity_decides_the_node() {
    let cures: [fn(&mut Lab); 3] = [
        |lab| lab.add(capacity("b", "1Gi")),
        |lab| lab.add(capacity("b", "1Mi").with(json!({"maximumVolumeSize": "1Gi"}))),
        |lab| lab.delete(Kind::CsiDriver, DRIVER),
    ];
    for (index, cure) in cures.into_iter().enumerate() {
        let mut lab = waiting(lab());
        (0..10).for_each(|index| lab.zonal_node(&format!("b{index}"), "b"));
        lab.add(object(Kind::CsiDriver, DRIVER).spec(json!({"storageCapacity": true})));
        lab.add(capacity("a", "9Gi").with(json!({"maximumVolumeSize": "1Mi"})));
        lab.add(capacity("b", "1Mi"));
        lab.add(capacity("nowhere", "9Gi").with(json!({"nodeTopology": null})));
        lab.assert_waits("p", "did not have enough free storage");
        cure(&mut lab);
        lab.settle();
        assert!(lab.selected("x").is_some_and(|node| node != "n1" || index == 2), "cure {index}");
    }
}
