use basalt_api::Kind;
use basalt_testkit::{EVICT, GPU, Lab, Manifest, group, node, pod, queue};
use serde_json::json;

use crate::{bound, cluster, deserving, guarantee, run, submit};

/// Queue `a` fills 8 CPUs, and `b` wants them all.
fn contest(plugin: &str, a: Manifest, b: Manifest) -> Lab {
    let mut lab = cluster(EVICT, &[plugin], 8);
    lab.recreate = true;
    lab.add(a);
    lab.add(b);
    run(&mut lab, "a", 8);
    submit(&mut lab, "b", 8);
    lab
}

#[test]
fn a_queue_reclaims_its_share_and_no_more() {
    for plugin in ["proportion", "capacity"] {
        let mut lab = contest(plugin, deserving("a", 2), deserving("b", 4));
        assert_eq!(bound(&mut lab, ["a", "b"]), [4, 4], "{plugin}");
        assert_eq!(lab.evicted.len(), 4);
    }
}

#[test]
fn reclaim_settles_when_pods_do_not_divide_the_shares() {
    let mut lab = cluster(EVICT, &["proportion"], 14);
    lab.recreate = true;
    lab.add(queue("a"));
    lab.add(queue("b"));
    lab.job(group("a", 1).queue("a"), 7, pod("").cpu(2).on("n1"));
    lab.job(group("b", 1).queue("b"), 7, pod("").cpu(2));
    lab.advance(60);
    assert_eq!((lab.bound("a"), lab.bound("b"), lab.evicted.len()), (4, 3, 3));
}

#[test]
fn a_queue_keeps_its_share_and_its_guarantee() {
    assert_eq!(bound(&mut contest("capacity", deserving("a", 6), deserving("b", 6)), ["a", "b"]), [6, 2]);
    assert_eq!(bound(&mut contest("proportion", queue("a").spec(guarantee(7)), queue("b")), ["a", "b"]), [7, 1]);
}

#[test]
fn a_pod_is_not_evicted_if_that_would_break_the_guarantee() {
    let mut lab = cluster(EVICT, &["capacity"], 8);
    lab.add(deserving("a", 5).spec(guarantee(5)));
    lab.add(deserving("b", 3));
    lab.job(group("a", 1).queue("a"), 2, pod("").cpu(4).on("n1"));
    submit(&mut lab, "b", 1);
    assert_eq!(bound(&mut lab, ["a", "b"]), [2, 0]);
}

#[test]
fn nothing_is_taken_from_a_queue_until_it_is_reclaimable() {
    let mut lab = contest("proportion", queue("a").spec(json!({"reclaimable": false})), queue("b"));
    assert_eq!(bound(&mut lab, ["a", "b"]), [8, 0]);
    lab.patch(Kind::Queue, "a", json!({"spec": {"reclaimable": true}}));
    assert_eq!(bound(&mut lab, ["a", "b"]), [4, 4]);
}

#[test]
fn a_queue_that_deserves_nothing_reclaims_nothing_and_keeps_nothing() {
    assert_eq!(bound(&mut contest("capacity", deserving("a", 1), queue("b")), ["a", "b"]), [8, 0]);
    assert_eq!(bound(&mut contest("capacity", queue("a"), deserving("b", 8)), ["a", "b"]), [0, 8]);
}

#[test]
fn a_resource_that_the_share_does_not_name_does_not_block_reclaim() {
    let mut lab = cluster(EVICT, &["capacity"], 0);
    lab.add(node("gpus").cpu(32).gpu(4));
    for name in ["a", "b"] {
        lab.add(queue(name).spec(json!({"deserved": {GPU: "2"}})));
    }
    lab.job(group("a", 1).queue("a"), 4, pod("").gpu(1).on("gpus"));
    lab.job(group("b", 1).queue("b"), 4, pod("").gpu(1));
    assert_eq!(bound(&mut lab, ["a", "b"]), [2, 2]);
}

#[test]
fn cordoning_a_node_evicts_nobody() {
    let mut lab = cluster(EVICT, &["proportion"], 4);
    lab.add(node("n2"));
    lab.add(queue("a"));
    lab.add(queue("b"));
    run(&mut lab, "a", 4);
    lab.job(group("b", 1).queue("b"), 4, pod("").on("n2"));
    lab.add(pod("b-more").group("b"));
    lab.advance(5);
    lab.patch(Kind::Node, "n2", json!({"spec": {"unschedulable": true}}));
    lab.advance(60);
    assert_eq!(lab.evicted.len(), 0);
}
