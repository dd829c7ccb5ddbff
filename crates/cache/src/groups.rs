//! Which job a pod belongs to, and what the job asks for, in each of the gang formats.

use basalt_api::{Kind, Labels, NetworkTopologySpec, Object, ObjectMeta, PodGroup, ResourceList, SimplePodGroup, Text};
use basalt_model::{JobKey, JobSpec, Model, Origin, Resources, SubGroupPolicy, Task, Template};

use crate::keys;

/// The name that Volcano's controller gives the group of a pod's owner, or of a bare pod.
pub(crate) fn automatic_name(uid: &str) -> Text {
    format!("podgroup-{uid}").into()
}

pub(crate) fn key_of(task: &Task) -> JobKey {
    let template = &task.template;
    let label = |key| template.labels.get(key).filter(|name| !name.is_empty());
    let annotation = |key| template.annotations.get(key).filter(|name| !name.is_empty());
    let automatic = || automatic_name(template.owner.as_ref().map_or(&task.uid, |owner| &owner.uid));
    let koordinator =
        label(keys::KOORDINATOR_GROUP).or(label(keys::LABELLED_GANG)).or(annotation(keys::ANNOTATED_GANG));
    let foreign = (koordinator.map(|name| (Kind::KoordinatorPodGroup, name)))
        .or(label(keys::COSCHEDULING_GROUP).map(|name| (Kind::CoschedulingPodGroup, name)));
    // Volcano's controller also annotates pods that are a gang in another format, and must not break them up.
    let (kind, name) = match (annotation(keys::GROUP), foreign) {
        (Some(name), foreign) if foreign.is_none() || name != automatic() => (Kind::PodGroup, name.into()),
        (_, Some((kind, name))) => (kind, name.into()),
        (_, None) => (Kind::PodGroup, automatic()),
    };
    JobKey { namespace: template.namespace.clone(), name, kind }
}

fn own_minimum(template: &Template) -> Option<&str> {
    template.labels.get(keys::LABELLED_MINIMUM).or(template.annotations.get(keys::ANNOTATED_MINIMUM))
}

/// Whether such a member makes a job of that kind even with no group object.
fn needs_no_group(template: &Template, kind: Kind) -> bool {
    match kind {
        Kind::PodGroup => template.annotations.get(keys::GROUP).is_none_or(str::is_empty),
        _ => own_minimum(template).is_some(),
    }
}

/// All that a member says about its job. The least speaks for it, so that the order of arrival does not matter.
pub(crate) fn founding(template: &Template, kind: Kind) -> impl Ord {
    let annotations = [keys::QUEUE, keys::TOPOLOGY_MODE, keys::TOPOLOGY_TIER, keys::GANG_GROUPS]
        .map(|key| template.annotations.get(key));
    let priority = (std::cmp::Reverse(template.priority), &template.priority_class);
    (!needs_no_group(template, kind), template.owner.is_none(), priority, annotations, own_minimum(template))
}

/// A job's spec but for its queue and priority class, which are still names.
pub(crate) struct Description {
    pub(crate) spec: JobSpec,
    pub(crate) queue: Text,
    pub(crate) priority_class: Text,
}

/// `None` if its group is missing.
pub(crate) fn describe(model: &Model, key: &JobKey, founder: Option<&Template>) -> Option<Description> {
    match model.objects.get(key.kind, &key.namespace, &key.name) {
        Some(Object::PodGroup(group)) => Some(volcano_group(group)),
        Some(Object::KoordinatorPodGroup(group) | Object::CoschedulingPodGroup(group)) => {
            Some(simple_group(group, founder))
        }
        _ => founder.filter(|founder| needs_no_group(founder, key.kind)).map(|founder| implicit(model, key, founder)),
    }
}

/// The kind of the member's owner, if it is one whose annotations count.
pub(crate) fn owner_kind(template: &Template) -> Option<Kind> {
    let owner = template.owner.as_ref()?;
    Kind::from_wire(&owner.api_version, &owner.kind)
        .filter(|kind| matches!(kind, Kind::Job | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet))
}

pub(crate) fn owner<'a>(model: &'a Model, template: &Template) -> Option<&'a ObjectMeta> {
    let reference = template.owner.as_ref()?;
    let owner = model.objects.get(owner_kind(template)?, &template.namespace, &reference.name)?.metadata();
    (owner.uid == reference.uid).then_some(owner)
}

fn declared(metadata: &ObjectMeta, min_member: i32, min_resources: &ResourceList) -> JobSpec {
    JobSpec {
        origin: Origin::Declared(metadata.uid.clone()),
        created: metadata.creation_timestamp.unwrap_or_default(),
        min_member: count(min_member),
        min_resources: (!min_resources.is_empty()).then(|| Box::new(node_resources(min_resources))),
        annotations: metadata.annotations.clone(),
        preemptable: keys::is_preemptable(&metadata.annotations, &metadata.labels),
        ..JobSpec::default()
    }
}

/// Volcano's controller also lists the keys of resource quotas, such as `requests.cpu` and `count/pods`.
fn node_resources(list: &ResourceList) -> Resources {
    let is_quota_key = |name: &str| ["requests.", "limits.", "count/"].iter().any(|prefix| name.starts_with(prefix));
    Resources::from_list(&list.clone().into_iter().filter(|(name, _)| !is_quota_key(name)).collect())
}

fn count(number: i32) -> u32 {
    number.max(0).unsigned_abs()
}

fn volcano_group(group: &PodGroup) -> Description {
    let wanted = &group.spec;
    let mut spec = declared(&group.metadata, wanted.min_member, &wanted.min_resources);
    let roles = wanted.min_task_member.iter().map(|(role, least)| (role.clone(), count(*least)));
    // As in Volcano, role minimums that add up to more than minMember are no minimums.
    if roles.clone().map(|(_, least)| u64::from(least)).sum::<u64>() <= spec.min_member.into() {
        spec.min_roles = roles.filter(|(_, least)| *least > 0).collect();
    }
    spec.has_run = matches!(group.status.phase.as_str(), "Running" | "Unknown" | "Completed");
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
    Description { spec, queue: wanted.queue.clone(), priority_class: wanted.priority_class_name.clone() }
}

fn simple_group(group: &SimplePodGroup, founder: Option<&Template>) -> Description {
    let mut spec = declared(&group.metadata, group.spec.min_member, &group.spec.min_resources);
    spec.fault = gang_group_fault(&spec.annotations);
    match founder {
        Some(founder) => with_founder(spec, founder),
        None => Description {
            queue: spec.annotations.get(keys::QUEUE).unwrap_or_default().into(),
            priority_class: Text::default(),
            spec,
        },
    }
}

fn implicit(model: &Model, key: &JobKey, founder: &Template) -> Description {
    let mut spec = JobSpec { origin: Origin::Implicit, min_member: 1, preemptable: true, ..JobSpec::default() };
    if let Some(owner) = owner(model, founder) {
        spec.annotations = owner.annotations.clone();
        spec.preemptable = keys::is_preemptable(&owner.annotations, &Labels::default());
    }
    let minimum =
        if key.kind == Kind::PodGroup { spec.annotations.get(keys::MIN_MEMBER) } else { own_minimum(founder) };
    match minimum.map(|text| (text, text.trim().parse::<u32>())) {
        Some((_, Ok(least))) => spec.min_member = least.max(1),
        Some((text, Err(_))) => spec.fault = Some(format!("the gang's minimum {text:?} is not a whole number").into()),
        None => {}
    }
    with_founder(spec, founder)
}

fn with_founder(mut spec: JobSpec, founder: &Template) -> Description {
    let annotation = |key| founder.annotations.get(key).or(spec.annotations.get(key));
    let queue = annotation(keys::QUEUE).unwrap_or_default().into();
    match topology(annotation(keys::TOPOLOGY_MODE), annotation(keys::TOPOLOGY_TIER)) {
        Ok(topology) => spec.topology = topology,
        Err(fault) => spec.fault = Some(fault.into()),
    }
    spec.fault = spec.fault.or_else(|| gang_group_fault(&founder.annotations));
    spec.priority = founder.priority;
    Description { spec, queue, priority_class: founder.priority_class.clone() }
}

fn topology(mode: Option<&str>, tier: Option<&str>) -> Result<Option<Box<NetworkTopologySpec>>, String> {
    if mode.is_none() && tier.is_none() {
        return Ok(None);
    }
    let mode = mode.unwrap_or("hard").trim().to_lowercase();
    if mode != "hard" && mode != "soft" {
        return Err(format!("{} is {mode:?}, but must be hard or soft", keys::TOPOLOGY_MODE));
    }
    let number = |text: &str| {
        text.trim().parse().map_err(|_| format!("{} is {text:?}, which is no number", keys::TOPOLOGY_TIER))
    };
    let highest_tier_allowed = tier.map(number).transpose()?;
    Ok(Some(Box::new(NetworkTopologySpec {
        mode: mode.into(),
        highest_tier_allowed,
        ..NetworkTopologySpec::default()
    })))
}

/// A list that names only the gang itself asks for nothing more.
fn gang_group_fault(annotations: &Labels) -> Option<Box<str>> {
    let several = annotations.get(keys::GANG_GROUPS).is_some_and(|list| list.contains(','));
    several.then(|| format!("{} ties several gangs together, which is not supported", keys::GANG_GROUPS).into())
}
