use basalt_api::Kind;
use basalt_testkit::{PLACE, group, node, pod, queue};
use serde_json::json;

use crate::{bound, cluster, deserving, guarantee, submit};

#[test]
fn queues_share_by_weight() {
    let mut lab = cluster(PLACE, &["proportion"], 8);
    lab.add(queue("a").spec(json!({"weight": 3})));
    lab.add(queue("b"));
    submit(&mut lab, "a", 8);
    submit(&mut lab, "b", 8);
    assert_eq!(bound(&mut lab, ["a", "b"]), [6, 2]);
    assert_eq!(lab.reason("b-7"), "Unschedulable");
}

#[test]
fn what_one_queue_does_not_want_goes_to_the_other() {
    let mut lab = cluster(PLACE, &["proportion"], 8);
    lab.add(queue("a").spec(json!({"weight": 100})));
    lab.add(queue("b"));
    submit(&mut lab, "a", 1);
    submit(&mut lab, "b", 8);
    assert_eq!(bound(&mut lab, ["a", "b"]), [1, 7]);
}

#[test]
fn one_gpu_between_two_queues_is_used() {
    let mut lab = cluster(PLACE, &["proportion"], 8);
    lab.add(node("gpus").gpu(1));
    for name in ["a", "b"] {
        lab.add(queue(name));
        lab.add(pod(&format!("pod-{name}")).queue(name).gpu(1));
    }
    assert_eq!(bound(&mut lab, ["pod"]), [1]);
}

#[test]
fn gangs_larger_than_their_shares_take_turns() {
    let mut lab = cluster(PLACE, &["proportion"], 8);
    for name in ["a", "b"] {
        lab.add(queue(name));
        lab.job(group(name, 6).queue(name), 6, pod(""));
    }
    assert_eq!(bound(&mut lab, ["a", "b"]), [6, 0]);
    (0..6).for_each(|index| lab.finish(&format!("a-{index}")));
    assert_eq!(bound(&mut lab, ["b"]), [6]);
}

#[test]
fn a_gang_larger_than_its_share_yields_to_a_queue_that_can_use_its_own() {
    let mut lab = cluster(PLACE, &["proportion"], 8);
    lab.add(queue("a"));
    lab.add(queue("b"));
    lab.job(group("a", 6).queue("a"), 6, pod(""));
    submit(&mut lab, "b", 4);
    assert_eq!(bound(&mut lab, ["a", "b"]), [0, 4]);
}

#[test]
fn a_pod_that_tolerates_a_cordon_is_not_held_to_the_total() {
    let mut lab = cluster(PLACE, &["overcommit", "proportion"], 4);
    lab.patch(Kind::Node, "n1", json!({"spec": {"unschedulable": true}}));
    let tolerant = pod("lone").spec(json!({"tolerations": [{"operator": "Exists"}]}));
    lab.add(tolerant.clone());
    lab.job(group("gang", 2).cpu(2), 2, tolerant);
    assert_eq!(bound(&mut lab, ["lone", "gang"]), [1, 2]);
}

#[test]
fn pods_that_cannot_run_take_no_share() {
    let mut lab = cluster(PLACE, &["proportion"], 8);
    lab.add(queue("a"));
    lab.add(queue("b"));
    lab.add(pod("absurd").queue("a").cpu("9e18"));
    lab.add(pod("gated").queue("a").cpu(4).spec(json!({"schedulingGates": [{"name": "example.com/wait"}]})));
    submit(&mut lab, "b", 8);
    assert_eq!(bound(&mut lab, ["b"]), [8]);
}

#[test]
fn an_idle_guarantee_is_kept_free_until_it_is_lowered() {
    for plugin in ["proportion", "capacity"] {
        let mut lab = cluster(PLACE, &[plugin], 8);
        lab.add(queue("idle").spec(guarantee(3)));
        lab.add(queue("a"));
        submit(&mut lab, "a", 8);
        assert_eq!(bound(&mut lab, ["a"]), [5]);
        assert_eq!(lab.reason("a-7"), "Unschedulable");
        assert!(lab.why("a-7").contains("guarantees"), "{}", lab.why("a-7"));
        lab.patch(Kind::Queue, "idle", json!({"spec": guarantee(1)}));
        assert_eq!(bound(&mut lab, ["a"]), [7]);
    }
}

#[test]
fn guarantees_above_the_cluster_harm_nobody() {
    for plugin in ["proportion", "capacity"] {
        for sizes in [["9e18", "0"], ["6", "6"]] {
            let mut lab = cluster(PLACE, &[plugin], 8);
            lab.add(queue("x").spec(guarantee(sizes[0])));
            lab.add(queue("y").spec(guarantee(sizes[1])));
            lab.add(queue("a"));
            submit(&mut lab, "a", 8);
            assert_eq!(bound(&mut lab, ["a"]), [8], "{plugin} {sizes:?}");
        }
    }
}

#[test]
fn capacity_fills_queues_in_step_with_what_they_deserve() {
    let mut lab = cluster(PLACE, &["capacity"], 12);
    lab.add(deserving("a", 6));
    lab.add(deserving("b", 2));
    submit(&mut lab, "a", 12);
    submit(&mut lab, "b", 12);
    assert_eq!(bound(&mut lab, ["a", "b"]), [9, 3]);
}

#[test]
fn a_queue_of_higher_priority_goes_first() {
    let mut lab = cluster(PLACE, &["capacity"], 4);
    lab.add(deserving("a", 2));
    lab.add(deserving("b", 2).spec(json!({"priority": 1})));
    submit(&mut lab, "a", 4);
    submit(&mut lab, "b", 4);
    assert_eq!(bound(&mut lab, ["a", "b"]), [0, 4]);
}
