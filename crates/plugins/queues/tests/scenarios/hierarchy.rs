use basalt_api::Kind;
use basalt_testkit::{EVICT, Lab, PLACE, group, pod, queue};
use serde_json::json;

use crate::{EVERY_FIELD, NESTED, below, bound, capped, cluster, cpu, deserving, guarantee, run, submit};

#[test]
fn a_parents_capability_limits_its_children_together() {
    let mut lab = cluster(PLACE, &[NESTED], 16);
    lab.add(capped("team", 4));
    lab.add(queue("a").spec(below("team")));
    lab.add(queue("b").spec(below("team")));
    run(&mut lab, "a", 3);
    submit(&mut lab, "b", 3);
    assert_eq!(bound(&mut lab, ["b"]), [1]);
    assert_eq!(lab.reason("b-2"), "WaitingForQuota");
    assert!(lab.why("b-2").contains("\"team\""));
    lab.finish("a-0");
    lab.settle();
    assert_eq!(lab.bound("b"), 2);
    lab.patch(Kind::Queue, "a", json!({"spec": below("root")}));
    lab.settle();
    assert_eq!(lab.bound("b"), 3);
}

#[test]
fn queues_compare_where_their_branches_part() {
    let mut lab = cluster(PLACE, &[NESTED], 8);
    lab.add(deserving("team", 8));
    lab.add(deserving("solo", 8));
    for name in ["a", "b"] {
        lab.add(deserving(name, 1).spec(below("team")));
        submit(&mut lab, name, 8);
    }
    submit(&mut lab, "solo", 8);
    assert_eq!(bound(&mut lab, ["a", "b", "solo"]), [2, 2, 4]);
}

#[test]
fn a_broken_branch_stops_only_its_own_jobs_and_says_why() {
    let mut lab = cluster(PLACE, &[NESTED], 16);
    lab.add(queue("orphan").spec(below("absent")).spec(guarantee(16)));
    lab.add(queue("heir").spec(below("orphan")));
    lab.add(queue("ping").spec(below("pong")));
    lab.add(queue("pong").spec(below("ping")));
    lab.add(deserving("poor", 2));
    lab.add(deserving("greedy", 3).spec(below("poor")));
    lab.add(queue("parent"));
    lab.add(queue("sound").spec(below("parent")));
    let causes = [("heir", "\"absent\""), ("ping", "ping -> pong -> ping"), ("greedy", "3 cpu"), ("parent", "child")];
    for (name, _) in &causes {
        lab.add(pod(name).queue(name));
    }
    submit(&mut lab, "sound", 16);
    assert_eq!(bound(&mut lab, ["", "sound"]), [16, 16]);
    for (name, cause) in causes {
        assert!(lab.why(name).contains(cause), "{}", lab.why(name));
        assert!(matches!(lab.warnings(name)[..], [only] if only.contains(cause)), "{:?}", lab.warnings(name));
    }
    assert_eq!(lab.warnings("sound").len(), 0);
}

#[test]
fn mending_the_tree_wakes_its_jobs() {
    let mut lab = cluster(PLACE, &[NESTED], 4);
    lab.add(queue("a").spec(below("team")));
    submit(&mut lab, "a", 1);
    assert_eq!(bound(&mut lab, ["a"]), [0]);
    lab.add(queue("team"));
    lab.settle();
    assert_eq!(lab.bound("a"), 1);
}

#[test]
fn a_very_deep_chain_is_refused_below_the_limit_only() {
    let mut lab = cluster(PLACE, &[NESTED], 4);
    lab.add(queue("q0"));
    for level in 1..100 {
        lab.add(queue(&format!("q{level}")).spec(below(&format!("q{}", level - 1))));
    }
    lab.add(pod("deep").queue("q99"));
    lab.add(pod("plain"));
    assert_eq!(bound(&mut lab, ["deep", "plain"]), [0, 1]);
    assert!(lab.why("deep").contains("more than 32 levels"));
}

/// `a` borrows what its sibling leaves, within what their parent deserves.
fn cousins(level: u32) -> Lab {
    let plugin = format!("{{name: capacity, enableHierarchy: true, arguments: {{ancestorReclaimLevel: {level}}}}}");
    let mut lab = cluster(EVICT, &[&plugin], 8);
    lab.add(deserving("left", 6));
    lab.add(deserving("right", 6));
    lab.add(deserving("a", 2).spec(below("left")));
    lab.add(deserving("b", 6).spec(below("right")));
    run(&mut lab, "a", 8);
    submit(&mut lab, "b", 8);
    lab
}

#[test]
fn an_ancestors_share_protects_only_up_to_the_reclaim_level() {
    assert_eq!(bound(&mut cousins(0), ["a", "b"]), [2, 6]);
    assert_eq!(bound(&mut cousins(1), ["a", "b"]), [6, 2]);
}

#[test]
fn a_sibling_reclaims_under_a_parent_that_is_at_its_capability() {
    for (plugin, has_minimum) in [(NESTED, true), (NESTED, false), (EVERY_FIELD, true)] {
        let mut lab = cluster(EVICT, &["overcommit", plugin], 32);
        lab.add(deserving("team", 10).spec(json!({"capability": cpu(10)})));
        for name in ["x", "y"] {
            lab.add(deserving(name, 5).spec(below("team")));
        }
        for index in 0..6 {
            lab.job(group(&format!("x{index}"), 1).queue("x").cpu(1), 1, pod("").on("n1"));
        }
        let job = group("y", 1).queue("y");
        lab.job(if has_minimum { job.cpu(5) } else { job }, 1, pod("").cpu(5));
        assert_eq!(bound(&mut lab, ["x", "y"]), [5, 1], "{plugin}");
    }
}

#[test]
fn siblings_divide_their_parents_capability_by_weight() {
    let mut lab = cluster(EVICT, &[EVERY_FIELD], 32);
    lab.recreate = true;
    lab.add(capped("team", 8));
    lab.add(queue("a").spec(below("team")));
    lab.add(queue("b").spec(below("team")).spec(json!({"weight": 3})));
    run(&mut lab, "a", 8);
    submit(&mut lab, "b", 8);
    assert_eq!(bound(&mut lab, ["a", "b"]), [2, 6]);
}

#[test]
fn a_leaf_reclaims_its_parents_guarantee_and_keeps_it() {
    for plugin in [NESTED, EVERY_FIELD] {
        let mut lab = cluster(EVICT, &[plugin], 8);
        lab.recreate = true;
        lab.add(queue("east").spec(json!({"weight": 100})));
        lab.add(queue("west").spec(guarantee(4)));
        lab.add(queue("a").spec(below("east")));
        lab.add(queue("b").spec(below("west")));
        run(&mut lab, "a", 8);
        lab.job(group("b", 2).queue("b").cpu(4), 2, pod("").cpu(2));
        assert_eq!(bound(&mut lab, ["a", "b"]), [4, 2], "{plugin}");
        assert_eq!(lab.evicted.len(), 4);
    }
}

#[test]
fn a_leafs_guarantee_is_kept_from_its_cousins_too() {
    let mut lab = cluster(PLACE, &[NESTED], 8);
    lab.add(queue("team"));
    lab.add(queue("idle").spec(below("team")).spec(guarantee(3)));
    lab.add(queue("a"));
    submit(&mut lab, "a", 8);
    assert_eq!(bound(&mut lab, ["a"]), [5]);
}
