use super::*;

/// The pod fills the node for that long, and leaves.
fn spend(lab: &mut Lab, pod: Manifest, name: &str, seconds: u64) {
    lab.add(pod.cpu(4));
    lab.advance(seconds);
    lab.delete(Kind::Pod, name);
    lab.settle();
}

#[test]
fn namespaces_take_turns_within_a_priority() {
    let mut lab = cluster(PLACE, &["fairshare"]);
    for (namespace, index) in ["a", "b"].into_iter().flat_map(|namespace| (0..6).map(move |index| (namespace, index))) {
        lab.add(pod(&format!("job-{index}")).namespace(namespace));
    }
    lab.settle();
    assert_eq!((lab.bound("a/"), lab.bound("b/")), (2, 2));
    lab.advance(HOUR);
    lab.add(pod("first").namespace("newcomer"));
    lab.add(pod("urgent").namespace("a").priority(100));
    lab.advance(2);
    for (ended, next) in [("b/job-0", "a/urgent"), ("b/job-1", "newcomer/first")] {
        lab.finish(ended);
        lab.settle();
        assert_eq!(lab.bound(next), 1, "{next}");
    }
}

#[test]
fn without_the_plugin_a_budget_changes_no_order() {
    let mut lab = cluster(PLACE, &[]);
    lab.add(queue("default").annotation(basalt_fairshare::keys::BUDGET, "cpu=100h"));
    spend(&mut lab, pod("past").namespace("a"), "a/past", HOUR);
    lab.add(pod("job").cpu(4).namespace("a"));
    lab.add(pod("job").cpu(4).namespace("b"));
    lab.settle();
    assert_eq!(running(&lab), ["a/job"]);
}

#[test]
fn old_use_is_forgotten() {
    for (pause, first) in [(0, "light/job"), (24 * HOUR, "heavy/job")] {
        let mut lab = cluster(PLACE, &["fairshare"]);
        spend(&mut lab, pod("past").namespace("heavy"), "heavy/past", 4 * HOUR);
        lab.advance(pause);
        spend(&mut lab, pod("past").namespace("light"), "light/past", HOUR);
        lab.add(pod("job").cpu(4).namespace("heavy"));
        lab.add(pod("job").cpu(4).namespace("light"));
        lab.settle();
        assert_eq!(running(&lab), [first]);
    }
}

#[test]
fn a_tree_is_judged_level_by_level_and_by_weight() {
    for (weight, first) in [(1, "of-thrifty"), (10, "of-idle")] {
        let mut lab = cluster(PLACE, &["fairshare"]);
        lab.add(queue("big").spec(json!({"weight": weight})));
        for manifest in [queue("small"), child("busy", "big"), child("idle", "big"), child("thrifty", "small")] {
            lab.add(manifest);
        }
        spend(&mut lab, pod("past").queue("busy"), "past", 2 * HOUR);
        spend(&mut lab, pod("past").queue("thrifty"), "past", HOUR / 2);
        for queue in ["busy", "idle", "thrifty"] {
            lab.add(pod(&format!("of-{queue}")).cpu(4).queue(queue));
        }
        lab.settle();
        assert_eq!(running(&lab), [first]);
    }
}

#[test]
fn reservations_do_not_let_a_backlog_pass_a_namespace_that_has_used_nothing() {
    let mut lab = cluster(PLACE, &["fairshare", "reservation"]);
    for index in 0..3 {
        lab.add(pod(&format!("job-{index}")).cpu(4).namespace("heavy"));
    }
    lab.advance(HOUR / 2);
    lab.add(pod("job").cpu(4).namespace("light"));
    lab.advance(HOUR / 2);
    lab.finish("heavy/job-0");
    lab.advance(2);
    assert_eq!([lab.bound("light/job"), lab.bound("heavy/job-1")], [1, 0]);
}
