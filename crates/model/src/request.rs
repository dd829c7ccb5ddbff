//! What a pod takes from its node, by Kubernetes' rules.

use basalt_api::{Container, ContainerStatus, Pod, Quantity, ResourceList};

use crate::{Resource, Resources};

/// The pod's effective request, with one pod slot. A pod that is being resized takes the largest of its sizes.
pub fn effective_request(pod: &Pod) -> Resources {
    let infeasible = pod.condition("PodResizePending").is_some_and(|pending| pending.reason == "Infeasible");
    let sized = |container: &Container, statuses: &[ContainerStatus]| {
        let wanted = &container.resources.requests;
        match statuses.iter().find(|status| status.name == container.name) {
            Some(status) => resized(wanted, &status.resources.requests, &status.allocated_resources, infeasible),
            None => wanted.clone(),
        }
    };
    let mut request = of_containers(pod, sized);
    let status = &pod.status;
    let shared =
        resized(&pod.spec.resources.requests, &status.resources.requests, &status.allocated_resources, infeasible);
    request.extend(shared.into_iter().filter(|(name, _)| is_set_for_pod(pod, name)));
    merge(&mut request, &pod.spec.overhead, Quantity::saturating_add);
    let mut request = Resources::from_list(&request);
    request.set(&Resource::Pods, 1);
    request
}

/// CPU in millicores and memory in bytes as scores count them: a container that sets none gets a default.
pub fn scoring_request(pod: &Pod) -> [i64; 2] {
    let defaults = [("cpu", Quantity::from_milli(100)), ("memory", Quantity::from_whole(200 << 20))];
    let mut request = of_containers(pod, |container, _| {
        let set = |name| container.resources.requests.get(name).copied();
        defaults.iter().map(|(name, default)| ((*name).into(), set(*name).unwrap_or(*default))).collect()
    });
    request.extend(pod.spec.resources.requests.clone());
    merge(&mut request, &pod.spec.overhead, Quantity::saturating_add);
    let request = Resources::from_list(&request);
    [Resource::Cpu, Resource::Memory].map(|resource| i64::try_from(request.get(&resource)).unwrap_or(i64::MAX))
}

fn is_set_for_pod(pod: &Pod, name: &str) -> bool {
    pod.spec.resources.requests.contains_key(name)
        && (matches!(name, "cpu" | "memory") || name.starts_with("hugepages-"))
}

fn resized(wanted: &ResourceList, actuated: &ResourceList, allocated: &ResourceList, infeasible: bool) -> ResourceList {
    let reported = !(actuated.is_empty() && allocated.is_empty());
    let mut size = if infeasible && reported { ResourceList::new() } else { wanted.clone() };
    merge(&mut size, actuated, Quantity::max);
    merge(&mut size, allocated, Quantity::max);
    size
}

/// The peak over the pod's life: each init container runs beside the sidecars that were declared before it.
fn of_containers(pod: &Pod, size: impl Fn(&Container, &[ContainerStatus]) -> ResourceList) -> ResourceList {
    let (mut running, mut peak) = (ResourceList::new(), ResourceList::new());
    for container in &pod.spec.init_containers {
        let mut own = size(container, &pod.status.init_container_statuses);
        merge(&mut own, &running, Quantity::saturating_add);
        merge(&mut peak, &own, Quantity::max);
        if container.restart_policy == "Always" {
            running = own;
        }
    }
    for container in &pod.spec.containers {
        merge(&mut running, &size(container, &pod.status.container_statuses), Quantity::saturating_add);
    }
    merge(&mut running, &peak, Quantity::max);
    running
}

fn merge(into: &mut ResourceList, from: &ResourceList, combine: fn(Quantity, Quantity) -> Quantity) {
    for (name, quantity) in from {
        let entry = into.entry(name.clone()).or_insert(Quantity::ZERO);
        *entry = combine(*entry, *quantity);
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
