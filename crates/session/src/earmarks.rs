//! Room that is kept for a pod that cannot hold it itself: the replacement of a pod that is being moved.

use basalt_api::{Text, Time};
use basalt_model::{Model, Node, NodeId, Resources, Task, TaskId, fingerprint};

use crate::{CORE, Outbox, Probe, Probes, QueueingHint, Reason, Role, Verdict};

#[derive(Clone, Default)]
pub(crate) struct Earmarks {
    all: Vec<Earmark>,
    /// Rises whenever one begins or ends.
    epoch: u64,
}

#[derive(Clone)]
struct Earmark {
    node: NodeId,
    request: Resources,
    /// The UID of the controller whose pod may use the room.
    owner: Text,
    until: Time,
}

impl Earmark {
    fn is_for(&self, task: &Task) -> bool {
        task.template.owner.as_ref().is_some_and(|owner| owner.uid == self.owner) && *task.request() == self.request
    }
}

impl Earmarks {
    fn hint() -> QueueingHint {
        QueueingHint::new("Earmark", ())
    }

    /// Keeps room on the node for the pod that will replace the task.
    pub(crate) fn add(&mut self, replaced: &Task, node: NodeId, until: Time, out: &mut Outbox) {
        let Some(owner) = &replaced.template.owner else { return };
        self.all.push(Earmark { node, request: replaced.request().clone(), owner: owner.uid.clone(), until });
        self.epoch += 1;
        out.wake_at(until);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The task has a node, so it needs no earmark any more.
    pub(crate) fn redeem(&mut self, task: &Task, out: &mut Outbox) {
        let own = (0..self.all.len()).filter(|index| self.all[*index].is_for(task));
        if let Some(index) = own.min_by_key(|index| task.node() != Some(self.all[*index].node)) {
            self.all.remove(index);
            self.ended(out);
        }
    }

    pub(crate) fn expire(&mut self, now: Time, out: &mut Outbox) {
        if self.all.extract_if(.., |earmark| earmark.until <= now).count() > 0 {
            self.ended(out);
        }
    }

    fn ended(&mut self, out: &mut Outbox) {
        self.epoch += 1;
        out.raise(Self::hint());
    }

    /// Adds the probe that keeps the task out of the room that is kept for others.
    pub(crate) fn guard<'a>(&'a self, model: &'a Model, task: TaskId, probes: &mut Probes<'a>) {
        if !self.all.is_empty() {
            probes.asking = (CORE, true, false);
            probes.add(Guard { earmarks: self, task: &model.tasks[task] });
        }
    }
}

struct Guard<'a> {
    earmarks: &'a Earmarks,
    task: &'a Task,
}

impl Probe for Guard<'_> {
    fn key(&self) -> u64 {
        fingerprint((self.earmarks.epoch, self.earmarks.all.iter().position(|earmark| earmark.is_for(self.task))))
    }

    fn role(&self) -> Role {
        if self.earmarks.all.iter().any(|earmark| earmark.is_for(self.task)) { Role::Local } else { Role::Shared }
    }

    fn check(&self, node: &Node) -> Verdict {
        let others = self.earmarks.all.iter().filter(|earmark| earmark.node == node.id && !earmark.is_for(self.task));
        let kept: Resources = others.map(|earmark| &earmark.request).sum();
        if kept.is_zero() || self.task.request().fits_in(&(node.free.clone() - &kept)) {
            return Verdict::Fits;
        }
        let reason = Reason::fixed(CORE, "node(s) had their room kept for a pod that is being moved");
        Verdict::Full { reason, holders: node.tasks.clone() }
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.push(Earmarks::hint());
    }
}
