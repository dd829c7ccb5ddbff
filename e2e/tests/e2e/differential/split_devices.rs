//! Consumable capacity and partitionable devices.

use basalt_e2e::manifests::{device_class, device_slice};
use basalt_e2e::{Json, Manifest};
use serde_json::json;

use super::case::Case;

/// Adds a class for the driver, and returns its name.
fn add_class(case: &mut Case, driver: &str) -> String {
    let class = case.fresh_name("class");
    case.others.push(device_class(&class, driver));
    class
}

fn new_slice(case: &mut Case, driver: &str, devices: usize) -> Manifest {
    let mut slice = device_slice(case.node.name(), driver, devices);
    slice.json["metadata"]["name"] = case.fresh_name("slice").into();
    slice
}

/// It keeps clear of two faults of Kubernetes 1.34.3 that were mended later. That version holds every device of a slice
/// to the capacity of the first, so each has its own slice. And it serves a count of two with one device twice.
pub(super) fn shares(case: &mut Case) {
    let (driver, count) = (case.domain("shared"), case.random.usize(1..=2));
    let class = add_class(case, &driver);
    for index in 0..count {
        let mut device = json!({"name": format!("gpu-{index}"), "capacity": {"memory": {"value": "40Gi"}}});
        if case.chance(85) {
            device["allowMultipleAllocations"] = true.into();
            device["capacity"]["memory"]["requestPolicy"] = case.pick(&[
                Json::Null,
                json!({"default": "8Gi", "validRange": {"min": "4Gi", "step": "4Gi", "max": "24Gi"}}),
                json!({"default": "10Gi", "validValues": ["10Gi", "20Gi"]}),
            ]);
            for share in 0..case.random.usize(..=2) {
                let consumed = json!({"memory": case.pick(&["8Gi", "12Gi", "20Gi"])});
                let (name, id) = (&device["name"], format!("00000000-0000-4000-8000-00000000000{share}"));
                let result = json!({"driver": driver, "device": name, "shareID": id, "consumedCapacity": consumed});
                case.hold_device(&class, result);
            }
        }
        let slice = new_slice(case, &driver, 0);
        case.others.push(slice.spec(json!({"devices": [device], "pool": {"resourceSliceCount": count}})));
    }
    let requests = case.several(1, 3, |case| {
        let mut request = json!({"deviceClassName": class});
        if case.chance(85) {
            let name = if case.chance(95) { "memory" } else { "cores" };
            request["capacity"] =
                json!({"requests": {name: case.pick(&["1Gi", "5Gi", "10Gi", "17Gi", "21Gi", "30Gi"])}});
        }
        json!({"name": case.fresh_name("request"), "exactly": request})
    });
    case.claim_devices(&class, json!({"requests": requests}));
}

/// A card of four slots as one whole, two halves and four quarters.
pub(super) fn partitions(case: &mut Case) {
    const PLACES: [(usize, usize); 7] = [(0, 4), (0, 2), (2, 2), (0, 1), (1, 1), (2, 1), (3, 1)];
    let slots = |(first, size)| (first..first + size).map(|it| (format!("slot-{it}"), json!({"value": "1"}))).collect();
    let driver = case.domain("split");
    let (class, mut slice) = (add_class(case, &driver), new_slice(case, &driver, PLACES.len()));
    let mut counters: Json = slots((0, 4));
    counters["power"] = json!({"value": case.pick(&["3", "4", "4"])});
    slice.json["spec"]["sharedCounters"] = json!([{"name": "card", "counters": counters}]);
    for (index, (first, size)) in PLACES.into_iter().enumerate() {
        let mut counters: Json = slots((first, size));
        counters["power"] = json!({"value": size.to_string()});
        let device = &mut slice.json["spec"]["devices"][index];
        device["attributes"] = json!({"size": {"int": size}});
        device["consumesCounters"] = json!([{"counterSet": "card", "counters": counters}]);
    }
    case.others.push(slice);
    for held in case.pick(&[&[][..], &[], &[1], &[3], &[4, 5], &[2, 3]]) {
        case.hold_device(&class, json!({"driver": driver, "device": format!("gpu-{held}")}));
    }
    let requests = case.several(1, 2, |case| {
        let expression = format!("device.attributes['{driver}'].size {}", case.pick(&["== 1", "== 1", "== 2", ">= 2"]));
        let selectors = json!([{"cel": {"expression": expression}}]);
        let request = json!({"deviceClassName": class, "selectors": selectors, "count": case.pick(&[1, 1, 1, 2])});
        json!({"name": case.fresh_name("request"), "exactly": request})
    });
    case.claim_devices(&class, json!({"requests": requests}));
}
