//! KubeRay's RayCluster. A RayJob runs as one, and hands it its labels and annotations.

use basalt_api::{CustomKind, CustomObject, Kind, NetworkTopologySpec, Text, fields_of, wire};
use basalt_model::{Objects, SubGroupPolicy, Template};

use crate::gang::{Gang, Member, Operator, controller, count, labelled, read, sub_groups};

static KIND: CustomKind = CustomKind {
    api_versions: &["ray.io/v1"],
    name: "RayCluster",
    plural: "rayclusters",
    namespaced: true,
    fields: fields_of::<RayCluster>,
};
pub const RAY_CLUSTER: Kind = Kind::Custom(&KIND);
pub(crate) const OPERATOR: Operator = Operator { kind: RAY_CLUSTER, member, gang };

const NODE_TYPE: &str = "ray.io/node-type";
const GROUP: &str = "ray.io/group";
const REPLICA: &str = "ray.io/worker-group-replica-name";
// The labels that KubeRay would copy to a Volcano PodGroup.
const QUEUE: &str = "volcano.sh/queue-name";
const HIGHEST_TIER: &str = "volcano.sh/network-topology-highest-tier-allowed";
const PRIORITY_CLASS: &str = "ray.io/priority-class-name";

const HEAD: &str = "headgroup";

wire! {
    struct RayCluster {
        spec: RayClusterSpec,
        status: RayClusterStatus,
    }

    struct RayClusterSpec {
        enable_in_tree_autoscaling: bool,
        worker_group_specs: Vec<WorkerGroup>,
    }

    struct WorkerGroup {
        group_name: Text,
        replicas: i32,
        min_replicas: i32,
        max_replicas: Option<i32>,
        num_of_hosts: Option<i32>,
        suspend: bool,
    }

    struct RayClusterStatus {
        conditions: Vec<RayClusterCondition>,
    }

    struct RayClusterCondition {
        r#type: Text,
        status: Text,
    }
}

fn member(pod: &Template) -> Option<Member<'_>> {
    let owner = controller(pod, RAY_CLUSTER)?;
    let role = match pod.labels.get(NODE_TYPE)? {
        "head" => HEAD,
        "worker" => pod.labels.get(GROUP)?,
        _ => return None,
    };
    Some(Member { kind: RAY_CLUSTER, owner, gang: owner.into(), role })
}

fn gang(_: &Objects, owner: &CustomObject, _: &[&Template]) -> Result<Gang, String> {
    let RayCluster { spec, status } = read(owner)?;
    // A cluster that is up keeps working while it is scaled, so more replicas must not make it a broken gang.
    let is_up = status.conditions.iter().any(|it| it.r#type == "RayClusterProvisioned" && it.status == "True");
    let is_elastic = spec.enable_in_tree_autoscaling || is_up;
    let groups = spec.worker_group_specs.iter().filter(|group| !group.suspend);
    let workers = groups.clone().map(|group| {
        let replicas = if is_elastic { group.min_replicas } else { group.desired_replicas() };
        (group.group_name.clone(), count(replicas).saturating_mul(group.hosts()))
    });
    let multi_host = groups.filter(|group| group.hosts() > 1).map(|group| SubGroupPolicy {
        selector: Some(labelled(GROUP, &group.group_name)),
        ..sub_groups(&group.group_name, group.hosts(), REPLICA)
    });
    let label = |key| owner.metadata.labels.get(key);
    Ok(Gang {
        sub_groups: multi_host.collect(),
        topology: NetworkTopologySpec::parse(label(NetworkTopologySpec::MODE_KEY), label(HIGHEST_TIER))?,
        queue: label(QUEUE).unwrap_or_default().into(),
        priority_class: label(PRIORITY_CLASS).unwrap_or_default().into(),
        ..Gang::of_roles([(HEAD.into(), 1)].into_iter().chain(workers))
    })
}

impl WorkerGroup {
    fn desired_replicas(&self) -> i32 {
        self.replicas.min(self.max_replicas.unwrap_or(i32::MAX)).max(self.min_replicas)
    }

    fn hosts(&self) -> u32 {
        self.num_of_hosts.map_or(1, count)
    }
}
