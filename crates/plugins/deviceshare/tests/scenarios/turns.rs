use basalt_testkit::group;

use crate::*;

const TURN: &str = "volcano.sh/vgpu-time";

fn turn(lab: &Lab, pod: &str) -> u64 {
    annotation(lab, pod, TURN).parse().unwrap()
}

#[test]
fn a_gang_meets_each_nodes_device_plugin_one_pod_at_a_time() {
    let mut lab = cluster("", [card_node("n", 2), card_node("m", 2)]);
    lab.job(group("g", 8), 8, fraction("", 8000));
    for round in 1..=4 {
        lab.settle();
        assert_eq!(lab.bound("g"), 2 * round);
        for pod in unserved(&lab) {
            assert_eq!(annotation(&lab, &pod, "volcano.sh/vgpu-node"), lab.node_of(&pod).unwrap());
            serve(&mut lab, &pod);
        }
    }
}

#[test]
fn a_restart_keeps_the_turn() {
    let mut lab = cluster("", [card_node("n", 1), fraction("a", 1000), fraction("b", 1000)]);
    lab.settle();
    lab.restart();
    lab.advance(10);
    assert_eq!(unserved(&lab), ["a"]);
    assert_why(&lab, "b", "device plugin to serve pod default/a");
}

#[test]
fn a_pod_that_is_never_served_holds_up_its_node_for_a_while_and_takes_nobodys_call() {
    let mut lab = cluster("", [card_node("n", 1), fraction("stuck", 1000), fraction("next", 1000), pod("plain")]);
    lab.advance(29);
    assert_eq!((lab.bound("next"), lab.bound("plain")), (0, 1));
    lab.advance(2);
    assert!(turn(&lab, "next") < turn(&lab, "stuck"));
}

#[test]
fn a_pod_that_the_kubelet_rejects_takes_nobodys_call() {
    for restarts in [false, true] {
        let mut lab = cluster("", [card_node("n", 1), fraction("rejected", 1000), fraction("next", 1000)]);
        lab.advance(5);
        lab.patch(Kind::Pod, "rejected", json!({"status": {"phase": "Failed"}}));
        if restarts {
            lab.restart();
        }
        lab.settle();
        assert!(turn(&lab, "next") < turn(&lab, "rejected"));
    }
}

#[test]
fn a_pod_that_asks_only_for_memory_has_a_card_and_stays_out_of_the_line() {
    let mut lab = cluster(BINPACK, [card_node("n", 2), pod("bare").resource(MEMORY, 10_000), fraction("next", 10_000)]);
    lab.settle();
    assert_eq!([RECORD, TURN].map(|key| annotation(&lab, "bare", key)), ["n-0,NVIDIA,10000,0:", ""]);
    assert_eq!(annotation(&lab, "next", RECORD), "n-1,NVIDIA,10000,0:");
}

#[test]
fn annotations_copied_from_another_pod_count_for_nothing() {
    let copy = fraction("copy", 16_000).annotation(RECORD, "n-0,NVIDIA,1,0:").annotation(PHASE, "success");
    let mut lab = cluster(BINPACK, [card_node("n", 2), standing("old", 1000, "n-0"), copy, fraction("next", 1000)]);
    lab.settle();
    assert_eq!(annotation(&lab, "copy", RECORD), "n-1,NVIDIA,16000,0:");
    assert_eq!(lab.bound("next"), 0);
}

#[test]
fn a_card_that_falls_sick_while_its_pod_waits_is_not_used() {
    let mut lab = cluster("", [card_node("n", 2), fraction("a", 1000), fraction("b", 1000)]);
    lab.settle();
    let register = "n-0,10,16000,A10,true,hami-core:n-1,10,16000,A10,false,hami-core:";
    lab.patch(Kind::Node, "n", json!({"metadata": {"annotations": {REGISTER: register}}}));
    run(&mut lab);
    lab.advance(20);
    assert_eq!(annotation(&lab, "b", RECORD), "n-0,NVIDIA,1000,0:");
}

#[test]
fn a_refused_bind_frees_the_card_and_the_turn() {
    let mut lab = cluster("", [card_node("n", 1), fraction("refused", 16_000), fraction("next", 16_000)]);
    lab.refused.insert("refused".into());
    lab.settle();
    assert_eq!(lab.bound("next"), 1);
}
