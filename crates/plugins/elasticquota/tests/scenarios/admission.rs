use basalt_api::Kind;
use basalt_testkit::{Lab, PLACE, group, node, pod, policy, queue};
use serde_json::json;

use crate::{below, bound, cluster, copies, member, not_lending, parent, protected, quota};

#[track_caller]
fn assert_waits(lab: &Lab, pod: &str, reason: &str, words: &str) {
    assert_eq!(lab.reason(pod), reason, "{}", lab.why(pod));
    assert!(lab.why(pod).contains(words), "{}", lab.why(pod));
}

#[test]
fn a_quota_borrows_up_to_its_max_and_wakes_when_a_pod_ends() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(quota("a", 2, 6));
    copies(&mut lab, 7, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [6]);
    assert_waits(&lab, "a-6", "WaitingForQuota", "\"a\" would pass its max of 6 cpu: 6 used");
    lab.finish("a-0");
    lab.settle();
    assert_eq!(lab.bound("a-6"), 1);
}

#[test]
fn a_runtime_summons_the_autoscaler_and_rises_with_the_cluster() {
    let mut lab = cluster(PLACE, "", 8);
    lab.add(quota("a", 2, 8));
    lab.add(not_lending(quota("b", 5, 8)));
    copies(&mut lab, 8, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [3]);
    assert_waits(&lab, "a-7", "Unschedulable", "runtime of 3 cpu");
    lab.add(node("n2"));
    lab.settle();
    assert_eq!(lab.bound("a"), 7);
}

#[test]
fn a_runtime_that_a_parents_max_holds_down_does_not() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(parent(quota("p", 0, 4)));
    lab.add(below("p", quota("a", 0, 10)));
    copies(&mut lab, 5, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [4]);
    assert_waits(&lab, "a-4", "WaitingForQuota", "runtime of 4 cpu");
}

#[test]
fn without_runtimes_a_parents_max_holds_only_if_it_is_checked() {
    for (checked, expected) in [(false, 6), (true, 4)] {
        let mut lab = cluster(PLACE, &format!("enableRuntimeQuota: false, enableCheckParentQuota: {checked}"), 16);
        lab.add(parent(quota("p", 0, 4)));
        for name in ["a", "b"] {
            lab.add(below("p", quota(name, 0, 3)));
            copies(&mut lab, 4, member(name));
        }
        assert_eq!(bound(&mut lab, [""]), [expected]);
    }
}

#[test]
fn non_preemptible_pods_stay_within_min() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(quota("a", 3, 16));
    copies(&mut lab, 4, protected("a"));
    assert_eq!(bound(&mut lab, ["a"]), [3]);
    assert_waits(&lab, "a-3", "WaitingForQuota", "non-preemptible min of 3 cpu");
    lab.patch(Kind::ElasticQuota, "a", json!({"spec": {"min": null}}));
    lab.settle();
    assert_eq!(lab.bound("a"), 4);
}

#[test]
fn room_is_kept_for_a_waiting_non_preemptible_pod_until_it_goes() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(quota("a", 4, 6));
    lab.add(group("pair", 2));
    lab.add(protected("a").named("half").cpu(3).group("pair"));
    copies(&mut lab, 6, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [3]);
    assert_waits(&lab, "a-5", "WaitingForQuota", "preemptible limit of 3 cpu");
    lab.delete(Kind::Pod, "half");
    lab.settle();
    assert_eq!(lab.bound("a"), 6);
}

#[test]
fn a_gang_passes_whole_or_not_at_all() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(quota("a", 3, 3));
    lab.job(group("gang", 4), 4, member("a"));
    assert_eq!(bound(&mut lab, ["gang"]), [0]);
    assert_waits(&lab, "gang-0", "WaitingForQuota", "4 asked for");
    lab.patch(Kind::ElasticQuota, "a", json!({"spec": {"max": {"cpu": 4}}}));
    lab.settle();
    assert_eq!(lab.bound("gang"), 4);
}

#[test]
fn other_schedulers_pods_and_terminating_ones_count() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(quota("a", 0, 3));
    lab.add(member("a").named("foreign").on("n1").spec(json!({"schedulerName": "other"})));
    lab.add(member("a").named("leaving").on("n1").with(json!({"metadata": {"deletionTimestamp": lab.now}})));
    copies(&mut lab, 3, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [1]);
    lab.delete(Kind::Pod, "leaving");
    assert_eq!(bound(&mut lab, ["a"]), [2]);
}

#[test]
fn a_pod_must_pass_its_queue_and_its_quota() {
    let mut lab = Lab::new(&policy(PLACE, &["proportion", "elasticquota"]));
    lab.add(node("n1").cpu(16));
    lab.add(queue("q").spec(json!({"capability": {"cpu": "3"}})));
    lab.add(quota("a", 0, 2));
    lab.add(quota("b", 0, 8));
    copies(&mut lab, 4, member("a"));
    copies(&mut lab, 4, member("b").queue("q"));
    assert_eq!(bound(&mut lab, ["a", "b"]), [2, 3]);
}

#[test]
fn events_in_other_quotas_cause_no_attempt() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(quota("a", 0, 1));
    lab.add(quota("b", 0, 8));
    copies(&mut lab, 2, member("a"));
    copies(&mut lab, 2, member("b"));
    lab.add(pod("plain"));
    lab.advance(5);
    let attempts = lab.attempts();
    lab.finish("b-0");
    lab.finish("plain");
    lab.patch(Kind::ElasticQuota, "b", json!({"spec": {"max": {"cpu": 9}}}));
    lab.add(quota("c", 1, 1));
    lab.settle();
    assert_eq!(lab.attempts(), attempts);
}
