//! Jobs that must fit inside one HyperNode.

use basalt_api::Kind;
use basalt_testkit::{Lab, PLACE, node, pod, policy};
use serde_json::json;

use crate::{assert_waits, confined, fabric, gang, hypernode, lab, lab_with, spread, within};

#[test]
fn a_gang_that_fits_no_domain_waits_and_says_how_near_the_best_came() {
    let mut lab = lab_with(&[&[1, 1, 1, 1, 1, 2, 1]]);
    gang(&mut lab, "gang", 3, within(1));
    assert_waits(&lab, "gang-0", &["r5", "2 of"]);
    lab.patch(Kind::PodGroup, "gang", json!({"spec": {"networkTopology": within(2)}}));
    lab.settle();
    assert_eq!(lab.bound("gang"), 3);
}

#[test]
fn the_lowest_tier_wins_and_in_it_the_tightest_fit() {
    let mut lab = lab_with(&[&[1, 1], &[4, 2, 3]]);
    gang(&mut lab, "first", 2, within(3));
    gang(&mut lab, "second", 2, within(3));
    assert_eq!([spread(&lab, "first"), spread(&lab, "second")], ["r3:2", "r4:2"]);
}

#[test]
fn the_fit_is_counted_in_pods_and_not_in_sums() {
    let mut lab = lab_with(&[&[3, 4]]);
    (0..2).for_each(|index| lab.add(pod(&format!("crumb-{index}")).on(&format!("n{index}-r1"))));
    gang(&mut lab, "gang", 2, within(1));
    assert_eq!(spread(&lab, "gang"), "r1:2");
}

#[test]
fn nodes_that_the_pods_cannot_use_are_no_room() {
    let mut lab = lab_with(&[&[3, 4]]);
    lab.patch(Kind::Node, "n0-r1", json!({"spec": {"unschedulable": true}}));
    lab.patch(Kind::Node, "n1-r1", json!({"spec": {"taints": [{"key": "repair", "effect": "NoSchedule"}]}}));
    gang(&mut lab, "gang", 2, within(1));
    assert_eq!(spread(&lab, "gang"), "r1:2");
}

#[test]
fn of_equal_racks_the_one_under_the_fuller_spine_is_taken() {
    let mut lab = lab_with(&[&[2, 2], &[2, 2]]);
    lab.add(pod("old").cpu(4).on("n0-r3"));
    gang(&mut lab, "gang", 2, within(1));
    assert_eq!(spread(&lab, "gang"), "r2:2");
}

#[test]
fn inside_a_spine_the_gang_takes_few_racks() {
    let mut lab = lab_with(&[&[1, 2, 4, 3]]);
    gang(&mut lab, "gang", 6, within(2));
    assert_eq!(spread(&lab, "gang"), "r1:2 r2:4");
}

#[test]
fn pods_beyond_the_minimum_count_in_the_choice_of_domain() {
    let mut lab = lab_with(&[&[1, 3, 5, 4]]);
    lab.job(confined("fits", 1, within(1)), 3, pod("").cpu(4));
    lab.settle();
    lab.job(confined("large", 1, within(1)), 9, pod("").cpu(4));
    lab.settle();
    assert_eq!([spread(&lab, "fits"), spread(&lab, "large")], ["r1:3", "r2:5"]);
}

#[test]
fn a_small_launcher_does_not_hide_the_workers() {
    let mut lab = lab_with(&[&[1, 4, 2]]);
    lab.job(confined("gang", 3, within(1)), 2, pod("").cpu(3));
    lab.add(pod("gang-launcher").group("gang"));
    lab.settle();
    assert_eq!(spread(&lab, "gang"), "r2:3");
}

#[test]
fn a_tier_may_be_named_and_the_stricter_limit_holds() {
    let mut lab = lab_with(&[&[2, 2]]);
    gang(&mut lab, "rack", 3, json!({"highestTierName": "rack", "highestTierAllowed": 2}));
    gang(&mut lab, "number", 3, json!({"highestTierName": "spine", "highestTierAllowed": 1}));
    gang(&mut lab, "spine", 3, json!({"highestTierName": "spine"}));
    assert_eq!(["rack", "number", "spine"].map(|job| lab.bound(job)), [0, 0, 3]);
}

#[test]
fn an_unknown_tier_name_waits_until_a_hypernode_has_it() {
    let mut lab = lab_with(&[&[2]]);
    gang(&mut lab, "gang", 2, json!({"mode": "hard", "highestTierName": "racks"}));
    assert_waits(&lab, "gang-0", &["\"racks\"", "did you mean \"rack\""]);
    lab.patch(Kind::HyperNode, "r0", json!({"spec": {"tierName": "racks"}}));
    lab.settle();
    assert_eq!(lab.bound("gang"), 2);
}

#[test]
fn without_a_tier_any_one_hypernode_will_do_but_there_must_be_one() {
    let mut lab = lab();
    ["a", "b"].iter().for_each(|name| lab.add(node(name)));
    gang(&mut lab, "gang", 2, json!({"mode": "hard"}));
    assert_waits(&lab, "gang-0", &["no HyperNode"]);
    ["a", "b"].iter().for_each(|name| lab.add(hypernode(&format!("rack-{name}"), 1, [name])));
    lab.settle();
    assert_eq!(lab.bound("gang"), 0);
    lab.add(hypernode("top", 7, ["rack-a", "rack-b"]));
    lab.settle();
    assert_eq!(lab.bound("gang"), 2);
}

#[test]
fn room_that_is_freed_in_a_domain_wakes_the_gang() {
    let mut lab = lab_with(&[&[2, 1]]);
    lab.add(pod("old").on("n0-r0"));
    gang(&mut lab, "gang", 2, within(1));
    assert_eq!(lab.bound("gang"), 0);
    lab.finish("old");
    lab.settle();
    assert_eq!(spread(&lab, "gang"), "r0:2");
}

#[test]
fn a_replacement_waits_for_its_own_rack_after_a_restart() {
    let mut lab = lab_with(&[&[2, 3]]);
    gang(&mut lab, "gang", 2, within(1));
    let freed = lab.node_of("gang-1").unwrap().to_owned();
    lab.delete(Kind::Pod, "gang-1");
    lab.add(pod("squatter").on(&freed));
    lab.restart();
    lab.add(pod("gang-2").cpu(4).group("gang"));
    lab.settle();
    assert_eq!(spread(&lab, "gang"), "r0:1");
    lab.finish("squatter");
    lab.settle();
    assert_eq!(spread(&lab, "gang"), "r0:2");
}

#[test]
fn growth_fills_the_rack_then_the_spine_and_stops_at_the_limit() {
    let mut lab = lab_with(&[&[3, 1], &[5]]);
    gang(&mut lab, "gang", 2, within(2));
    for (index, expected) in (2..).zip(["r0:3", "r0:3 r1:1", "r0:3 r1:1"]) {
        lab.restart();
        lab.add(pod(&format!("gang-{index}")).cpu(4).group("gang"));
        lab.settle();
        assert_eq!(spread(&lab, "gang"), expected);
    }
}

#[test]
fn a_job_that_already_breaks_its_limit_does_not_grow() {
    let mut lab = lab_with(&[&[2, 2]]);
    lab.job(confined("gang", 1, within(1)), 1, pod(""));
    ["n0-r0", "n0-r1"].iter().for_each(|node| lab.add(pod(&format!("old-{node}")).group("gang").on(node)));
    lab.settle();
    assert_waits(&lab, "gang-0", &["no HyperNode of tier 1 or lower holds all the pods"]);
}

#[test]
fn an_implicit_job_takes_its_limit_from_its_pods() {
    let mut lab = lab_with(&[&[1, 2]]);
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": true});
    let replica = pod("").cpu(4).with(json!({"metadata": {"ownerReferences": [owner]}}));
    let replica = replica.annotation("volcano.sh/network-topology-mode", "hard");
    let replica = replica.annotation("volcano.sh/network-topology-highest-tier", "1");
    (0..3).for_each(|index| lab.add(replica.clone().named(&format!("web-{index}"))));
    lab.settle();
    assert_eq!(spread(&lab, "web"), "r1:2");
}

#[test]
fn without_the_plugin_a_hard_job_waits_and_a_soft_one_runs() {
    let mut lab = Lab::new(&policy(PLACE, &[]));
    fabric(&mut lab, &[&[2, 2]]);
    gang(&mut lab, "hard", 2, within(1));
    gang(&mut lab, "soft", 1, json!({"mode": "soft"}));
    assert_waits(&lab, "hard-0", &["network-topology"]);
    assert_eq!(lab.bound("soft"), 1);
    lab.reload(&policy(PLACE, &["network-topology-aware"]));
    lab.settle();
    assert_eq!(lab.bound("hard"), 2);
}

#[test]
fn a_tier_name_is_matched_on_each_domain() {
    for (deep_tier_name, expected) in [("rack", "r2:2 r3:2"), ("spine", "")] {
        let mut lab = lab_with(&[&[2, 2], &[2, 2]]);
        lab.patch(Kind::HyperNode, "s1", json!({"spec": {"tierName": deep_tier_name}}));
        gang(&mut lab, "gang", 4, json!({"highestTierName": "rack"}));
        assert_eq!(spread(&lab, "gang"), expected);
    }
}

#[test]
fn a_limit_on_some_of_a_groups_pods_binds_the_group() {
    let mut lab = lab_with(&[&[2, 2]]);
    lab.job(
        basalt_testkit::group("gang", 3),
        2,
        pod("").cpu(4).annotation("volcano.sh/network-topology-highest-tier", "1"),
    );
    lab.add(pod("gang-leader").cpu(4).group("gang").priority(5));
    lab.settle();
    assert_eq!(lab.bound("gang"), 0);
    lab.patch(Kind::Node, "n0-r1", json!({"status": {"allocatable": {"cpu": "8"}}}));
    lab.settle();
    assert_eq!(spread(&lab, "gang"), "r1:3");
}

#[test]
fn min_resources_lead_a_driver_to_the_domain_that_comes_nearest_to_holding_them() {
    for (cpus, expected) in [(2, "r0:1"), (8, "r1:1"), (12, "r2:1"), (100, "r2:1")] {
        let mut lab = lab_with(&[&[1, 2, 3]]);
        lab.job(confined("app", 1, within(1)).cpu(cpus), 1, pod(""));
        lab.settle();
        assert_eq!(spread(&lab, "app"), expected, "{cpus} CPUs");
    }
}
