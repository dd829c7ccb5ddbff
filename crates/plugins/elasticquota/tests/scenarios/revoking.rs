use std::time::Duration;

use basalt_api::Kind;
use basalt_testkit::{GPU, Lab, Manifest, PLACE, group, node};
use serde_json::json;

use crate::{below, bound, cluster, copies, evicted, figure, member, parent, protected, quota};

const MONITOR: &str = "monitorAllQuotas: true, delayEvictTime: 10s";

/// Each pod is (name, priority, CPUs), and started after the one before. Beside them runs a non-preemptible pod of 4.
fn running(cpus: u32, quota: Manifest, pods: [(&str, i32, u32); 4]) -> Lab {
    let mut lab = cluster(PLACE, MONITOR, cpus);
    lab.add(quota);
    lab.add(protected("q").named("n").cpu(4).on("n1"));
    for (index, (name, priority, cpus)) in (0..).zip(pods) {
        let started = json!({"status": {"startTime": lab.now - Duration::from_secs(100 - index)}});
        lab.add(member("q").named(name).priority(priority).cpu(cpus).on("n1").with(started));
    }
    lab
}

#[test]
fn the_least_important_pods_go_and_all_others_are_spared() {
    for (max, victims) in [(10, &["b"][..]), (3, &["a", "b", "c", "d"])] {
        let mut lab = running(32, quota("q", 3, max), [("a", 1, 1), ("c", 2, 3), ("b", 2, 5), ("d", 9, 2)]);
        lab.advance(30);
        assert_eq!(evicted(&lab), victims);
        assert_eq!(lab.sample("basalt_quota_revocations_total", &[("name", "q")]), Some(victims.len() as f64));
    }
}

fn full_quota(cpus: u32) -> Lab {
    let mut lab = running(cpus, quota("q", 10, 20), [("a", 1, 2), ("b", 2, 5), ("c", 3, 4), ("d", 4, 5)]);
    lab.recreate = true;
    lab
}

#[test]
fn a_non_preemptible_pod_of_any_priority_gets_room_and_takes_no_more() {
    for (cluster, newcomers) in [(32, 1), (32, 2), (20, 1)] {
        let mut lab = full_quota(cluster);
        copies(&mut lab, newcomers, protected("q").named("new").cpu(5));
        lab.advance(10);
        assert_eq!(lab.evicted.len(), 0);
        lab.advance(60);
        assert_eq!((evicted(&lab), lab.bound("new")), (vec!["b"], 1));
        assert_eq!(lab.sample("basalt_quota_preemptible_limit", &[("name", "q")]), Some(11_000.0));
    }
}

#[test]
fn without_the_reclaim_action_a_lender_gets_its_min_back_after_the_delay() {
    for (arguments, expected) in [("", [8, 0]), (MONITOR, [4, 4])] {
        let mut lab = cluster(PLACE, arguments, 8);
        lab.add(quota("a", 4, 8));
        lab.add(quota("b", 4, 8));
        copies(&mut lab, 8, member("a").on("n1"));
        copies(&mut lab, 4, member("b"));
        lab.advance(9);
        assert_eq!(lab.evicted.len(), 0);
        assert_eq!(bound(&mut lab, ["a", "b"]), expected);
    }
}

#[test]
fn nothing_is_revoked_for_a_gang_that_would_not_start() {
    let mut lab = cluster(PLACE, MONITOR, 8);
    lab.add(quota("a", 4, 8));
    lab.add(quota("b", 4, 8));
    copies(&mut lab, 8, member("a").on("n1"));
    lab.job(group("gang", 3), 3, member("b").cpu(2));
    lab.advance(60);
    assert_eq!(lab.evicted.len(), 0);
}

#[test]
fn under_a_parents_lowered_max_borrowed_pods_go_first() {
    let mut lab = cluster(PLACE, MONITOR, 8);
    lab.add(parent(quota("p", 4, 4)));
    for (name, priority, pods) in [("a", 1, 2), ("b", 9, 4)] {
        lab.add(below("p", quota(name, 2, 4)));
        copies(&mut lab, pods, member(name).priority(priority).on("n1"));
    }
    lab.advance(30);
    assert_eq!(bound(&mut lab, ["a", "b"]), [2, 2]);
}

#[test]
fn pods_that_could_not_run_show_in_the_request_but_revoke_nobody() {
    let mut lab = full_quota(32);
    lab.add(protected("q").named("gated").spec(json!({"schedulingGates": [{"name": "example.com/wait"}]})));
    lab.add(protected("q").named("picky").spec(json!({"nodeSelector": {"no": "such"}})));
    lab.add(protected("q").named("lost").queue("absent"));
    lab.advance(60);
    assert_eq!(lab.evicted.len(), 0);
    assert_eq!((figure(&lab, "q", "request"), figure(&lab, "q", "non-preemptible-request")), (23_000, 7000));
}

fn above_max(arguments: &str) -> Lab {
    let mut lab = cluster(PLACE, arguments, 8);
    lab.add(quota("a", 0, 2));
    copies(&mut lab, 4, member("a").on("n1"));
    lab
}

#[test]
fn revoking_is_off_by_default_and_without_runtimes() {
    for arguments in ["", "monitorAllQuotas: true, enableRuntimeQuota: false"] {
        let mut lab = above_max(arguments);
        lab.advance(600);
        assert_eq!(lab.evicted.len(), 0);
    }
}

#[test]
fn the_delay_starts_again_once_the_quota_was_within_its_limit() {
    let mut lab = above_max(MONITOR);
    for max in [4, 2] {
        lab.advance(8);
        lab.patch(Kind::ElasticQuota, "a", json!({"spec": {"max": {"cpu": max}}}));
    }
    lab.advance(10);
    assert_eq!(lab.evicted.len(), 0);
    lab.advance(1);
    assert_eq!(lab.evicted.len(), 2);
}

#[test]
fn terminating_pods_are_not_made_up_for_twice() {
    let mut lab = above_max(MONITOR);
    (lab.linger, lab.recreate) = (true, true);
    lab.advance(100);
    assert_eq!(lab.evicted.len(), 2);
}

#[test]
fn a_pod_that_frees_nothing_of_the_excess_stays() {
    let mut lab = cluster(PLACE, MONITOR, 0);
    lab.add(node("gpus").gpu(4));
    lab.add(quota("a", 0, 8).spec(json!({"max": {GPU: 1}})));
    lab.add(member("a").named("cpu").priority(1).on("gpus"));
    lab.add(member("a").named("low").priority(2).gpu(1).on("gpus"));
    lab.add(member("a").named("high").priority(3).gpu(1).on("gpus"));
    lab.advance(30);
    assert_eq!(evicted(&lab), ["low"]);
}

#[test]
fn a_gang_goes_whole_and_a_protected_pod_stays() {
    let mut lab = cluster(PLACE, MONITOR, 8);
    lab.add(quota("a", 0, 3));
    lab.add(member("a").named("marked").on("n1").annotation("volcano.sh/preemptable", "false"));
    lab.job(group("gang", 3).priority(5), 3, member("a").priority(5).on("n1"));
    lab.advance(30);
    assert_eq!(evicted(&lab), ["gang-0", "gang-1", "gang-2"]);
}
