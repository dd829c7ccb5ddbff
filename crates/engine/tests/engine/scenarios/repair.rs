use basalt_api::Kind;
use basalt_testkit::*;
use serde_json::json;

use super::*;

const STRANDED: &str = "configurations: [{name: allocate, arguments: {strandedGangTimeout: 10m}}]";

/// A gang of two that has run, and whose lost member's replacement has no node.
fn stranded(configurations: &str, member: Manifest) -> Lab {
    let mut lab = with_nodes(Lab::new(&(policy(EVICT, &["proportion"]) + configurations)), 2);
    lab.job(group("gang", 2), 2, member.cpu(4));
    lab.advance(5);
    let lost = lab.node_of("gang-1").unwrap().to_owned();
    lab.patch(Kind::Node, &lost, json!({"spec": {"unschedulable": true}}));
    lab.delete(Kind::Pod, "gang-1");
    lab.add(pod("gang-2").group("gang").cpu(4));
    lab
}

#[test]
fn a_stranded_gang_is_released_after_its_timeout() {
    let mut lab = stranded(STRANDED, pod(""));
    lab.advance(599);
    assert_evicted(&lab, &[]);
    lab.advance(2);
    assert_evicted(&lab, &["gang-0"]);
}

#[test]
fn without_the_argument_a_gang_that_ran_is_kept_even_after_a_restart_or_a_refused_bind() {
    let mut lab = stranded("", pod(""));
    lab.advance(5);
    lab.restart();
    lab.advance(3600);
    lab.refused.insert("gang-2".into());
    lab.add(node("n2"));
    lab.advance(3600);
    assert_evicted(&lab, &[]);
}

#[test]
fn a_protected_gang_is_never_released() {
    let mut lab = stranded(STRANDED, pod("").annotation("volcano.sh/preemptable", "false"));
    lab.advance(3600);
    assert_evicted(&lab, &[]);
}

#[test]
fn a_gang_whose_member_the_kubelet_rejects_is_released() {
    let mut lab = cluster(EVICT, 2);
    lab.add(group("gang", 2));
    lab.add(pod("gang-0").group("gang").cpu(4).on("n0"));
    lab.add(pod("gang-1").group("gang").cpu(4).spec(json!({"nodeName": "n1"})));
    lab.advance(1);
    lab.patch(Kind::Pod, "gang-1", json!({"status": {"phase": "Failed", "reason": "OutOfcpu"}}));
    lab.advance(301);
    assert_evicted(&lab, &["gang-0"]);
}
