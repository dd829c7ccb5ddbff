//! Keeps the model in step with events, whatever their order.

mod description;
mod follow_ups;
mod jobs;
pub mod keys;
mod membership;
mod node_queue;
mod nodes;
mod outsiders;
mod pods;
mod protections;
mod state;
mod templates;
mod variants;

use std::sync::Arc;

use basalt_api::{self as api, Event, Kind, Notice, Object, ObjectRef, Sample, Text, Time, Watch};
use basalt_model::Change;
use basalt_owners::{KUBERNETES_POD_GROUP, KUBERNETES_WORKLOAD};

pub use crate::membership::Grouping;
pub use crate::state::{Cache, CacheOptions, Observed};

pub const ROOT_QUEUE: &str = "root";

const GROUPS: [Kind; 4] = [Kind::PodGroup, Kind::KoordinatorPodGroup, Kind::CoschedulingPodGroup, KUBERNETES_POD_GROUP];
const CONTROLLERS: [Kind; 5] = [Kind::Job, Kind::ReplicaSet, Kind::StatefulSet, Kind::DaemonSet, KUBERNETES_WORKLOAD];

impl Grouping {
    /// The kinds that the cache reads.
    pub fn watches(self) -> Vec<Watch> {
        let required = [Kind::Pod, Kind::Node, Kind::Namespace, Kind::Queue, Kind::CsiNode];
        let operators = basalt_owners::kinds().filter(|_| self == Self::FromOwners);
        let others = [Kind::PriorityClass].into_iter().chain(GROUPS).chain(CONTROLLERS).chain(operators);
        let watch = |kind| Watch { kind, only: None, is_required: required.contains(&kind) };
        required.into_iter().chain(others).map(watch).collect()
    }
}

fn is_owner(kind: Kind) -> bool {
    CONTROLLERS.contains(&kind) || basalt_owners::kinds().any(|owner| owner == kind)
}

impl Cache {
    pub fn new(options: CacheOptions, observed: &mut Observed<'_>) -> Self {
        let cache = Self { options, ..Self::default() };
        for name in [ROOT_QUEUE, &cache.options.default_queue] {
            cache.set_queue(name, None, observed);
        }
        cache
    }

    pub fn grouping(&self) -> Grouping {
        self.grouping
    }

    /// Moves the pods that exist to the jobs that they now belong to.
    pub fn set_grouping(&mut self, grouping: Grouping, observed: &mut Observed<'_>) {
        if std::mem::replace(&mut self.grouping, grouping) != grouping {
            self.all_outdated = !observed.model.jobs.is_empty();
            self.regroup(observed);
        }
    }

    pub fn apply(&mut self, event: Event, observed: &mut Observed<'_>) {
        self.note_doubt(&event, observed);
        match event {
            Event::Unlistable { .. } | Event::Listed(_) => {}
            Event::Applied(Object::Pod(pod)) => self.apply_pod(&pod, observed),
            Event::Applied(Object::Node(node)) => self.store_node(&node),
            Event::Applied(Object::Queue(queue)) => self.set_queue(&queue.metadata.name.clone(), Some(queue), observed),
            Event::Applied(object) => {
                let old = observed.model.objects.insert(object.clone());
                self.object_changed(old.as_ref(), Some(&object), observed);
            }
            Event::Deleted(object) => self.delete(&object, observed),
            Event::Undecodable { object, node, error } => {
                // A queue's last readable version goes on protecting what runs in it.
                if object.kind != Kind::Queue {
                    self.delete(&ObjectRef { uid: Text::default(), ..object.clone() }, observed);
                }
                if let Some(node) = node {
                    self.node_queue.add(node.clone());
                    self.undecodable.insert((object.namespace.clone(), object.name.clone()), node);
                }
                self.warn(object, "Undecodable", format!("basalt cannot read this object: {error}"));
            }
        }
        if self.node_queue.is_backed_up() {
            self.rebuild_nodes(observed);
        }
    }

    /// Does the queued work that is due. It runs before each cycle.
    pub fn catch_up(&mut self, observed: &mut Observed<'_>) {
        self.rebuild_nodes(observed);
        if !std::mem::replace(&mut self.leading, true) {
            self.recall_successes(observed);
        }
        self.retry_nodes(observed);
        self.describe_outdated(observed);
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.node_queue.next_retry().into_iter().chain(self.owner_waits.next_end()).min()
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    pub fn samples(&self) -> [Sample; 2] {
        self.node_queue.samples()
    }

    /// Records what exists but cannot be read, so that a limit in it is not taken to be absent.
    fn note_doubt(&mut self, event: &Event, observed: &mut Observed<'_>) {
        let objects = &mut observed.model.objects;
        let is_tracked = |kind| !matches!(kind, Kind::Pod | Kind::Node);
        let (kind, has_changed) = match event {
            Event::Unlistable { kind, error } => (*kind, objects.set_unlistable(*kind, Some(error.clone()))),
            Event::Listed(kind) => (*kind, objects.set_unlistable(*kind, None)),
            Event::Undecodable { object, error, .. } if is_tracked(object.kind) => {
                (object.kind, objects.set_undecodable(object, Some(error.clone())))
            }
            Event::Deleted(object) if is_tracked(object.kind) => (object.kind, objects.set_undecodable(object, None)),
            Event::Applied(object) if is_tracked(object.kind()) => {
                (object.kind(), objects.set_undecodable(&object.reference(), None))
            }
            _ => return,
        };
        if has_changed {
            observed.observer.observe(observed.model, Change::Doubt(kind));
            let bears_on_any_job = matches!(kind, Kind::Queue | Kind::Namespace | Kind::PriorityClass);
            self.all_outdated |= bears_on_any_job || GROUPS.contains(&kind) || is_owner(kind);
        }
    }

    fn delete(&mut self, object: &ObjectRef, observed: &mut Observed<'_>) {
        let is_it = |known: &Object| object.uid.is_empty() || object.uid == known.metadata().uid;
        match object.kind {
            Kind::Pod => self.delete_pod(object, observed),
            Kind::Node => {
                self.nodes.remove(&object.name);
                self.node_queue.add(object.name.clone());
            }
            Kind::Queue => self.set_queue(&object.name, None, observed),
            kind => {
                let objects = &mut observed.model.objects;
                if objects.get(kind, &object.namespace, &object.name).is_some_and(is_it) {
                    let old = objects.remove(kind, &object.namespace, &object.name);
                    self.object_changed(old.as_ref(), None, observed);
                }
            }
        }
    }

    fn object_changed(&mut self, old: Option<&Object>, new: Option<&Object>, observed: &mut Observed<'_>) {
        let Some(object) = new.or(old).filter(|_| old != new) else { return };
        observed.observer.observe(observed.model, Change::Object { old, new });
        let name = &object.metadata().name;
        match object.kind() {
            Kind::CsiNode => self.node_queue.add(name.clone()),
            Kind::PriorityClass => self.all_outdated |= !observed.model.jobs.is_empty(),
            Kind::Namespace if queue_named_by(old) != queue_named_by(new) => {
                self.outdated_namespaces.insert(name.clone());
            }
            kind if GROUPS.contains(&kind) => self.group_changed(old, new, observed),
            kind if is_owner(kind) => {
                if let Some(replaced) = old.filter(|old| old.metadata().uid != object.metadata().uid) {
                    self.owner_changed(replaced, observed);
                }
                self.owner_changed(object, observed);
            }
            _ => {}
        }
    }

    /// The default and root queues exist whether or not they are stored.
    fn set_queue(&self, name: &str, stored: Option<Arc<api::Queue>>, observed: &mut Observed<'_>) {
        let supplied = || {
            let mut queue = api::Queue::default();
            queue.metadata.name = name.into();
            queue.spec.weight = Some(1);
            queue.spec.reclaimable = Some(name != ROOT_QUEUE);
            (name == ROOT_QUEUE || name == self.options.default_queue).then(|| Arc::new(queue))
        };
        observed.model.set_queue(name, stored.or_else(supplied), observed.observer);
    }
}

fn queue_named_by(namespace: Option<&Object>) -> Option<&str> {
    namespace?.metadata().annotations.get(keys::QUEUE)
}
