//! Constraints between a pod and its node.

use basalt_e2e::Json;
use basalt_e2e::manifests::{GPU, container};
use serde_json::json;

use super::case::Case;

pub(super) fn requests(case: &mut Case) {
    let (cpu, slots) = (case.pick(&["4", "5", "6"]), case.pick(&["1", "2", "110", "110", "110"]));
    let size = json!({"cpu": cpu, "pods": slots, GPU: "2", "ephemeral-storage": "4G"});
    case.node.merge(json!({"status": {"capacity": size, "allocatable": size}}));
    if case.chance(60) {
        let resident = case.resident().spec(sized_spec(case, 1));
        case.others.push(resident);
    }
    let spec = sized_spec(case, 3);
    // Appended, to keep the ports of another subject.
    for list in ["containers", "initContainers"] {
        for item in spec[list].as_array().into_iter().flatten() {
            case.pod.push_to_spec(list, item.clone());
        }
    }
    case.pod.json["spec"]["containers"][0]["resources"] = json!({});
    case.pod.merge(json!({"spec": {"runtimeClassName": spec["runtimeClassName"]}}));
    if case.chance(15) && spec["initContainers"] == json!([]) {
        let cpu = case.pick(&["4", "4500m"]);
        case.pod.merge(json!({"spec": {"resources": {"requests": {"cpu": cpu}, "limits": {"cpu": "8"}}}}));
    }
}

/// Sizes come in steps, so that many pods fill their node exactly.
fn sized_spec(case: &mut Case, most_init_containers: usize) -> Json {
    let sized = |case: &mut Case, cpus: &[&str]| {
        let mut size = json!({"cpu": case.pick(cpus)});
        if case.chance(35) {
            let (resource, amount) = case.pick(&[
                ("memory", "4Gi"),
                ("memory", "3e9"),
                (GPU, "1"),
                (GPU, "2"),
                ("ephemeral-storage", "2Gi"),
            ]);
            size[resource] = amount.into();
        }
        container(&case.fresh_name("container"), size)
    };
    json!({
        "containers": case.several(1, 2, |case| sized(case, &["0", "500m", "1", "1.5"])),
        "initContainers": case.several(0, most_init_containers, |case| {
            if case.chance(50) { sidecar(sized(case, &["500m", "1"])) } else { sized(case, &["1", "2", "3", "4"]) }
        }),
        "runtimeClassName": case.chance(35).then_some("sandbox"),
    })
}

fn sidecar(mut container: Json) -> Json {
    container["restartPolicy"] = "Always".into();
    container
}

pub(super) fn taints(case: &mut Case) {
    const EFFECTS: [&str; 3] = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
    for key in &["gpu", "spot"][..case.random.usize(1..=2)] {
        let taint = json!({"key": key, "value": case.pick(&["yes", ""]), "effect": case.pick(&EFFECTS)});
        case.node.push_to_spec("taints", taint);
    }
    let cordoned = case.chance(20);
    let tolerations = case.several(1, 4, |case| {
        let key = case.pick(&["gpu", "gpu", "spot", "node.kubernetes.io/unschedulable", ""]);
        let effect = if case.chance(50) { "" } else { case.pick(&EFFECTS) };
        let operator = if key.is_empty() { "Exists" } else { case.pick(&["Exists", "Equal", ""]) };
        let value = if operator == "Exists" { "" } else { case.pick(&["yes", ""]) };
        json!({"key": key, "operator": operator, "value": value, "effect": effect})
    });
    case.node.merge(json!({"spec": {"unschedulable": cordoned}}));
    case.pod.merge(json!({"spec": {"tolerations": tolerations}}));
}

pub(super) fn node_selection(case: &mut Case) {
    for key in ["model", "cores"] {
        if case.chance(80) {
            let value = case.pick(&["8", "16", "16", "large", ""]);
            case.label_node(key, value);
        }
    }
    if case.chance(25) {
        let value = case.pick(&["16", ""]);
        case.pod.merge(json!({"spec": {"nodeSelector": {"model": value}}}));
    }
    let terms = case.several(1, 2, |case| {
        let expressions = case.several(0, 2, |case| {
            let (operator, values) = case.pick(&[
                ("In", &["16", "large"][..]),
                ("NotIn", &["8", ""]),
                ("Exists", &[]),
                ("DoesNotExist", &[]),
                ("Gt", &["8"]),
                ("Lt", &["17"]),
            ]);
            json!({"key": case.pick(&["model", "cores"]), "operator": operator, "values": values})
        });
        let fields = case.several(0, 1, |case| {
            let name = case.node.name().to_owned();
            let (operator, name) =
                case.pick(&[("In", &*name), ("In", &name), ("NotIn", &name), ("NotIn", "elsewhere")]);
            json!({"key": "metadata.name", "operator": operator, "values": [name]})
        });
        json!({"matchExpressions": expressions, "matchFields": fields})
    });
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    case.pod.merge(json!({"spec": {"affinity": {"nodeAffinity": required}}}));
}

pub(super) fn host_ports(case: &mut Case) {
    for _ in 0..case.random.usize(1..=3) {
        let mut resident = case.resident();
        let (list, container) = listener(case);
        resident.push_to_spec(list, container);
        case.others.push(resident);
    }
    let (list, container) = listener(case);
    case.pod.push_to_spec(list, container);
}

/// A container with a host port, and the list of the pod's spec that it goes in.
fn listener(case: &mut Case) -> (&'static str, Json) {
    let mut container = container(&case.fresh_name("listener"), json!({}));
    container["ports"] = json!([{
        "containerPort": 80,
        "hostPort": if case.chance(85) { 8080 } else { 8081 },
        "protocol": if case.chance(85) { "TCP" } else { "UDP" },
        "hostIP": case.pick(&["", "0.0.0.0", "192.0.2.1", "192.0.2.2", "::"]),
    }]);
    match case.random.u8(..8) {
        0 => ("initContainers", container),
        1 | 2 => ("initContainers", sidecar(container)),
        _ => ("containers", container),
    }
}
