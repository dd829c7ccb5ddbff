use basalt_api::Kind;
use basalt_testkit::*;
use serde_json::json;

use super::*;

#[test]
fn a_gang_starts_whole_or_not_at_all() {
    let mut lab = cluster(PLACE, 1);
    lab.job(group("gang", 2), 2, pod("").cpu(4));
    lab.settle();
    assert_eq!(lab.bound("gang"), 0);
    assert_eq!(
        lab.why("gang-1"),
        "1 of the 2 pods that must start together fit: 0/1 nodes are available: 1 Insufficient cpu (needs 4, at most 0 free)"
    );
    assert_says(&lab, "gang-0", "waiting for gang member gang-1");
    assert_eq!((lab.reason("gang-0"), lab.phase("gang")), ("Unschedulable", "Inqueue"));
    lab.add(node("n1"));
    lab.settle();
    assert_eq!((lab.bound("gang"), lab.phase("gang")), (2, "Running"));
    ["gang-0", "gang-1"].into_iter().for_each(|pod| lab.finish(pod));
    lab.settle();
    assert_eq!(lab.phase("gang"), "Completed");
}

#[test]
fn a_gang_that_lacks_pods_says_how_many() {
    let mut lab = cluster(PLACE, 1);
    lab.job(group("gang", 3), 1, pod(""));
    lab.add(pod("gated").group("gang").spec(json!({"schedulingGates": [{"name": "wait"}]})));
    lab.settle();
    assert_eq!(
        lab.why("gang-0"),
        "gang default/gang has 1 of the 3 pods that it needs; 1 more have scheduling gates, such as wait on pod gated"
    );
    assert_eq!(lab.why("gated"), "");
}

#[test]
fn each_role_gets_its_minimum() {
    let mut lab = cluster(PLACE, 1);
    lab.add(group("train", 4).spec(json!({"minTaskMember": {"worker": 2, "ps": 2}})));
    for (role, count) in [("worker", 5), ("ps", 2)] {
        (0..count).for_each(|index| {
            lab.add(pod(&format!("{role}-{index}")).group("train").annotation("volcano.sh/task-spec", role))
        });
    }
    lab.settle();
    assert_eq!((lab.bound("worker"), lab.bound("ps")), (2, 2));
}

#[test]
fn the_largest_pod_is_placed_before_small_ones_take_its_node() {
    let mut lab = cluster(PLACE, 0);
    lab.add(node("large").cpu(8));
    lab.add(node("small").cpu(3));
    lab.job(group("gang", 4), 3, pod(""));
    lab.add(pod("gang-3").group("gang").cpu(8));
    lab.settle();
    assert_eq!(lab.bound("gang"), 4);
}

#[test]
fn spare_pods_stand_in_for_those_that_do_not_fit() {
    let mut lab = cluster(PLACE, 1);
    lab.add(pod("other").on("n0"));
    lab.job(group("gang", 2), 2, pod("").cpu(4));
    (2..4).for_each(|index| lab.add(pod(&format!("gang-{index}")).group("gang")));
    lab.settle();
    assert_eq!(lab.placed("gang").into_keys().collect::<Vec<_>>(), ["gang-2", "gang-3"]);
}

#[test]
fn a_gang_that_sticks_together_finds_the_zone_that_holds_it() {
    let mut lab = cluster(PLACE, 0);
    lab.add(node("roomy").cpu(6).label(ZONE, "a"));
    (0..2).for_each(|index| lab.add(node(&format!("b{index}")).label(ZONE, "b")));
    let term = json!({"labelSelector": {"matchLabels": {"app": "mpi"}}, "topologyKey": ZONE});
    let affinity = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    lab.job(group("gang", 4), 4, pod("").cpu(2).label("app", "mpi").spec(affinity));
    lab.settle();
    assert_eq!(lab.nodes_of("gang"), ["b0", "b1"].into());
}

#[test]
fn a_broken_gang_is_completed_before_older_jobs_of_other_queues() {
    let mut lab = Lab::new(&policy(PLACE, &["capacity"]));
    lab.add(node("n0"));
    lab.add(queue("other"));
    lab.add(pod("older").queue("other"));
    lab.job(group("gang", 4), 3, pod("").on("n0"));
    lab.add(pod("gang-3").group("gang"));
    lab.settle();
    assert_eq!((lab.bound("gang"), lab.bound("older")), (4, 0));
}

#[test]
fn a_sub_group_starts_whole() {
    let mut lab = cluster(PLACE, 0);
    lab.add(node("n0").cpu(5));
    let stages = json!([{"name": "stage", "subGroupSize": 2, "minSubGroups": 1, "matchLabelKeys": ["stage"]}]);
    lab.add(group("model", 2).spec(json!({"subGroupPolicy": stages})));
    for (index, stage) in (0..2).flat_map(|index| ["a", "b", "c"].map(|stage| (index, stage))) {
        lab.add(pod(&format!("{stage}-{index}")).group("model").label("stage", stage));
    }
    lab.settle();
    assert_eq!(["a", "b", "c"].map(|stage| lab.bound(stage)), [2, 2, 0]);
}

#[test]
fn one_ending_pod_costs_a_deep_backlog_few_attempts() {
    let mut lab = cluster(PLACE, 1);
    (0..500).for_each(|index| lab.add(pod(&format!("p-{index}"))));
    lab.advance(60);
    let before = lab.attempts();
    lab.finish("p-0");
    lab.settle();
    assert_eq!(lab.node_of("p-4"), Some("n0"));
    assert!(lab.attempts() - before <= 3, "{} attempts", lab.attempts() - before);
}

#[test]
fn fields_and_conditions_of_others_survive_a_status_write() {
    let mut lab = cluster(PLACE, 1);
    let status = json!({"status": {"theirs": 1, "conditions": [{"type": "Theirs", "status": "True"}]}});
    lab.job(group("gang", 1).with(status), 1, pod(""));
    lab.settle();
    let status = &lab.get(Kind::PodGroup, "gang")["status"];
    assert_eq!((&status["theirs"], &status["running"]), (&json!(1), &json!(1)));
    assert_eq!([&status["conditions"][0]["type"], &status["conditions"][1]["type"]], ["Theirs", "Scheduled"]);
}
