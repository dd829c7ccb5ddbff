mod gpupack;
mod nodegroup;
mod nodeorder;
mod resources;

use basalt_testkit::{Lab, Manifest, PLACE};

/// A cluster in which only that plugin, written in YAML's flow style, scores.
fn scored_by(plugin: &str, objects: impl IntoIterator<Item = Manifest>) -> Lab {
    let mut lab = Lab::new(&policy(plugin));
    objects.into_iter().for_each(|object| lab.add(object));
    lab
}

fn policy(plugin: &str) -> String {
    format!("actions: \"{PLACE}\"\ntiers: [{{plugins: [{{name: gang}}, {{name: predicates}}, {plugin}]}}]")
}

/// Adds the pod, and returns the node that it gets, or nothing.
fn place(lab: &mut Lab, pod: Manifest) -> String {
    let name = pod.name().to_owned();
    lab.add(pod);
    lab.settle();
    lab.node_of(&name).unwrap_or_default().to_owned()
}
