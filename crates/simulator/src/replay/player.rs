//! Plays the pods' side of a replay: their work, and the controllers that replace them.

use std::collections::BTreeMap;
use std::sync::Arc;

use basalt_api::{Kind, Object, ObjectRef, Pod, Text, Time};
use basalt_fake_cluster::{FakeCluster, Restless, replacement, uid};
use basalt_manifests::Milestone;
use rustc_hash::{FxHashMap, FxHashSet};

use super::families::parents;
use super::gangs::Gang;
use super::history::{Fate, History};
use super::script::Cast;
use crate::stages::name_of;

/// A pod that is driven out this often stays away, so that a replay always ends.
const MAX_COMEBACKS: u32 = 1000;

pub(super) struct Player {
    pub(super) cluster: FakeCluster,
    pub(super) history: History,
    pub(super) finished: usize,
    cast: Cast,
    /// By the job's number in the history.
    gangs: FxHashMap<usize, Gang>,
    /// Objects to create before the next cycle.
    due: Vec<Object>,
    /// Pods that a ResourceQuota has kept out so far, with their arrival.
    kept_out: BTreeMap<ObjectRef, (Arc<Pod>, Time)>,
    victims: FxHashSet<ObjectRef>,
    comebacks: FxHashMap<ObjectRef, u32>,
    /// How many of the cluster's bindings and evictions have been noted.
    seen: (usize, usize),
    successors: u64,
}

fn reference(pod: &Pod) -> ObjectRef {
    ObjectRef::of(Kind::Pod, &pod.metadata)
}

impl Player {
    pub(super) fn new(cluster: FakeCluster, cast: Cast) -> Self {
        Self {
            history: History::new(cluster.now()),
            cluster,
            finished: 0,
            cast,
            gangs: FxHashMap::default(),
            due: Vec::new(),
            kept_out: BTreeMap::new(),
            victims: FxHashSet::default(),
            comebacks: FxHashMap::default(),
            seen: (0, 0),
            successors: 0,
        }
    }

    /// The object's time has come. It is created at the next [`Self::settle`], unless it waits for another.
    pub(super) fn arrive(&mut self, object: Object) {
        if matches!(&object, Object::Pod(pod) if !pod.spec.node_name.is_empty()) {
            self.reach(&object.reference(), Milestone::Running);
        }
        self.due.extend(self.cast.stages.admit(object));
    }

    /// Creates what is due and lets the engine decide, until a start sets off nothing more.
    pub(super) fn settle(&mut self) -> Result<(), Restless> {
        loop {
            let objects = std::mem::take(&mut self.due);
            let pods = objects.iter().filter_map(|it| if let Object::Pod(pod) = it { Some(pod.clone()) } else { None });
            let pods: Vec<Arc<Pod>> = pods.filter(|pod| !pod.is_finished()).collect();
            self.cluster.apply_all(objects);
            self.cluster.settle()?;
            self.history.note_capacity(&self.cluster.engine().model().total, self.cluster.now());
            for pod in pods {
                self.note_arrival(pod);
            }
            self.note_decisions();
            if self.due.is_empty() {
                return Ok(());
            }
        }
    }

    pub(super) fn next_ending(&self) -> Option<Time> {
        self.cast.work.next_ending()
    }

    pub(super) fn end_what_is_due(&mut self) {
        while let Some(name) = self.cast.work.pop_due(self.cluster.now()) {
            let Some(pod) = self.cluster.server().pod(&name) else { continue };
            if self.victims.contains(&name) {
                self.drive_out(&pod, Fate::Evicted);
            } else {
                self.complete(&pod);
            }
        }
    }

    /// Daemons stay, as they return with their node.
    pub(super) fn lose_pods_on(&mut self, node: &str) {
        for pod in self.pods_on(node).iter().filter(|pod| !is_daemon(pod)) {
            self.drive_out(pod, Fate::Lost);
        }
    }

    pub(super) fn remove_node(&mut self, node: &str) {
        self.lose_pods_on(node);
        for daemon in self.pods_on(node) {
            self.delete(&reference(&daemon), Fate::Undisturbed);
        }
        for kind in [Kind::Node, Kind::CsiNode] {
            self.cluster.remove(&ObjectRef::named(kind, "", node));
        }
    }

    /// Returns the cluster, its history, and notes for the reader.
    pub(super) fn finish(mut self) -> (FakeCluster, History, Vec<String>) {
        let (end, mut endless) = (self.history.end, 0);
        for pod in self.cast.work.working() {
            endless += usize::from(self.history.job_of(&pod).is_some());
            self.history.credit(&pod, self.cast.work.end_spell(&pod, end), end);
        }
        let mut turned_away = BTreeMap::<String, (u32, Time)>::new();
        for (name, (pod, arrived)) in &self.kept_out {
            if self.cluster.object(name).is_some() {
                self.history.arrive(self.cluster.engine(), name, *arrived);
            } else {
                turned_away
                    .entry(parents(pod).next().unwrap_or(name.clone()).to_string())
                    .or_insert((0, *arrived))
                    .0 += 1;
            }
        }
        for job in &self.history.jobs {
            turned_away.remove(&job.name);
        }
        for (name, (pods, arrived)) in turned_away {
            self.history.turn_away(name, pods, arrived);
        }
        self.history.close();
        let mut notes = self.cast.stages.notes();
        if endless > 0 {
            notes.push(format!("{endless} of the pods have no run time and never end; see basalt.sh/runtime"));
        }
        (self.cluster, self.history, notes)
    }

    fn note_arrival(&mut self, pod: Arc<Pod>) {
        let (name, now) = (reference(&pod), self.cluster.now());
        if self.cluster.object(&name).is_none() {
            self.kept_out.insert(name, (pod, now));
            return;
        }
        self.history.arrive(self.cluster.engine(), &name, now);
        if !pod.spec.node_name.is_empty() {
            self.history.note_running_on_arrival(&name);
            self.start(&name, pod.status.start_time.unwrap_or(now));
        }
        if let Some(time) = pod.metadata.deletion_timestamp {
            self.cast.work.leave_at(time, name);
        }
    }

    /// Records what the engine has just done, and plans the endings that follow from it.
    fn note_decisions(&mut self) {
        let now = self.cluster.now();
        while let Some(pod) = self.cluster.bindings().get(self.seen.0).map(|bind| bind.pod.clone()) {
            self.seen.0 += 1;
            if let Some((_, arrived)) = self.kept_out.remove(&pod) {
                self.history.arrive(self.cluster.engine(), &pod, arrived);
            }
            self.start(&pod, now);
            self.reach(&pod, Milestone::Running);
        }
        while let Some(pod) = self.cluster.evictions().get(self.seen.1).map(|it| it.decision.pod.clone()) {
            self.seen.1 += 1;
            let grace_ends = self.cluster.object(&pod).and_then(|pod| pod.metadata().deletion_timestamp);
            let gone = grace_ends.into_iter().chain(self.cast.work.planned_end(&pod)).min();
            self.interrupt(&pod);
            self.cast.work.leave_at(gone.unwrap_or(now), pod.clone());
            self.victims.insert(pod);
        }
    }

    fn start(&mut self, pod: &ObjectRef, since: Time) {
        let workers = match self.history.begin(self.cluster.engine(), pod, self.cluster.now()) {
            Some((job, minimum)) => self.gangs.entry(job).or_default().join(pod, minimum),
            None => vec![pod.clone()],
        };
        for worker in &workers {
            self.cast.work.start(worker, since);
        }
    }

    /// Stops the pod's work, and its gang's if that cannot go on without it.
    fn interrupt(&mut self, pod: &ObjectRef) {
        let (now, others) = (self.cluster.now(), self.gang_of(pod).map(|gang| gang.lose(pod)).unwrap_or_default());
        for worker in others.iter().chain([pod]) {
            self.history.credit(worker, self.cast.work.interrupt(worker, now), now);
        }
    }

    fn gang_of(&mut self, pod: &ObjectRef) -> Option<&mut Gang> {
        self.gangs.get_mut(&self.history.job_of(pod)?)
    }

    fn reach(&mut self, object: &ObjectRef, milestone: Milestone) {
        for mut released in self.cast.stages.reach(object, milestone) {
            let metadata = released.metadata_mut();
            metadata.creation_timestamp = None;
            // The owner may be a later pod than the one that the input names.
            for owner in metadata.owner_references.iter_mut().filter(|it| it.kind == "Pod" && it.name == object.name) {
                owner.uid = object.uid.clone();
            }
            self.due.push(released);
        }
    }

    fn close_stay(&mut self, pod: &ObjectRef, fate: Fate) {
        let now = self.cluster.now();
        if fate == Fate::Undisturbed {
            if let Some(gang) = self.gang_of(pod) {
                gang.succeed(pod);
            }
            self.history.credit(pod, self.cast.work.end_spell(pod, now), now);
        } else {
            self.interrupt(pod);
        }
        self.history.leave(pod, fate, now);
        self.victims.remove(pod);
        self.kept_out.remove(pod);
    }

    fn delete(&mut self, pod: &ObjectRef, fate: Fate) {
        self.close_stay(pod, fate);
        self.cluster.remove(pod);
    }

    /// The pod's work is done, or it was already terminating in the input.
    fn complete(&mut self, pod: &Pod) {
        let name = reference(pod);
        self.finished += 1;
        self.start_next_completion(pod, self.history.job_of(&name));
        if pod.metadata.deletion_timestamp.is_some() {
            self.delete(&name, Fate::Undisturbed);
        } else {
            self.close_stay(&name, Fate::Undisturbed);
            self.cluster.finish(&name);
        }
        let mut spent = self.cast.families.retire(pod);
        for child in self.offspring(&name) {
            if let Some(live) = self.live_namesake(&child) {
                self.finished += 1;
                self.delete(&live, Fate::Undisturbed);
            }
            spent.append(&mut self.cast.families.retire(&child));
        }
        self.reach(&name, Milestone::Finished);
        for object in spent {
            self.cluster.remove(&object);
            self.reach(&object, Milestone::Finished);
        }
    }

    /// The pod goes, and its controller submits another. The pods that it owns go too, and follow the new one.
    fn drive_out(&mut self, pod: &Pod, fate: Fate) {
        let name = reference(pod);
        if self.cluster.object(&name).is_none() {
            return;
        }
        let (job, fate) = (self.history.job_of(&name), if self.victims.contains(&name) { Fate::Evicted } else { fate });
        self.delete(&name, fate);
        for child in self.offspring(&name) {
            let Some(live) = self.live_namesake(&child) else { continue };
            let job = self.history.job_of(&live);
            self.delete(&live, Fate::Lost);
            self.submit(&child, child.metadata.name.clone(), job);
        }
        let comebacks = self.comebacks.entry(name_of(&name)).or_default();
        if *comebacks < MAX_COMEBACKS {
            *comebacks += 1;
            self.submit(pod, name.name, job);
        }
    }

    /// The pods that the input gives to this owner, which has just stopped and so creates no more of them.
    fn offspring(&mut self, owner: &ObjectRef) -> Vec<Arc<Pod>> {
        let Some(children) = self.cast.offspring.get(&name_of(owner)).cloned() else { return Vec::new() };
        self.cast.stages.retract(owner);
        let due = std::mem::take(&mut self.due).into_iter();
        self.due = due.filter_map(|object| self.cast.stages.admit(object)).collect();
        children
    }

    fn live_namesake(&self, pod: &Pod) -> Option<ObjectRef> {
        let name = name_of(&reference(pod));
        let stored = self.cluster.server().pod(&name).filter(|pod| !pod.is_finished()).map(|pod| reference(&pod));
        stored.or_else(|| self.kept_out.range(&name..).next().map(|it| it.0.clone()).filter(|it| name_of(it) == name))
    }

    /// Starts another pod if the Job has completions left.
    fn start_next_completion(&mut self, pod: &Pod, record: Option<usize>) {
        let Some(job) = parents(pod).find(|parent| parent.kind == Kind::Job) else { return };
        let Some(left) = self.cast.further_pods.get_mut(&job).filter(|left| **left > 0) else { return };
        *left -= 1;
        let next = ObjectRef::named(Kind::Pod, job.namespace, format!("{}-next{}", job.name, self.successors));
        if let Some(lifetime) = self.cast.work.lifetimes.get(&name_of(&reference(pod))).copied() {
            self.cast.work.lifetimes.insert(next.clone(), lifetime);
        }
        self.submit(pod, next.name, record);
    }

    /// Submits a new pod like this one, for the same job of the history.
    fn submit(&mut self, pod: &Pod, name: Text, job: Option<usize>) {
        self.successors += 1;
        let mut pod = replacement(pod);
        (pod.metadata.name, pod.metadata.uid) = (name, uid(3, self.successors));
        self.history.expect_successor(&reference(&pod), job);
        self.cast.families.expect(&pod);
        self.arrive(Object::Pod(Arc::new(pod)));
    }

    fn pods_on(&self, node: &str) -> Vec<Arc<Pod>> {
        let model = self.cluster.engine().model();
        let tasks = model.node_named(node).into_iter().flat_map(|node| &model.nodes[node].tasks);
        let pods = tasks.filter_map(|task| self.cluster.server().pod(&model.tasks[*task].reference()));
        pods.filter(|pod| pod.spec.node_name == node && !pod.is_finished()).collect()
    }
}

fn is_daemon(pod: &Pod) -> bool {
    pod.metadata.controller().is_some_and(|owner| owner.kind == "DaemonSet")
}
