//! Every change of a task takes it off the books, changes it and puts it on again, so the books cannot drift.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use basalt_api::Time;

use crate::job::{Anchors, Extras, Parts};
use crate::{AdmissionState, Change, Job, JobId, Model, NodeId, Observer, Queue, State, Task, TaskClass, TaskId, Turn};

impl Model {
    /// Plans a waiting task on a node, as [`State::Planned`] or [`State::Nominated`].
    pub fn place(&mut self, id: TaskId, node: NodeId, state: State, observer: &mut dyn Observer) {
        self.rebook(id, |task| (task.state, task.assigned) = (state, Some(node)));
        observer.observe(self, Change::Placed(id, node));
    }

    /// Makes a task that is not bound wait again.
    pub fn withdraw(&mut self, id: TaskId, observer: &mut dyn Observer) {
        let left = self.tasks[id].node();
        self.rebook(id, |task| (task.state, task.assigned, task.lifted) = (State::Pending, None, false));
        observer.observe(self, left.map_or(Change::DemandChanged(id), |node| Change::Unplaced(id, node)));
    }

    /// Takes a task off its node until [`Self::put_back`].
    pub fn lift(&mut self, id: TaskId, observer: &mut dyn Observer) {
        if let Some(node) = self.tasks[id].node() {
            self.rebook(id, |task| task.lifted = true);
            observer.observe(self, Change::Unplaced(id, node));
        }
    }

    pub fn put_back(&mut self, id: TaskId, observer: &mut dyn Observer) {
        if let (true, Some(node)) = (self.tasks[id].lifted, self.tasks[id].assigned) {
            self.rebook(id, |task| task.lifted = false);
            observer.observe(self, Change::Placed(id, node));
        }
    }

    /// Changes where a lifted task will be put back, and in which state.
    pub fn redirect(&mut self, id: TaskId, node: NodeId, state: State) {
        let task = &mut self.tasks[id];
        if task.lifted {
            (task.assigned, task.state) = (Some(node), state);
        }
    }

    /// Moves a task between states that both hold room, or that both hold none.
    pub fn set_state(&mut self, id: TaskId, state: State, observer: &mut dyn Observer) {
        self.change_demand(id, |task| task.state = state, observer);
    }

    pub fn set_hopeless(&mut self, id: TaskId, hopeless: bool, observer: &mut dyn Observer) {
        if self.tasks[id].hopeless != hopeless {
            self.change_demand(id, |task| task.hopeless = hopeless, observer);
        }
    }

    pub fn set_blocked(&mut self, id: TaskId, blocked: bool, observer: &mut dyn Observer) {
        if self.tasks[id].blocked != blocked {
            self.change_demand(id, |task| task.blocked = blocked, observer);
        }
    }

    pub fn set_leaving(&mut self, id: TaskId, leaving: Option<Time>, observer: &mut dyn Observer) {
        let was_lifted = self.tasks[id].lifted;
        self.lift(id, observer);
        self.note_leaving(id, false);
        self.tasks[id].leaving = leaving;
        self.note_leaving(id, true);
        if !was_lifted {
            self.put_back(id, observer);
        }
    }

    /// Says whether that changed anything.
    pub fn set_admission(&mut self, id: JobId, state: AdmissionState) -> bool {
        let changes = self.jobs[id].admission() != state;
        if changes {
            self.book_job(id, -1);
            self.jobs[id].set_admission(state);
            self.book_job(id, 1);
        }
        changes
    }

    /// Records how many members succeeded and are gone. Call it again when the job's tasks or minimum change.
    pub fn set_departed(&mut self, id: JobId, departed: u32, observer: &mut dyn Observer) {
        let counts = self.jobs[id].counts_with_departed(departed);
        if counts != self.jobs[id].counts {
            self.book_job(id, -1);
            self.jobs[id].counts = counts;
            self.book_job(id, 1);
            observer.observe(self, Change::JobChanged(id));
        }
    }

    pub fn set_task_order(&mut self, by_priority: bool) {
        if self.ignores_task_priority == by_priority {
            let tasks: Vec<TaskId> = self.tasks.ids().collect();
            for task in &tasks {
                self.book_in_job(*task, -1);
            }
            self.ignores_task_priority = !by_priority;
            for task in &tasks {
                self.book_in_job(*task, 1);
            }
        }
    }

    pub fn task_class(&self, task: &Task) -> TaskClass {
        class_of(task, self.ignores_task_priority)
    }

    fn change_demand(&mut self, id: TaskId, change: impl FnOnce(&mut Task), observer: &mut dyn Observer) {
        let before = self.tasks[id].is_demand();
        self.rebook(id, change);
        if self.tasks[id].is_demand() != before {
            observer.observe(self, Change::DemandChanged(id));
        }
    }

    /// Brings a task that is in the arena into its job and onto its node.
    pub(crate) fn enter(&mut self, id: TaskId, observer: &mut dyn Observer) {
        let task = &mut self.tasks[id];
        task.lifted = task.assigned.is_some();
        let job = task.job;
        if let Some(job) = job {
            self.book_job(job, -1);
            let (task, members) = (&mut self.tasks[id], &mut self.jobs[job]);
            task.sub_group = members.sub_group_of(task.labels()).map(Rc::new);
            task.job_slot = members.tasks.len() as u32;
            members.tasks.push(id);
            count_owner(members, task, 1);
            self.book_in_job(id, 1);
            self.book_job(job, 1);
        }
        self.note_leaving(id, true);
        if !self.tasks[id].is_finished() {
            observer.observe(self, Change::TaskAdded(id));
        }
        self.put_back(id, observer);
        if let Some(job) = job {
            observer.observe(self, Change::JobChanged(job));
        }
    }

    pub(crate) fn exit(&mut self, id: TaskId, observer: &mut dyn Observer) {
        self.lift(id, observer);
        if !self.tasks[id].is_finished() {
            observer.observe(self, Change::TaskRemoving(id));
        }
        self.note_leaving(id, false);
        let Some(job) = self.tasks[id].job else { return };
        self.book_job(job, -1);
        self.book_in_job(id, -1);
        let (members, slot) = (&mut self.jobs[job], self.tasks[id].job_slot);
        count_owner(members, &self.tasks[id], -1);
        members.tasks.swap_remove(slot as usize);
        if let Some(moved) = members.tasks.get(slot as usize) {
            self.tasks[*moved].job_slot = slot;
        }
        self.book_job(job, 1);
        observer.observe(self, Change::JobChanged(job));
    }

    pub(crate) fn rebook_job(&mut self, id: JobId, change: impl FnOnce(&mut Job)) {
        let tasks = self.jobs[id].tasks.clone();
        self.book_job(id, -1);
        for task in &tasks {
            self.book_in_job(*task, -1);
        }
        let job = &mut self.jobs[id];
        if let Some(queue) = job.spec.queue {
            self.queues[queue].jobs.remove(&id);
        }
        change(job);
        if let Some(queue) = job.spec.queue {
            self.queues[queue].jobs.insert(id);
        }
        let has_parts = !job.spec.min_roles.is_empty() || !job.spec.sub_groups.is_empty();
        let is_confined = job.spec.topology.is_some() || job.spec.sub_groups.iter().any(|it| it.topology.is_some());
        if has_parts || is_confined || job.extras.is_some() {
            let extras = job.extras.get_or_insert_default();
            (extras.parts, extras.anchors) = (has_parts.then(Parts::default), is_confined.then(Anchors::default));
        }
        for task in tasks {
            self.tasks[task].sub_group = self.jobs[id].sub_group_of(self.tasks[task].labels()).map(Rc::new);
            self.book_in_job(task, 1);
        }
        self.book_job(id, 1);
    }

    fn note_leaving(&mut self, id: TaskId, present: bool) {
        match self.tasks[id].leaving {
            Some(_) if present => self.leaving.insert(id),
            Some(_) => self.leaving.remove(&id),
            None => false,
        };
    }

    fn rebook(&mut self, id: TaskId, change: impl FnOnce(&mut Task)) {
        let job = self.tasks[id].job;
        let nominated = |task: &Task| task.state == State::Nominated;
        let before = (self.tasks[id].node(), nominated(&self.tasks[id]));
        if let Some(job) = job {
            self.book_job(job, -1);
        }
        self.book_in_job(id, -1);
        change(&mut self.tasks[id]);
        self.book_in_job(id, 1);
        if let Some(job) = job {
            self.book_job(job, 1);
        }
        let after = (self.tasks[id].node(), nominated(&self.tasks[id]));
        if before != after {
            if let Some(node) = before.0 {
                self.book_on_node(id, node, before.1, -1);
            }
            if let Some(node) = after.0 {
                self.book_on_node(id, node, after.1, 1);
            }
        }
    }

    fn book_on_node(&mut self, id: TaskId, node_id: NodeId, nominated: bool, sign: i8) {
        let (task, node) = (&self.tasks[id], &mut self.nodes[node_id]);
        node.used.shift(task.request(), sign);
        for (used, own) in node.scoring_used.iter_mut().zip(task.shape().scoring_request) {
            *used += i128::from(own) * i128::from(sign);
        }
        if task.leaving.is_some() {
            node.leaving.shift(task.request(), sign);
        }
        if task.job.is_none() {
            node.foreign.shift(task.request(), sign);
        }
        if nominated {
            node.nominated.shift(task.request(), sign);
        }
        node.recount_free();
        if sign > 0 {
            self.tasks[id].node_slot = node.tasks.len() as u32;
            node.tasks.push(id);
        } else {
            let slot = task.node_slot;
            node.tasks.swap_remove(slot as usize);
            if let Some(moved) = node.tasks.get(slot as usize) {
                self.tasks[*moved].node_slot = slot;
            }
        }
        self.recency.touch(node_id.index());
    }

    /// The task's part in the books of its job and queue.
    fn book_in_job(&mut self, id: TaskId, sign: i8) {
        let task = &self.tasks[id];
        let Some(job) = task.job.map(|job| &mut self.jobs[job]).filter(|_| !task.lifted) else { return };
        let step = |count: &mut u32| *count = count.wrapping_add_signed(sign.into());
        let stays = task.assigned.is_some() && task.leaving.is_none();
        let counts = &mut job.counts;
        step(match task.state {
            State::Succeeded => &mut counts.succeeded,
            State::Failed => &mut counts.failed,
            _ if task.leaving.is_some() => &mut counts.leaving,
            State::Pending if task.template.gated => &mut counts.gated,
            State::Pending => &mut counts.waiting,
            State::BackingOff => &mut counts.backing_off,
            State::Nominated | State::Planned => &mut counts.held,
            State::Binding => &mut counts.binding,
            State::Bound => &mut counts.bound,
        });
        if stays {
            job.allocated.shift(task, sign);
        } else if task.is_waiting() {
            if task.hopeless {
                step(&mut counts.hopeless);
            }
            book_turn(job, class_of(task, self.ignores_task_priority), task, id, sign);
        } else if task.state == State::Pending {
            job.extras.get_or_insert_default().gated.shift(task.charge(), sign);
        }
        if let Some(extras) = &mut job.extras {
            book_extras(extras, task, stays, sign);
        }
        if let Some(queue) = job.spec.queue {
            book_in_queue(&mut self.queues[queue], task, sign);
        }
    }

    /// The part of a queue's books that depends on the job as a whole.
    fn book_job(&mut self, id: JobId, sign: i8) {
        let job = &self.jobs[id];
        let Some(queue) = job.spec.queue else { return };
        self.queue_recency.touch(queue.index());
        let queue = &mut self.queues[queue];
        queue.version += 1;
        if job.spec.min_resources.is_some() {
            queue.inqueue.shift(&job.inqueue(), sign);
        }
        if job.counts.placed() > 0 {
            queue.elastic.shift(&job.elastic(), sign);
            tally(&mut queue.priorities, &job.spec.priority, sign);
        }
    }
}

fn class_of(task: &Task, ignores_priority: bool) -> TaskClass {
    TaskClass {
        priority: Reverse(if ignores_priority { 0 } else { task.template.task_priority }),
        shape: task.shape().id,
    }
}

fn book_turn(job: &mut Job, class: TaskClass, task: &Task, id: TaskId, sign: i8) {
    let turn = Turn { ordinal: task.ordinal(), created: task.created, task: id };
    if sign > 0 { job.add_turn(class, turn) } else { job.remove_turn(class, turn) }
}

fn book_extras(extras: &mut Extras, task: &Task, stays: bool, sign: i8) {
    if let Some(parts) = extras.parts.as_mut().filter(|_| stays || task.state == State::Succeeded) {
        tally(&mut parts.roles, &task.template.role, sign);
        if let Some(key) = &task.sub_group {
            tally(&mut parts.sub_groups, key, sign);
        }
    }
    if let (Some(anchors), Some(node)) = (&mut extras.anchors, task.assigned.filter(|_| stays)) {
        book_anchor(anchors, task, node, sign);
    }
}

fn book_anchor(anchors: &mut Anchors, task: &Task, node: NodeId, sign: i8) {
    tally(&mut anchors.of_job, &node, sign);
    let Some(key) = &task.sub_group else { return };
    let nodes = anchors.of_sub_groups.entry(Rc::clone(key)).or_default();
    tally(nodes, &node, sign);
    if nodes.is_empty() {
        anchors.of_sub_groups.remove(key);
    }
}

fn book_in_queue(queue: &mut Queue, task: &Task, sign: i8) {
    if task.assigned.is_some() {
        queue.allocated.shift(task.charge(), sign);
        if task.leaving.is_some() {
            queue.leaving.shift(task.charge(), sign);
        }
    } else if task.is_demand() {
        queue.pending.shift(task.charge(), sign);
    }
}

fn count_owner(job: &mut Job, task: &Task, sign: i8) {
    let Some(owner) = task.template.owner.as_ref().filter(|owner| owner.kind == "Pod") else { return };
    let owners = &mut job.extras.get_or_insert_default().pod_owners;
    match owners.iter_mut().find(|(uid, _)| *uid == owner.uid) {
        Some((_, owned)) => *owned = owned.wrapping_add_signed(sign.into()),
        None => owners.push((owner.uid.clone(), 1)),
    }
    owners.retain(|(_, owned)| *owned > 0);
}

fn tally<K: Ord + Clone>(counts: &mut BTreeMap<K, u32>, key: &K, sign: i8) {
    let count = counts.entry(key.clone()).or_default();
    *count = count.wrapping_add_signed(sign.into());
    if *count == 0 {
        counts.remove(key);
    }
}
