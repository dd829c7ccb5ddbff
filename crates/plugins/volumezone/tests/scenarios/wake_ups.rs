use basalt_api::Kind;
use basalt_storage_fixtures::*;
use basalt_testkit::{ZONE, node, pod};
use serde_json::json;

#[test]
fn ten_thousand_unrelated_events_cause_no_attempt() {
    let mut lab = lab();
    lab.add(node("n1").label(ZONE, "a"));
    for index in 0..500 {
        lab.add(pod(&format!("absent-{index}")).claim(&format!("absent-{index}")));
        lab.add(volume(&format!("pv-far-{index}")).label(ZONE, "b"));
        lab.add(bound_claim(&format!("far-{index}")));
        lab.add(pod(&format!("far-{index}")).claim(&format!("far-{index}")));
    }
    lab.advance(5);
    let before = lab.attempts();
    assert!(before >= 1000);
    for index in 0..1250 {
        let (name, own) = (format!("other-{index}"), format!("pv-far-{}", index % 500));
        lab.add(node(&format!("n{}", index % 10)).label(ZONE, ["a", "c", "d"][index % 3]));
        lab.patch(Kind::Node, "n1", json!({"metadata": {"labels": {"beat": name}}}));
        lab.add(claim(&name, "fast"));
        lab.add(claim(&format!("absent-{index}"), "fast").namespace("elsewhere"));
        lab.add(volume(&name).label(ZONE, "a"));
        lab.patch(VOLUME, &name, json!({"metadata": {"labels": {ZONE: "b"}}}));
        lab.patch(VOLUME, &own, json!({"metadata": {"labels": {"beat": name}}}));
        lab.add(class(&name));
        if index % 250 == 249 {
            lab.settle();
        }
    }
    assert_eq!(lab.attempts(), before);
    lab.disks(&["absent-7"]);
    lab.patch(VOLUME, "pv-far-7", json!({"metadata": {"labels": {ZONE: null}}}));
    lab.settle();
    assert_eq!((lab.attempts(), lab.bound("")), (before + 2, 2));
    let by_zone = [("event", "PersistentVolume"), ("plugin", "volumezone")];
    assert_eq!(lab.sample("basalt_wakeups_total", &by_zone), Some(1.0));
}
