//! RayCluster: a head and groups of workers. A RayJob makes a cluster of its own.

use basalt_api::{Text, wire};
use serde_json::{Value, json};

use super::children::{Children, from_template, mark, pod};

pub(super) const NAME: &str = "ray.io/cluster";
pub(super) const ORIGIN: &str = "ray.io/originated-from-cr-name";
const NODE_TYPE: &str = "ray.io/node-type";
const GROUP: &str = "ray.io/group";

wire! {
    struct RayCluster {
        spec: ClusterSpec,
    }

    struct ClusterSpec {
        head_group_spec: Head,
        worker_group_specs: Vec<Workers>,
    }

    struct Head {
        template: Value,
    }

    struct Workers {
        group_name: Text,
        replicas: u32,
        min_replicas: u32,
        max_replicas: Option<u32>,
        num_of_hosts: Option<u32>,
        suspend: bool,
        template: Value,
    }

    struct RayJob {
        spec: JobSpec,
    }

    struct JobSpec {
        ray_cluster_spec: Option<Value>,
    }
}

pub(super) fn expand_cluster(children: &mut Children<'_>) -> Result<(), String> {
    let RayCluster { spec } = children.read()?;
    let name = children.name;
    let labels = [(NAME, name), (NODE_TYPE, "head"), (GROUP, "headgroup")];
    children.add(pod(&format!("{name}-head"), &spec.head_group_spec.template, &labels));
    for group in spec.worker_group_specs.iter().filter(|group| !group.suspend) {
        let replicas = group.replicas.max(group.min_replicas).min(group.max_replicas.unwrap_or(u32::MAX));
        let pods = u64::from(replicas) * u64::from(group.num_of_hosts.unwrap_or(1));
        children.reserve(pods)?;
        let labels = [(NAME, name), (NODE_TYPE, "worker"), (GROUP, &group.group_name)];
        for index in 0..pods {
            children.add(pod(&format!("{name}-{}-worker-{index}", group.group_name), &group.template, &labels));
        }
    }
    Ok(())
}

/// A job without a cluster's spec runs on a cluster that exists, and adds nothing.
pub(super) fn expand_job(children: &mut Children<'_>) -> Result<(), String> {
    let RayJob { spec } = children.read()?;
    if let Some(spec) = spec.ray_cluster_spec {
        let template = json!({"metadata": children.parent["metadata"], "spec": spec});
        let mut cluster = from_template("ray.io/v1", "RayCluster", &format!("{}-raycluster", children.name), &template);
        mark(&mut cluster, "labels", &[(ORIGIN, children.name)]);
        children.add(cluster);
    }
    Ok(())
}
