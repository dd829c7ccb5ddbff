//! LeaderWorkerSet: a StatefulSet of leaders, each of which owns a StatefulSet of workers.

use basalt_api::{Text, wire};
use serde_json::{Value, json};

use super::children::{Children, keep_apart, mark, pod};
use crate::Milestone;

pub(super) const NAME: &str = "leaderworkerset.sigs.k8s.io/name";
const GROUP_KEY: &str = "leaderworkerset.sigs.k8s.io/group-key";
const EXCLUSIVE: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";

wire! {
    struct LeaderWorkerSet {
        spec: Spec,
    }

    struct Spec {
        replicas: Option<u32>,
        startup_policy: Text,
        leader_worker_template: Group,
    }

    struct Group {
        size: Option<u32>,
        leader_template: Option<Value>,
        worker_template: Value,
        sub_group_policy: SubGroupPolicy,
    }

    struct SubGroupPolicy {
        sub_group_size: Option<u32>,
    }
}

pub(super) fn expand(children: &mut Children<'_>) -> Result<(), String> {
    let LeaderWorkerSet { spec } = children.read()?;
    let (group, replicas) = (&spec.leader_worker_template, spec.replicas.unwrap_or(1));
    let size = group.size.unwrap_or(1).max(1);
    children.reserve(u64::from(replicas) * u64::from(size))?;
    let leaders = stateful_set(children.name, replicas);
    children.add(leaders.clone());
    for index in 0..replicas {
        let name = format!("{}-{index}", children.name);
        let leader_pod = member(children, group, &name, index, 0);
        let leader = children.add_under(&leaders, leader_pod.clone());
        if size == 1 {
            continue;
        }
        let workers = stateful_set(&name, size - 1);
        let mut members = vec![children.add_under(&leader_pod, workers.clone())];
        for worker in 1..size {
            members.push(children.add_under(&workers, member(children, group, &name, index, worker)));
        }
        if spec.startup_policy == "LeaderReady" || children.annotation(EXCLUSIVE).is_some() {
            children.stage(vec![(leader, Milestone::Running)], members);
        }
    }
    Ok(())
}

fn stateful_set(name: &str, replicas: u32) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": {"replicas": replicas}})
}

/// Worker 0 is the leader.
fn member(children: &Children<'_>, group: &Group, leader: &str, index: u32, worker: u32) -> Value {
    let (name, template) = match (worker, &group.leader_template) {
        (0, template) => (leader.to_owned(), template.as_ref().unwrap_or(&group.worker_template)),
        _ => (format!("{leader}-{worker}"), &group.worker_template),
    };
    let labels = [
        (NAME, children.name),
        ("leaderworkerset.sigs.k8s.io/group-index", &index.to_string()),
        ("leaderworkerset.sigs.k8s.io/worker-index", &worker.to_string()),
        (GROUP_KEY, leader),
    ];
    let mut pod = pod(&name, template, &labels);
    let size = group.size.unwrap_or(1).max(1);
    mark(&mut pod, "annotations", &[("leaderworkerset.sigs.k8s.io/size", &size.to_string())]);
    if let Some(sub_size) = group.sub_group_policy.sub_group_size.filter(|size| *size > 0) {
        // Where the workers alone divide evenly, the leader is an extra member of the first sub-group.
        let position = if (size - 1).is_multiple_of(sub_size) { worker.saturating_sub(1) } else { worker };
        mark(&mut pod, "labels", &[("leaderworkerset.sigs.k8s.io/subgroup-index", &(position / sub_size).to_string())]);
        mark(&mut pod, "annotations", &[("leaderworkerset.sigs.k8s.io/subgroup-size", &sub_size.to_string())]);
    }
    if let Some(topology_key) = children.annotation(EXCLUSIVE) {
        mark(&mut pod, "annotations", &[(EXCLUSIVE, topology_key)]);
        keep_apart(&mut pod, topology_key, GROUP_KEY, leader);
    }
    pod
}
