//! Volcano's Job: a PodGroup, and pods for each task.

use std::collections::BTreeMap;

use basalt_api::{ObjectRef, Text, wire};
use serde_json::{Value, json};

use super::children::{Children, all, from_template, map_at, mark, pod};
use crate::Milestone;

pub(super) const NAME: &str = "volcano.sh/job-name";
const TASK: &str = "volcano.sh/task-spec";

wire! {
    struct Job {
        spec: Spec,
    }

    struct Spec {
        scheduler_name: Option<Text>,
        min_available: u64,
        queue: Text,
        priority_class_name: Option<Text>,
        network_topology: Value,
        tasks: Vec<Task>,
    }

    struct Task {
        name: Text,
        replicas: u32,
        min_available: Option<u32>,
        depends_on: Dependencies,
        template: Value,
    }

    struct Dependencies {
        name: Vec<Text>,
    }
}

impl Task {
    fn minimum(&self) -> u32 {
        self.min_available.unwrap_or(self.replicas)
    }
}

pub(super) fn expand(children: &mut Children<'_>) -> Result<(), String> {
    let Job { spec } = children.read()?;
    children.reserve(spec.tasks.iter().map(|task| u64::from(task.replicas)).sum())?;
    children.add(group(children, &spec));
    let mut pods = BTreeMap::<&Text, Vec<ObjectRef>>::new();
    for task in &spec.tasks {
        for index in 0..task.replicas {
            let name = format!("{}-{}-{index}", children.name, task.name);
            let mut pod = pod(&name, &task.template, &[(NAME, children.name), (TASK, &task.name)]);
            mark(&mut pod, "annotations", &[("scheduling.k8s.io/group-name", children.name), (TASK, &task.name)]);
            let fields = map_at(&mut pod, &["spec"]);
            fields.entry("schedulerName").or_insert(spec.scheduler_name.as_deref().unwrap_or("volcano").into());
            fields.entry("priorityClassName").or_insert(json!(spec.priority_class_name));
            pods.entry(&task.name).or_default().push(children.add(pod));
        }
    }
    let pods_of = |task: &Text| pods.get(task).map_or(&[][..], Vec::as_slice);
    for task in &spec.tasks {
        let needs = task.depends_on.name.iter().flat_map(|other| all(pods_of(other), Milestone::Running));
        children.stage(needs.collect(), pods_of(&task.name).to_vec());
    }
    Ok(())
}

fn group(children: &Children<'_>, spec: &Spec) -> Value {
    let roles: BTreeMap<&Text, u32> = spec.tasks.iter().map(|task| (&task.name, task.minimum())).collect();
    let of_tasks = roles.values().copied().map(u64::from).sum();
    let spec = json!({
        "minMember": if spec.min_available == 0 { of_tasks } else { spec.min_available },
        "minTaskMember": roles,
        "queue": spec.queue,
        "priorityClassName": spec.priority_class_name,
        "networkTopology": spec.network_topology,
    });
    let template = json!({"metadata": children.parent["metadata"], "spec": spec});
    from_template("scheduling.volcano.sh/v1beta1", "PodGroup", children.name, &template)
}
