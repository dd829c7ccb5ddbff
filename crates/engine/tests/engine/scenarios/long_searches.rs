use basalt_api::{Decision, Kind};
use basalt_engine::Settings;
use basalt_testkit::*;
use serde_json::json;

use super::*;

const NODES: usize = 6;

/// Each node runs three victims of one CPU and has a fourth free. A gang needs every node whole.
fn crowded(dress: impl Fn(Manifest) -> Manifest) -> Lab {
    let settings = Settings { search_slice: 4, ..Settings::default() };
    let mut lab = with_nodes(Lab::with_settings(&policy(EVICT, &["proportion", "cdp"]), settings), NODES);
    for index in 0..NODES * 3 {
        lab.add(dress(pod(&format!("low-{index}")).on(&format!("n{}", index / 3))));
    }
    lab.settle();
    lab.job(group("gang", NODES as u32).priority(9), NODES, pod("").cpu(4));
    lab
}

/// Two cycles into the gang's search.
fn searching() -> Lab {
    let mut lab = crowded(|victim| victim);
    assert_eq!([lab.cycle(), lab.cycle()].concat().iter().find(|it| matches!(it, Decision::Evict(_))), None);
    lab
}

#[test]
fn a_pod_that_fits_is_bound_in_the_next_cycle_all_through_a_search() {
    let mut lab = searching();
    lab.add(node("spare").cpu(1));
    let mut cycles = 0;
    while lab.bound("gang") == 0 {
        lab.add(pod("bystander").spec(json!({"nodeSelector": {HOST: "spare"}})));
        lab.cycle();
        assert_eq!(lab.node_of("bystander"), Some("spare"));
        lab.delete(Kind::Pod, "bystander");
        cycles += 1;
        assert!(cycles < 200, "the gang never starts");
    }
    assert!(cycles > 10, "the search took only {cycles} cycles");
    assert_eq!((lab.bound("gang"), lab.evicted.len()), (NODES, NODES * 3));
}

#[test]
fn a_lesser_pod_that_came_with_the_gang_is_not_bound_only_to_be_evicted() {
    let mut lab = crowded(|victim| victim);
    lab.add(pod("lesser"));
    lab.settle();
    assert_eq!((lab.bound("gang"), lab.bound("lesser"), lab.evicted.len()), (NODES, 0, NODES * 3));
}

#[test]
fn nobody_is_evicted_for_a_plan_that_events_have_spoilt() {
    let events: [fn(&mut Lab); 6] = [
        |lab| lab.add(pod("greater").priority(100)),
        |lab| lab.delete(Kind::Node, "n1"),
        |lab| lab.patch(Kind::Node, "n1", json!({"spec": {"unschedulable": true}})),
        |lab| lab.patch(Kind::Pod, "low-4", json!({"metadata": {"annotations": {"volcano.sh/preemptable": "false"}}})),
        |lab| lab.delete(Kind::Pod, "gang-2"),
        |lab| lab.delete(Kind::PodGroup, "gang"),
    ];
    for (index, event) in events.into_iter().enumerate() {
        let mut lab = searching();
        event(&mut lab);
        lab.advance(5);
        assert_eq!(lab.evicted, [""; 0], "event {index}");
    }
}

#[test]
fn a_lesser_pod_that_takes_the_room_meanwhile_does_not_keep_the_gang_out() {
    let mut lab = searching();
    lab.add(pod("lesser"));
    lab.cycle();
    assert_eq!(lab.bound("lesser"), 1);
    lab.advance(5);
    assert_eq!((lab.bound("gang"), lab.evicted.len()), (NODES, NODES * 3 + 1));
}

#[test]
fn the_other_victims_are_spared_once_the_gang_is_gone() {
    let mut lab = searching();
    while lab.evicted.is_empty() {
        lab.cycle();
    }
    let evicted = lab.evicted.len();
    lab.delete(Kind::Pod, "gang-0");
    lab.advance(5);
    assert!(evicted < NODES * 3 && lab.evicted.len() == evicted, "{evicted}, and then {:?}", lab.evicted);
}

#[test]
fn a_search_that_fails_says_why_and_is_repeated_when_the_protection_ends() {
    let cooling = |victim: Manifest| match victim.name() {
        "low-17" => victim.label("volcano.sh/cooldown-time", "10m"),
        _ => victim,
    };
    let mut lab = crowded(cooling);
    lab.advance(500);
    assert_eq!(lab.evicted, [""; 0]);
    assert_says(&lab, "gang-0", "1 pod(s) are in their cooldown time");
    lab.advance(105);
    assert_eq!(lab.bound("gang"), NODES);
}

/// So many queues are due that their order outlasts a cycle, and names jobs and queues that have gone since.
#[test]
fn a_pass_over_many_queues_outlasts_the_loss_of_some() {
    const QUEUES: usize = 200;
    let settings = Settings { search_slice: 100, ..Settings::default() };
    let mut lab = Lab::with_settings(&policy(EVICT, &["proportion"]), settings);
    for index in 0..=QUEUES {
        lab.add(node(&format!("n{index}")).cpu(1));
        lab.add(pod(&format!("old-{index}")).cpu(1).on(&format!("n{index}")));
    }
    lab.settle();
    for name in (0..QUEUES).map(|index| format!("new-{index}")) {
        lab.add(queue(&name));
        lab.add(pod(&name).cpu(1).queue(&name));
    }
    lab.cycle();
    assert!((1..QUEUES / 4).contains(&lab.evicted.len()), "{} evictions in one cycle", lab.evicted.len());
    for name in (QUEUES / 2..QUEUES).step_by(2).map(|index| format!("new-{index}")) {
        lab.delete(Kind::Pod, &name);
        lab.delete(Kind::Queue, &name);
    }
    lab.settle();
    assert_eq!((lab.bound("new"), lab.evicted.len()), (QUEUES * 3 / 4, QUEUES * 3 / 4));
}
