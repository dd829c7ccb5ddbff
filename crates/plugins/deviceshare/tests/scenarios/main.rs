mod choosing;
mod eviction;
mod faults;
mod indexed;
mod mig;
mod packing;
mod properties;
mod turns;

use basalt_api::Kind;
use basalt_testkit::{EVICT, Lab, Manifest, node, pod, policy};
use serde_json::{Value, json};

const REGISTER: &str = "volcano.sh/node-vgpu-register";
const RECORD: &str = "volcano.sh/vgpu-ids-new";
const PHASE: &str = "volcano.sh/bind-phase";
const NUMBER: &str = "volcano.sh/vgpu-number";
const MEMORY: &str = "volcano.sh/vgpu-memory";
const CORES: &str = "volcano.sh/vgpu-cores";
const CARD_MIB: u64 = 16_000;

/// `arguments` continues the map of the plugin's arguments, as in `, key: value`.
fn vgpu(arguments: &str) -> String {
    format!("{{name: deviceshare, arguments: {{deviceshare.VGPUEnable: true{arguments}}}}}")
}

fn cluster(arguments: &str, objects: impl IntoIterator<Item = Manifest>) -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &[&vgpu(arguments)]));
    for object in objects {
        lab.add(object);
    }
    lab
}

const BINPACK: &str = ", deviceshare.SchedulePolicy: binpack";

/// Its cards are named `<name>-0`, `<name>-1`, and so on.
fn card_node(name: &str, cards: u64) -> Manifest {
    typed_node(name, cards, "A10")
}

fn typed_node(name: &str, cards: u64, model: &str) -> Manifest {
    let register: String =
        (0..cards).map(|index| format!("{name}-{index},10,{CARD_MIB},NVIDIA-{model},true,hami-core:")).collect();
    let totals = node(name).cpu(64).resource(NUMBER, 10 * cards).resource(MEMORY, CARD_MIB * cards);
    totals.resource(CORES, 100 * cards).annotation(REGISTER, &register)
}

fn fraction(name: &str, mib: u64) -> Manifest {
    pod(name).resource(NUMBER, 1).resource(MEMORY, mib)
}

/// A pod that the device plugin has served.
fn standing(name: &str, mib: u64, card: &str) -> Manifest {
    let record = format!("{card},NVIDIA,{mib},0:");
    fraction(name, mib).on(card.split('-').next().unwrap()).annotation(RECORD, &record).annotation(PHASE, "success")
}

fn containers(name: &str, requests: &[Value]) -> Manifest {
    let container = |(index, requests)| json!({"name": format!("c{index}"), "resources": {"requests": requests}});
    pod(name).spec(json!({"containers": requests.iter().enumerate().map(container).collect::<Vec<_>>()}))
}

fn annotation<'a>(lab: &'a Lab, pod: &str, key: &str) -> &'a str {
    lab.get(Kind::Pod, pod)["metadata"]["annotations"][key].as_str().unwrap_or_default()
}

/// The bound pods that wait for the device plugin.
fn unserved(lab: &Lab) -> Vec<String> {
    let bound = lab
        .all(Kind::Pod)
        .filter(|(_, pod)| pod["spec"]["nodeName"].is_string() && pod["status"]["phase"] == "Running");
    bound
        .filter(|(_, pod)| pod["metadata"]["annotations"][PHASE] == "allocating")
        .map(|(name, _)| name.into())
        .collect()
}

fn serve(lab: &mut Lab, pod: &str) {
    let served = json!({PHASE: "success", "volcano.sh/vgpu-time": u64::MAX.to_string()});
    lab.patch(Kind::Pod, pod, json!({"metadata": {"annotations": served}}));
}

/// Settles, with a device plugin that serves every pod.
fn run(lab: &mut Lab) {
    loop {
        lab.settle();
        let waiting = unserved(lab);
        if waiting.is_empty() {
            return;
        }
        for pod in waiting {
            serve(lab, &pod);
        }
    }
}

/// Adds the pod, and returns its record, which is empty if it waits.
fn record(lab: &mut Lab, pod: Manifest) -> String {
    let name = pod.name().to_owned();
    lab.add(pod);
    run(lab);
    annotation(lab, &name, RECORD).to_owned()
}

/// Adds the pod, and returns its first card, or nothing.
fn card(lab: &mut Lab, pod: Manifest) -> String {
    record(lab, pod).split(',').next().unwrap().to_owned()
}

#[track_caller]
fn assert_why(lab: &Lab, pod: &str, text: &str) {
    assert!(lab.why(pod).contains(text), "{}", lab.why(pod));
}
