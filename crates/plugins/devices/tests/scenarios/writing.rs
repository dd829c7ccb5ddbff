//! Claims are written before pods bind, and released if the plan dies.

use basalt_api::{Decision, Kind, Operation, Outcome, Write, WriteError};
use basalt_testkit::{Lab, group};
use serde_json::json;

use crate::fixtures::*;

/// Runs cycles, and holds back the first write of a claim's status.
fn intercept_allocation(lab: &mut Lab) -> Write {
    let is_status = |decision: &Decision| {
        claim_write(decision).is_some_and(|write| matches!(write.operation, Operation::PatchStatus(_)))
    };
    for _ in 0..5 {
        let mut decisions = lab.engine.cycle(lab.now);
        let held = decisions.iter().position(is_status).map(|index| decisions.remove(index));
        lab.carry_out(&decisions);
        if let Some(Decision::Write(write)) = held {
            return *write;
        }
    }
    panic!("no allocation was written");
}

fn fail(lab: &mut Lab, write: &Write, status: Option<u16>) {
    let result = Err(WriteError { status, message: "no luck".into() });
    lab.engine.settle(Outcome::Written { ticket: write.ticket.unwrap(), result });
}

fn one_device_and_a_pod() -> Lab {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    let pod = claiming(&mut lab, "p", any(1));
    lab.add(pod);
    lab
}

#[test]
fn the_finalizer_and_the_allocation_land_before_the_bind() {
    let mut lab = one_device_and_a_pod();
    let write = intercept_allocation(&mut lab);
    assert_eq!(lab.get(Kind::ResourceClaim, "p")["metadata"]["finalizers"], json!([FINALIZER]));
    assert_waits(&mut lab, "p", "is being reserved");
    lab.carry_out(&[write.into()]);
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
    assert_eq!(*status(&lab, "p"), allocated(&lab, "n1", "gpu-0", &["p"])["status"]);
    lab.advance(600);
    assert_eq!(lab.decisions.iter().filter_map(claim_write).count(), 2);
}

#[test]
fn a_conflict_is_written_again_on_the_new_version() {
    let mut lab = one_device_and_a_pod();
    let write = intercept_allocation(&mut lab);
    fail(&mut lab, &write, Some(409));
    lab.patch(Kind::ResourceClaim, "p", json!({"metadata": {"labels": {"touched": "yes"}}}));
    lab.settle();
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn a_refused_write_frees_the_device_and_is_tried_again_later() {
    let mut lab = one_device_and_a_pod();
    lab.refused.insert("p".into());
    lab.settle();
    assert!(lab.why("p").contains("resourceclaim \"p\" cannot be written: refused by policy"), "{}", lab.why("p"));
    submit(&mut lab, "other", any(1));
    assert_eq!(lab.bound("other"), 1);
    lab.refused.clear();
    device_node(&mut lab, "n2", &["a"]);
    lab.advance(120);
    assert_eq!(lab.node_of("p"), Some("n2"));
}

#[test]
fn a_write_whose_answer_was_lost_keeps_its_device_until_it_is_settled() {
    let mut lab = one_device_and_a_pod();
    let write = intercept_allocation(&mut lab);
    fail(&mut lab, &write, None);
    lab.delete(Kind::Pod, "p");
    submit(&mut lab, "other", any(1));
    assert_eq!(lab.bound("other"), 0);
    lab.advance(5);
    assert_eq!((lab.bound("other"), devices(&lab, "p").len()), (1, 0));
}

#[test]
fn a_failed_bind_releases_the_claim() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    lab.add(claim("c", &[any(1)]));
    lab.add(using("p", &["c"]));
    lab.refused.insert("p".into());
    lab.settle();
    assert_eq!(lab.decisions.iter().filter_map(claim_write).count(), 3);
    assert_eq!((devices(&lab, "c").len(), consumers(&lab, "c").len()), (0, 0));
}

#[test]
fn a_gang_that_loses_a_member_releases_the_others_claims() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a", "a"]);
    lab.add(group("gang", 2));
    for name in ["gang-0", "gang-1"] {
        let member = claiming(&mut lab, name, any(1)).group("gang");
        lab.add(member);
    }
    let write = intercept_allocation(&mut lab);
    assert_eq!(devices(&lab, "gang-1").len(), 1);
    lab.delete(Kind::Pod, "gang-0");
    lab.carry_out(&[write.into()]);
    lab.settle();
    assert_eq!((lab.bound("gang"), devices(&lab, "gang-0").len(), devices(&lab, "gang-1").len()), (0, 0, 0));
}

#[test]
fn after_a_restart_a_pod_binds_with_the_devices_that_it_was_given() {
    let mut lab = one_device_and_a_pod();
    device_node(&mut lab, "n2", &["a", "a"]);
    lab.patch(Kind::ResourceClaim, "p", allocated(&lab, "n2", "gpu-1", &["p"]));
    lab.restart();
    lab.settle();
    assert_eq!((lab.node_of("p"), lab.decisions.iter().filter_map(claim_write).count()), (Some("n2"), 0));
}

#[test]
fn an_allocation_that_keeps_its_pod_from_running_is_released() {
    for reserved_for in [&["p"][..], &[]] {
        let mut lab = one_device_and_a_pod();
        device_node(&mut lab, "n2", &["a"]);
        lab.patch(Kind::Node, "n2", json!({"spec": {"unschedulable": true}}));
        lab.patch(Kind::ResourceClaim, "p", allocated(&lab, "n2", "gpu-0", reserved_for));
        lab.restart();
        lab.settle();
        assert_eq!((lab.node_of("p"), devices(&lab, "p")), (Some("n1"), vec!["n1/gpu-0".into()]));
    }
}

#[test]
fn an_allocation_made_by_hand_is_kept() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    lab.add(claim("c", &[any(1)]).with(json!({"status": allocated(&lab, "n1", "gpu-0", &[])["status"]})));
    lab.add(using("p", &["c"]));
    lab.refused.insert("p".into());
    lab.settle();
    assert_eq!(lab.decisions.iter().filter_map(claim_write).count(), 2);
    assert_eq!((devices(&lab, "c").len(), consumers(&lab, "c").len()), (1, 0));
}

#[test]
fn a_device_that_another_scheduler_takes_first_is_replaced() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a", "a"]);
    let pod = claiming(&mut lab, "p", any(1));
    lab.add(pod);
    lab.cycle();
    lab.add(claim("theirs", &[any(1)]).with(allocated(&lab, "n1", "gpu-0", &[])));
    lab.settle();
    assert_eq!(devices(&lab, "p"), ["n1/gpu-1"]);
}
