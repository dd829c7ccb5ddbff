use basalt_testkit::{EVICT, Lab, node, pod, policy, queue};

use crate::{bound, cluster, copies, evicted, member, protected, quota};

/// Quota `q` has a runtime of 16 and uses 15, on a node with room to spare.
fn nearly_at_runtime() -> Lab {
    let mut lab = cluster(EVICT, "", 20);
    lab.add(quota("q", 8, 20));
    lab.add(crate::not_lending(quota("z", 4, 20)));
    lab.add(protected("q").named("n").priority(1).cpu(6).on("n1"));
    for (name, priority, cpus) in [("a", 10, 2), ("b", 20, 4), ("c", 30, 3)] {
        lab.add(member("q").named(name).priority(priority).cpu(cpus).on("n1"));
    }
    lab
}

#[test]
fn preemption_gets_a_pod_under_its_runtime_with_the_fewest_victims() {
    let mut lab = nearly_at_runtime();
    lab.add(member("q").named("urgent").priority(100).cpu(4));
    assert_eq!(bound(&mut lab, ["urgent"]), [1]);
    assert_eq!(evicted(&lab), ["b"]);
}

#[test]
fn nobody_is_evicted_for_a_pod_that_its_min_bars() {
    let mut lab = nearly_at_runtime();
    lab.add(protected("q").named("urgent").priority(100).cpu(4));
    assert_eq!(bound(&mut lab, ["urgent", ""]), [0, 4]);
}

#[test]
fn priority_gives_no_right_to_another_quotas_pods() {
    let mut lab = cluster(EVICT, "", 4);
    lab.add(quota("a", 4, 4));
    lab.add(quota("b", 0, 4));
    copies(&mut lab, 4, member("a").on("n1"));
    lab.add(member("b").priority(100));
    lab.add(pod("plain").priority(100));
    assert_eq!(bound(&mut lab, ["a", "b", "plain"]), [4, 0, 0]);
}

#[test]
fn a_lender_reclaims_its_min_at_once_whatever_the_priorities() {
    let mut lab = cluster(EVICT, "", 6);
    lab.recreate = true;
    lab.add(quota("a", 4, 6));
    lab.add(quota("b", 2, 6));
    copies(&mut lab, 6, member("a").priority(100).on("n1"));
    copies(&mut lab, 3, member("b"));
    lab.settle();
    assert_eq!((lab.bound("a"), lab.bound("b")), (4, 2));
    lab.advance(60);
    assert_eq!(lab.evicted.len(), 2);
}

#[test]
fn non_preemptible_pods_are_never_victims() {
    let mut lab = cluster(EVICT, "", 4);
    lab.add(quota("a", 1, 4));
    lab.add(quota("b", 3, 4));
    copies(&mut lab, 4, protected("a").on("n1"));
    lab.add(member("a").named("urgent").priority(100));
    lab.add(member("b"));
    assert_eq!(bound(&mut lab, ["a-", "urgent", "b"]), [4, 0, 0]);
}

#[test]
fn preemption_in_the_default_quota_is_off_once_quotas_exist() {
    for (arguments, quotas, victims) in [("", 0, 1), ("", 1, 0), ("disableDefaultQuotaPreemption: false", 1, 1)] {
        let mut lab = cluster(EVICT, arguments, 1);
        for _ in 0..quotas {
            lab.add(quota("a", 0, 1));
        }
        lab.add(pod("low").on("n1"));
        lab.add(pod("high").priority(100));
        lab.advance(5);
        assert_eq!(lab.evicted.len(), victims, "{arguments}");
    }
}

#[test]
fn reclaim_works_inside_one_queue_and_across_queues() {
    for lenders_queue in ["default", "other"] {
        let mut lab = Lab::new(&policy(EVICT, &["overcommit", "proportion", "elasticquota"]));
        lab.recreate = true;
        lab.add(node("n1").cpu(8));
        lab.add(queue("other"));
        lab.add(quota("a", 2, 8));
        lab.add(quota("b", 6, 8));
        copies(&mut lab, 8, member("a").on("n1"));
        copies(&mut lab, 8, member("b").queue(lenders_queue));
        assert_eq!(bound(&mut lab, ["a", "b"]), [2, 6]);
        assert_eq!(lab.evicted.len(), 6);
    }
}

#[test]
fn an_invalid_quotas_pods_yield_to_a_min_but_not_to_a_borrower() {
    let mut lab = cluster(EVICT, "monitorAllQuotas: true, delayEvictTime: 1s", 6);
    lab.add(quota("broken", 7, 6));
    lab.add(quota("valid", 2, 6));
    copies(&mut lab, 6, member("broken").on("n1"));
    copies(&mut lab, 6, member("valid"));
    assert_eq!(bound(&mut lab, ["broken", "valid"]), [4, 2]);
}
