//! The API server's defaults and admission, as far as they change a scheduling decision.
//!
//! ResourceQuotas are not here: their room changes as pods come and go, so the cluster applies them.

mod limit_ranges;
mod pods;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_api::{
    Kind, Namespace, Node, Object, ObjectMeta, ObjectRef, Pod, PriorityClass, Quantity, ResourceClaimSpec, Text,
    closest,
};
use basalt_fake_cluster::{Waiting, default_storage_class, uid};
use rustc_hash::FxHashMap;

use self::limit_ranges::Range;
use crate::Error;
use crate::decode::Source;
use crate::kinds::{LIMIT_RANGE, RUNTIME_CLASS, RuntimeClass};

const SYSTEM_CLASSES: [(&str, i32); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];
const KUBELET_MAX_PODS: i32 = 110;

#[derive(Default)]
pub(crate) struct Admitted {
    pub(crate) objects: Vec<Object>,
    pub(crate) forbidden: Vec<Waiting>,
}

pub(crate) fn admit(
    mut objects: Vec<(Source, Object)>,
    existing: &[Object],
    uid_series: u8,
    notes: &mut Vec<String>,
) -> Result<Admitted, Error> {
    let implied = implied_objects(&objects, existing, uid_series);
    objects.extend(implied.into_iter().map(|object| (Source::default(), object)));
    let surroundings = Surroundings::of(existing.iter().chain(objects.iter().map(|(_, object)| object)));
    let (mut admitted, mut without_slots, mut unknown_runtimes) = (Admitted::default(), 0, BTreeSet::new());
    for (source, mut object) in objects {
        surroundings.complete_owners(object.metadata_mut());
        match &mut object {
            Object::Pod(pod) => {
                let (pod, name) = (Arc::make_mut(pod), |pod: &Pod| ObjectRef::of(Kind::Pod, &pod.metadata));
                if let Err(message) = surroundings.complete_pod(pod) {
                    return Err(Error::new(&source.origin, format!("Pod {}: {message}", name(pod))));
                }
                // A pod with a status has been through admission.
                if pod.status.phase.is_empty() {
                    if let Some(class) = source.runtime_class {
                        match surroundings.runtime_classes.get(&class) {
                            Some(class) => set_runtime(pod, class),
                            None => unknown_runtimes.extend([class]),
                        }
                    }
                    if let Err(message) = surroundings.limit(pod) {
                        admitted.forbidden.push(Waiting::forbidden(name(pod), message));
                        continue;
                    }
                }
            }
            Object::Node(node) => without_slots += usize::from(admit_node(Arc::make_mut(node))),
            other => surroundings.admit_other(other),
        }
        admitted.objects.push(object);
    }
    if without_slots > 0 {
        notes.push(format!("{without_slots} of the nodes list no `pods` amount, and take {KUBELET_MAX_PODS} each"));
    }
    for class in unknown_runtimes {
        notes.push(format!(
            "the input has no RuntimeClass {class:?}, so its pods get no overhead or node selector from it"
        ));
    }
    Ok(admitted)
}

fn set_runtime(pod: &mut Pod, class: &RuntimeClass) {
    if pod.spec.overhead.is_empty() {
        pod.spec.overhead = class.overhead.pod_fixed.clone();
    }
    for (key, value) in class.scheduling.node_selector.iter() {
        pod.spec.node_selector.insert(key.clone(), value.clone());
    }
    pod.spec.tolerations.extend_from_slice(&class.scheduling.tolerations);
}

/// The namespaces and built-in priority classes that the input uses without listing them.
fn implied_objects(objects: &[(Source, Object)], existing: &[Object], uid_series: u8) -> Vec<Object> {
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
    for object in objects.iter().map(|(_, object)| object).chain(existing) {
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
    for (object, number) in implied.iter_mut().zip(0..) {
        object.metadata_mut().uid = uid(uid_series, number);
    }
    implied
}

struct Surroundings {
    priority_classes: BTreeMap<Text, Arc<PriorityClass>>,
    default_priority: Option<Arc<PriorityClass>>,
    default_storage: Option<Text>,
    /// By namespace.
    limit_ranges: BTreeMap<Text, Vec<Range>>,
    runtime_classes: BTreeMap<Text, RuntimeClass>,
    /// By kind, namespace and name.
    uids: FxHashMap<(Text, Text, Text), Text>,
}

impl Surroundings {
    fn of<'a>(objects: impl Iterator<Item = &'a Object> + Clone) -> Self {
        let (mut limit_ranges, mut runtime_classes) = (BTreeMap::<Text, Vec<Range>>::new(), BTreeMap::new());
        for object in objects.clone() {
            let Object::Custom(custom) = object else { continue };
            let ObjectMeta { namespace, name, .. } = &custom.metadata;
            // Both were checked against these types when they were decoded.
            if object.kind() == LIMIT_RANGE {
                let range = Range::new(name.clone(), custom.read().unwrap_or_default());
                limit_ranges.entry(namespace.clone()).or_default().push(range);
            } else if object.kind() == RUNTIME_CLASS {
                runtime_classes.insert(name.clone(), custom.read().unwrap_or_default());
            }
        }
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
            limit_ranges,
            runtime_classes,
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

    fn complete_pod(&self, pod: &mut Pod) -> Result<(), String> {
        pods::set_defaults(pod)?;
        if pod.spec.priority.is_none() {
            self.resolve_priority(pod)?;
        }
        Ok(())
    }

    /// A pod that is given with its node runs there, whatever the bounds.
    fn limit(&self, pod: &mut Pod) -> Result<(), String> {
        let Some(ranges) = self.limit_ranges.get(&pod.metadata.namespace) else { return Ok(()) };
        for range in ranges {
            range.set_defaults(pod);
        }
        match ranges.iter().find_map(|range| range.refusal(pod)) {
            Some(refusal) if pod.spec.node_name.is_empty() => Err(refusal),
            _ => Ok(()),
        }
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
