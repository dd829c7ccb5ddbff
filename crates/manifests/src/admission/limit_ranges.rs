//! LimitRanges: default sizes for containers, and bounds on containers and pods.

use basalt_api::{Pod, Quantity, ResourceList, Text};
use basalt_fake_cluster::effective_limits;
use basalt_model::effective_request;

use crate::kinds::{LimitRange, LimitRangeItem};

pub(super) struct Range {
    name: Text,
    items: Vec<LimitRangeItem>,
}

impl Range {
    /// The API server takes a container's default limit from `max`, and its default request from that or from `min`.
    pub(super) fn new(name: Text, range: LimitRange) -> Self {
        let mut items = range.spec.limits;
        for item in items.iter_mut().filter(|item| item.r#type == "Container") {
            fill(&mut item.default, &item.max);
            fill(&mut item.default_request, &item.default);
            fill(&mut item.default_request, &item.min);
        }
        Self { name, items }
    }

    pub(super) fn set_defaults(&self, pod: &mut Pod) {
        for item in self.items.iter().filter(|item| item.r#type == "Container") {
            for container in pod.spec.containers.iter_mut().chain(&mut pod.spec.init_containers) {
                fill(&mut container.resources.limits, &item.default);
                fill(&mut container.resources.requests, &item.default_request);
            }
        }
    }

    /// Why the API server would refuse the pod.
    pub(super) fn refusal(&self, pod: &Pod) -> Option<String> {
        let sizes = || pod.spec.containers.iter().chain(&pod.spec.init_containers).map(|it| &it.resources);
        let refusal = self.items.iter().find_map(|item| match item.r#type.as_str() {
            "Container" => sizes().find_map(|size| breach(item, &size.requests, &size.limits)),
            "Pod" => breach(item, &effective_request(pod).to_list(), &effective_limits(pod).to_list()),
            _ => None,
        });
        refusal.map(|refusal| format!("under LimitRange {}, {refusal}", self.name))
    }
}

fn fill(amounts: &mut ResourceList, defaults: &ResourceList) {
    for (name, amount) in defaults {
        amounts.entry(name.clone()).or_insert(*amount);
    }
}

fn breach(item: &LimitRangeItem, requests: &ResourceList, limits: &ResourceList) -> Option<String> {
    let what = &item.r#type;
    let shown = |amount: Option<&Quantity>| amount.map_or("not set".to_owned(), Quantity::to_string);
    for (name, least) in &item.min {
        if requests.get(name).is_none_or(|request| request < least) {
            return Some(format!(
                "the minimum {name} of a {what} is {least}, and the request is {}",
                shown(requests.get(name))
            ));
        }
    }
    for (name, most) in &item.max {
        let largest = limits.get(name).map(|limit| requests.get(name).map_or(limit, |request| limit.max(request)));
        if largest.is_none_or(|largest| largest > most) {
            return Some(format!("the maximum {name} of a {what} is {most}, and its own is {}", shown(largest)));
        }
    }
    for (name, most) in &item.max_limit_request_ratio {
        let ratio = limits.get(name).zip(requests.get(name)).map(|(a, b)| a.milli() as f64 / b.milli() as f64);
        if !ratio.is_some_and(|ratio| ratio * 1000.0 <= most.milli() as f64) {
            return Some(format!("a {what} needs a {name} limit of at most {most} times its request"));
        }
    }
    let is_outgrown = |(name, _): &(&Text, &Quantity)| requests.get(*name) > limits.get(*name);
    let (name, limit) = limits.iter().filter(|(name, _)| item.default.contains_key(*name)).find(is_outgrown)?;
    Some(format!("the {name} limit is {limit}, which is less than the request of {}", shown(requests.get(name))))
}
