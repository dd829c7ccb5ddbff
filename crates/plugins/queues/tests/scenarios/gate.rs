use basalt_api::{Kind, Settings};
use basalt_testkit::{EVICT, Lab, Manifest, group, node, pod, policy};
use serde_json::json;

use crate::{NESTED, SHARING, below, bound, capped, cluster, deserving, run};

const GATE: &str = "scheduling.volcano.sh/queue-allocation-gate";

fn with_gates(plugin: &str, cpus: u32) -> Lab {
    let settings = Settings { feature_gates: vec!["SchedulingGatesQueueAdmission".into()], ..Settings::default() };
    let mut lab = Lab::with_settings(&policy(EVICT, &[plugin]), settings);
    lab.add(node("n1").cpu(cpus));
    lab
}

fn gated(name: &str) -> Manifest {
    pod(name).annotation(GATE, "true").spec(json!({"schedulingGates": [{"name": GATE}]}))
}

fn still_gated(lab: &mut Lab) -> Vec<&str> {
    lab.advance(5);
    lab.all(Kind::Pod).filter(|(_, pod)| pod["spec"]["schedulingGates"].is_array()).map(|(name, _)| name).collect()
}

#[test]
fn gates_open_as_far_as_the_queue_has_room_even_if_the_nodes_have_none() {
    for plugin in SHARING {
        let mut lab = with_gates(plugin, 1);
        lab.add(capped("q", 2));
        for name in ["a", "b", "c"] {
            lab.add(gated(name).queue("q"));
        }
        assert_eq!(still_gated(&mut lab), ["c"], "{plugin}");
        assert_eq!(lab.reason("b"), "Unschedulable");
        lab.restart();
        assert_eq!(still_gated(&mut lab), ["c"], "{plugin}");
        lab.finish("a");
        assert_eq!(still_gated(&mut lab), [""; 0], "{plugin}");
    }
}

#[test]
fn a_gang_passes_whole() {
    let mut lab = with_gates("proportion", 16);
    lab.add(capped("q", 4));
    lab.job(group("partial", 3).queue("q"), 1, gated(""));
    for name in ["a", "b"] {
        lab.job(group(name, 3).queue("q"), 3, gated(""));
    }
    assert_eq!(still_gated(&mut lab), ["b-0", "b-1", "b-2", "partial-0"]);
    assert_eq!(lab.bound("a"), 3);
}

#[test]
fn a_pod_that_cannot_run_gives_its_room_up() {
    let mut lab = with_gates("proportion", 4);
    lab.add(capped("q", 1));
    lab.add(gated("picky").queue("q").spec(json!({"nodeSelector": {"no": "such"}})));
    lab.add(gated("plain").queue("q"));
    assert_eq!(bound(&mut lab, ["plain"]), [1]);
}

#[test]
fn a_gate_opens_for_a_job_that_can_preempt_or_reclaim() {
    let mut lab = with_gates(NESTED, 16);
    lab.add(capped("team", 4));
    for name in ["a", "b"] {
        lab.add(deserving(name, 2).spec(below("team")));
    }
    run(&mut lab, "a", 4);
    lab.add(gated("equal").queue("a"));
    lab.add(gated("urgent").queue("a").priority(100));
    lab.add(gated("owed").queue("b"));
    assert_eq!(still_gated(&mut lab), ["equal"]);
    assert_eq!(bound(&mut lab, ["a", "urgent", "owed"]), [2, 1, 1]);
}

#[test]
fn other_gates_stay_and_so_does_ours_without_the_annotation_or_the_feature() {
    let mut lab = with_gates("proportion", 4);
    lab.add(gated("both").spec(json!({"schedulingGates": [{"name": GATE}, {"name": "example.com/wait"}]})));
    lab.add(gated("unasked").annotation(GATE, "false"));
    assert_eq!(still_gated(&mut lab), ["both", "unasked"]);
    let mut lab = cluster(EVICT, &["proportion"], 4);
    lab.add(gated("p"));
    assert_eq!(still_gated(&mut lab), ["p"]);
}
