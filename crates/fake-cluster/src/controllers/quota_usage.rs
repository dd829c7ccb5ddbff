//! What an object takes of a ResourceQuota.

use basalt_api::{Object, PersistentVolumeClaim, Pod, Quantity, ResourceList, ResourceQuota, Text};
use basalt_model::{Resource, Resources, effective_request};
use basalt_storage::stock;

/// By the quota's own keys. `None` if the quota does not cover the object.
pub(super) fn usage(quota: &ResourceQuota, object: &Object) -> Option<ResourceList> {
    let keys = quota.spec.hard.keys();
    match object {
        Object::Pod(pod) if !pod.is_finished() && scopes(quota).all(|scope| is_in_scope(pod, scope)) => {
            let (requests, limits) = (effective_request(pod), effective_limits(pod));
            Some(keys.filter_map(|key| Some((key.clone(), of_pod(key, &requests, &limits)?))).collect())
        }
        Object::PersistentVolumeClaim(claim) if scopes(quota).next().is_none() => {
            Some(keys.filter_map(|key| Some((key.clone(), of_claim(key, claim)?))).collect())
        }
        _ => None,
    }
}

/// A quota on CPU or memory admits only pods that say how much they take.
pub(super) fn unspecified<'a>(quota: &'a ResourceQuota, object: &Object) -> Option<&'a Text> {
    let Object::Pod(pod) = object else { return None };
    if !pod.spec.resources.requests.is_empty() || !pod.spec.resources.limits.is_empty() {
        return None;
    }
    let sizes = || pod.spec.containers.iter().chain(&pod.spec.init_containers).map(|container| &container.resources);
    quota.spec.hard.keys().find(|key| match key.split_once('.').unwrap_or(("requests", key)) {
        ("requests", name @ ("cpu" | "memory")) => sizes().any(|size| !size.requests.contains_key(name)),
        ("limits", name @ ("cpu" | "memory")) => sizes().any(|size| !size.limits.contains_key(name)),
        _ => false,
    })
}

/// The pod's limits, summed by the rules for requests.
pub fn effective_limits(pod: &Pod) -> Resources {
    let mut at_limits = Pod { spec: pod.spec.clone(), ..Pod::default() };
    let spec = &mut at_limits.spec;
    let containers = spec.containers.iter_mut().chain(&mut spec.init_containers);
    for size in containers.map(|container| &mut container.resources).chain([&mut spec.resources]) {
        size.requests = std::mem::take(&mut size.limits);
    }
    effective_request(&at_limits)
}

fn of_pod(key: &str, requests: &Resources, limits: &Resources) -> Option<Quantity> {
    let is_native = |name: &str| matches!(name, "cpu" | "memory" | "ephemeral-storage");
    let (amounts, name) = match key.split_once('.') {
        Some(("requests", name)) if name != "storage" => (requests, name),
        Some(("limits", name)) if is_native(name) => (limits, name),
        _ if matches!(key, "pods" | "count/pods") => (requests, "pods"),
        _ if is_native(key) || key.starts_with("hugepages-") => (requests, key),
        _ => return None,
    };
    let resource = Resource::named(name);
    Some(resource.quantity(amounts.get(&resource)))
}

fn of_claim(key: &str, claim: &PersistentVolumeClaim) -> Option<Quantity> {
    let name = match key.split_once(".storageclass.storage.k8s.io/") {
        Some((class, name)) if claim.spec.storage_class_name.as_deref() == Some(class) => name,
        _ => key,
    };
    match name {
        "persistentvolumeclaims" | "count/persistentvolumeclaims" => Some(Quantity::from_whole(1)),
        "requests.storage" => Some(stock::request(claim)),
        _ => None,
    }
}

/// A scope's name, operator and values.
type QuotaScope<'a> = (&'a str, &'a str, &'a [Text]);

fn scopes(quota: &ResourceQuota) -> impl Iterator<Item = QuotaScope<'_>> {
    let plain = quota.spec.scopes.iter().map(|name| (name.as_str(), "Exists", &[][..]));
    let selected = quota.spec.scope_selector.iter().flat_map(|selector| &selector.match_expressions);
    plain.chain(selected.map(|rule| (rule.scope_name.as_str(), rule.operator.as_str(), rule.values.as_slice())))
}

fn is_in_scope(pod: &Pod, (name, operator, values): QuotaScope<'_>) -> bool {
    let class = &pod.spec.priority_class_name;
    match (name, operator) {
        ("Terminating", _) => pod.spec.active_deadline_seconds.is_some(),
        ("NotTerminating", _) => pod.spec.active_deadline_seconds.is_none(),
        ("BestEffort", _) => is_best_effort(pod),
        ("NotBestEffort", _) => !is_best_effort(pod),
        ("PriorityClass", "In") => values.contains(class),
        ("PriorityClass", "NotIn") => !values.contains(class),
        ("PriorityClass", "Exists") => !class.is_empty(),
        ("PriorityClass", "DoesNotExist") => class.is_empty(),
        ("CrossNamespacePodAffinity", _) => has_affinity_across_namespaces(pod),
        _ => false,
    }
}

fn is_best_effort(pod: &Pod) -> bool {
    let containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
    let sizes = containers.map(|container| &container.resources).chain([&pod.spec.resources]);
    let mut amounts = sizes.flat_map(|size| size.requests.iter().chain(&size.limits));
    amounts.all(|(name, amount)| amount.is_zero() || !matches!(name.as_str(), "cpu" | "memory"))
}

fn has_affinity_across_namespaces(pod: &Pod) -> bool {
    let rules = pod.spec.affinity.iter().flat_map(|all| [&all.pod_affinity, &all.pod_anti_affinity]).flatten();
    let mut terms = rules.flat_map(|it| it.required.iter().chain(it.preferred.iter().map(|it| &it.pod_affinity_term)));
    terms.any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
}
