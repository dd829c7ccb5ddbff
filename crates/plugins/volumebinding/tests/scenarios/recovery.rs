//! What happens to a plan between its writes and its bind.

use basalt_api::Kind;
use basalt_storage_fixtures::*;
use basalt_testkit::{Lab, group, node, pod};
use serde_json::json;

#[test]
fn a_restart_keeps_the_nodes_that_the_claims_were_written_for() {
    for class in ["fast", "local"] {
        let mut lab = lab();
        lab.add(basalt_storage_fixtures::class("fast"));
        lab.add(static_class("local"));
        lab.add(group("gang", 2));
        for index in 0..2 {
            let (host, member) = (format!("n{index}"), format!("gang-{index}"));
            lab.add(node(&host));
            lab.add(local(&format!("disk-{index}"), &host, "1Gi"));
            lab.add(claim(&member, class));
            lab.add(pod(&member).cpu(4).group("gang").claim(&member));
        }
        lab.settle();
        lab.add(pod("ahead").cpu(4).priority(100));
        lab.restart();
        lab.advance(5);
        assert_eq!((lab.bound("ahead"), lab.reason("gang-0")), (0, "Preparing"), "{class}");
        assert!(lab.get(Kind::Pod, "gang-0")["status"]["nominatedNodeName"].is_string());
        serve_claims(&mut lab);
        lab.settle();
        assert_eq!((lab.bound("gang"), writes(&lab.decisions).len()), (2, 2), "{class}");
    }
}

fn provisioning(claimant: basalt_testkit::Manifest) -> Lab {
    let mut lab = lab();
    lab.add(node("n1"));
    lab.add(class("fast"));
    lab.add(claim("x", "fast"));
    lab.add(claimant.claim("x"));
    lab
}

#[test]
fn a_deleted_selected_node_is_named_with_its_claim() {
    let cures: [fn(&mut Lab); 2] = [
        |lab| lab.add(node("n1")),
        |lab| lab.patch(CLAIM, "x", json!({"metadata": {"annotations": {SELECTED: null}}})),
    ];
    for cure in cures {
        let mut lab = provisioning(pod("p"));
        lab.settle();
        lab.add(node("n2"));
        lab.delete(Kind::Node, "n1");
        lab.assert_waits("p", "\"x\" is being provisioned for node n1, which does not exist");
        cure(&mut lab);
        lab.advance(5);
        assert_eq!(lab.reason("p"), "Preparing");
    }
}

#[test]
fn a_disk_that_another_pod_took_meanwhile_stops_the_bind() {
    let inline = json!({"volumes": [{"name": "raw", "gcePersistentDisk": {"pdName": "disk"}}]});
    for user in [pod("").claim("solo"), pod("").spec(inline)] {
        let mut lab = provisioning(user.clone().named("p"));
        lab.add(volume("pv-solo"));
        lab.add(bound_claim("solo").spec(json!({"accessModes": ["ReadWriteOncePod"]})));
        lab.settle();
        lab.add(user.named("intruder").on("n1"));
        serve_claims(&mut lab);
        lab.advance(30);
        assert_eq!(lab.node_of("p"), None);
        lab.delete(Kind::Pod, "intruder");
        lab.advance(60);
        assert_eq!(lab.node_of("p"), Some("n1"));
    }
}

#[test]
fn a_bound_volume_that_changes_while_the_gang_waits_is_checked_again() {
    let changes: [fn(&mut Lab); 3] = [
        |lab| lab.patch(VOLUME, "pv-ready", json!({"spec": near("rack", "far")})),
        |lab| lab.delete(VOLUME, "pv-ready"),
        |lab| lab.patch(CLAIM, "ready", json!({"status": {"phase": "Lost"}})),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut lab = provisioning(pod("gang-0").group("gang"));
        lab.add(group("gang", 2));
        lab.disks(&["ready"]);
        lab.add(pod("gang-1").group("gang").claim("ready"));
        lab.settle();
        assert_eq!(lab.selected("x"), Some("n1"));
        change(&mut lab);
        serve_claims(&mut lab);
        lab.advance(5);
        assert_eq!(lab.bound("gang"), 0, "change {index}");
    }
}
