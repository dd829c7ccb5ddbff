//! The model, and the comings and goings of what is in it.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{self as api, Kind, Object, Text, Time};
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::recency::Recency;
use crate::{
    Arena, Change, Interner, Job, JobId, JobKey, JobSpec, Node, NodeId, NodeSpec, Objects, Observer, Origin, Queue,
    QueueId, Resources, Task, TaskId,
};

#[derive(Clone, Default)]
pub struct Model {
    /// The time of the current cycle. Between cycles it is that of the last one, and before the first it is zero.
    pub now: Time,
    /// Includes names that only pods know: see [`NodeSpec::exists`].
    pub nodes: Arena<NodeId, Node>,
    pub tasks: Arena<TaskId, Task>,
    pub jobs: Arena<JobId, Job>,
    pub queues: Arena<QueueId, Queue>,
    pub objects: Objects,
    /// What queues share: what other schedulers' pods leave of the usable nodes, our pods on the others, and devices.
    /// It is brought up to date when a cycle opens.
    pub total: Resources,
    /// What is free on the usable nodes. It is brought up to date with the total.
    pub idle: Resources,
    /// How many statements are open. A refusal during one may hold only for the steps that it will undo.
    pub open_statements: usize,
    /// The tasks that are on their way out.
    pub leaving: std::collections::BTreeSet<TaskId>,
    pub(crate) ignores_task_priority: bool,
    pub(crate) recency: Recency,
    pub(crate) queue_recency: Recency,
    total_as_of: u64,
    jobs_seen: u64,
    node_ids: FxHashMap<Text, NodeId>,
    /// By namespace, and by the hash of the name that the task itself holds.
    task_ids: FxHashMap<Text, HashTable<TaskId>>,
    job_ids: HashTable<JobId>,
    /// Lone pods that were created together have equal specs.
    job_specs: Interner<JobSpec>,
    blank_spec: Rc<JobSpec>,
    queue_ids: FxHashMap<Text, QueueId>,
}

impl Model {
    pub fn node_named(&self, name: &str) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    pub fn task_named(&self, namespace: &str, name: &str) -> Option<TaskId> {
        self.task_ids.get(namespace)?.find(FxBuildHasher.hash_one(name), |id| self.tasks[*id].name == name).copied()
    }

    /// In no particular order.
    pub fn tasks_in(&self, namespace: &str) -> impl Iterator<Item = TaskId> {
        self.task_ids.get(namespace).into_iter().flatten().copied()
    }

    pub fn job_named(&self, key: &JobKey) -> Option<JobId> {
        self.job_ids.find(FxBuildHasher.hash_one(key), |id| self.jobs[*id].key == *key).copied()
    }

    pub fn queue_named(&self, name: &str) -> Option<QueueId> {
        self.queue_ids.get(name).copied()
    }

    pub fn job_of(&self, task: TaskId) -> Option<&Job> {
        self.tasks[task].job.map(|job| &self.jobs[job])
    }

    pub fn queue_of(&self, task: TaskId) -> Option<QueueId> {
        self.job_of(task)?.spec.queue
    }

    /// Rises whenever a node's spec or tasks change.
    pub fn node_clock(&self) -> u64 {
        self.recency.clock()
    }

    /// Each node that changed after that reading of [`Self::node_clock`], once. It may have been removed since.
    pub fn nodes_changed_since(&self, clock: u64) -> impl Iterator<Item = NodeId> + Clone {
        self.recency.since(clock).map(NodeId::from_index)
    }

    /// Rises whenever a queue's object or books change.
    pub fn queue_clock(&self) -> u64 {
        self.queue_recency.clock()
    }

    /// Each queue that changed after that reading of [`Self::queue_clock`] and still exists, once.
    pub fn queues_changed_since(&self, clock: u64) -> impl Iterator<Item = QueueId> {
        self.queue_recency.since(clock).filter_map(|position| self.queues.id_at(position))
    }

    /// Outdates what is cached about the node.
    pub fn touch(&mut self, node: NodeId, spec: bool) {
        self.recency.touch(node.index());
        if spec && self.nodes.get(node).is_some() {
            self.nodes[node].spec_stamp = self.recency.clock();
        }
    }

    /// When the task is sure or expected to end if it starts, or started, at `start`.
    pub fn expected_end(&self, task: &Task, start: Time) -> Option<Time> {
        let template = &task.template;
        let owner = template.owner.as_ref().filter(|owner| owner.kind == "Job");
        let by_job = owner.and_then(|owner| match self.objects.get(Kind::Job, task.namespace(), &owner.name)? {
            Object::Job(job) => {
                let seconds = u64::try_from(job.spec.active_deadline_seconds?).ok()?;
                Some(job.status.start_time.unwrap_or(start) + std::time::Duration::from_secs(seconds))
            }
            _ => None,
        });
        let own = [template.active_deadline, template.expected_runtime].map(|runtime| Some(start + runtime?));
        own.into_iter().chain([by_job]).flatten().min()
    }

    /// Brings [`Self::total`] up to date, and says whether it changed.
    pub fn refresh_total(&mut self) -> bool {
        let mut has_changed = false;
        for id in self.recency.since(self.total_as_of).map(NodeId::from_index) {
            let Some(node) = self.nodes.get(id) else { continue };
            let supply = if node.spec.is_usable() {
                node.spec.allocatable.beyond(&node.foreign)
            } else {
                let tasks = node.tasks.iter().map(|task| &self.tasks[*task]);
                tasks.filter(|task| task.job.is_some()).map(Task::request).sum()
            };
            let idle = if node.spec.is_usable() { node.free.max(&Resources::ZERO) } else { Resources::ZERO };
            self.idle += &(idle.clone() - &node.idle);
            self.nodes[id].idle = idle;
            let node = &self.nodes[id];
            if supply != node.supply {
                self.total += &(supply.clone() - &node.supply);
                self.nodes[id].supply = supply;
                has_changed = true;
            }
        }
        self.total_as_of = self.recency.clock();
        has_changed
    }

    pub fn ensure_node(&mut self, name: &str) -> NodeId {
        self.node_named(name).unwrap_or_else(|| {
            let id = self.nodes.insert_with(|id| Node::unknown(id, name.into()));
            self.node_ids.insert(name.into(), id);
            self.touch(id, true);
            id
        })
    }

    pub fn set_node(&mut self, name: &str, spec: NodeSpec, observer: &mut dyn Observer) {
        let node = self.ensure_node(name);
        if *self.nodes[node].spec != spec {
            let before = std::mem::replace(&mut self.nodes[node].spec, Rc::new(spec));
            self.nodes[node].recount_free();
            self.touch(node, true);
            observer.observe(self, Change::NodeChanged { node, before: &before });
        }
        self.forget_unknown_node(node);
    }

    /// Frees the id of a node that neither exists nor holds a task. No task may be lifted from it.
    pub fn forget_unknown_node(&mut self, id: NodeId) {
        if self.nodes.get(id).is_some_and(|node| !node.spec.exists && node.tasks.is_empty())
            && let Some(node) = self.nodes.remove(id)
        {
            self.total -= &node.supply;
            self.idle -= &node.idle;
            self.node_ids.remove(&node.name);
            self.recency.touch(id.index());
        }
    }

    pub fn ensure_queue(&mut self, name: &str, observer: &mut dyn Observer) -> QueueId {
        self.queue_named(name).unwrap_or_else(|| {
            let id = self.queues.insert_with(|_| Queue { name: name.into(), ..Queue::default() });
            self.queue_ids.insert(name.into(), id);
            self.queue_recency.touch(id.index());
            observer.observe(self, Change::QueueChanged(id));
            id
        })
    }

    pub fn set_queue(&mut self, name: &str, object: Option<Arc<api::Queue>>, observer: &mut dyn Observer) {
        let id = self.ensure_queue(name, observer);
        let essence = |queue: &Arc<api::Queue>| {
            let closed = !matches!(queue.status.state.as_str(), "" | "Open");
            (queue.metadata.uid.clone(), queue.metadata.annotations.clone(), queue.spec.clone(), closed)
        };
        self.queue_recency.touch(id.index());
        let queue = &mut self.queues[id];
        let changed = queue.object.as_ref().map(essence) != object.as_ref().map(essence);
        queue.object = object;
        if changed {
            queue.version += 1;
            observer.observe(self, Change::QueueChanged(id));
        }
        self.forget_unknown_queue(id, observer);
    }

    fn forget_unknown_queue(&mut self, id: QueueId, observer: &mut dyn Observer) {
        if self.queues[id].object.is_none() && self.queues[id].jobs.is_empty() {
            observer.observe(self, Change::QueueRemoving(id));
            if let Some(queue) = self.queues.remove(id) {
                self.queue_ids.remove(&queue.name);
            }
        }
    }

    pub fn ensure_job(&mut self, key: &JobKey) -> JobId {
        self.job_named(key).unwrap_or_else(|| {
            self.jobs_seen += 1;
            let id = self.jobs.insert_with(|_| Job::new(key.clone(), self.jobs_seen, self.blank_spec.clone()));
            self.job_ids
                .insert_unique(FxBuildHasher.hash_one(key), id, |id| FxBuildHasher.hash_one(&self.jobs[*id].key));
            id
        })
    }

    pub fn set_job(&mut self, id: JobId, spec: JobSpec, observer: &mut dyn Observer) {
        if *self.jobs[id].spec == spec {
            return;
        }
        let left = self.jobs[id].spec.queue;
        if self.jobs[id].spec.priority != spec.priority {
            let nodes = self.jobs[id].tasks.iter().filter_map(|task| self.tasks[*task].node());
            for node in nodes {
                self.recency.touch(node.index());
            }
        }
        let spec = if matches!(spec.origin, Origin::Declared(_)) { Rc::new(spec) } else { self.job_specs.intern(spec) };
        self.rebook_job(id, |job| job.spec = spec);
        observer.observe(self, Change::JobChanged(id));
        if let Some(queue) = left {
            self.forget_unknown_queue(queue, observer);
        }
    }

    /// The job must have no tasks.
    pub fn remove_job(&mut self, id: JobId, observer: &mut dyn Observer) {
        self.set_job(id, JobSpec::default(), observer);
        observer.observe(self, Change::JobRemoving(id));
        if let Some(job) = self.jobs.remove(id)
            && let Ok(entry) = self.job_ids.find_entry(FxBuildHasher.hash_one(&job.key), |known| *known == id)
        {
            entry.remove();
        }
    }

    pub fn add_task(&mut self, task: Task, observer: &mut dyn Observer) -> TaskId {
        let namespace = task.namespace().clone();
        let id = self.tasks.insert_with(|_| task);
        let hash = |id: &TaskId| FxBuildHasher.hash_one(self.tasks[*id].name.as_str());
        self.task_ids.entry(namespace).or_default().insert_unique(hash(&id), id, hash);
        self.enter(id, observer);
        id
    }

    /// Changes anything about a task but its name.
    pub fn rewrite_task(&mut self, id: TaskId, change: impl FnOnce(&mut Task), observer: &mut dyn Observer) {
        self.exit(id, observer);
        change(&mut self.tasks[id]);
        self.enter(id, observer);
    }

    pub fn remove_task(&mut self, id: TaskId, observer: &mut dyn Observer) {
        self.exit(id, observer);
        let Some(task) = self.tasks.remove(id) else { return };
        if let Some(names) = self.task_ids.get_mut(task.namespace()) {
            if let Ok(entry) = names.find_entry(FxBuildHasher.hash_one(task.name.as_str()), |known| *known == id) {
                entry.remove();
            }
            if names.is_empty() {
                self.task_ids.remove(task.namespace());
            }
        }
    }

    /// A copy in which every task that is not bound waits.
    pub fn without_plans(&self) -> Self {
        let mut copy = self.clone();
        for (id, task) in self.tasks.iter().filter(|(_, task)| !task.is_bound() && !task.is_finished()) {
            if task.state != crate::State::Pending {
                copy.withdraw(id, &mut Deaf);
            }
        }
        copy
    }

    /// Tells a new observer of everything that there is, as if it had just arrived.
    pub fn replay(&mut self, observer: &mut dyn Observer) {
        let placed: Vec<TaskId> =
            self.tasks.iter().filter(|(_, task)| task.node().is_some()).map(|(id, _)| id).collect();
        for task in &placed {
            self.lift(*task, &mut Deaf);
        }
        for object in self.objects.sorted() {
            observer.observe(self, Change::Object { old: None, new: Some(object) });
        }
        for kind in self.objects.doubted_kinds() {
            observer.observe(self, Change::Doubt(kind));
        }
        let before = &NodeSpec::default();
        let nodes = self.nodes.values().filter(|node| node.spec.exists);
        let changes = (nodes.map(|node| Change::NodeChanged { node: node.id, before }))
            .chain(self.queues.ids().map(Change::QueueChanged))
            .chain(self.jobs.ids().map(Change::JobChanged))
            .chain(self.tasks.iter().filter(|(_, task)| !task.is_finished()).map(|(id, _)| Change::TaskAdded(id)));
        for change in changes {
            observer.observe(self, change);
        }
        for task in &placed {
            self.put_back(*task, observer);
        }
    }
}

struct Deaf;

impl Observer for Deaf {
    fn observe(&mut self, _: &Model, _: Change<'_>) {}
}
