use basalt_api::Kind;
use basalt_testkit::{EVICT, Manifest, PLACE, ZONE, group, node, pod};
use serde_json::{Value, json};

use crate::{assert_runs, assert_waits, only_on, term, zoned};

fn web(name: &str) -> Manifest {
    pod(name).label("app", "web")
}

fn spreading(pod: Manifest, extras: &[(&str, Value)]) -> Manifest {
    let mut constraint = term("web", ZONE);
    (constraint["maxSkew"], constraint["whenUnsatisfiable"]) = (1.into(), "DoNotSchedule".into());
    extras.iter().for_each(|(key, value)| constraint[key] = value.clone());
    pod.spec(json!({"topologySpreadConstraints": [constraint]}))
}

/// Zone `a` has one pod, and zone `b` has none and no room.
fn lopsided(actions: &str) -> basalt_testkit::Lab {
    let mut lab = zoned(actions, &["a1"]);
    lab.add(node("b1").label(ZONE, "b").cpu(0));
    lab.add(web("old").priority(0).on("a1"));
    lab
}

#[test]
fn a_gang_is_even_over_zones_of_any_size() {
    let mut lab = zoned(PLACE, &["a1", "a2", "a3", "b1"]);
    lab.add(node("nowhere"));
    lab.job(group("g", 8), 8, spreading(web("g"), &[]));
    lab.settle();
    let zones: Vec<_> = lab.placed("g").into_values().map(|node| &node[..1]).collect();
    assert_eq!(["a", "b"].map(|zone| zones.iter().filter(|other| **other == zone).count()), [4, 4]);
}

#[test]
fn a_full_zone_holds_the_others_back_until_something_evens_them_out() {
    let cures: [fn(&mut basalt_testkit::Lab); 4] = [
        |lab| lab.delete(Kind::Node, "b1"),
        |lab| lab.add(web("peer").on("b1")),
        |lab| lab.patch(Kind::Pod, "old", json!({"metadata": {"labels": {"app": "db"}}})),
        |lab| lab.patch(Kind::Pod, "old", json!({"metadata": {"deletionTimestamp": lab.now}})),
    ];
    for cure in cures {
        let mut lab = lopsided(PLACE);
        lab.add(spreading(web("new"), &[]));
        assert_waits(&mut lab, "new", "1 node(s) didn't match pod topology spread constraints");
        cure(&mut lab);
        assert_runs(&mut lab, "new", "a1");
    }
}

#[test]
fn the_policies_say_which_zones_count() {
    let mut lab = lopsided(PLACE);
    lab.patch(Kind::Node, "b1", json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}));
    lab.add(only_on(spreading(web("ignores"), &[("nodeAffinityPolicy", "Ignore".into())]), ZONE, "a"));
    lab.add(only_on(spreading(web("selects"), &[]), ZONE, "a"));
    lab.add(spreading(web("heeds-taints"), &[("nodeTaintsPolicy", "Honor".into())]));
    assert_waits(&mut lab, "ignores", "topology spread");
    assert_runs(&mut lab, "selects", "a1");
    assert_runs(&mut lab, "heeds-taints", "a1");
}

#[test]
fn too_few_domains_count_as_an_empty_one() {
    let mut lab = zoned(PLACE, &["a1"]);
    lab.add(web("old").on("a1"));
    lab.add(spreading(web("new"), &[("minDomains", 2.into())]));
    assert_waits(&mut lab, "new", "topology spread");
    lab.add(node("b1").label(ZONE, "b"));
    assert_runs(&mut lab, "new", "b1");
}

#[test]
fn match_label_keys_count_each_revision_by_itself() {
    let mut lab = lopsided(PLACE);
    lab.add(spreading(web("new").label("revision", "2"), &[("matchLabelKeys", json!(["revision", "absent"]))]));
    assert_runs(&mut lab, "new", "a1");
}

#[test]
fn eviction_can_mend_a_skew() {
    let mut lab = lopsided(EVICT);
    lab.add(spreading(web("urgent").priority(9), &[]));
    assert_runs(&mut lab, "urgent", "a1");
    assert_eq!(lab.evicted, ["old"]);
}
