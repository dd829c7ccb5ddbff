//! Which pods are ours, and which job each belongs to.

use basalt_api::{Event, Kind, ObjectRef, Outcome};
use basalt_engine::Settings;
use basalt_testkit::*;
use serde_json::json;

use super::*;

fn owned(name: &str) -> Manifest {
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "batch", "uid": "owner", "controller": true});
    pod(name).cpu(2).with(json!({"metadata": {"ownerReferences": [owner]}}))
}

fn owner(min_member: &str) -> Manifest {
    object(Kind::Job, "batch")
        .with(json!({"metadata": {"uid": "owner"}}))
        .annotation("scheduling.volcano.sh/group-min-member", min_member)
}

#[test]
fn another_schedulers_pod_takes_room_until_it_finishes() {
    let mut lab = cluster(PLACE, 1);
    lab.add(pod("foreign").cpu(3).on("n0").spec(json!({"schedulerName": "other"})));
    lab.add(pod("unbound").spec(json!({"schedulerName": "other"})));
    lab.add(pod("mine").cpu(2));
    lab.settle();
    assert_says(&lab, "mine", "Insufficient cpu (needs 2, at most 1 free)");
    lab.finish("foreign");
    lab.settle();
    assert_eq!(lab.placed("").into_keys().collect::<Vec<_>>(), ["mine"]);
}

#[test]
fn a_pod_waits_for_the_group_that_it_names() {
    let mut lab = cluster(PLACE, 1);
    lab.add(pod("early").group("late"));
    lab.settle();
    assert_eq!(lab.why("early"), "podgroup \"late\" not found");
    lab.add(group("late", 1));
    lab.settle();
    assert_eq!(lab.bound("early"), 1);
}

#[test]
fn an_owner_that_is_seen_after_its_pods_still_makes_them_a_gang() {
    let mut lab = cluster(PLACE, 1);
    lab.settle();
    (0..3).for_each(|index| lab.add(owned(&format!("batch-{index}"))));
    lab.settle();
    lab.add(owner("3"));
    lab.advance(10);
    assert_eq!(lab.bound("batch"), 0);
    lab.add(node("n1"));
    lab.settle();
    assert_eq!(lab.bound("batch"), 3);
}

#[test]
fn pods_whose_owner_never_shows_start_after_a_moment() {
    let mut lab = cluster(PLACE, 1);
    lab.settle();
    lab.add(owned("orphan"));
    lab.advance(6);
    assert_eq!(lab.bound("orphan"), 1);
}

#[test]
fn an_unreadable_minimum_is_named() {
    let mut lab = cluster(PLACE, 1);
    lab.add(owner("three"));
    lab.add(owned("batch-0"));
    lab.settle();
    assert_says(&lab, "batch-0", "\"three\" is not a whole number");
}

#[test]
fn every_gang_format_makes_a_gang() {
    let annotated = |pod: Manifest| {
        pod.annotation("gang.scheduling.koordinator.sh/name", "gang")
            .annotation("gang.scheduling.koordinator.sh/min-available", "2")
    };
    let labelled = |pod: Manifest| {
        pod.label("pod-group.scheduling.sigs.k8s.io/name", "gang")
            .label("pod-group.scheduling.sigs.k8s.io/min-available", "2")
    };
    let formats = [
        (None, annotated(pod(""))),
        (None, labelled(pod(""))),
        (Some(Kind::KoordinatorPodGroup), pod("").label("pod-group.scheduling.sigs.k8s.io", "gang")),
        (Some(Kind::CoschedulingPodGroup), pod("").label("scheduling.x-k8s.io/pod-group", "gang")),
    ];
    for (kind, member) in formats {
        let mut lab = cluster(PLACE, 1);
        kind.into_iter().for_each(|kind| lab.add(object(kind, "gang").spec(json!({"minMember": 2}))));
        ["m-0", "m-1"].into_iter().for_each(|name| lab.add(member.clone().named(name).cpu(3)));
        lab.settle();
        assert_eq!(lab.bound("m"), 0, "{member:?}");
        lab.add(node("n1"));
        lab.settle();
        assert_eq!(lab.bound("m"), 2, "{member:?}");
    }
}

#[test]
fn a_node_selector_confines_the_scheduler_to_its_pool() {
    let settings = Settings { node_selector: vec![("pool".into(), "batch".into())], ..Settings::default() };
    let mut lab = with_nodes(Lab::with_settings(&policy(PLACE, &[]), settings), 1);
    lab.add(node("pooled").label("pool", "batch"));
    ["a", "b"].into_iter().for_each(|name| lab.add(pod(name).cpu(4)));
    lab.settle();
    assert_eq!(lab.placed(""), [("a", "pooled")].into());
    assert_says(&lab, "b", "0/1 nodes");
}

#[test]
fn the_figures_of_another_pools_queue_are_left_alone() {
    let settings = Settings { node_selector: vec![("pool".into(), "batch".into())], ..Settings::default() };
    let mut lab = Lab::with_settings(&policy(PLACE, &[]), settings);
    lab.add(queue("theirs").with(json!({"status": {"allocated": {"cpu": "4"}}})));
    lab.advance(5);
    assert_eq!(lab.get(Kind::Queue, "theirs")["status"]["allocated"]["cpu"], "4");
}

#[test]
fn a_name_that_returns_with_a_new_uid_is_another_pod() {
    let mut lab = cluster(PLACE, 1);
    lab.add(pod("same").cpu(4));
    let binds = lab.engine.cycle(lab.now);
    let old = ObjectRef::of(
        Kind::Pod,
        pod("same").with(json!({"metadata": lab.get(Kind::Pod, "same")["metadata"]})).decode().metadata(),
    );
    assert!(!binds.is_empty());
    lab.add(pod("same").cpu(3));
    lab.engine.settle(Outcome::Bound { pod: old.clone() });
    lab.engine.apply(Event::Deleted(old));
    lab.add(pod("small"));
    lab.settle();
    assert_eq!(lab.bound(""), 2);
}

#[test]
fn a_node_with_an_undecodable_pod_takes_nothing_new() {
    let mut lab = cluster(PLACE, 1);
    let broken = ObjectRef::named(Kind::Pod, "default", "broken");
    lab.engine.apply(Event::Undecodable {
        object: broken.clone(),
        node: Some("n0".into()),
        error: "bad quantity".into(),
    });
    lab.add(pod("new"));
    lab.settle();
    assert_says(&lab, "new", "could not be decoded");
    assert!(lab.warnings("broken")[0].contains("bad quantity"));
    lab.engine.apply(Event::Deleted(broken));
    lab.settle();
    assert_eq!(lab.bound("new"), 1);
}

#[test]
fn absurd_amounts_harm_nobody_else() {
    let mut lab = cluster(EVICT, 1);
    lab.add(queue("greedy").spec(json!({"guarantee": {"resource": {"memory": "8Ei"}}, "weight": 65535})));
    lab.job(
        group("huge", i32::MAX as u32).queue("greedy").cpu("9e18"),
        3,
        pod("").cpu("9e18").resource("memory", "1e30"),
    );
    lab.add(pod("vast").cpu("9e18"));
    lab.add(pod("modest"));
    lab.advance(5);
    assert_eq!(lab.placed("").into_keys().collect::<Vec<_>>(), ["modest"]);
}
