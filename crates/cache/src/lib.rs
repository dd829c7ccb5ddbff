//! Keeps the model in step with events, whatever their order.

mod groups;
mod jobs;
pub mod keys;
mod node_queue;
mod nodes;
mod pods;
mod templates;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{self as api, Event, Kind, Notice, Object, ObjectRef, Sample, Text, Time, Watch};
use basalt_model::{Change, JobId, Model, NodeSpec, Observer, Template};
use rustc_hash::FxHashMap;

use crate::node_queue::NodeQueue;
use crate::templates::Templates;

pub const ROOT_QUEUE: &str = "root";

/// The kinds that the cache reads under any policy.
pub fn watches() -> Vec<Watch> {
    let required = [Kind::Pod, Kind::Node, Kind::Namespace, Kind::Queue, Kind::CsiNode];
    let others = [
        Kind::PriorityClass,
        Kind::PodGroup,
        Kind::KoordinatorPodGroup,
        Kind::CoschedulingPodGroup,
        Kind::Job,
        Kind::ReplicaSet,
        Kind::StatefulSet,
        Kind::DaemonSet,
    ];
    let watch = |kind| Watch { kind, only: None, is_required: required.contains(&kind) };
    required.into_iter().chain(others).map(watch).collect()
}

/// What the command line says about the cluster.
#[derive(Clone, Debug)]
pub struct Scope {
    pub scheduler_names: Vec<Text>,
    pub default_queue: Text,
    /// A node is in the pool if it has any of these labels, or if there are none.
    pub node_selector: Vec<(Text, Text)>,
    pub priority_classes: bool,
    /// The annotations to keep on pods, jobs and nodes.
    pub annotations: Vec<&'static str>,
}

#[derive(Clone)]
pub struct Cache {
    scope: Scope,
    templates: Templates,
    /// What the latest Node of each name says. The CSINode is in the model's objects.
    nodes: FxHashMap<Text, NodeSpec>,
    node_queue: NodeQueue,
    /// The nodes of the pods that could not be decoded, by namespace and name.
    undecodable: FxHashMap<(Text, Text), Text>,
    /// The member that speaks for each job.
    founders: FxHashMap<JobId, Rc<Template>>,
    /// Jobs whose owner has not been seen, and until when they wait for it.
    ownerless: BTreeMap<JobId, Option<Time>>,
    /// Until the first cycle, all events belong to one consistent listing or to another leader's work.
    leading: bool,
    tidied_at: u64,
    notices: Vec<Notice>,
}

/// The model, and whoever follows it.
pub struct Books<'a> {
    pub model: &'a mut Model,
    pub observer: &'a mut dyn Observer,
}

impl Cache {
    pub fn new(scope: Scope, books: &mut Books<'_>) -> Self {
        let cache = Self {
            scope,
            templates: Templates::default(),
            nodes: FxHashMap::default(),
            node_queue: NodeQueue::default(),
            undecodable: FxHashMap::default(),
            founders: FxHashMap::default(),
            ownerless: BTreeMap::new(),
            leading: false,
            tidied_at: 0,
            notices: Vec::new(),
        };
        [ROOT_QUEUE, &cache.scope.default_queue].into_iter().for_each(|name| cache.set_queue(name, None, books));
        cache
    }

    pub fn apply(&mut self, event: Event, books: &mut Books<'_>) {
        self.note_doubt(&event, books);
        match event {
            Event::Unlistable { .. } | Event::Listed(_) => {}
            Event::Applied(Object::Pod(pod)) => self.apply_pod(&pod, books),
            Event::Applied(Object::Node(node)) => self.store_node(&node),
            Event::Applied(Object::Queue(queue)) => self.set_queue(&queue.metadata.name.clone(), Some(queue), books),
            Event::Applied(object) => {
                let old = books.model.objects.insert(object.clone());
                self.object_changed(old.as_ref(), Some(&object), books);
            }
            Event::Deleted(object) => self.delete(&object, books),
            Event::Undecodable { object, node, error } => {
                self.delete(&ObjectRef { uid: Text::default(), ..object.clone() }, books);
                if let Some(node) = node {
                    self.node_queue.add(node.clone());
                    self.undecodable.insert((object.namespace.clone(), object.name.clone()), node);
                }
                self.warn(object, "Undecodable", format!("basalt cannot read this object and skips it: {error}"));
            }
        }
        if self.node_queue.is_backed_up() {
            self.rebuild_nodes(books);
        }
    }

    /// Does the queued work that is due. It runs before each cycle.
    pub fn catch_up(&mut self, books: &mut Books<'_>) {
        self.rebuild_nodes(books);
        self.leading = true;
        self.retry_nodes(books);
        self.stop_waiting_for_owners(books);
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.node_queue.next_retry().into_iter().chain(self.ownerless.values().flatten().copied()).min()
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    pub fn samples(&self) -> [Sample; 2] {
        self.node_queue.samples()
    }

    /// Records what exists but cannot be read, so that a limit in it is not taken to be absent.
    fn note_doubt(&mut self, event: &Event, books: &mut Books<'_>) {
        let objects = &mut books.model.objects;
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
            books.observer.observe(books.model, Change::Doubt(kind));
        }
    }

    fn delete(&mut self, object: &ObjectRef, books: &mut Books<'_>) {
        let is_it = |uid: &Text| object.uid.is_empty() || object.uid == *uid;
        match object.kind {
            Kind::Pod => self.delete_pod(object, books),
            Kind::Node => {
                self.nodes.remove(&object.name);
                self.node_queue.add(object.name.clone());
            }
            Kind::Queue => self.set_queue(&object.name, None, books),
            kind => {
                let objects = &mut books.model.objects;
                if objects.get(kind, &object.namespace, &object.name).is_some_and(|known| is_it(&known.metadata().uid))
                {
                    let old = objects.remove(kind, &object.namespace, &object.name);
                    self.object_changed(old.as_ref(), None, books);
                }
            }
        }
    }

    fn object_changed(&mut self, old: Option<&Object>, new: Option<&Object>, books: &mut Books<'_>) {
        let Some(object) = new.or(old).filter(|_| old != new) else { return };
        books.observer.observe(books.model, Change::Object { old, new });
        match object.kind() {
            Kind::CsiNode => self.node_queue.add(object.metadata().name.clone()),
            Kind::PriorityClass => self.describe_all_jobs(books),
            Kind::PodGroup | Kind::KoordinatorPodGroup | Kind::CoschedulingPodGroup => {
                self.group_changed(old, new, books)
            }
            Kind::Job | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet => {
                [old, new].into_iter().flatten().for_each(|owner| self.owner_changed(owner.metadata(), books));
            }
            _ => {}
        }
    }

    /// The default and root queues exist whether or not they are stored.
    fn set_queue(&self, name: &str, stored: Option<Arc<api::Queue>>, books: &mut Books<'_>) {
        let supplied = || {
            let mut queue = api::Queue::default();
            queue.metadata.name = name.into();
            queue.spec.weight = Some(1);
            queue.spec.reclaimable = Some(name != ROOT_QUEUE);
            (name == ROOT_QUEUE || name == self.scope.default_queue).then(|| Arc::new(queue))
        };
        books.model.set_queue(name, stored.or_else(supplied), books.observer);
    }

    fn warn(&mut self, object: ObjectRef, reason: &'static str, message: String) {
        // A standby never hands its notices on.
        const MOST_NOTICES: usize = 1000;
        if self.notices.len() < MOST_NOTICES {
            self.notices.push(Notice::warning(object, reason, message));
        }
    }
}
