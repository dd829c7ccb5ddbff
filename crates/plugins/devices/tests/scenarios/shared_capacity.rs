//! Devices of which several claims each consume a share.

use std::collections::BTreeSet;

use basalt_api::{Kind, Quantity};
use basalt_testkit::{EVICT, Lab, PLACE, node, queue};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixtures::*;

fn shared_node(lab: &mut Lab, name: &str, cards: usize, memory: &Value) {
    let mut slice = slice(name, &vec!["a"; cards]);
    for index in 0..cards {
        slice = with_device(slice, index, json!({"allowMultipleAllocations": true, "capacity": {"memory": memory}}));
    }
    lab.add(node(name).cpu(64));
    lab.add(slice);
}

fn forty() -> Value {
    json!({"value": "40Gi"})
}

fn gib(amount: u32) -> Value {
    with(any(1), "capacity", json!({"requests": {"memory": format!("{amount}Gi")}}))
}

fn results<'a>(lab: &'a Lab, claim: &str) -> impl Iterator<Item = &'a Value> {
    status(lab, claim)["allocation"]["devices"]["results"].as_array().into_iter().flatten()
}

fn consumed_gib(result: &Value) -> i128 {
    serde_json::from_value::<Quantity>(result["consumedCapacity"]["memory"].clone()).unwrap().whole() >> 30
}

#[test]
fn shares_add_up_to_the_capacity_across_a_restart() {
    let mut lab = shipped();
    shared_node(&mut lab, "n1", 1, &forty());
    for name in ["p0", "p1", "p2"] {
        submit(&mut lab, name, gib(16));
    }
    lab.restart();
    assert_waits(&mut lab, "p2", "too little of a shared device's capacity is free");
    let ids: BTreeSet<_> =
        ["p0", "p1"].iter().flat_map(|it| results(&lab, it)).map(|it| it["shareID"].as_str()).collect();
    assert_eq!(ids.iter().map(|id| id.map(str::len)).collect::<Vec<_>>(), [Some(36); 2]);
    assert_eq!(lab.engine.views().cards["n1"][0].used, 0.8);
    lab.delete(Kind::Pod, "p0");
    deallocate(&mut lab, "p0");
    assert_eq!(lab.node_of("p2"), Some("n1"));
}

#[test]
fn the_policy_of_the_device_rounds_a_request_up() {
    let range = json!({"default": "8Gi", "validRange": {"min": "4Gi", "step": "3Gi", "max": "13Gi"}});
    let values = json!({"default": "10Gi", "validValues": ["10Gi", "20Gi"]});
    let undeclared = with(any(1), "capacity", json!({"requests": {"cores": "1"}}));
    let cases = [
        (&Value::Null, any(1), Some(40)),
        (&Value::Null, gib(41), None),
        (&Value::Null, undeclared, None),
        (&range, any(1), Some(8)),
        (&range, gib(1), Some(4)),
        (&range, gib(8), Some(10)),
        (&range, gib(14), None),
        (&values, gib(11), Some(20)),
        (&values, gib(21), None),
    ];
    for (policy, request, expected) in cases {
        let mut lab = lab();
        shared_node(&mut lab, "n1", 1, &json!({"value": "40Gi", "requestPolicy": policy}));
        submit(&mut lab, "p", request.clone());
        assert_eq!(results(&lab, "p").next().map(consumed_gib), expected, "{request} under {policy}");
    }
}

#[test]
fn on_a_device_that_is_not_shared_a_request_only_selects() {
    let mut lab = lab();
    let sized = |size: &str| json!({"capacity": {"memory": {"value": size}}});
    lab.add(node("n1"));
    lab.add(with_device(with_device(slice("n1", &["a", "a"]), 0, sized("8Gi")), 1, sized("80Gi")));
    submit(&mut lab, "p", gib(16));
    submit(&mut lab, "q", gib(16));
    assert_eq!((devices(&lab, "p"), lab.bound("q")), (vec!["n1/gpu-1".into()], 0));
    assert!(results(&lab, "p").all(|result| result["shareID"].is_null()));
}

#[test]
fn two_requests_of_a_claim_share_a_device_while_it_holds_both() {
    for (size, second) in [(20, "n1/gpu-0"), (21, "n1/gpu-1")] {
        let mut lab = lab();
        shared_node(&mut lab, "n1", 2, &forty());
        lab.add(claim("p", &[gib(20), gib(size)]));
        lab.add(using("p", &["p"]));
        lab.settle();
        assert_eq!(devices(&lab, "p"), ["n1/gpu-0", second]);
    }
}

#[test]
fn the_fullest_device_that_holds_the_share_is_chosen() {
    let mut lab = shipped();
    shared_node(&mut lab, "n1", 2, &forty());
    for (name, size) in [("p0", 20), ("p1", 30), ("p2", 10), ("p3", 20)] {
        submit(&mut lab, name, gib(size));
    }
    assert_eq!((devices(&lab, "p2"), lab.bound("p")), (vec!["n1/gpu-1".into()], 4));
}

#[test]
fn eviction_frees_one_device_and_keeps_the_room() {
    let mut lab = lab_with(EVICT, &[]);
    shared_node(&mut lab, "n1", 2, &forty());
    for (name, size, priority) in [("a", 20, 1), ("b", 20, 1000), ("c", 20, 2), ("d", 10, 1), ("high", 30, 100)] {
        let pod = claiming(&mut lab, name, gib(size)).priority(priority);
        lab.add(pod);
        lab.settle();
    }
    assert_eq!(lab.evicted, ["c"]);
    submit(&mut lab, "sneak", gib(10));
    deallocate(&mut lab, "c");
    assert_eq!((devices(&lab, "high"), lab.bound("sneak")), (vec!["n1/gpu-1".into()], 0));
}

#[test]
fn a_queue_is_charged_the_capacity_and_the_part_of_the_device() {
    for capability in [json!({"memory.deviceclass/gpu": "45Gi"}), json!({"deviceclass/gpu": 1})] {
        let mut lab = lab_with(PLACE, &["capacity"]);
        shared_node(&mut lab, "n1", 4, &forty());
        lab.add(queue("q").spec(json!({"capability": capability})));
        for index in 0..6 {
            let pod = claiming(&mut lab, &format!("p{index}"), gib(10)).queue("q");
            lab.add(pod);
        }
        assert_waits(&mut lab, "p4", "deviceclass/gpu");
        assert_eq!(lab.bound("p"), 4, "{capability}");
    }
}

#[test]
fn no_device_is_ever_overfilled_and_no_share_that_fits_waits() {
    let mut allocated = 0;
    for seed in 0..12 {
        let (mut lab, mut rng) = (lab_with(EVICT, &[]), Rng::with_seed(seed));
        shared_node(&mut lab, "n1", 2, &forty());
        let mut sizes = Vec::new();
        for step in 0..30 {
            match rng.usize(..6) {
                0 => lab.restart(),
                1 | 2 if step > 0 => {
                    let name = format!("p{}", rng.usize(..=sizes.len()));
                    if lab.find(Kind::Pod, &name).is_some() {
                        lab.delete(Kind::Pod, &name);
                    }
                }
                _ => {
                    let size = rng.u32(1..=30);
                    let pod = claiming(&mut lab, &format!("p{}", sizes.len()), gib(size)).priority(rng.i32(1..4));
                    lab.add(pod);
                    sizes.push(i128::from(size));
                }
            }
            let names: Vec<String> = (0..sizes.len()).map(|index| format!("p{index}")).collect();
            let used = |lab: &Lab, device: &str| -> i128 {
                let all = names.iter().flat_map(|name| results(lab, name));
                all.filter(|result| result["device"] == device).map(consumed_gib).sum()
            };
            loop {
                lab.advance(2);
                assert!(used(&lab, "gpu-0").max(used(&lab, "gpu-1")) <= 40, "seed {seed}, step {step}");
                let is_left = |name: &&String| lab.find(Kind::Pod, name).is_none() && results(&lab, name).count() > 0;
                let Some(left) = names.iter().find(is_left) else { break };
                deallocate(&mut lab, left);
            }
            let free = 40 - used(&lab, "gpu-0").min(used(&lab, "gpu-1"));
            for (name, size) in names.iter().zip(&sizes).filter(|(name, _)| lab.find(Kind::Pod, name).is_some()) {
                assert!(lab.node_of(name).is_some() || *size > free, "seed {seed}, step {step}: {name} waits");
                allocated += results(&lab, name).count();
            }
        }
    }
    assert!(allocated > 500, "only {allocated} shares were seen");
}

#[test]
fn small_shares_fill_the_leftovers_of_large_ones_across_nodes() {
    let mut lab = shipped();
    for index in 0..8 {
        shared_node(&mut lab, &format!("n{index}"), 1, &forty());
    }
    // Small ones that shared a card would leave a large one without any.
    for (index, size) in [28, 12, 28, 12, 12, 12, 12, 12, 28, 28, 28, 28, 28, 12, 28, 12].into_iter().enumerate() {
        submit(&mut lab, &format!("p{index}"), gib(size));
    }
    assert_eq!(lab.bound("p"), 16);
}

#[test]
fn the_device_whose_victims_cost_least_is_cleared() {
    let mut lab = lab_with(EVICT, &[]);
    shared_node(&mut lab, "n1", 2, &forty());
    for (name, size) in [("large", 40), ("medium", 15), ("small", 10), ("high", 25)] {
        let pod = claiming(&mut lab, name, gib(size)).priority(if name == "high" { 100 } else { 1 });
        lab.add(pod);
        lab.advance(60);
    }
    assert_eq!(lab.evicted, ["small"]);
}
