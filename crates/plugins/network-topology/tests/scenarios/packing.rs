//! Pods without a topology fill used domains first.

use basalt_api::Kind;
use basalt_testkit::{HOST, Lab, PLACE, node, pod, policy};
use serde_json::json;

use crate::{fabric, gang, lab_with, spread, within};

/// With `nodeorder` spreading, and no `binpack` against it.
fn spreading(plugin: &str) -> Lab {
    let plugins = format!("[{{name: gang}}, {{name: predicates}}, {{name: nodeorder}}, {plugin}]");
    Lab::new(&format!("actions: \"{PLACE}\"\ntiers: [{{plugins: {plugins}}}]"))
}

fn submit(lab: &mut Lab, count: usize, cpu: u32) {
    (0..count).for_each(|index| lab.add(pod(&format!("plain-{index}")).cpu(cpu)));
    lab.settle();
}

#[test]
fn a_used_rack_beats_spreading_even_on_its_last_free_cpu() {
    let mut lab = spreading("{name: network-topology}");
    fabric(&mut lab, &[&[1, 1, 1]]);
    lab.add(pod("old").cpu(3).resource("memory", "250Gi").on("n0-r1"));
    submit(&mut lab, 1, 1);
    assert_eq!(spread(&lab, "plain"), "r1:1");
}

#[test]
fn pods_of_one_cycle_fill_a_rack_and_then_its_spine() {
    let mut lab = spreading("{name: network-topology}");
    fabric(&mut lab, &[&[2, 2], &[2, 2]]);
    lab.add(pod("old").on("n0-r3"));
    submit(&mut lab, 10, 1);
    assert_eq!(spread(&lab, "plain"), "r2:3 r3:7");
}

#[test]
fn the_score_can_be_switched_off() {
    for arguments in ["weight: 0", "hypernode.binpack.normal-pod.enable: false"] {
        let mut lab = spreading(&format!("{{name: network-topology-aware, arguments: {{{arguments}}}}}"));
        fabric(&mut lab, &[&[1, 1]]);
        submit(&mut lab, 2, 1);
        assert_eq!(spread(&lab, "plain"), "r0:1 r1:1");
    }
}

#[test]
fn the_listed_resources_say_which_rack_is_fuller() {
    let gpus = "hypernode.binpack.resources: nvidia.com/gpu, hypernode.binpack.resources.nvidia.com/gpu: 10";
    for (arguments, expected) in [("", "r0:1"), (gpus, "r1:1")] {
        let mut lab = Lab::new(&policy(PLACE, &[&format!("{{name: network-topology, arguments: {{{arguments}}}}}")]));
        fabric(&mut lab, &[&[2, 2]]);
        for name in ["n0-r0", "n0-r1"] {
            lab.patch(Kind::Node, name, json!({"status": {"allocatable": {"nvidia.com/gpu": "8"}}}));
        }
        lab.add(pod("memory").cpu(4).resource("memory", "256Gi").on("n0-r0"));
        lab.add(pod("gpus").cpu(4).gpu(8).on("n0-r1"));
        submit(&mut lab, 1, 1);
        assert_eq!(spread(&lab, "plain"), expected);
    }
}

#[test]
fn daemons_do_not_make_a_rack_used() {
    let mut lab = spreading("{name: network-topology}");
    fabric(&mut lab, &[&[4, 4]]);
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "agent", "controller": true});
    lab.add(pod("agent").cpu("10m").on("n0-r0").with(json!({"metadata": {"ownerReferences": [owner]}})));
    lab.add(pod("old").on("n0-r1"));
    submit(&mut lab, 4, 1);
    assert_eq!(spread(&lab, "plain"), "r1:4");
}

#[test]
fn a_pods_own_preference_wins() {
    let mut lab = spreading("{name: network-topology}");
    fabric(&mut lab, &[&[4], &[1]]);
    (0..3).for_each(|index| lab.add(pod(&format!("old-{index}")).cpu(4).on(&format!("n{index}-r0"))));
    let preference = json!({"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n0-r1"]}]});
    let rule = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": preference}]});
    lab.add(pod("picky").spec(json!({"affinity": {"nodeAffinity": rule}})));
    lab.settle();
    assert_eq!(spread(&lab, "picky"), "r1:1");
}

#[test]
fn a_node_outside_the_tree_is_taken_before_a_whole_rack() {
    let mut lab = lab_with(&[&[1, 1]]);
    lab.add(node("z-outside"));
    submit(&mut lab, 1, 1);
    assert_eq!(spread(&lab, "plain"), "outside:1");
}

#[test]
fn a_rack_that_empties_stops_drawing_pods_whatever_its_size() {
    for size in [2, 70] {
        let mut lab = spreading("{name: network-topology}");
        fabric(&mut lab, &[&[size, 2]]);
        gang(&mut lab, "gang", size, within(1));
        lab.add(pod("old").on("n0-r1"));
        (0..size).for_each(|index| lab.finish(&format!("gang-{index}")));
        lab.advance(2);
        submit(&mut lab, 3, 1);
        assert_eq!(spread(&lab, "plain"), "r1:3");
    }
}

/// Three racks with an agent on each node, and one larger pod in `r1`.
fn with_agents(mut lab: Lab, racks: &[usize]) -> Lab {
    fabric(&mut lab, &[racks]);
    for (rack, size) in racks.iter().enumerate() {
        for index in 0..*size {
            lab.add(pod(&format!("agent-{index}-{rack}")).cpu("100m").on(&format!("n{index}-r{rack}")));
        }
    }
    lab.add(pod("old").on("n0-r1"));
    lab
}

#[test]
fn an_agent_on_every_node_makes_no_rack_used() {
    let mut lab = with_agents(spreading("{name: network-topology}"), &[2, 2, 2]);
    submit(&mut lab, 3, 1);
    assert_eq!(spread(&lab, "plain"), "r1:3");
}

#[test]
fn a_gang_takes_a_used_rack_before_an_empty_one_even_if_that_is_tighter() {
    for racks in [[2, 2, 2], [2, 4, 2]] {
        let mut lab = with_agents(crate::lab(), &racks);
        lab.job(crate::confined("gang", 2, within(1)), 2, pod("").cpu(2));
        lab.settle();
        assert_eq!(spread(&lab, "gang"), "r1:2");
    }
}
