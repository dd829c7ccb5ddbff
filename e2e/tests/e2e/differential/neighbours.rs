//! Constraints between a pod and other pods.

use basalt_e2e::{Json, Manifest};
use serde_json::json;

use super::case::{Case, OTHER_NAMESPACE};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// The label keys of one subject in one case.
struct Keys {
    app: String,
    rack: String,
    host: String,
}

pub(super) fn affinity(case: &mut Case) {
    let keys = surround(case, "near", 3, |_, _, pod| pod);
    let terms = case.several(1, 2, |case| term(case, &keys));
    case.pod.merge(json!({"spec": {"affinity": {"podAffinity": {REQUIRED: terms}}}}));
}

pub(super) fn anti_affinity(case: &mut Case) {
    let keys =
        surround(case, "apart", 4, |case, keys, pod| pod.with(apart(case.several(0, 1, |case| term(case, keys)))));
    let terms = case.several(0, 2, |case| term(case, &keys));
    case.pod.merge(apart(terms));
}

fn apart(terms: Vec<Json>) -> Json {
    json!({"spec": {"affinity": {"podAntiAffinity": {REQUIRED: terms}}}})
}

pub(super) fn spread(case: &mut Case) {
    let keys = surround(case, "spread", 6, |_, _, pod| pod);
    let topologies = case.pick(&[&[&keys.rack][..], &[&keys.host], &[&keys.rack, &keys.host]]).to_vec();
    for topology in topologies {
        let constraint = json!({
            "topologyKey": topology,
            "whenUnsatisfiable": "DoNotSchedule",
            "maxSkew": case.pick(&[1, 1, 1, 2]),
            "minDomains": case.pick(&[1, 1, 2, 3]),
            "labelSelector": selector(case, &keys),
            "nodeAffinityPolicy": case.pick(&["Honor", "Ignore"]),
            "nodeTaintsPolicy": case.pick(&["Honor", "Ignore"]),
        });
        case.pod.push_to_spec("topologySpreadConstraints", constraint);
    }
}

/// Labels the pod and its node, and adds a second node and some pods on either.
fn surround(case: &mut Case, subject: &str, most: usize, finish: fn(&mut Case, &Keys, Manifest) -> Manifest) -> Keys {
    let [app, rack, host] = ["app", "rack", "host"].map(|name| case.key(&format!("{subject}-{name}")));
    let keys = Keys { app, rack, host };
    let own_app = case.pick(&["web", "web", "web", "db"]);
    case.pod.merge(json!({"metadata": {"labels": {&keys.app: own_app}}}));
    case.label_node(&keys.host, "here");
    if case.chance(90) {
        case.label_node(&keys.rack, "a");
    }
    let second = case.unusable_node().label(&keys.host, "there").label(&keys.rack, case.pick(&["a", "b"]));
    for _ in 0..case.random.usize(most / 3..=most) {
        let mut pod = case.resident().label(&keys.app, case.pick(&["web", "web", "web", "db"]));
        if case.chance(40) {
            pod.merge(json!({"spec": {"nodeName": second.name()}}));
        }
        if case.chance(20) {
            pod.merge(json!({"metadata": {"namespace": OTHER_NAMESPACE}}));
        }
        let pod = finish(case, &keys, pod);
        case.others.push(pod);
    }
    case.others.push(second);
    keys
}

fn term(case: &mut Case, keys: &Keys) -> Json {
    let mut term = json!({"topologyKey": case.pick(&[&keys.rack, &keys.host]), "labelSelector": selector(case, keys)});
    match case.random.u8(..10) {
        0 => term["namespaces"] = json!([OTHER_NAMESPACE]),
        1 => term["namespaceSelector"] = json!({}),
        2 => term["namespaceSelector"] = json!({"matchLabels": {"team": "other"}}),
        3 => term["namespaces"] = json!(["default", OTHER_NAMESPACE]),
        _ => {}
    }
    term
}

/// Each of these needs the case's own key, and so selects no pod of another case.
fn selector(case: &mut Case, keys: &Keys) -> Json {
    let exists = json!({"key": keys.app, "operator": "Exists"});
    match case.random.u8(..10) {
        0 => Json::Null,
        1 | 2 => json!({"matchExpressions": [exists]}),
        3 => json!({"matchExpressions": [exists, {"key": keys.app, "operator": "NotIn", "values": ["web"]}]}),
        4 => json!({"matchExpressions": [{"key": keys.app, "operator": "In", "values": ["web", "db"]}]}),
        _ => json!({"matchLabels": {&keys.app: "web"}}),
    }
}
