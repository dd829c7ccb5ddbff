//! Devices count in queue shares.

use basalt_api::Kind;
use basalt_testkit::{EVICT, Lab, PLACE, group, queue};
use serde_json::{Value, json};

use crate::fixtures::*;

fn capped(capability: u32) -> Lab {
    let mut lab = lab_with(PLACE, &["capacity"]);
    device_node(&mut lab, "n1", &["a"; 4]);
    lab.add(queue("q").spec(json!({"capability": {"deviceclass/gpu": capability}})));
    lab
}

fn submit_to(lab: &mut Lab, queue: &str, name: &str, request: Value) {
    let pod = claiming(lab, name, request).queue(queue);
    lab.add(pod);
}

#[test]
fn a_queue_stays_within_its_capability() {
    let mut lab = capped(2);
    (0..4).for_each(|index| submit_to(&mut lab, "q", &format!("p{index}"), any(1)));
    assert_waits(&mut lab, "p3", "deviceclass/gpu");
    assert_eq!(lab.bound("p"), 2);
    lab.restart();
    lab.settle();
    assert_eq!(lab.bound("p"), 2);
    lab.delete(Kind::Pod, "p0");
    lab.settle();
    assert_eq!(lab.bound("p"), 2);
}

#[test]
fn all_and_alternatives_cannot_get_round_a_capability() {
    let mut lab = capped(2);
    submit_to(&mut lab, "q", "every", all());
    submit_to(&mut lab, "q", "either", json!([of_model(1, "absent"), any(3)]));
    assert_waits(&mut lab, "every", "deviceclass/gpu");
    assert_waits(&mut lab, "either", "deviceclass/gpu");
}

#[test]
fn a_shared_claim_is_charged_once() {
    let mut lab = capped(2);
    lab.add(claim("shared", &[any(2)]));
    lab.job(group("gang", 3).queue("q"), 3, using("member", &["shared"]));
    lab.settle();
    assert_eq!(lab.bound("gang"), 3);
    lab.delete(Kind::Pod, "gang-0");
    submit_to(&mut lab, "q", "extra", any(1));
    assert_waits(&mut lab, "extra", "deviceclass/gpu");
}

#[test]
fn a_queue_reclaims_its_share_of_the_devices() {
    let mut lab = lab_with(EVICT, &["capacity"]);
    device_node(&mut lab, "n1", &["a"; 4]);
    for name in ["a", "b"] {
        lab.add(queue(name).spec(json!({"deserved": {"deviceclass/gpu": 2}})));
        (0..4).for_each(|index| submit_to(&mut lab, name, &format!("{name}{index}"), any(1)));
        lab.settle();
    }
    lab.evicted.clone().iter().for_each(|victim| deallocate(&mut lab, victim));
    assert_eq!((lab.bound("a"), lab.bound("b"), lab.evicted.len()), (2, 2, 2));
}
