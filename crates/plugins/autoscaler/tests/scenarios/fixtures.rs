//! A small pool, and the autoscaler's part.

use basalt_autoscaler::{POD_TEMPLATE, PROVISIONING_REQUEST};
use basalt_engine::Settings;
use basalt_testkit::{EVICT, Lab, group, node, pod, policy};
use serde_json::json;

pub(crate) const ASKING: &str = "provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io";

pub(crate) fn policy_with(arguments: &str) -> String {
    let plugins = policy(EVICT, &["overcommit", "proportion"]);
    format!("{plugins}configurations: [{{name: enqueue, arguments: {{{arguments}}}}}]\n")
}

/// With one node of 4 CPUs, and these arguments on `enqueue`.
pub(crate) fn pool(arguments: &str) -> Lab {
    let settings = Settings { state_namespace: Some("default".into()), ..Settings::default() };
    let mut lab = Lab::with_settings(&policy_with(arguments), settings);
    lab.add(node("n0"));
    lab
}

/// An application of that many CPUs, of which only the driver exists.
pub(crate) fn application(lab: &mut Lab, name: &str, cpus: u32) {
    lab.add(group(name, 1).cpu(cpus));
    lab.add(pod(&format!("{name}-driver")).group(name).cpu(2));
}

pub(crate) fn requests(lab: &Lab) -> Vec<String> {
    lab.all(PROVISIONING_REQUEST).map(|(name, _)| name.to_owned()).collect()
}

/// The count and the CPUs of each pod set of the only request.
pub(crate) fn pod_sets(lab: &Lab) -> Vec<(u64, String)> {
    let [name] = &requests(lab)[..] else { panic!("the requests are {:?}", requests(lab)) };
    let sets = lab.get(PROVISIONING_REQUEST, name)["spec"]["podSets"].as_array().unwrap();
    let described = sets.iter().map(|set| {
        let template = lab.get(POD_TEMPLATE, set["podTemplateRef"]["name"].as_str().unwrap());
        let cpus = &template["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"];
        (set["count"].as_u64().unwrap(), cpus.as_str().unwrap().to_owned())
    });
    described.collect()
}

/// Gives every request that condition.
pub(crate) fn answer(lab: &mut Lab, condition: &str) {
    let conditions = json!([{"type": condition, "status": "True", "message": "the cloud says so"}]);
    for name in requests(lab) {
        lab.patch(PROVISIONING_REQUEST, &name, json!({"status": {"conditions": conditions}}));
    }
    lab.settle();
}

pub(crate) fn grow(lab: &mut Lab, nodes: &[&str]) {
    for name in nodes {
        lab.add(node(name));
        lab.settle();
    }
}
