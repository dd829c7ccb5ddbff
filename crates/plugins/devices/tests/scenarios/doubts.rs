//! Taint rules, unreadable objects, and what changes between a plan and its bind.

use basalt_api::{Event, Kind, ObjectRef};
use basalt_devices::DEVICE_TAINT_RULE;
use basalt_testkit::{Lab, Manifest, object, pod};
use serde_json::{Value, json};

use crate::fixtures::*;

fn rule(selector: Value, effect: &str) -> Manifest {
    object(DEVICE_TAINT_RULE, "rule")
        .spec(json!({"deviceSelector": selector, "taint": {"key": "sick", "effect": effect}}))
}

#[test]
fn a_rule_taints_the_devices_that_it_selects() {
    let of_model_a = cel(&format!("device.attributes['{DRIVER}'].model == 'a'"));
    let cases = [
        (json!({"driver": DRIVER, "pool": "n1", "device": "gpu-0"}), "NoSchedule", Some("n1/gpu-1")),
        (json!({"deviceClassName": "gpu", "selectors": of_model_a}), "NoExecute", Some("n1/gpu-1")),
        (json!({"pool": "n2"}), "NoSchedule", Some("n1/gpu-0")),
        (json!({"driver": "other"}), "NoSchedule", Some("n1/gpu-0")),
        (json!({}), "None", Some("n1/gpu-0")),
        (json!({}), "NoSchedule", None),
        (json!({"selectors": cel("device.driver ==")}), "NoSchedule", None),
    ];
    for (selector, effect, expected) in cases {
        let mut lab = lab();
        device_node(&mut lab, "n1", &["a", "b"]);
        lab.add(rule(selector.clone(), effect));
        submit(&mut lab, "p", any(1));
        assert_eq!(devices(&lab, "p").first().map(String::as_str), expected, "{selector}");
        submit(&mut lab, "tolerant", with(any(1), "tolerations", json!([{"key": "sick", "operator": "Exists"}])));
        lab.delete(DEVICE_TAINT_RULE, "rule");
        lab.settle();
        assert_eq!((lab.bound("tolerant"), lab.bound("p")), (1, 1), "{selector}");
    }
}

#[test]
fn no_device_is_given_out_while_the_rules_cannot_be_read() {
    let (object, error) = (ObjectRef::named(DEVICE_TAINT_RULE, "", "rule"), "forbidden".to_owned());
    let cases = [
        (Event::Unlistable { kind: DEVICE_TAINT_RULE, error: error.clone() }, Event::Listed(DEVICE_TAINT_RULE)),
        (Event::Undecodable { object: object.clone(), node: None, error }, Event::Deleted(object)),
    ];
    for (doubt, cure) in cases {
        let mut lab = lab();
        device_node(&mut lab, "n1", &["a"]);
        lab.engine.apply(doubt);
        submit(&mut lab, "p", any(1));
        assert_waits(&mut lab, "p", "devicetaintrule");
        lab.engine.apply(cure);
        lab.settle();
        assert_eq!(lab.bound("p"), 1);
    }
}

#[test]
fn an_unreadable_claim_keeps_the_devices_of_its_node_only() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    submit(&mut lab, "holder", any(1));
    let object = ObjectRef::named(Kind::ResourceClaim, "default", "holder");
    lab.engine.apply(Event::Undecodable { object, node: None, error: "garbled".into() });
    submit(&mut lab, "p", any(1));
    assert_eq!(lab.bound("p"), 0);
    device_node(&mut lab, "n2", &["a"]);
    lab.settle();
    assert_eq!(lab.node_of("p"), Some("n2"));
}

/// Runs cycles until the claim `p` has had that many writes: first its finalizer, then its allocation.
fn after_writes(count: usize) -> Lab {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a", "a"]);
    let pod = claiming(&mut lab, "p", any(1)).cpu(16);
    lab.add(pod);
    while lab.decisions.iter().filter_map(claim_write).count() < count {
        lab.cycle();
    }
    assert_eq!(lab.bound("p"), 0);
    lab
}

#[test]
fn a_device_that_goes_bad_before_the_bind_is_replaced() {
    let faults: [fn(&mut Lab); 2] = [
        |lab| lab.add(rule(json!({"device": "gpu-0"}), "NoExecute")),
        |lab| lab.add(with_device(slice("n1", &["a"]), 0, json!({"name": "gpu-1"}))),
    ];
    for (index, fault) in faults.into_iter().enumerate() {
        for writes in [1, 2] {
            let mut lab = after_writes(writes);
            fault(&mut lab);
            lab.advance(10);
            assert_eq!((devices(&lab, "p"), lab.bound("p")), (vec!["n1/gpu-1".into()], 1), "{index}, {writes}");
        }
    }
}

#[test]
fn a_restart_keeps_the_node_of_a_reserved_claim() {
    let mut lab = after_writes(2);
    lab.add(pod("ahead").cpu(16).priority(100));
    lab.restart();
    lab.settle();
    assert_eq!((lab.node_of("p"), lab.node_of("ahead")), (Some("n1"), None));
}
