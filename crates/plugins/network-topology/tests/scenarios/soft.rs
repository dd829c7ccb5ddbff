//! Jobs that may spill over.

use basalt_testkit::{HOST, node, pod};
use serde_json::{Value, json};

use crate::{confined, gang, lab, lab_with, spread};

fn soft() -> Value {
    json!({"mode": "soft", "highestTierAllowed": 1})
}

#[test]
fn it_stays_in_one_rack_if_it_can() {
    let mut lab = lab_with(&[&[4, 3, 2]]);
    gang(&mut lab, "gang", 3, soft());
    assert_eq!(spread(&lab, "gang"), "r1:3");
}

#[test]
fn it_takes_the_largest_parts_and_the_tightest_for_the_rest_at_every_tier() {
    let mut lab = lab_with(&[&[1], &[3, 3], &[1, 2, 1], &[4, 4]]);
    gang(&mut lab, "gang", 11, soft());
    assert_eq!(spread(&lab, "gang"), "r3:1 r4:2 r6:4 r7:4");
}

#[test]
fn nodes_outside_the_tree_come_last() {
    let mut lab = lab_with(&[&[1, 2]]);
    (0..3).for_each(|index| lab.add(node(&format!("n{index}-outside"))));
    gang(&mut lab, "gang", 4, soft());
    assert_eq!(spread(&lab, "gang"), "outside:1 r0:1 r1:2");
}

#[test]
fn it_needs_no_tree_and_no_known_tier() {
    let mut lab = lab();
    lab.add(node("a"));
    gang(&mut lab, "gang", 2, json!({"mode": "soft", "highestTierName": "nonesuch"}));
    lab.add(node("b"));
    lab.settle();
    assert_eq!(lab.bound("gang"), 2);
}

#[test]
fn it_grows_nearest_first() {
    let mut lab = lab_with(&[&[4], &[2, 1]]);
    lab.add(confined("gang", 1, soft()));
    lab.add(pod("gang-0").cpu(4).group("gang").on("n0-r1"));
    for (index, expected) in (1..).zip(["r1:2", "r1:2 r2:1", "r0:1 r1:2 r2:1"]) {
        lab.add(pod(&format!("gang-{index}")).cpu(4).group("gang"));
        lab.settle();
        assert_eq!(spread(&lab, "gang"), expected);
    }
}

#[test]
fn pods_that_repel_each_other_still_fill_rack_after_rack() {
    let mut lab = lab_with(&[&[3, 3, 3, 3]]);
    let term = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "gang"}}});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    lab.job(confined("gang", 6, soft()), 6, pod("").label("app", "gang").spec(json!({"affinity": affinity})));
    lab.settle();
    assert_eq!(spread(&lab, "gang"), "r0:3 r1:3");
}
