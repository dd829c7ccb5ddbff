//! The placed pods that have volumes, each with the disks that were booked for it.

use std::collections::BTreeSet;

use basalt_model::{Model, NodeId, TaskId};
use basalt_session::{Outbox, QueueingHint};
use basalt_storage::{Disk, Index};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::catalog::{Catalog, Volumes};
use crate::slots::{Slots, User};

struct Holding {
    node: NodeId,
    user: User,
    volumes: Volumes,
}

#[derive(Default)]
pub(crate) struct Holders {
    holdings: FxHashMap<TaskId, Holding>,
    /// By the claim, volume or class that their disks were derived from.
    readers: Index<QueueingHint, TaskId>,
    /// Those that miss an object.
    incomplete: Index<NodeId, TaskId>,
    /// Nodes on which that may have changed. A plan may yet be undone, so they are looked at when a cycle opens.
    unreviewed: BTreeSet<NodeId>,
    /// Nodes that are on the node-name queue.
    reported: FxHashSet<NodeId>,
}

impl Holders {
    pub(crate) fn disks(&self, task: TaskId) -> &[Disk] {
        self.holdings.get(&task).map_or(&[], |holding| &holding.volumes.disks)
    }

    pub(crate) fn add(
        &mut self,
        model: &Model,
        task: TaskId,
        node: NodeId,
        volumes: Volumes,
        slots: &mut Slots,
        out: &mut Outbox,
    ) {
        let user = if model.tasks[task].leaving.is_some() { User::LeavingPod } else { User::Pod };
        volumes.disks.iter().for_each(|disk| slots.take(model, &model.nodes[node].name, disk, user, out));
        volumes.sources.iter().for_each(|source| self.readers.insert(*source, task));
        if volumes.gap.is_some() {
            self.incomplete.insert(node, task);
            self.unreviewed.insert(node);
        }
        self.holdings.insert(task, Holding { node, user, volumes });
    }

    pub(crate) fn remove(&mut self, model: &Model, task: TaskId, slots: &mut Slots) {
        let Some(Holding { node, user, volumes }) = self.holdings.remove(&task) else { return };
        volumes.disks.iter().for_each(|disk| slots.release(&model.nodes[node].name, disk, user));
        volumes.sources.iter().for_each(|source| self.readers.remove(source, &task));
        if volumes.gap.is_some() {
            self.incomplete.remove(&node, &task);
            self.unreviewed.insert(node);
        }
    }

    /// Books the pods anew whose disks the change may have altered.
    pub(crate) fn recount(
        &mut self,
        model: &Model,
        change: QueueingHint,
        catalog: &Catalog,
        slots: &mut Slots,
        out: &mut Outbox,
    ) {
        for task in self.readers.get(&change).copied().collect::<Vec<_>>() {
            let volumes = catalog.resolve(&model.objects, &model.tasks[task]);
            if let Some(&Holding { node, .. }) = self.holdings.get(&task).filter(|held| held.volumes != volumes) {
                slots.revise(model, &model.nodes[node].name, out, |slots, out| {
                    self.remove(model, task, slots);
                    self.add(model, task, node, volumes, slots, out);
                });
            }
        }
    }

    pub(crate) fn report_new_gaps(&mut self, out: &mut Outbox) {
        for node in std::mem::take(&mut self.unreviewed) {
            if !self.reported.contains(&node) || self.incomplete.get(&node).next().is_none() {
                self.report(node, out);
            }
        }
    }

    /// Asks for a retry if the node's count is incomplete.
    pub(crate) fn report(&mut self, node: NodeId, out: &mut Outbox) {
        match self.incomplete.get(&node).find_map(|task| self.holdings.get(task)?.volumes.gap.as_ref()) {
            Some(gap) => {
                self.reported.insert(node);
                out.retry_node(node, format!("cannot count the volumes of a pod: {gap}"));
            }
            None => drop(self.reported.remove(&node)),
        }
    }
}
