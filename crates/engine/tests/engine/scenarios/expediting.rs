//! `expediteGangs`: a reservation out of turn, and a second choice of nodes.

use basalt_testkit::*;

use super::*;

const RUNTIME: &str = "basalt.sh/expected-runtime";

/// Each node is full with four pods `nN-0` to `nN-3`. With run times, those of `n0` end first.
fn full_cluster(nodes: usize, expedites: bool, has_run_times: bool) -> Lab {
    let reservation =
        format!("{{name: reservation, arguments: {{starvationThreshold: 10s, expediteGangs: {expedites}}}}}");
    let mut lab = with_nodes(Lab::new(&policy(PLACE, &["proportion", &reservation])), nodes);
    for (node, index) in (0..nodes).flat_map(|node| (0..4).map(move |index| (node, index))) {
        let old = pod(&format!("n{node}-{index}")).on(&format!("n{node}"));
        lab.add(if has_run_times { old.annotation(RUNTIME, &format!("{}h", node + 1)) } else { old });
    }
    lab.settle();
    lab
}

fn empty(lab: &mut Lab, node: &str) {
    for index in 0..4 {
        lab.finish(&format!("{node}-{index}"));
        lab.advance(2);
    }
}

fn queue_up(lab: &mut Lab, prefix: &str, pods: usize) {
    (0..pods).for_each(|index| lab.add(pod(&format!("{prefix}-{index}"))));
    lab.advance(1);
}

#[test]
fn the_largest_gang_gathers_its_nodes_behind_a_long_line() {
    for expedites in [true, false] {
        let mut lab = full_cluster(4, expedites, true);
        queue_up(&mut lab, "small", 20);
        lab.job(group("pair", 2), 2, pod(""));
        lab.job(group("gang", 2), 2, pod("").cpu(4));
        lab.advance(15);
        assert_eq!(lab.sample("basalt_reservations", &[]), Some(if expedites { 2.0 } else { 1.0 }));
        ["n0", "n1", "n2"].into_iter().for_each(|node| empty(&mut lab, node));
        assert_eq!((lab.bound("gang"), lab.bound("small")), if expedites { (2, 4) } else { (0, 12) });
    }
}

#[test]
fn a_gang_that_is_first_in_line_needs_no_second_reservation() {
    let mut lab = full_cluster(4, true, true);
    lab.job(group("gang", 2), 2, pod("").cpu(4));
    lab.advance(1);
    lab.job(group("pair", 2), 2, pod(""));
    lab.advance(15);
    assert_eq!(lab.sample("basalt_reservations", &[]), Some(1.0));
}

#[test]
fn a_job_that_is_ahead_and_has_no_room_beside_the_gang_goes_first() {
    let mut lab = full_cluster(4, true, true);
    queue_up(&mut lab, "small", 1);
    lab.job(group("older", 2), 2, pod("").cpu(4));
    lab.advance(1);
    lab.job(group("largest", 3), 3, pod("").cpu(4));
    lab.advance(15);
    assert_says(&lab, "largest-0", "room is reserved");
    empty(&mut lab, "n0");
    lab.finish("small-0");
    ["n1", "n2"].into_iter().for_each(|node| empty(&mut lab, node));
    assert_eq!((lab.bound("older"), lab.bound("largest")), (2, 0));
}

#[test]
fn without_run_times_a_gang_does_not_wait_for_pods_that_last() {
    let mut lab = full_cluster(8, true, false);
    ["n0", "n1"].into_iter().for_each(|node| empty(&mut lab, node));
    lab.job(group("lasting", 2), 2, pod("").cpu(4));
    lab.advance(1);
    lab.job(group("gang", 2), 2, pod("").cpu(4));
    lab.advance(15);
    assert_says(&lab, "gang-0", "room is reserved on 4 node(s)");
    queue_up(&mut lab, "small", 8);
    ["n2", "n3"].into_iter().for_each(|node| empty(&mut lab, node));
    assert_eq!((lab.nodes_of("gang"), lab.bound("small")), (["n2", "n3"].into(), 0));
}

#[test]
fn a_second_choice_never_takes_a_reservation_past_half_the_nodes() {
    let mut lab = full_cluster(7, true, false);
    lab.job(group("gang", 2), 2, pod("").cpu(4));
    lab.advance(15);
    assert_says(&lab, "gang-0", "room is reserved on 2 node(s)");
}

#[test]
fn what_a_starting_gang_leaves_over_goes_to_the_next_gang() {
    let mut lab = full_cluster(6, true, true);
    queue_up(&mut lab, "small", 20);
    ["first", "second"].into_iter().for_each(|name| lab.job(group(name, 2), 2, pod("").cpu(4)));
    lab.advance(15);
    (0..5).flat_map(|node| (0..4).map(move |index| format!("n{node}-{index}"))).for_each(|pod| lab.finish(&pod));
    lab.advance(2);
    assert_eq!(["first", "second", "small"].map(|name| lab.bound(name)), [2, 2, 4]);
}
