//! Pod events.

use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{Kind, Labels, ObjectRef, Pod, Text, WaitReason};
use basalt_model::{Change, JobKey, State, Task, TaskId, fingerprint};

use crate::outsiders::Outsider;
use crate::state::{Cache, Observed};
use crate::{keys, membership, protections, templates};

impl Cache {
    pub(crate) fn apply_pod(&mut self, pod: &Arc<Pod>, observed: &mut Observed<'_>) {
        let metadata = &pod.metadata;
        self.forget_undecodable(&metadata.namespace, &metadata.name);
        let mut known = observed.model.task_named(&metadata.namespace, &metadata.name);
        if let Some(replaced) = known.take_if(|task| observed.model.tasks[*task].uid != metadata.uid) {
            self.remove_task(replaced, observed);
        }
        let is_ours = self.options.scheduler_names.contains(&pod.spec.scheduler_name);
        let is_on_node = !pod.spec.node_name.is_empty();
        let has_succeeded = known.is_some_and(|task| observed.model.tasks[task].state == State::Succeeded);
        let is_task = match is_ours {
            true => (is_on_node || metadata.deletion_timestamp.is_none()) && (has_succeeded || !was_cut_short(pod)),
            false => is_on_node && !pod.is_finished(),
        };
        if !is_ours {
            self.note_foreign_pod(pod, observed);
        } else if !is_task {
            self.set_outsider(&metadata.namespace, &metadata.name, Outsider::default(), observed);
        }
        if !is_task {
            if let Some(known) = known {
                self.remove_task(known, observed);
            }
            return;
        }
        let mut task = self.read(pod, observed);
        if is_ours {
            if known.is_none_or(|known| !Rc::ptr_eq(&observed.model.tasks[known].template, &task.template)) {
                self.check_annotations(pod, &task);
                self.enrol(&mut task, observed);
            } else {
                task.job = known.and_then(|known| observed.model.tasks[known].job);
            }
        }
        let job = task.job;
        match known {
            Some(known) => {
                if pod.is_finished() && observed.model.tasks[known].is_bound() {
                    let failure = (pod.status.phase == "Failed").then_some(pod.status.reason.as_str());
                    observed.observer.observe(observed.model, Change::TaskEnding { task: known, failure });
                }
                self.update_task(known, task, observed);
            }
            None => _ = observed.model.add_task(task, observed.observer),
        }
        if let Some(job) = job {
            self.members_changed(job, observed);
        }
    }

    pub(crate) fn delete_pod(&mut self, pod: &ObjectRef, observed: &mut Observed<'_>) {
        self.forget_undecodable(&pod.namespace, &pod.name);
        let is_it = |uid: &Text| pod.uid.is_empty() || pod.uid == *uid;
        let known = observed.model.task_named(&pod.namespace, &pod.name);
        if let Some(task) = known.filter(|task| is_it(&observed.model.tasks[*task].uid)) {
            self.remove_task(task, observed);
        }
        if self.outsiders.uid_of(&pod.namespace, &pod.name).is_some_and(is_it) {
            self.set_outsider(&pod.namespace, &pod.name, Outsider::default(), observed);
        }
    }

    /// Moves each of our tasks to the job that it belongs to now. One that is not bound waits anew.
    pub(crate) fn regroup(&mut self, observed: &mut Observed<'_>) {
        let model = &*observed.model;
        let is_misplaced =
            |task: &Task| task.job.is_some_and(|job| model.jobs[job].key != membership::key_of(task, self.grouping));
        let moving: Vec<TaskId> = model.tasks.iter().filter(|(_, task)| is_misplaced(task)).map(|(id, _)| id).collect();
        for id in moving {
            let mut task = observed.model.tasks[id].clone();
            if !task.is_bound() && !task.is_finished() {
                (task.state, task.assigned) = (State::Pending, None);
            }
            self.enrol(&mut task, observed);
            let job = task.job;
            self.update_task(id, task, observed);
            if let Some(job) = job {
                self.members_changed(job, observed);
            }
        }
    }

    /// Gives one of our tasks its job. It is an outsider to any other group that it names.
    fn enrol(&mut self, task: &mut Task, observed: &mut Observed<'_>) {
        let key = membership::key_of(task, self.grouping);
        task.job = Some(self.join(&key, task, observed));
        let groups = other_groups(task.namespace(), task.labels(), &task.template.annotations, Some(&key));
        let outsider = Outsider { uid: task.uid.clone(), groups, nomination: None };
        self.set_outsider(task.namespace(), &task.name, outsider, observed);
    }

    fn note_foreign_pod(&mut self, pod: &Arc<Pod>, observed: &mut Observed<'_>) {
        let (metadata, node) = (&pod.metadata, &pod.status.nominated_node_name);
        let is_waiting = pod.spec.node_name.is_empty() && metadata.deletion_timestamp.is_none() && !pod.is_finished();
        let is_nominated = is_waiting && !node.is_empty();
        let outsider = Outsider {
            uid: metadata.uid.clone(),
            groups: other_groups(&metadata.namespace, &metadata.labels, &metadata.annotations, None),
            nomination: is_nominated.then(|| (node.clone(), self.templates.of(pod, &self.options.annotations))),
        };
        self.set_outsider(&metadata.namespace, &metadata.name, outsider, observed);
    }

    fn set_outsider(&mut self, namespace: &Text, name: &Text, outsider: Outsider, observed: &mut Observed<'_>) {
        let affected = self.outsiders.set(namespace, name, outsider);
        for node in affected.nodes {
            self.node_queue.add(node);
        }
        for group in &affected.groups {
            self.describe_named(group, observed);
        }
    }

    fn read(&mut self, pod: &Arc<Pod>, observed: &mut Observed<'_>) -> Task {
        let metadata = &pod.metadata;
        let created = metadata.creation_timestamp.unwrap_or_default();
        let mut task = Task::new(
            metadata.name.clone(),
            metadata.uid.clone(),
            created,
            self.templates.of(pod, &self.options.annotations),
        );
        let scheduled = pod.condition("PodScheduled");
        if pod.is_finished() {
            task.state = if pod.status.phase == "Succeeded" { State::Succeeded } else { State::Failed };
            return task;
        }
        task.claims = templates::claims(pod);
        if pod.spec.node_name.is_empty() {
            task.nominated = pod.status.nominated_node_name.clone();
            task.shown = scheduled.and_then(|condition| {
                use WaitReason::*;
                let reasons = [Unschedulable, WaitingForQuota, Preparing, SchedulerError];
                let reason = reasons.into_iter().find(|reason| condition.reason == reason.as_str())?;
                Some((reason, fingerprint(condition.message.as_str())))
            });
            return task;
        }
        task.state = State::Bound;
        task.assigned = Some(observed.model.ensure_node(&pod.spec.node_name));
        task.leaving = metadata.deletion_timestamp;
        task.running = pod.status.phase == "Running";
        task.ready = pod.condition("Ready").is_some_and(|ready| ready.status == "True");
        task.started = pod.status.start_time;
        let bound_at = scheduled.and_then(|condition| condition.last_transition_time);
        task.scheduled = bound_at.or(task.started).or(metadata.creation_timestamp);
        task
    }

    /// `new` is what the event says. What we have done since the event was sent is kept.
    fn update_task(&mut self, id: TaskId, mut new: Task, observed: &mut Observed<'_>) {
        let old = &observed.model.tasks[id];
        let alike = Rc::ptr_eq(&old.template, &new.template) && old.claims == new.claims && old.job == new.job;
        if new.state == State::Pending && (old.is_bound() || alike) {
            (new.state, new.assigned, new.scheduled) = (old.state, old.assigned, old.scheduled);
        }
        if new.is_bound() {
            new.leaving = new.leaving.or(old.leaving);
        }
        if self.leading {
            (new.shown, new.nominated) = (old.shown, old.nominated.clone());
        }
        let same_place = old.assigned == new.assigned && (old.state == new.state || old.is_bound() && new.is_bound());
        let has_joined_anew = !Rc::ptr_eq(&old.template, &new.template) || old.job != new.job;
        let left = old.job.filter(|_| has_joined_anew).map(|job| (job, old.template.clone()));
        let (state, leaving) = (new.state, new.leaving);
        // What it would cost to evict a node's pods is cached, and depends on when they started.
        if let Some(node) = old.node().filter(|_| (old.started, old.scheduled) != (new.started, new.scheduled)) {
            observed.model.touch(node, false);
        }
        let task = &mut observed.model.tasks[id];
        (task.running, task.ready, task.scheduled, task.started) = (new.running, new.ready, new.scheduled, new.started);
        (task.shown, task.nominated) = (new.shown, new.nominated);
        if alike && same_place {
            if task.state != state {
                observed.model.set_state(id, state, observed.observer);
            }
            if observed.model.tasks[id].leaving != leaving {
                observed.model.set_leaving(id, leaving, observed.observer);
            }
            return;
        }
        let rewrite = |task: &mut Task| {
            (task.template, task.claims, task.job) = (new.template, new.claims, new.job);
            (task.state, task.assigned, task.leaving) = (state, new.assigned, leaving);
            (task.surcharged, task.hopeless) = (None, false);
        };
        observed.model.rewrite_task(id, rewrite, observed.observer);
        if let Some((job, template)) = left {
            self.leave(job, &template, observed);
        }
    }

    fn remove_task(&mut self, id: TaskId, observed: &mut Observed<'_>) {
        let task = &observed.model.tasks[id];
        let (job, template, node) = (task.job, task.template.clone(), task.assigned);
        if let Some(job) = job.filter(|_| task.state == State::Succeeded) {
            self.remember_success(job, observed);
        }
        observed.model.remove_task(id, observed.observer);
        if let Some(job) = job {
            self.leave(job, &template, observed);
        }
        if let Some(node) = node {
            observed.model.forget_unknown_node(node);
        }
    }

    fn check_annotations(&mut self, pod: &Pod, task: &Task) {
        if task.is_finished() {
            return;
        }
        let mut faults: Vec<String> = protections::unreadable_switches(&pod.metadata).collect();
        faults.extend(protections::unreadable_cooldown(&pod.metadata));
        let key = keys::EXPECTED_RUNTIME;
        if let Some(text) = pod.metadata.annotations.get(key)
            && task.is_waiting()
            && task.template.expected_runtime.is_none()
        {
            faults.push(format!("{key} is {text:?}, which is no duration such as 90m; it is ignored"));
        }
        for fault in faults {
            self.warn(ObjectRef::of(Kind::Pod, &pod.metadata), "InvalidAnnotation", fault);
        }
    }

    fn forget_undecodable(&mut self, namespace: &Text, name: &Text) {
        if !self.undecodable.is_empty()
            && let Some(node) = self.undecodable.remove(&(namespace.clone(), name.clone()))
        {
            self.node_queue.add(node);
        }
    }
}

/// Whether the pod exited with 0 only because it was told to stop. Its work is not done, so it is no success.
fn was_cut_short(pod: &Pod) -> bool {
    let is_by_kubelet = || {
        let disruption = pod.condition("DisruptionTarget");
        disruption.is_some_and(|condition| condition.status == "True" && condition.reason == "TerminationByKubelet")
    };
    pod.status.phase == "Succeeded" && (pod.metadata.deletion_timestamp.is_some() || is_by_kubelet())
}

/// The groups that a pod's metadata names, but for the job that it is a task of.
fn other_groups(namespace: &Text, labels: &Labels, annotations: &Labels, own: Option<&JobKey>) -> Vec<JobKey> {
    let named = membership::named_groups(labels, annotations).into_iter().flatten();
    let others = named.filter(|(kind, name)| own.is_none_or(|own| own.kind != *kind || own.name != *name));
    others.map(|(kind, name)| JobKey { namespace: namespace.clone(), name: name.into(), kind }).collect()
}
