//! ResourceClaims.

use basalt_e2e::Json;
use basalt_e2e::manifests::{device_class, device_slice};
use serde_json::json;

use super::case::Case;

pub(super) fn claims(case: &mut Case) {
    let (class, driver) = (case.fresh_name("class"), case.domain("gpu"));
    let count = case.random.usize(2..=4);
    let mut slice = device_slice(case.node.name(), &driver, count);
    for index in 0..count {
        let device = &mut slice.json["spec"]["devices"][index];
        device["capacity"] = json!({"memory": {"value": case.pick(&["16Gi", "40Gi", "80Gi"])}});
        device["attributes"] = json!({
            "model": {"string": case.pick(&["large", "large", "small"])},
            "numa": {"int": case.pick(&[0, 1])},
            "firmware": {"version": case.pick(&["1.9.0", "1.10.0", "2.0.0"])},
        });
    }
    case.others.extend([device_class(&class, &driver), slice]);

    if case.chance(40) {
        let device = format!("gpu-{}", case.random.usize(..count));
        case.hold_device(&class, json!({"device": device}));
    }

    let constrained = case.chance(30);
    let requests = case.several(1, 2, |case| {
        let name = case.fresh_name("request");
        if case.chance(75) {
            return json!({"name": name, "exactly": demand(case, &class, constrained)});
        }
        let alternatives = ["preferred", "fallback"].map(|name| {
            let mut alternative = demand(case, &class, constrained);
            alternative["name"] = name.into();
            alternative
        });
        json!({"name": name, "firstAvailable": alternatives})
    });
    let constraints = Vec::from_iter(constrained.then(|| json!({"matchAttribute": format!("{driver}/numa")})));
    case.claim_devices(&class, json!({"requests": requests, "constraints": constraints}));
}

fn demand(case: &mut Case, class: &str, constrained: bool) -> Json {
    let driver = case.domain("gpu");
    let selectors = case.several(0, 1, |case| {
        let expression = case.pick(&[
            format!("device.attributes['{driver}'].model == 'large'"),
            format!("device.attributes['{driver}'].numa in [1, 2]"),
            format!("device.attributes['{driver}'].firmware.isGreaterThan(semver('1.9.0'))"),
            format!("device.capacity['{driver}'].memory.compareTo(quantity('40Gi')) >= 0"),
        ]);
        json!({"cel": {"expression": expression}})
    });
    // When `All` breaks a constraint, kube-scheduler reports an error in place of a verdict.
    if !constrained && case.chance(20) {
        json!({"deviceClassName": class, "selectors": selectors, "allocationMode": "All"})
    } else {
        json!({"deviceClassName": class, "selectors": selectors, "count": case.pick(&[1, 1, 2])})
    }
}
