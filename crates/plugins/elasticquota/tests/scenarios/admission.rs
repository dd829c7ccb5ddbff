use basalt_api::Kind;
use basalt_testkit::{EVICT, GPU, Lab, PLACE, group, node, pod, policy, queue};
use serde_json::json;

use crate::{below, bound, cluster, copies, key, member, not_lending, parent, protected, quota};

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
fn a_min_that_is_not_lent_summons_the_autoscaler() {
    let mut lab = cluster(PLACE, "", 8);
    lab.add(quota("a", 2, 8));
    lab.add(not_lending(quota("b", 5, 8)));
    copies(&mut lab, 8, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [3]);
    assert_waits(&lab, "a-7", "Unschedulable", "do not lend of 3 cpu");
    lab.add(node("n2"));
    lab.settle();
    assert_eq!(lab.bound("a"), 7);
}

#[test]
fn a_parents_max_does_not() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(parent(quota("p", 0, 4)));
    lab.add(below("p", quota("a", 0, 10)));
    copies(&mut lab, 5, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [4]);
    assert_waits(&lab, "a-4", "WaitingForQuota", "\"p\" would pass its max of 4 cpu");
}

#[test]
fn a_parents_max_holds_whatever_the_arguments() {
    for arguments in ["", "enableRuntimeQuota: false, enableCheckParentQuota: false"] {
        let mut lab = cluster(PLACE, arguments, 16);
        lab.add(parent(quota("p", 0, 4)));
        for name in ["a", "b"] {
            lab.add(below("p", quota(name, 0, 3)));
            copies(&mut lab, 4, member(name));
        }
        assert_eq!(bound(&mut lab, [""]), [4]);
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
    lab.add(node("full").label("pool", "x"));
    lab.add(pod("filler").cpu(4).on("full"));
    lab.add(protected("a").named("waiting").cpu(3).spec(json!({"nodeSelector": {"pool": "x"}})));
    copies(&mut lab, 6, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [3]);
    assert_waits(&lab, "a-5", "WaitingForQuota", "preemptible limit of 3 cpu");
    lab.delete(Kind::Pod, "waiting");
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

#[test]
fn a_parents_max_holds_for_a_resource_that_the_child_does_not_name() {
    let mut lab = cluster(PLACE, "", 0);
    lab.add(node("gpus").cpu(16).gpu(8));
    lab.add(parent(quota("p", 0, 16).spec(json!({"max": {GPU: 2}}))));
    lab.add(below("p", quota("a", 0, 16)));
    copies(&mut lab, 4, member("a").gpu(1));
    assert_eq!(bound(&mut lab, ["a"]), [2]);
}

#[test]
fn gangs_above_their_runtimes_take_turns() {
    let mut lab = cluster(EVICT, "monitorAllQuotas: true, delayEvictTime: 1s", 8);
    for name in ["a", "b"] {
        lab.add(quota(name, 4, 8));
        lab.job(group(name, 3), 3, member(name).cpu(2));
    }
    assert_eq!(bound(&mut lab, ["a", "b"]), [3, 0]);
    for index in 0..3 {
        lab.finish(&format!("a-{index}"));
    }
    assert_eq!(bound(&mut lab, ["b"]), [3]);
    assert_eq!(lab.evicted.len(), 0);
}

#[test]
fn minimums_keep_drivers_from_filling_a_quota() {
    let mut lab = cluster(PLACE, "", 64);
    lab.add(quota("etl", 8, 8));
    lab.add(group("huge", 1).cpu(9).label(&key("name"), "etl"));
    for name in ["first", "second"] {
        lab.job(group(name, 1).cpu(6), 1, member("etl").cpu(2));
    }
    assert_eq!(bound(&mut lab, ["first", "second"]), [1, 0]);
    assert_waits(&lab, "second-0", "WaitingForQuota", "max of 8 cpu: 6 used, 6 asked for");
    assert_eq!(lab.phase("huge"), "Pending");
    lab.finish("first-0");
    assert_eq!(bound(&mut lab, ["second"]), [1]);
}

#[test]
fn only_the_pods_that_the_quota_has_room_for_ask_for_nodes() {
    let mut lab = cluster(PLACE, "", 4);
    lab.add(quota("a", 2, 6));
    copies(&mut lab, 4, member("a").named("running").on("n1"));
    copies(&mut lab, 9, member("a"));
    let asking = |lab: &mut Lab| {
        lab.advance(5);
        (0..9).filter(|index| lab.reason(&format!("a-{index}")) == "Unschedulable").collect::<Vec<_>>()
    };
    assert_eq!(asking(&mut lab), [0, 1]);
    assert_waits(&lab, "a-2", "WaitingForQuota", "reaches its max of 6 cpu");
    lab.patch(Kind::ElasticQuota, "a", json!({"spec": {"max": {"cpu": 8}}}));
    assert_eq!(asking(&mut lab), [0, 1, 2, 3]);
    lab.patch(Kind::ElasticQuota, "a", json!({"spec": {"max": {"cpu": 5}}}));
    assert_eq!(asking(&mut lab), [0]);
}

#[test]
fn a_pod_that_is_stuck_far_past_its_grace_period_holds_no_quota() {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(quota("a", 1, 1));
    lab.add(member("a").named("old").on("n1").with(json!({"metadata": {"deletionTimestamp": lab.now}})));
    lab.add(member("a").named("new"));
    lab.advance(179);
    assert_eq!(lab.bound("new"), 0);
    lab.advance(2);
    assert_eq!(lab.bound("new"), 1);
}

#[test]
fn pods_that_cannot_be_evicted_stay_off_the_min_of_another_quota() {
    let mut lab = cluster(EVICT, "", 4);
    lab.add(quota("a", 1, 4));
    lab.add(quota("idle", 2, 4));
    copies(&mut lab, 4, member("a").annotation("volcano.sh/preemptable", "false"));
    lab.add(pod("stray").annotation("volcano.sh/preemptable", "false"));
    copies(&mut lab, 2, member("a").named("plain"));
    lab.advance(5);
    assert_eq!((lab.bound("a") + lab.bound("stray"), lab.bound("plain")), (2, 2));
}
