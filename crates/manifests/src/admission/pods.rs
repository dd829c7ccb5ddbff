//! The defaults that a pod gets from its own fields.

use std::collections::BTreeSet;

use basalt_api::{LabelSelector, LabelSelectorRequirement, Labels, Pod, Quantity, Text};

pub(super) fn set_defaults(pod: &mut Pod) -> Result<(), String> {
    if pod.spec.containers.is_empty() {
        return Err("spec.containers is missing".to_owned());
    }
    default_requests(pod)?;
    merge_label_keys(pod);
    if pod.spec.host_network {
        let containers = pod.spec.containers.iter_mut().chain(&mut pod.spec.init_containers);
        for port in containers.flat_map(|container| &mut container.ports).filter(|port| port.host_port == 0) {
            port.host_port = port.container_port;
        }
    }
    Ok(())
}

fn default_requests(pod: &mut Pod) -> Result<(), String> {
    let mut requested = BTreeSet::new();
    for container in pod.spec.containers.iter_mut().chain(&mut pod.spec.init_containers) {
        let resources = &mut container.resources;
        for (name, limit) in &resources.limits {
            resources.requests.entry(name.clone()).or_insert(*limit);
        }
        if let Some((name, amount)) = resources.requests.iter().find(|(_, amount)| **amount < Quantity::ZERO) {
            return Err(format!("the request for {name} is negative ({amount})"));
        }
        requested.extend(resources.requests.keys());
    }
    // A pod-level request defaults to what the containers ask for, and only failing that to its limit.
    let resources = &mut pod.spec.resources;
    for (name, limit) in resources.limits.iter().filter(|(name, _)| !requested.contains(name)) {
        resources.requests.entry(name.clone()).or_insert(*limit);
    }
    Ok(())
}

fn merge_label_keys(pod: &mut Pod) {
    let labels = &pod.metadata.labels;
    let rules = pod.spec.affinity.iter_mut().flat_map(|all| [&mut all.pod_affinity, &mut all.pod_anti_affinity]);
    for rules in rules.flatten() {
        let preferred = rules.preferred.iter_mut().map(|weighted| &mut weighted.pod_affinity_term);
        for term in rules.required.iter_mut().chain(preferred) {
            require_own_values(&mut term.label_selector, "In", &term.match_label_keys, labels);
            require_own_values(&mut term.label_selector, "NotIn", &term.mismatch_label_keys, labels);
        }
    }
    for constraint in &mut pod.spec.topology_spread_constraints {
        require_own_values(&mut constraint.label_selector, "In", &constraint.match_label_keys, labels);
    }
}

fn require_own_values(selector: &mut Option<LabelSelector>, operator: &str, keys: &[Text], labels: &Labels) {
    let Some(selector) = selector else { return };
    for (key, value) in keys.iter().filter_map(|key| Some((key, labels.get(key)?))) {
        let rule = LabelSelectorRequirement { key: key.clone(), operator: operator.into(), values: vec![value.into()] };
        if !selector.match_expressions.contains(&rule) {
            selector.match_expressions.push(rule);
        }
    }
}
