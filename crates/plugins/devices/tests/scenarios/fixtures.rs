//! Short ways to write device objects, and to read allocations.

use basalt_api::{Decision, Kind, Write};
use basalt_testkit::{Lab, Manifest, PLACE, node, object, pod, policy};
use serde_json::{Value, json};

pub(crate) const DRIVER: &str = "gpu.example.com";
pub(crate) const FINALIZER: &str = "resource.kubernetes.io/delete-protection";

/// With the class `gpu`.
pub(crate) fn lab_with(actions: &str, extras: &[&str]) -> Lab {
    let mut lab = Lab::new(&policy(actions, extras));
    lab.add(class("gpu", &format!("device.driver == '{DRIVER}'")));
    lab
}

pub(crate) fn lab() -> Lab {
    lab_with(PLACE, &[])
}

pub(crate) fn cel(expression: &str) -> Value {
    json!([{"cel": {"expression": expression}}])
}

pub(crate) fn class(name: &str, expression: &str) -> Manifest {
    object(Kind::DeviceClass, name).spec(json!({"selectors": cel(expression)}))
}

/// A pool of one slice on the node of that name, with devices `gpu-0`, `gpu-1` and so on.
pub(crate) fn slice(name: &str, models: &[&str]) -> Manifest {
    let device = |(index, model)| json!({"name": format!("gpu-{index}"), "attributes": {"model": {"string": model}}});
    let devices: Vec<Value> = models.iter().enumerate().map(device).collect();
    let pool = json!({"name": name, "generation": 1, "resourceSliceCount": 1});
    object(Kind::ResourceSlice, name)
        .spec(json!({"driver": DRIVER, "nodeName": name, "pool": pool, "devices": devices}))
}

/// Merges the patch into one device of the slice.
pub(crate) fn with_device(mut slice: Manifest, index: usize, patch: Value) -> Manifest {
    let device = slice.value["spec"]["devices"][index].as_object_mut().unwrap();
    device.extend(patch.as_object().unwrap().clone());
    slice
}

pub(crate) fn device_node(lab: &mut Lab, name: &str, models: &[&str]) {
    lab.add(node(name).cpu(16));
    lab.add(slice(name, models));
}

pub(crate) fn any(count: usize) -> Value {
    json!({"deviceClassName": "gpu", "count": count})
}

pub(crate) fn all() -> Value {
    json!({"deviceClassName": "gpu", "allocationMode": "All"})
}

pub(crate) fn of_model(count: usize, model: &str) -> Value {
    with(any(count), "selectors", cel(&format!("device.attributes['{DRIVER}'].model == '{model}'")))
}

pub(crate) fn with(mut request: Value, field: &str, value: impl Into<Value>) -> Value {
    request[field] = value.into();
    request
}

/// With requests `r0`, `r1` and so on. A list stands for `firstAvailable`, with alternatives `a0`, `a1` and so on.
pub(crate) fn claim(name: &str, requests: &[Value]) -> Manifest {
    let request = |(index, request): (usize, &Value)| match request.as_array() {
        Some(choices) => {
            let named = choices.iter().enumerate().map(|(at, choice)| with(choice.clone(), "name", format!("a{at}")));
            json!({"name": format!("r{index}"), "firstAvailable": named.collect::<Value>()})
        }
        None => json!({"name": format!("r{index}"), "exactly": request}),
    };
    let requests: Value = requests.iter().enumerate().map(request).collect();
    object(Kind::ResourceClaim, name).spec(json!({"devices": {"requests": requests}}))
}

pub(crate) fn using(name: &str, claims: &[&str]) -> Manifest {
    let entries: Value = claims.iter().map(|claim| json!({"name": claim, "resourceClaimName": claim})).collect();
    pod(name).spec(json!({"resourceClaims": entries}))
}

/// Adds a claim, and returns a pod of the same name that uses it.
pub(crate) fn claiming(lab: &mut Lab, name: &str, request: Value) -> Manifest {
    lab.add(claim(name, &[request]));
    using(name, &[name])
}

/// Adds a claim and its pod, and settles.
pub(crate) fn submit(lab: &mut Lab, name: &str, request: Value) {
    let pod = claiming(lab, name, request);
    lab.add(pod);
    lab.settle();
}

pub(crate) fn status<'a>(lab: &'a Lab, claim: &str) -> &'a Value {
    &lab.get(Kind::ResourceClaim, claim)["status"]
}

/// As `pool/device`.
pub(crate) fn devices_in(claim: &Value) -> Vec<String> {
    let results = claim["status"]["allocation"]["devices"]["results"].as_array().into_iter().flatten();
    results
        .map(|result| format!("{}/{}", result["pool"].as_str().unwrap(), result["device"].as_str().unwrap()))
        .collect()
}

pub(crate) fn devices(lab: &Lab, claim: &str) -> Vec<String> {
    devices_in(lab.get(Kind::ResourceClaim, claim))
}

pub(crate) fn consumers(lab: &Lab, claim: &str) -> Vec<String> {
    let consumers = status(lab, claim)["reservedFor"].as_array().into_iter().flatten();
    consumers.map(|consumer| consumer["name"].as_str().unwrap().to_owned()).collect()
}

/// A status that holds one device of the node's pool for these pods.
pub(crate) fn allocated(lab: &Lab, node: &str, device: &str, pods: &[&str]) -> Value {
    let consumer =
        |name: &&str| json!({"resource": "pods", "name": name, "uid": lab.get(Kind::Pod, name)["metadata"]["uid"]});
    let results = json!([{"request": "r0", "driver": DRIVER, "pool": node, "device": device}]);
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    let allocation = json!({"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [term]}});
    let status = json!({"allocation": allocation, "reservedFor": pods.iter().map(consumer).collect::<Value>()});
    json!({"metadata": {"finalizers": [FINALIZER]}, "status": status})
}

/// What the claim controller does once a claim's last pod has gone.
pub(crate) fn deallocate(lab: &mut Lab, claim: &str) {
    let patch = json!({"metadata": {"finalizers": null}, "status": {"allocation": null, "reservedFor": null}});
    lab.patch(Kind::ResourceClaim, claim, patch);
    lab.settle();
}

pub(crate) fn claim_write(decision: &Decision) -> Option<&Write> {
    match decision {
        Decision::Write(write) if write.target.kind == Kind::ResourceClaim => Some(write),
        _ => None,
    }
}

#[track_caller]
pub(crate) fn assert_waits(lab: &mut Lab, pod: &str, words: &str) {
    lab.advance(2);
    assert_eq!(lab.node_of(pod), None);
    assert!(lab.why(pod).contains(words), "{}", lab.why(pod));
}

/// Under the built-in policy, with the class `gpu`.
pub(crate) fn shipped() -> Lab {
    let mut lab = Lab::new(include_str!("../../../../../config/scheduler.yaml"));
    lab.add(class("gpu", "true"));
    lab
}
