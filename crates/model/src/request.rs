//! What a pod takes from its node, by Kubernetes' rules.

use basalt_api::{Container, ContainerStatus, Pod, Quantity, ResourceList, ResourceRequirements};
use smallvec::SmallVec;

use crate::{Resource, Resources};

/// A share of each card that the pod gets. No node offers it, and the kubelet leaves it out of its own sums.
pub const VGPU_MEMORY_PERCENTAGE: &str = "volcano.sh/vgpu-memory-percentage";

/// What a pod's request does not tell about its size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sizing {
    pub qos: Qos,
    /// CPU in millicores and memory in bytes. A container with no limit counts its request.
    pub limits: [i64; 2],
    /// Init containers first. Empty unless the kubelet may give a container devices or CPUs of its own: the pod has an
    /// extended resource other than whole NVIDIA GPUs, or is Guaranteed and asks for whole CPUs.
    pub containers: Vec<ContainerSize>,
}

/// The first to be evicted comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Qos {
    #[default]
    BestEffort,
    Burstable,
    Guaranteed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerSize {
    pub role: ContainerRole,
    pub request: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ContainerRole {
    Init,
    Sidecar,
    Main,
}

impl Sizing {
    pub fn of(pod: &Pod) -> Self {
        let (qos, spec) = (qos(pod), &pod.spec);
        let has_own_share = |container: &Container| {
            container.resources.requests.iter().any(|(name, quantity)| match Resource::named(name) {
                Resource::Cpu => qos == Qos::Guaranteed && quantity.milli() % 1000 == 0,
                Resource::Other(name) => name.contains('/'),
                _ => false,
            })
        };
        let mut containers = Vec::new();
        if spec.init_containers.iter().chain(&spec.containers).any(has_own_share) {
            let init = spec.init_containers.iter().map(|container| match container.restart_policy.as_str() {
                "Always" => (ContainerRole::Sidecar, container),
                _ => (ContainerRole::Init, container),
            });
            for (role, container) in init.chain(spec.containers.iter().map(|each| (ContainerRole::Main, each))) {
                containers.push(ContainerSize { role, request: Resources::from_list(&container.resources.requests) });
            }
        }
        Self { qos, limits: [Resource::Cpu, Resource::Memory].map(|resource| limit(pod, &resource)), containers }
    }
}

fn qos(pod: &Pod) -> Qos {
    let spec = &pod.spec;
    let amounts = |list: &ResourceList| ["cpu", "memory"].map(|name| list.get(name).copied().unwrap_or(Quantity::ZERO));
    let class = |resources: &ResourceRequirements| match (amounts(&resources.requests), amounts(&resources.limits)) {
        (requests, limits) if requests != limits => Qos::Burstable,
        (_, limits) if limits == [Quantity::ZERO; 2] => Qos::BestEffort,
        (_, limits) if limits.contains(&Quantity::ZERO) => Qos::Burstable,
        _ => Qos::Guaranteed,
    };
    match class(&spec.resources) {
        Qos::BestEffort => {
            let classes = spec.init_containers.iter().chain(&spec.containers).map(|each| class(&each.resources));
            classes.reduce(|a, b| if a == b { a } else { Qos::Burstable }).unwrap_or_default()
        }
        of_pod => of_pod,
    }
}

fn limit(pod: &Pod, resource: &Resource) -> i64 {
    let name = resource.name();
    let of_container = |container: &Container| {
        let ResourceRequirements { requests, limits } = &container.resources;
        limits.get(name).or_else(|| requests.get(name)).map_or(0, |quantity| resource.amount(*quantity))
    };
    let sidecars = pod.spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
    let amount = match pod.spec.resources.limits.get(name) {
        Some(of_pod) => resource.amount(*of_pod),
        None => sidecars.chain(&pod.spec.containers).map(of_container).sum(),
    };
    i64::try_from(amount.max(0)).unwrap_or(i64::MAX)
}

/// The pod's effective request, with one pod slot. A pod that is being resized takes the largest of its sizes.
pub fn effective_request(pod: &Pod) -> Resources {
    let infeasible = pod.is_resize_infeasible();
    let mut request = of_containers(pod, |container, statuses| {
        let wanted = &container.resources.requests;
        match statuses.iter().find(|status| status.name == container.name) {
            Some(status) => resized(wanted, &status.resources.requests, &status.allocated_resources, infeasible),
            None => listed(wanted).collect(),
        }
    });
    let status = &pod.status;
    let shared =
        resized(&pod.spec.resources.requests, &status.resources.requests, &status.allocated_resources, infeasible);
    merge(&mut request, shared.into_iter().filter(|(name, _)| is_set_for_pod(pod, name)), |_, of_pod| of_pod);
    merge(&mut request, listed(&pod.spec.overhead), Quantity::saturating_add);
    let mut amounts = Resources::ZERO;
    for (name, quantity) in request.into_iter().filter(|(name, _)| *name != VGPU_MEMORY_PERCENTAGE) {
        let resource = Resource::named(name);
        amounts.set(&resource, resource.amount(quantity).max(0));
    }
    amounts.set(&Resource::Pods, 1);
    amounts
}

/// CPU in millicores and memory in bytes as scores count them: a container that sets none gets a default.
pub fn scoring_request(pod: &Pod) -> [i64; 2] {
    let defaults = [("cpu", Quantity::from_milli(100)), ("memory", Quantity::from_whole(200 << 20))];
    let mut request = of_containers(pod, |container, _| {
        let set = |name| container.resources.requests.get(name).copied();
        defaults.iter().map(|(name, default)| (*name, set(*name).unwrap_or(*default))).collect()
    });
    merge(&mut request, listed(&pod.spec.resources.requests), |_, of_pod| of_pod);
    merge(&mut request, listed(&pod.spec.overhead), Quantity::saturating_add);
    [Resource::Cpu, Resource::Memory].map(|resource| {
        let found = request.iter().find(|(name, _)| *name == resource.name());
        found.map_or(0, |(_, quantity)| i64::try_from(resource.amount(*quantity).max(0)).unwrap_or(i64::MAX))
    })
}

/// Sorted by name. They are rounded only once they have been summed.
type Quantities<'a> = SmallVec<[(&'a str, Quantity); 4]>;

fn listed(list: &ResourceList) -> impl Iterator<Item = (&str, Quantity)> {
    list.iter().map(|(name, quantity)| (name.as_str(), *quantity))
}

fn is_set_for_pod(pod: &Pod, name: &str) -> bool {
    pod.spec.resources.requests.contains_key(name)
        && (matches!(name, "cpu" | "memory") || name.starts_with("hugepages-"))
}

fn resized<'a>(
    wanted: &'a ResourceList,
    actuated: &'a ResourceList,
    allocated: &'a ResourceList,
    infeasible: bool,
) -> Quantities<'a> {
    let reported = !(actuated.is_empty() && allocated.is_empty());
    let mut size = if infeasible && reported { Quantities::new() } else { listed(wanted).collect() };
    merge(&mut size, listed(actuated).chain(listed(allocated)), Quantity::max);
    size
}

/// The peak over the pod's life: each init container runs beside the sidecars that were declared before it.
fn of_containers<'a>(
    pod: &'a Pod,
    size: impl Fn(&'a Container, &'a [ContainerStatus]) -> Quantities<'a>,
) -> Quantities<'a> {
    let (mut running, mut peak) = (Quantities::new(), Quantities::new());
    for container in &pod.spec.init_containers {
        let mut own = size(container, &pod.status.init_container_statuses);
        merge(&mut own, running.iter().copied(), Quantity::saturating_add);
        merge(&mut peak, own.iter().copied(), Quantity::max);
        if container.restart_policy == "Always" {
            running = own;
        }
    }
    for container in &pod.spec.containers {
        let own = size(container, &pod.status.container_statuses);
        if running.is_empty() {
            running = own;
        } else {
            merge(&mut running, own, Quantity::saturating_add);
        }
    }
    merge(&mut running, peak, Quantity::max);
    running
}

fn merge<'a>(
    into: &mut Quantities<'a>,
    from: impl IntoIterator<Item = (&'a str, Quantity)>,
    combine: fn(Quantity, Quantity) -> Quantity,
) {
    for (name, quantity) in from {
        match into.binary_search_by_key(&name, |(known, _)| known) {
            Ok(index) => into[index].1 = combine(into[index].1, quantity),
            Err(index) => into.insert(index, (name, combine(Quantity::ZERO, quantity))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cpu(pod: Value) -> i128 {
        effective_request(&serde_json::from_value(pod).unwrap()).get(&Resource::Cpu)
    }

    fn container(name: &str, cpu: &str) -> Value {
        json!({"name": name, "resources": {"requests": {"cpu": cpu}}})
    }

    #[test]
    fn an_init_container_runs_beside_the_sidecars_before_it() {
        let mut sidecar = container("sidecar", "1");
        sidecar["restartPolicy"] = "Always".into();
        let (setup, main) = (container("setup", "4"), container("main", "2"));
        let pod = |init: [&Value; 2]| json!({"spec": {"initContainers": init, "containers": [main], "overhead": {"cpu": "250m"}}});
        assert_eq!(cpu(pod([&sidecar, &setup])), 5250);
        assert_eq!(cpu(pod([&setup, &sidecar])), 4250);
    }

    #[test]
    fn only_pods_that_may_get_cpus_or_devices_keep_their_containers() {
        let sizing = |requests: Value, limits: Value| {
            let pod = json!({"spec": {"containers": [{"resources": {"requests": requests, "limits": limits}}]}});
            let sizing = Sizing::of(&serde_json::from_value(pod).unwrap());
            (sizing.qos, sizing.limits, sizing.containers.len())
        };
        let sized = |cpu: &str| json!({"cpu": cpu, "memory": 100});
        assert_eq!(sizing(sized("2"), sized("2")), (Qos::Guaranteed, [2000, 100], 1));
        assert_eq!(sizing(sized("1.5"), sized("1.5")), (Qos::Guaranteed, [1500, 100], 0));
        assert_eq!(sizing(sized("2"), json!({"cpu": 3})), (Qos::Burstable, [3000, 100], 0));
        assert_eq!(sizing(json!({"volcano.sh/vgpu-number": 1}), json!({})), (Qos::BestEffort, [0, 0], 1));
    }

    #[test]
    fn a_pod_level_request_replaces_the_containers() {
        assert_eq!(
            cpu(json!({"spec": {"containers": [container("a", "1")], "resources": {"requests": {"cpu": 3}}}})),
            3000
        );
    }

    #[test]
    fn fractions_are_summed_before_they_are_rounded() {
        assert_eq!(cpu(json!({"spec": {"containers": [container("a", "0.4m"), container("b", "0.4m")]}})), 1);
    }

    #[test]
    fn a_resize_takes_the_larger_size_unless_it_is_infeasible() {
        let pod = |reason: &str| {
            json!({"spec": {"containers": [container("a", "8")]}, "status": {
                "containerStatuses": [container("a", "2")],
                "conditions": [{"type": "PodResizePending", "reason": reason}]}})
        };
        assert_eq!(cpu(pod("Deferred")), 8000);
        assert_eq!(cpu(pod("Infeasible")), 2000);
    }
}
