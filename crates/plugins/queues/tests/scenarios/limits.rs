use basalt_api::Kind;
use basalt_testkit::{EVICT, GPU, PLACE, group, node, pod, queue};
use serde_json::json;

use crate::{bound, capped, cluster, cpu, run, submit};

#[test]
fn a_capability_is_a_quota_and_names_its_queue() {
    for plugin in ["proportion", "capacity"] {
        let mut lab = cluster(PLACE, &[plugin], 32);
        lab.add(capped("small", 6));
        lab.add(pod("running").cpu(5).queue("small").on("n1"));
        lab.add(pod("large").cpu(4).queue("small"));
        lab.add(pod("fits").queue("small"));
        assert_eq!(bound(&mut lab, ["large", "fits"]), [0, 1]);
        assert_eq!(lab.reason("large"), "WaitingForQuota");
        assert!(
            lab.why("large").contains("queue \"small\" would pass its capability of 6 cpu"),
            "{}",
            lab.why("large")
        );
    }
}

#[test]
fn a_job_wakes_when_use_falls_or_the_capability_rises() {
    let mut lab = cluster(PLACE, &["proportion"], 32);
    lab.add(capped("q", 2));
    submit(&mut lab, "q", 5);
    assert_eq!(bound(&mut lab, ["q"]), [2]);
    lab.finish("q-0");
    lab.settle();
    assert!(lab.node_of("q-2").is_some());
    lab.patch(Kind::Queue, "q", json!({"spec": {"capability": cpu(4)}}));
    lab.settle();
    assert_eq!(lab.bound("q"), 4);
}

#[test]
fn a_job_that_moves_away_frees_its_part_of_the_capability() {
    let mut lab = cluster(PLACE, &["proportion"], 32);
    lab.add(capped("q", 2));
    run(&mut lab, "q", 2);
    lab.add(pod("next").queue("q"));
    assert_eq!(bound(&mut lab, ["next"]), [0]);
    lab.patch(Kind::PodGroup, "q", json!({"spec": {"queue": "default"}}));
    lab.settle();
    assert_eq!(lab.bound("next"), 1);
}

#[test]
fn events_in_other_queues_cause_no_attempt() {
    let mut lab = cluster(PLACE, &["overcommit", "proportion"], 32);
    lab.add(capped("q", 2));
    lab.add(queue("other"));
    submit(&mut lab, "q", 3);
    run(&mut lab, "other", 2);
    lab.advance(5);
    let attempts = lab.attempts();
    lab.finish("other-0");
    lab.add(queue("new"));
    lab.add(node("n2"));
    lab.settle();
    assert_eq!(lab.attempts(), attempts);
}

#[test]
fn a_leaving_pod_counts_against_the_capability_until_it_is_gone() {
    let mut lab = cluster(EVICT, &["capacity"], 16);
    lab.linger = true;
    lab.add(capped("q", 4));
    run(&mut lab, "q", 4);
    lab.add(pod("high").cpu(2).queue("q").priority(100));
    assert_eq!(bound(&mut lab, ["q", "high"]), [2, 0]);
    for victim in &lab.evicted.clone() {
        lab.delete(Kind::Pod, victim);
    }
    assert_eq!(bound(&mut lab, ["q", "high"]), [2, 1]);
}

#[test]
fn zero_forbids_gpus_but_leaves_cpu_unlimited_and_pods_are_a_limit() {
    let mut lab = cluster(PLACE, &["capacity"], 8);
    lab.add(node("gpus").gpu(4));
    lab.add(queue("q").spec(json!({"capability": {"cpu": "0", "pods": "3", GPU: "0"}})));
    lab.add(pod("gpu").queue("q").gpu(1));
    submit(&mut lab, "q", 4);
    assert_eq!(bound(&mut lab, ["q", "gpu"]), [3, 0]);
}

#[test]
fn a_queue_above_its_capability_still_takes_request_free_pods() {
    let mut lab = cluster(PLACE, &["proportion"], 8);
    lab.add(capped("q", 1));
    run(&mut lab, "q", 3);
    lab.job(group("free", 1).queue("q"), 1, pod("").cpu(0));
    assert_eq!(bound(&mut lab, ["free"]), [1]);
}

#[test]
fn only_the_pods_that_the_capability_has_room_for_ask_for_nodes() {
    let mut lab = cluster(PLACE, &["proportion"], 3);
    lab.add(capped("q", 7));
    run(&mut lab, "q", 3);
    lab.job(group("first", 3).queue("q"), 3, pod(""));
    lab.job(group("second", 2).queue("q"), 2, pod(""));
    lab.advance(5);
    assert_eq!(["first-2", "second-0"].map(|pod| lab.reason(pod)), ["Unschedulable", "WaitingForQuota"]);
    lab.finish("q-0");
    lab.advance(5);
    assert_eq!(lab.reason("second-0"), "Unschedulable");
}
