//! A job's priority and queue, which nothing that a tenant writes may improve.

use basalt_testkit::{group, queue};

use super::*;

/// Whether a pod of priority 10 takes the node from what runs there.
fn is_preempted(lab: &mut Lab) -> bool {
    lab.add(pod("notebook").priority(10));
    lab.advance(5);
    !lab.evicted.is_empty()
}

#[test]
fn a_group_with_no_class_has_the_priority_of_its_pods() {
    for (priority, is_victim) in [(1000, false), (5, true)] {
        let mut lab = cluster(2);
        lab.job(group("train", 2), 2, pod("").priority(priority).on("n0"));
        assert_eq!(is_preempted(&mut lab), is_victim);
    }
}

#[test]
fn deleting_a_class_evicts_nobody() {
    let mut lab = cluster(2);
    lab.job(group("train", 2).priority(1000), 2, pod("").priority(1000).on("n0"));
    lab.settle();
    lab.delete(Kind::PriorityClass, "p1000");
    assert!(!is_preempted(&mut lab));
    assert_warns(&lab, "train", "priority class \"p1000\" was not found");
}

#[test]
fn a_task_priority_outranks_no_other_job() {
    let mut lab = cluster(1);
    lab.add(pod("production").priority(1000).on("n0"));
    lab.add(pod("anybody").annotation("volcano.sh/task-priority", "2000000"));
    lab.advance(5);
    assert_eq!(lab.bound("production"), 1);
}

#[test]
fn a_group_cannot_take_a_system_class_that_its_pods_lack() {
    let mut lab = cluster(1);
    lab.add(object(Kind::PriorityClass, "system-cluster-critical").with(json!({"value": 2_000_000_000})));
    lab.add(pod("production").priority(1000).on("n0"));
    lab.job(group("anybody", 1).spec(json!({"priorityClassName": "system-cluster-critical"})), 1, pod(""));
    lab.advance(5);
    assert_eq!(lab.bound("production"), 1);
    assert_warns(&lab, "anybody", "counts only if the pods have it too");
}

#[test]
fn either_mark_protects_a_pod_and_so_does_one_that_cannot_be_read() {
    for key in ["volcano.sh/preemptable", "quota.scheduling.koordinator.sh/preemptible"] {
        for (value, is_victim) in [("true", true), ("false", false), ("no", false)] {
            let mut lab = cluster(1);
            lab.add(pod("keep").label(key, value).on("n0"));
            assert_eq!(is_preempted(&mut lab), is_victim, "{key}={value}");
            assert_eq!(lab.warnings("keep").iter().any(|warning| warning.contains(key)), value == "no");
        }
    }
}

fn queue_of(lab: &mut Lab, pod: &str) -> String {
    lab.settle();
    let model = lab.engine.model();
    model.queues[model.queue_of(model.task_named("default", pod).unwrap()).unwrap()].name.to_string()
}

#[test]
fn the_queue_is_the_pods_then_the_owners_then_the_namespaces() {
    for has_volcanos_group in [false, true] {
        let mut lab = cluster(1);
        lab.add(object(Kind::Namespace, "default"));
        lab.add(owner(Kind::Job, "fit"));
        lab.add(owned(Kind::Job, "fit", 0));
        if has_volcanos_group {
            lab.add(group("podgroup-fit", 1));
        }
        assert_eq!(queue_of(&mut lab, "fit-0"), "default");
        for (kind, name) in [(Kind::Namespace, "default"), (Kind::Job, "fit"), (Kind::Pod, "fit-0")] {
            let queue = kind.name().to_lowercase();
            lab.patch(kind, name, json!({"metadata": {"annotations": {QUEUE: queue}}}));
            assert_eq!(queue_of(&mut lab, "fit-0"), queue);
        }
    }
}

#[test]
fn naming_the_default_queue_does_not_escape_the_namespaces() {
    let mut lab = cluster(1);
    lab.add(object(Kind::Namespace, "default").annotation(QUEUE, "capped"));
    lab.add(pod("lone").queue("default"));
    lab.job(group("gang", 1), 1, pod(""));
    assert_eq!([queue_of(&mut lab, "lone"), queue_of(&mut lab, "gang-0")], ["capped", "capped"]);
}

#[test]
fn deleting_a_group_frees_nothing_in_its_queue() {
    let mut lab = cluster(4);
    lab.add(queue("capped").spec(json!({"capability": {"cpu": "2"}})));
    lab.job(group("first", 2).queue("capped"), 2, pod(""));
    lab.settle();
    lab.delete(Kind::PodGroup, "first");
    lab.job(group("second", 2).queue("capped"), 2, pod(""));
    lab.add(pod("late").group("first"));
    lab.advance(2);
    assert_eq!((lab.bound("first"), lab.bound("second")), (2, 0));
    assert_says(&lab, "late", "podgroup \"first\" not found");
}
