//! What cannot be listed or decoded lifts no limit.

use basalt_api::{Event, ObjectRef};
use basalt_testkit::{group, queue};

use super::*;

fn forbid(lab: &mut Lab, kind: Kind) {
    lab.engine.apply(Event::Unlistable { kind, error: "forbidden".into() });
}

fn garble(lab: &mut Lab, kind: Kind, name: &str) {
    let object = ObjectRef::named(kind, if kind.namespaced() { "default" } else { "" }, name);
    lab.engine.apply(Event::Undecodable { object, node: None, error: "garbled".into() });
}

#[test]
fn pods_wait_while_their_owners_cannot_be_listed() {
    let mut lab = cluster(2);
    forbid(&mut lab, Kind::Job);
    lab.add(owned(Kind::Job, "fit", 0));
    lab.add(pod("bare"));
    lab.advance(600);
    assert_eq!((lab.bound("fit"), lab.bound("bare")), (0, 1));
    assert_says(&lab, "fit-0", "may not list jobs: forbidden");
    lab.add(owner(Kind::Job, "fit"));
    lab.engine.apply(Event::Listed(Kind::Job));
    lab.settle();
    assert_eq!(lab.bound("fit"), 1);
}

#[test]
fn pods_say_that_their_group_cannot_be_listed() {
    let mut lab = cluster(2);
    lab.add(pod("member").group("gang"));
    forbid(&mut lab, Kind::PodGroup);
    lab.advance(2);
    assert_says(&lab, "member", "may not list podgroups");
}

#[test]
fn a_group_that_becomes_undecodable_keeps_its_priority_and_starts_no_more() {
    let mut lab = cluster(1);
    lab.job(group("train", 1).priority(1000), 2, pod(""));
    lab.settle();
    garble(&mut lab, Kind::PodGroup, "train");
    lab.add(pod("notebook").priority(10));
    lab.advance(5);
    lab.add(node("n1").cpu(2));
    lab.advance(5);
    assert_eq!((lab.bound("train"), lab.evicted.len()), (1, 0));
    assert_says(&lab, "train-1", "cannot read PodGroup \"train\": garbled");
}

#[test]
fn a_group_whose_class_cannot_be_listed_is_no_victim() {
    let mut lab = cluster(1);
    forbid(&mut lab, Kind::PriorityClass);
    lab.job(group("train", 1).spec(json!({"priorityClassName": "production"})), 1, pod("").on("n0"));
    lab.add(pod("notebook").spec(json!({"priority": 10})));
    lab.advance(5);
    assert_eq!(lab.bound("train"), 1);
    assert_warns(&lab, "train", "may not list priorityclasses");
}

#[test]
fn an_undecodable_queue_or_namespace_holds_back_its_pods() {
    for mended in [queue("default"), object(Kind::Namespace, "default")] {
        let mut lab = cluster(2);
        lab.settle();
        garble(&mut lab, mended.kind, "default");
        lab.add(pod("new"));
        lab.advance(2);
        assert_says(&lab, "new", "garbled");
        lab.add(mended);
        lab.advance(2);
        assert_eq!(lab.bound("new"), 1);
    }
}

#[test]
fn a_budget_that_cannot_be_read_protects() {
    for hide in [forbid, |lab: &mut Lab, kind| garble(lab, kind, "budget")] {
        let mut lab = Lab::new(&policy(EVICT, &["pdb"]));
        lab.add(node("n0").cpu(1));
        lab.add(pod("low").on("n0"));
        hide(&mut lab, Kind::PodDisruptionBudget);
        lab.add(pod("high").priority(100));
        lab.advance(60);
        assert!(lab.evicted.is_empty());
        lab.engine.apply(Event::Listed(Kind::PodDisruptionBudget));
        lab.engine.apply(Event::Deleted(ObjectRef::named(Kind::PodDisruptionBudget, "default", "budget")));
        lab.advance(5);
        assert_eq!(lab.evicted, ["low"]);
    }
}
