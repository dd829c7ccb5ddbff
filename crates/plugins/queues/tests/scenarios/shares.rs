use basalt_api::Kind;
use basalt_testkit::{EVICT, PLACE, group, node, pod, queue};
use serde_json::json;

use crate::{EVERY_FIELD, SHARING, below, bound, capped, cluster, deserving, guarantee, run, submit};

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
    for index in 0..6 {
        lab.finish(&format!("a-{index}"));
    }
    assert_eq!(bound(&mut lab, ["b"]), [6]);
}

#[test]
fn a_gang_larger_than_its_share_yields_to_a_queue_that_can_use_its_own() {
    let mut lab = cluster(EVICT, &["proportion"], 8);
    lab.add(queue("a"));
    lab.add(queue("b"));
    lab.job(group("a", 6).queue("a"), 6, pod(""));
    submit(&mut lab, "b", 4);
    assert_eq!(bound(&mut lab, ["a", "b"]), [0, 4]);
    assert_eq!(lab.evicted.len(), 0);
}

#[test]
fn gangs_above_their_shares_start_beside_their_queues_notebooks() {
    for plugin in SHARING {
        let mut lab = cluster(EVICT, &[plugin], 8);
        for name in ["a", "b"] {
            lab.add(queue(name));
            lab.add(pod(&format!("notebook-{name}")).queue(name).cpu("500m").on("n1"));
            lab.job(group(name, 3).queue(name), 3, pod("").cpu(2));
        }
        assert_eq!(bound(&mut lab, ["a", "b"]), [3, 0], "{plugin}");
        for index in 0..3 {
            lab.finish(&format!("a-{index}"));
        }
        assert_eq!(bound(&mut lab, ["b", "notebook"]), [3, 2], "{plugin}");
    }
}

#[test]
fn shares_that_are_no_whole_numbers_leave_nothing_idle_and_evict_nobody() {
    let mut lab = cluster(EVICT, &["proportion"], 0);
    lab.add(node("gpus").cpu(1000).gpu(40));
    for index in 0..7 {
        lab.add(queue(&format!("q{index}")).spec(json!({"weight": 1 + index % 3})));
        lab.job(group(&format!("q{index}"), 1).queue(&format!("q{index}")), 16, pod("").gpu(1));
    }
    // Each unit of weight gets 40 ÷ 13.
    assert_eq!(bound(&mut lab, ["q0", "q1", "q2", "q3", "q4", "q5", "q6"]), [4, 6, 9, 3, 6, 9, 3]);
    assert_eq!(lab.evicted.len(), 0);
}

#[test]
fn a_queue_at_its_capability_gets_the_room_that_its_own_pod_leaves() {
    let mut lab = cluster(EVICT, &["proportion"], 8);
    lab.add(queue("greedy"));
    lab.add(capped("small", 3));
    submit(&mut lab, "greedy", 12);
    submit(&mut lab, "small", 6);
    assert_eq!(bound(&mut lab, ["greedy", "small"]), [5, 3]);
    lab.finish("small-0");
    assert_eq!(bound(&mut lab, ["greedy", "small"]), [5, 3]);
    assert_eq!(lab.evicted.len(), 0);
}

#[test]
fn weights_share_what_the_queues_that_deserve_an_amount_leave() {
    let mut lab = cluster(EVICT, &[EVERY_FIELD], 16);
    lab.recreate = true;
    lab.add(deserving("fixed", 4));
    lab.add(queue("team").spec(json!({"weight": 2})));
    lab.add(queue("solo"));
    lab.add(queue("a").spec(below("team")).spec(json!({"weight": 3})));
    lab.add(queue("b").spec(below("team")));
    run(&mut lab, "fixed", 16);
    for name in ["solo", "a", "b"] {
        submit(&mut lab, name, 16);
    }
    assert_eq!(bound(&mut lab, ["fixed", "solo", "a", "b"]), [4, 4, 6, 2]);
    assert_eq!(lab.evicted.len(), 12);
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
fn two_queues_together_stay_off_an_idle_guarantee() {
    for plugin in SHARING {
        let mut lab = cluster(PLACE, &[plugin], 8);
        lab.add(queue("idle").spec(guarantee(4)));
        for name in ["a", "b"] {
            lab.add(queue(name));
            submit(&mut lab, name, 4);
        }
        assert_eq!(bound(&mut lab, [""]), [4], "{plugin}");
    }
}

#[test]
fn guarantees_above_the_cluster_are_scaled_to_it() {
    for plugin in SHARING {
        let mut lab = cluster(EVICT, &[plugin], 8);
        lab.recreate = true;
        lab.add(queue("x").spec(guarantee(18)));
        lab.add(queue("y").spec(guarantee(6)));
        lab.add(queue("other"));
        run(&mut lab, "x", 8);
        submit(&mut lab, "other", 8);
        assert_eq!(bound(&mut lab, ["x", "other"]), [8, 0], "{plugin}");
        submit(&mut lab, "y", 8);
        assert_eq!(bound(&mut lab, ["x", "y", "other"]), [6, 2, 0], "{plugin}");
        assert_eq!(lab.evicted.len(), 2);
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
