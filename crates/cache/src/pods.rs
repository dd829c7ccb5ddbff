//! Pod events.

use std::rc::Rc;

use basalt_api::{Kind, ObjectRef, Pod, Text, WaitReason};
use basalt_model::{State, Task, TaskId, fingerprint};

use crate::{Books, Cache, groups, keys, templates};

impl Cache {
    pub(crate) fn apply_pod(&mut self, pod: &Pod, books: &mut Books<'_>) {
        let metadata = &pod.metadata;
        self.forget_undecodable(&metadata.namespace, &metadata.name);
        let ours = self.scope.scheduler_names.contains(&pod.spec.scheduler_name);
        let on_node = !pod.spec.node_name.is_empty();
        let matters =
            if ours { on_node || metadata.deletion_timestamp.is_none() } else { on_node && !pod.is_finished() };
        let mut known = books.model.task_named(&metadata.namespace, &metadata.name);
        if let Some(outdated) = known.take_if(|task| !matters || books.model.tasks[*task].uid != metadata.uid) {
            self.remove_task(outdated, books);
        }
        if !matters {
            return;
        }
        let mut task = self.read(pod, books);
        if ours {
            task.job = Some(self.join(groups::key_of(&task), &task, books));
        }
        match known {
            Some(known) => self.update_task(known, task, books),
            None => {
                self.check_annotations(pod, &task);
                books.model.add_task(task, books.observer);
            }
        }
    }

    pub(crate) fn delete_pod(&mut self, pod: &ObjectRef, books: &mut Books<'_>) {
        self.forget_undecodable(&pod.namespace, &pod.name);
        let known = books.model.task_named(&pod.namespace, &pod.name);
        if let Some(task) = known.filter(|task| pod.uid.is_empty() || books.model.tasks[*task].uid == pod.uid) {
            self.remove_task(task, books);
        }
    }

    fn read(&mut self, pod: &Pod, books: &mut Books<'_>) -> Task {
        let metadata = &pod.metadata;
        let created = metadata.creation_timestamp.unwrap_or_default();
        let mut task = Task::new(
            metadata.name.clone(),
            metadata.uid.clone(),
            created,
            self.templates.of(pod, &self.scope.annotations),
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
        task.assigned = Some(books.model.ensure_node(&pod.spec.node_name));
        task.leaving = metadata.deletion_timestamp;
        task.running = pod.status.phase == "Running";
        task.ready = pod.condition("Ready").is_some_and(|ready| ready.status == "True");
        task.started = pod.status.start_time;
        let bound_at = scheduled.and_then(|condition| condition.last_transition_time);
        task.scheduled = bound_at.or(task.started).or(metadata.creation_timestamp);
        task
    }

    /// `new` is what the event says. What we have done since the event was sent is kept.
    fn update_task(&mut self, id: TaskId, mut new: Task, books: &mut Books<'_>) {
        let old = &books.model.tasks[id];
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
        let (left_job, left_template) = (old.job, old.template.clone());
        let (state, leaving) = (new.state, new.leaving);
        // What it would cost to evict a node's pods is cached, and depends on when they started.
        if let Some(node) = old.node().filter(|_| (old.started, old.scheduled) != (new.started, new.scheduled)) {
            books.model.touch(node, false);
        }
        let task = &mut books.model.tasks[id];
        (task.running, task.ready, task.scheduled, task.started) = (new.running, new.ready, new.scheduled, new.started);
        (task.shown, task.nominated) = (new.shown, new.nominated);
        if alike && same_place {
            if task.state != state {
                books.model.set_state(id, state, books.observer);
            }
            if books.model.tasks[id].leaving != leaving {
                books.model.set_leaving(id, leaving, books.observer);
            }
            return;
        }
        let rewrite = |task: &mut Task| {
            (task.template, task.claims, task.job) = (new.template, new.claims, new.job);
            (task.state, task.assigned, task.leaving) = (state, new.assigned, leaving);
            (task.surcharged, task.hopeless) = (None, false);
        };
        books.model.rewrite_task(id, rewrite, books.observer);
        left_job.into_iter().for_each(|job| self.leave(job, &left_template, books));
    }

    fn remove_task(&mut self, id: TaskId, books: &mut Books<'_>) {
        let task = &books.model.tasks[id];
        let (job, template, node) = (task.job, task.template.clone(), task.assigned);
        books.model.remove_task(id, books.observer);
        job.into_iter().for_each(|job| self.leave(job, &template, books));
        node.into_iter().for_each(|node| books.model.forget_unknown_node(node));
    }

    fn check_annotations(&mut self, pod: &Pod, task: &Task) {
        let runtime = pod.metadata.annotations.get(keys::EXPECTED_RUNTIME);
        if let Some(text) =
            runtime.filter(|_| task.job.is_some() && task.is_waiting() && task.template.expected_runtime.is_none())
        {
            let message =
                format!("{} is {text:?}, which is no duration such as 90m; it is ignored", keys::EXPECTED_RUNTIME);
            self.warn(ObjectRef::of(Kind::Pod, &pod.metadata), "InvalidAnnotation", message);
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
