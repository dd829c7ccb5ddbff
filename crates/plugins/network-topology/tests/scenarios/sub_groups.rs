//! Sub-gangs with limits of their own.

use basalt_api::Kind;
use basalt_testkit::{Lab, Manifest, pod};
use serde_json::{Value, json};

use crate::{confined, lab_with, spread, within};

fn member(stage: &str, index: usize) -> Manifest {
    pod(&format!("{stage}-{index}")).cpu(4).group("model").label("stage", stage)
}

/// Stages `a` and `b`, of two pods each.
fn submit(lab: &mut Lab, whole: Value, each: Value) {
    let policy = json!({"name": "stage", "subGroupSize": 2, "minSubGroups": 2, "matchLabelKeys": ["stage"], "networkTopology": each});
    lab.add(confined("model", 4, whole).spec(json!({"subGroupPolicy": [policy]})));
    (0..2).for_each(|index| ["a", "b"].iter().for_each(|stage| lab.add(member(stage, index))));
    lab.settle();
}

fn stages(lab: &Lab) -> [String; 2] {
    let mut stages = [spread(lab, "a-"), spread(lab, "b-")];
    stages.sort();
    stages
}

#[test]
fn each_stays_in_a_rack_although_the_job_has_no_limit() {
    let mut lab = lab_with(&[&[3, 1], &[2]]);
    submit(&mut lab, Value::Null, json!({"highestTierName": "rack"}));
    assert_eq!(stages(&lab), ["r0:2", "r2:2"]);
}

#[test]
fn they_stay_inside_a_domain_that_suits_them_all() {
    let mut lab = lab_with(&[&[3, 1], &[2, 3]]);
    submit(&mut lab, within(2), within(1));
    assert_eq!(stages(&lab), ["r2:2", "r3:2"]);
}

#[test]
fn none_starts_if_one_has_no_rack_inside_the_jobs_limit() {
    let mut lab = lab_with(&[&[3, 1], &[2, 1, 1]]);
    submit(&mut lab, within(2), within(1));
    assert_eq!(lab.bound(""), 0);
}

#[test]
fn a_looser_limit_of_their_own_does_not_loosen_the_jobs() {
    for each in [within(3), json!({"mode": "soft"})] {
        let mut lab = lab_with(&[&[3, 1], &[2, 1]]);
        submit(&mut lab, within(2), each);
        assert_eq!(stages(&lab), ["r0:1 r1:1", "r0:2"]);
    }
}

#[test]
fn a_replacement_joins_its_own_sub_group_after_a_restart() {
    let mut lab = lab_with(&[&[3, 3]]);
    submit(&mut lab, within(2), within(1));
    let before = [spread(&lab, "a-"), spread(&lab, "b-")];
    for stage in ["a", "b"] {
        lab.delete(Kind::Pod, &format!("{stage}-0"));
        lab.restart();
        lab.add(member(stage, 2));
        lab.settle();
    }
    assert_eq!([spread(&lab, "a-"), spread(&lab, "b-")], before);
    assert_eq!(stages(&lab), ["r0:2", "r1:2"]);
}
