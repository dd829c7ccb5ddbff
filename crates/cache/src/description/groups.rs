//! Jobs that a group object describes, in each of the formats.

use basalt_api::{CustomObject, Object, ObjectMeta, PodGroup, ResourceList, SimplePodGroup, Text};
use basalt_model::{History, JobSpec, Origin, Resources, SchedulingGroup, SubGroupPolicy, Template};
use basalt_owners::{KUBERNETES_WORKLOAD, kubernetes};

use super::draft::{Description, Subject, UNNAMED_QUEUE};
use crate::keys;

fn count(number: i32) -> u32 {
    number.max(0).unsigned_abs()
}

fn with_minimums(group: &ObjectMeta, min_member: i32, min_resources: &ResourceList) -> Description {
    let mut description = Description::declared(group);
    description.spec.min_member = count(min_member);
    description.spec.min_resources = (!min_resources.is_empty()).then(|| Box::new(node_resources(min_resources)));
    description
}

/// Volcano's controller also lists the keys of resource quotas, such as `requests.cpu` and `count/pods`.
fn node_resources(list: &ResourceList) -> Resources {
    let is_quota_key = |name: &str| ["requests.", "limits.", "count/"].iter().any(|prefix| name.starts_with(prefix));
    Resources::from_list(&list.clone().into_iter().filter(|(name, _)| !is_quota_key(name)).collect())
}

pub(super) fn volcano(subject: &Subject<'_>, group: &PodGroup) -> Description {
    let wanted = &group.spec;
    let mut description = with_minimums(&group.metadata, wanted.min_member, &wanted.min_resources);
    let spec = &mut description.spec;
    let roles = wanted.min_task_member.iter().map(|(role, least)| (role.clone(), count(*least)));
    let in_roles = roles.clone().map(|(_, least)| least).fold(0, u32::saturating_add);
    if spec.min_member == 0 {
        spec.min_member = in_roles;
    }
    // Volcano's Job controller gives each role its full size even if the Job's minAvailable is lower.
    if in_roles <= spec.min_member {
        spec.min_roles = roles.filter(|(_, least)| *least > 0).collect();
    }
    if matches!(group.status.phase.as_str(), "Running" | "Unknown" | "Completed") {
        spec.history = History::Ran;
    }
    spec.topology = wanted.network_topology.clone().map(Box::new);
    let policies = wanted.sub_group_policy.iter().map(|policy| SubGroupPolicy {
        name: policy.name.clone(),
        size: policy.sub_group_size.map_or(1, count).max(1),
        min_sub_groups: policy.min_sub_groups.map_or(0, count),
        selector: policy.label_selector.clone(),
        keys: policy.match_label_keys.clone(),
        topology: policy.network_topology.clone(),
    });
    spec.sub_groups = policies.collect();
    description.priority_class = wanted.priority_class_name.clone();
    description.queue = Some(if wanted.queue.is_empty() { subject.default_queue } else { &wanted.queue }.clone());
    if subject.is_automatic() {
        // Volcano's controller does not copy an owner's queue to the group.
        if wanted.queue.is_empty() || wanted.queue == UNNAMED_QUEUE {
            description.queue = Some(Text::default());
        }
        return description;
    }
    let minimum = description.spec.min_member;
    let mut on_pods = subject.members.iter().filter_map(|member| member.annotations.get(keys::MIN_MEMBER));
    if let Some(other) = on_pods.find(|text| text.trim().parse() != Ok(minimum)) {
        let key = keys::MIN_MEMBER;
        description.warnings.push(format!("{key} is {other:?} on a pod, but its group's minMember of {minimum} holds"));
    }
    description
}

pub(super) fn simple(group: &SimplePodGroup) -> Description {
    with_minimums(&group.metadata, group.spec.min_member, &group.spec.min_resources)
}

pub(super) fn kubernetes(group: &CustomObject) -> Description {
    let mut description = Description::declared(&group.metadata);
    match kubernetes::pod_group(group) {
        Ok(gang) => description.adopt(gang),
        Err(error) => description.refuse(format!("podgroup {:?} cannot be scheduled: {error}", group.metadata.name)),
    }
    description
}

pub(super) fn workload(subject: &Subject<'_>, member: &Template) -> Description {
    let mut description = Description::implicit(subject);
    let Some(SchedulingGroup::Workload(reference)) = member.scheduling_group.as_deref() else { return description };
    let name = &reference.name;
    description.sources.push(subject.reference(KUBERNETES_WORKLOAD, name));
    let Some(Object::Custom(workload)) = subject.objects.get(KUBERNETES_WORKLOAD, &member.namespace, name) else {
        let not_found = || format!("workload {name:?} not found");
        description.refuse(subject.doubt(KUBERNETES_WORKLOAD, name).unwrap_or_else(not_found));
        return description;
    };
    description.inherit(&workload.metadata);
    match kubernetes::workload_group(workload, &reference.pod_group) {
        Ok(gang) => description.adopt(gang),
        Err(error) => description.refuse(format!("workload {name:?} cannot be scheduled: {error}")),
    }
    description
}

/// Pods that run keep their queue and their protection when their group goes, so that deleting it gains nothing.
pub(super) fn missing(subject: &Subject<'_>) -> Description {
    let (job, key) = (subject.job, &subject.job.key);
    let doubt = subject.doubt(key.kind, &key.name);
    let mut description = Description::default();
    description.spec.created = job.spec.created;
    if job.counts.placed() > 0 {
        description.spec =
            JobSpec { origin: Origin::Missing, min_resources: None, fault: None, ..JobSpec::clone(&job.spec) };
        description.priority = job.spec.queue.map(|_| job.spec.priority);
    } else if doubt.is_none() {
        return description;
    }
    description.queue = Some(subject.queue.cloned().unwrap_or_default());
    description.refuse(doubt.unwrap_or_else(|| format!("podgroup {:?} not found", key.name)));
    description
}
