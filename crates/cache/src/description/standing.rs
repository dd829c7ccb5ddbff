//! The rules that hold for every kind of job: its queue, its priority and its topology.

use std::sync::Arc;

use basalt_api::{Kind, Labels, NetworkTopologySpec, Object, PriorityClass, Text};
use basalt_model::{Objects, Origin};

use super::draft::{Description, Subject, UNNAMED_QUEUE};
use crate::keys;

pub(super) fn complete(subject: &Subject<'_>, description: &mut Description) {
    settle_priority(subject, description);
    let Some(named) = description.queue.take() else { return };
    description.queue = Some(queue(subject, named, description));
    if let Err(fault) = settle_topology(subject, description) {
        description.refuse(fault);
    }
    let has_volcano_group = subject.job.key.kind == Kind::PodGroup && description.spec.origin != Origin::Implicit;
    let mut of_pods = subject.members.iter().map(|member| &member.annotations);
    // A list that names only the gang itself asks for nothing more.
    let ties_gangs = |annotations: &Labels| annotations.get(keys::GANG_GROUPS).is_some_and(|list| list.contains(','));
    if !has_volcano_group && (of_pods.any(ties_gangs) || ties_gangs(&description.spec.annotations)) {
        description.refuse(format!("{} ties several gangs together, which is not supported", keys::GANG_GROUPS));
    }
}

/// Volcano's order: the group, the pod, its owner, and in place of the default queue that of the namespace.
fn queue(subject: &Subject<'_>, of_group: Text, description: &mut Description) -> Text {
    let of_pods = subject.members.iter().find_map(|member| keys::name(&member.annotations, keys::QUEUE));
    let annotated = || of_pods.or(keys::name(&description.spec.annotations, keys::QUEUE)).map(Text::from);
    let named = if of_group.is_empty() { annotated() } else { Some(of_group) };
    let mut queue = named.unwrap_or_else(|| subject.default_queue.clone());
    if queue == UNNAMED_QUEUE || queue == *subject.default_queue {
        let namespace = &subject.job.key.namespace;
        let annotations = subject.objects.namespace(namespace).map(|namespace| &namespace.metadata.annotations);
        if let Some(of_namespace) = annotations.and_then(|annotations| keys::name(annotations, keys::QUEUE)) {
            queue = of_namespace.into();
        } else if let Some(doubt) = subject.doubt(Kind::Namespace, namespace) {
            description.refuse(format!("its namespace may name its queue, but {doubt}"));
        }
    }
    if let Some(doubt) = subject.doubt(Kind::Queue, &queue) {
        description.refuse(doubt);
    }
    queue
}

/// The group's class decides if it exists, and otherwise the highest of the pods.
fn settle_priority(subject: &Subject<'_>, description: &mut Description) {
    let (objects, name) = (subject.objects, &description.priority_class);
    let highest = subject.members.iter().copied().max_by_key(|member| member.priority);
    let mut class = objects.priority_class(name);
    // Kubernetes limits who may give a pod such a class, but not who may write it on a group.
    if name.starts_with("system-") && highest.is_some_and(|member| member.priority_class != *name) {
        description.warnings.push(format!("priority class {name:?} counts only if the pods have it too"));
        class = None;
    } else if class.is_none() && !name.is_empty() && description.priority.is_none() {
        let doubt = subject.doubt(Kind::PriorityClass, name);
        description.spec.preemptable &= doubt.is_none();
        let cause = doubt.unwrap_or_else(|| format!("priority class {name:?} was not found"));
        description.warnings.push(format!("{cause}, so the job has the priority of its pods"));
    }
    let of_pods = class_or_default(objects, highest.map_or("", |member| &member.priority_class));
    let admitted = highest.map(|member| member.priority).filter(|priority| *priority != 0);
    let value = |class: Option<&Arc<PriorityClass>>| class.map(|class| class.value);
    description.spec.priority = description.priority.or(value(class)).or(admitted).or(value(of_pods)).unwrap_or(0);
    description.spec.may_preempt &= class.or(of_pods).is_none_or(|class| class.preemption_policy != "Never");
}

/// With no name, the global default. Of several, Kubernetes takes the lowest.
fn class_or_default<'a>(objects: &'a Objects, name: &str) -> Option<&'a Arc<PriorityClass>> {
    if !name.is_empty() {
        return objects.priority_class(name);
    }
    let defaults = objects.all(Kind::PriorityClass).filter_map(|class| match class {
        Object::PriorityClass(class) if class.global_default => Some(class),
        _ => None,
    });
    defaults.min_by_key(|class| (class.value, &class.metadata.name))
}

/// A group's own hard limit holds. Otherwise the strictest that the pods and their owners state does.
fn settle_topology(subject: &Subject<'_>, description: &mut Description) -> Result<(), String> {
    let spec = &mut description.spec;
    if spec.topology.as_ref().is_some_and(|limit| !limit.is_soft()) {
        return Ok(());
    }
    let inherited = |key| spec.annotations.get(key);
    let mut limits: Vec<NetworkTopologySpec> = spec.topology.as_deref().cloned().into_iter().collect();
    for own in subject.members.iter().map(|member| &member.annotations) {
        let [mode, tier] = [keys::TOPOLOGY_MODE, keys::TOPOLOGY_TIER].map(|key| own.get(key).or(inherited(key)));
        limits.extend(NetworkTopologySpec::parse(mode, tier)?);
    }
    let looseness = |limit: &NetworkTopologySpec| (limit.is_soft(), limit.highest_tier_allowed.unwrap_or(i64::MAX));
    spec.topology = limits.into_iter().min_by_key(looseness).map(Box::new);
    Ok(())
}
