//! The API server's defaults and admission, as far as they change a scheduling decision.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_api::{
    Kind, LabelSelector, LabelSelectorRequirement, Labels, Namespace, Node, Object, ObjectMeta, ObjectRef, Pod,
    PriorityClass, Quantity, ResourceClaimSpec, Text, closest,
};
use rustc_hash::FxHashMap;

use super::uid;
use crate::Error;

const SYSTEM_CLASSES: [(&str, i32); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];
const KUBELET_MAX_PODS: i32 = 110;

pub(super) fn apply(mut objects: Vec<(Text, Object)>, notes: &mut Vec<String>) -> Result<Vec<Object>, Error> {
    let implied = implied_objects(&objects);
    objects.extend(implied.into_iter().map(|object| (Text::default(), object)));
    let surroundings = Surroundings::of(&objects);
    let mut without_slots = 0;
    for (origin, object) in &mut objects {
        surroundings.complete_owners(object.metadata_mut());
        match object {
            Object::Pod(pod) => surroundings.admit_pod(Arc::make_mut(pod)).map_err(|message| {
                Error::input(origin, format!("Pod {}: {message}", ObjectRef::of(Kind::Pod, &pod.metadata)))
            })?,
            Object::Node(node) => without_slots += usize::from(admit_node(Arc::make_mut(node))),
            other => surroundings.admit_other(other),
        }
    }
    if without_slots > 0 {
        notes.push(format!("{without_slots} of the nodes list no `pods` amount, and take {KUBELET_MAX_PODS} each"));
    }
    Ok(objects.into_iter().map(|(_, object)| object).collect())
}

/// The namespaces and built-in priority classes that the input uses without listing them.
fn implied_objects(objects: &[(Text, Object)]) -> Vec<Object> {
    let (mut namespaces, mut classes) = (BTreeSet::new(), BTreeSet::new());
    for (_, object) in objects {
        namespaces.insert(object.metadata().namespace.as_str());
        match object {
            Object::Pod(pod) => classes.insert(pod.spec.priority_class_name.as_str()),
            Object::PodGroup(group) => classes.insert(group.spec.priority_class_name.as_str()),
            _ => false,
        };
    }
    namespaces.remove("");
    for (_, object) in objects {
        match object {
            Object::Namespace(namespace) => namespaces.remove(namespace.metadata.name.as_str()),
            Object::PriorityClass(class) => classes.remove(class.metadata.name.as_str()),
            _ => false,
        };
    }
    let named = |name: &str| ObjectMeta { name: name.into(), ..ObjectMeta::default() };
    let classes = SYSTEM_CLASSES.iter().filter(|(name, _)| classes.contains(name)).map(|&(name, value)| {
        Object::PriorityClass(Arc::new(PriorityClass { metadata: named(name), value, ..PriorityClass::default() }))
    });
    let namespaces = namespaces.iter().map(|name| Object::Namespace(Arc::new(Namespace { metadata: named(name) })));
    let mut implied: Vec<Object> = namespaces.chain(classes).collect();
    implied.iter_mut().zip(0..).for_each(|(object, number)| object.metadata_mut().uid = uid(1, number));
    implied
}

/// The newest class that is marked as the default.
pub fn default_storage_class<'a>(objects: impl Iterator<Item = &'a Object>) -> Option<Text> {
    let classes = objects.filter(|object| object.kind() == Kind::StorageClass).map(Object::metadata);
    classes
        .filter(|class| class.annotations.get("storageclass.kubernetes.io/is-default-class") == Some("true"))
        .max_by_key(|class| class.creation_timestamp)
        .map(|class| class.name.clone())
}

struct Surroundings {
    priority_classes: BTreeMap<Text, Arc<PriorityClass>>,
    default_priority: Option<Arc<PriorityClass>>,
    default_storage: Option<Text>,
    /// By kind, namespace and name.
    uids: FxHashMap<(Text, Text, Text), Text>,
}

impl Surroundings {
    fn of(objects: &[(Text, Object)]) -> Self {
        let objects = objects.iter().map(|(_, object)| object);
        let priority_classes: BTreeMap<_, _> = objects
            .clone()
            .filter_map(|object| match object {
                Object::PriorityClass(class) => Some((class.metadata.name.clone(), class.clone())),
                _ => None,
            })
            .collect();
        let defaults = priority_classes.values().filter(|class| class.global_default);
        let references = objects.clone().map(Object::reference);
        Self {
            default_priority: defaults.min_by_key(|class| class.value).cloned(),
            priority_classes,
            default_storage: default_storage_class(objects),
            uids: references.map(|it| ((it.kind.name().into(), it.namespace, it.name), it.uid)).collect(),
        }
    }

    /// Whoever writes an owner reference by hand cannot know the UID.
    fn complete_owners(&self, metadata: &mut ObjectMeta) {
        for owner in metadata.owner_references.iter_mut().filter(|owner| owner.uid.is_empty()) {
            let known = self.uids.get(&(owner.kind.clone(), metadata.namespace.clone(), owner.name.clone()));
            owner.uid = known.cloned().unwrap_or_else(|| format!("{}-{}", owner.kind, owner.name).into());
        }
    }

    fn admit_pod(&self, pod: &mut Pod) -> Result<(), String> {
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
        if pod.spec.priority.is_none() {
            self.resolve_priority(pod)?;
        }
        Ok(())
    }

    fn resolve_priority(&self, pod: &mut Pod) -> Result<(), String> {
        let class = match pod.spec.priority_class_name.as_str() {
            "" => self.default_priority.as_ref(),
            name => Some(self.priority_classes.get(name).ok_or_else(|| {
                let known: Vec<&str> = self.priority_classes.keys().map(Text::as_str).collect();
                let advice = closest(name, &known).map(|known| format!("; did you mean {known:?}?"));
                format!("the input has no PriorityClass {name:?}{}", advice.unwrap_or_default())
            })?),
        };
        pod.spec.priority = Some(class.map_or(0, |class| class.value));
        if let Some(class) = class {
            pod.spec.priority_class_name = class.metadata.name.clone();
            fill(&mut pod.spec.preemption_policy, &class.preemption_policy);
        }
        Ok(())
    }

    fn admit_other(&self, object: &mut Object) {
        match object {
            Object::Namespace(namespace) => {
                let metadata = &mut Arc::make_mut(namespace).metadata;
                metadata.labels.insert("kubernetes.io/metadata.name", metadata.name.clone());
            }
            Object::PodGroup(group) => fill(&mut Arc::make_mut(group).spec.queue, "default"),
            Object::StorageClass(class) => fill(&mut Arc::make_mut(class).volume_binding_mode, "Immediate"),
            Object::PersistentVolume(volume) => fill(&mut Arc::make_mut(volume).status.phase, "Available"),
            Object::PersistentVolumeClaim(claim) if claim.spec.storage_class_name.is_none() => {
                Arc::make_mut(claim).spec.storage_class_name = self.default_storage.clone();
            }
            Object::ResourceQuota(quota) if quota.status.hard.is_empty() => {
                let quota = Arc::make_mut(quota);
                quota.status.hard = quota.spec.hard.clone();
            }
            Object::ResourceClaim(claim) => default_device_counts(&mut Arc::make_mut(claim).spec),
            Object::ResourceClaimTemplate(template) => default_device_counts(&mut Arc::make_mut(template).spec.spec),
            _ => {}
        }
    }
}

fn fill(field: &mut Text, default: &str) {
    if field.is_empty() {
        *field = default.into();
    }
}

/// Returns whether the kubelet's default number of pods had to be assumed.
fn admit_node(node: &mut Node) -> bool {
    if node.status.allocatable.is_empty() {
        node.status.allocatable = node.status.capacity.clone();
    }
    let assumed = node.metadata.resource_version.is_empty() && !node.status.allocatable.contains_key("pods");
    if assumed {
        node.status.allocatable.insert("pods".into(), Quantity::from_whole(KUBELET_MAX_PODS));
    }
    assumed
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

fn default_device_counts(claim: &mut ResourceClaimSpec) {
    for request in &mut claim.devices.requests {
        let exact = request.exactly.iter_mut().map(|it| (&mut it.allocation_mode, &mut it.count));
        let alternatives = request.first_available.iter_mut().map(|it| (&mut it.allocation_mode, &mut it.count));
        for (mode, count) in exact.chain(alternatives) {
            fill(mode, "ExactCount");
            if mode == "ExactCount" {
                count.get_or_insert(1);
            }
        }
    }
}
