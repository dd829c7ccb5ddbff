//! Switches that are marked unschedulable.

use basalt_api::{Event, Kind, ObjectRef};
use basalt_testkit::{Lab, node, pod};
use serde_json::{Value, json};

use crate::{assert_waits, gang, hypernode, lab_with, spread, within};

fn mark(lab: &mut Lab, switch: &str, field: &str, value: impl Into<Value>) {
    lab.patch(Kind::HyperNode, switch, json!({"metadata": {field: {"basalt.sh/unschedulable": value.into()}}}));
    lab.settle();
}

#[test]
fn new_pods_keep_off_all_below_it_and_running_pods_stay() {
    for field in ["annotations", "labels"] {
        let mut lab = lab_with(&[&[1, 1], &[1]]);
        lab.add(pod("running").on("n0-r0"));
        mark(&mut lab, "s0", field, "true");
        (0..2).for_each(|index| lab.add(pod(&format!("new-{index}")).cpu(4)));
        lab.settle();
        assert_eq!([spread(&lab, "running"), spread(&lab, "new")], ["r0:1", "r2:1"]);
        assert_waits(&lab, "new-1", &["2 node(s) were under the unschedulable HyperNode s0"]);
        mark(&mut lab, "s0", field, Value::Null);
        assert_eq!(spread(&lab, "new"), "r1:1 r2:1");
    }
}

#[test]
fn a_gang_passes_over_it() {
    let mut lab = lab_with(&[&[2, 3]]);
    mark(&mut lab, "r0", "annotations", "true");
    gang(&mut lab, "gang", 2, within(1));
    assert_eq!(spread(&lab, "gang"), "r1:2");
}

#[test]
fn it_covers_nodes_that_come_later_and_frees_them_when_it_is_deleted() {
    let mut lab = crate::lab();
    lab.add(hypernode("rack", 1, ["late"]));
    mark(&mut lab, "rack", "annotations", "true");
    lab.add(node("late"));
    lab.add(pod("new"));
    lab.settle();
    assert_eq!(lab.bound("new"), 0);
    lab.delete(Kind::HyperNode, "rack");
    lab.settle();
    assert_eq!(lab.bound("new"), 1);
}

#[test]
fn it_covers_a_member_that_has_another_parent() {
    let mut lab = lab_with(&[&[1]]);
    lab.add(hypernode("second", 2, ["r0"]));
    mark(&mut lab, "second", "annotations", "true");
    lab.add(pod("new"));
    lab.settle();
    assert_eq!(lab.bound("new"), 0);
}

#[test]
fn a_value_that_is_no_boolean_takes_it_offline_and_is_warned_of() {
    let mut lab = lab_with(&[&[1]]);
    mark(&mut lab, "r0", "annotations", "yes");
    lab.add(pod("new"));
    lab.settle();
    assert_eq!(lab.bound("new"), 0);
    assert!(lab.warnings("r0")[0].contains("counts as \"true\""));
}

#[test]
fn a_rack_stays_offline_when_its_last_node_returns_or_a_new_one_joins() {
    let racked = |name| node(name).label("volcano.sh/hypernodes", "rack_core");
    let mut lab = crate::lab();
    lab.add(racked("first"));
    lab.advance(2);
    mark(&mut lab, "rack", "annotations", "true");
    lab.add(pod("new"));
    lab.delete(Kind::Node, "first");
    lab.advance(30);
    for name in ["first", "second"] {
        lab.add(racked(name));
        lab.advance(30);
        assert_waits(&lab, "new", &["under the unschedulable HyperNode rack"]);
    }
    mark(&mut lab, "rack", "annotations", Value::Null);
    assert_eq!(lab.bound("new"), 1);
}

#[test]
fn a_rack_that_becomes_undecodable_stays_offline() {
    let mut lab = lab_with(&[&[1]]);
    mark(&mut lab, "r0", "annotations", "true");
    let object = ObjectRef::named(Kind::HyperNode, "", "r0");
    lab.engine.apply(Event::Undecodable { object, node: None, error: "garbled".into() });
    lab.add(pod("new"));
    lab.advance(2);
    assert_waits(&lab, "new", &["unschedulable HyperNode r0"]);
}

#[test]
fn nodes_that_name_switches_take_nothing_while_those_cannot_be_listed() {
    let mut lab = crate::lab();
    lab.settle();
    lab.engine.apply(Event::Unlistable { kind: Kind::HyperNode, error: "forbidden".into() });
    lab.refused.insert("rack".into());
    lab.add(node("racked").label("volcano.sh/hypernodes", "rack"));
    lab.add(pod("new"));
    lab.advance(5);
    assert_waits(&lab, "new", &["HyperNodes that basalt may not list"]);
    lab.engine.apply(Event::Listed(Kind::HyperNode));
    lab.advance(2);
    assert_eq!(lab.bound("new"), 1);
}
