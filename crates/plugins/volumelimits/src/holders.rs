//! The placed pods that have volumes, each with the disks that were booked for it.

use std::collections::BTreeSet;

use basalt_model::{Model, NodeId, Table, TaskId};
use basalt_session::{Outbox, QueueingHint, Reason};
use basalt_storage::{Disk, Index};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::catalog::{Catalog, Disks, Volumes};
use crate::shelves::Pick;
use crate::slots::{Slots, User};

#[derive(Clone, PartialEq)]
struct Holding {
    node: NodeId,
    user: User,
    disks: Disks,
    /// The digests of [`crate::catalog::Volumes::sources`].
    sources: SmallVec<[u64; 2]>,
    /// `None` for the many pods whose claims all have their volumes.
    unresolved: Option<Box<Unresolved>>,
}

#[derive(Clone, PartialEq)]
struct Unresolved {
    picks: Vec<Pick>,
    gap: Option<Box<Reason>>,
    uncounted: u32,
}

impl Holding {
    fn of(model: &Model, task: TaskId, node: NodeId, catalog: &Catalog) -> Self {
        let user = if model.tasks[task].leaving.is_some() { User::LeavingPod } else { User::Pod };
        let volumes = catalog.resolve(&model.objects, &model.tasks[task]);
        let (disks, picks) = catalog.on_node(&model.objects, &volumes, &model.nodes[node]);
        let sources = volumes.sources.iter().map(|source| source.digest()).collect();
        let Volumes { gap, uncounted, .. } = volumes;
        let unresolved = (!picks.is_empty() || gap.is_some()).then(|| Box::new(Unresolved { picks, gap, uncounted }));
        Self { node, user, disks, sources, unresolved }
    }

    fn picks(&self) -> &[Pick] {
        self.unresolved.as_ref().map_or(&[], |it| &it.picks)
    }

    fn gap(&self) -> Option<&Reason> {
        self.unresolved.as_ref()?.gap.as_deref()
    }

    fn uncounted(&self) -> u32 {
        self.unresolved.as_ref().map_or(0, |it| it.uncounted)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Holders {
    holdings: Table<TaskId, Holding>,
    /// By the claim, volume or class that their disks were derived from.
    readers: Index<u64, TaskId>,
    /// Those that miss an object.
    incomplete: Index<NodeId, TaskId>,
    /// Nodes on which that may have changed. A plan may yet be undone, so they are looked at when a cycle opens.
    unreviewed: BTreeSet<NodeId>,
    /// Nodes that are on the node-name queue.
    reported: FxHashSet<NodeId>,
}

impl Holders {
    pub(crate) fn disks(&self, task: TaskId) -> &[Disk] {
        self.holdings.get(task).map_or(&[], |holding| &holding.disks)
    }

    /// How many of the task's claims have no known driver.
    pub(crate) fn uncounted(&self, task: TaskId) -> u32 {
        self.holdings.get(task).map_or(0, Holding::uncounted)
    }

    pub(crate) fn uncounted_on(&self, node: NodeId) -> u32 {
        self.incomplete.get(&node).map(|task| self.uncounted(*task)).sum()
    }

    pub(crate) fn add(
        &mut self,
        model: &Model,
        task: TaskId,
        node: NodeId,
        catalog: &mut Catalog,
        slots: &mut Slots,
        out: &mut Outbox,
    ) {
        self.book(model, task, Holding::of(model, task, node, catalog), catalog, slots, out);
    }

    fn book(
        &mut self,
        model: &Model,
        task: TaskId,
        holding: Holding,
        catalog: &mut Catalog,
        slots: &mut Slots,
        out: &mut Outbox,
    ) {
        for disk in &holding.disks {
            slots.take(&model.nodes[holding.node].name, disk, holding.user, out);
        }
        for source in &holding.sources {
            self.readers.insert(*source, task);
        }
        catalog.shelves.take(holding.picks(), out);
        if holding.gap().is_some() {
            self.incomplete.insert(holding.node, task);
            self.unreviewed.insert(holding.node);
        }
        self.holdings.insert(task, holding);
    }

    pub(crate) fn remove(
        &mut self,
        model: &Model,
        task: TaskId,
        catalog: &mut Catalog,
        slots: &mut Slots,
        out: &mut Outbox,
    ) {
        let Some(holding) = self.holdings.remove(task) else { return };
        for disk in &holding.disks {
            slots.release(&model.nodes[holding.node].name, disk, holding.user, out);
        }
        for source in &holding.sources {
            self.readers.remove(source, &task);
        }
        catalog.shelves.give_back(holding.picks(), out);
        if holding.gap().is_some() {
            self.incomplete.remove(&holding.node, &task);
            self.unreviewed.insert(holding.node);
        }
    }

    /// Books the pods anew whose disks the change may have altered.
    pub(crate) fn recount(
        &mut self,
        model: &Model,
        change: QueueingHint,
        catalog: &mut Catalog,
        slots: &mut Slots,
        out: &mut Outbox,
    ) {
        for task in self.readers.get(&change.digest()).copied().collect::<Vec<_>>() {
            let Some(old) = self.holdings.get(task) else { continue };
            let new = Holding::of(model, task, old.node, catalog);
            if new == *old {
                continue;
            }
            if new.uncounted() < old.uncounted() {
                out.freed(new.node);
            }
            slots.revise(model, &model.nodes[new.node].name, out, |slots, out| {
                self.remove(model, task, catalog, slots, out);
                self.book(model, task, new, catalog, slots, out);
            });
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
        match self.incomplete.get(&node).find_map(|task| self.holdings.get(*task)?.gap()) {
            Some(gap) => {
                self.reported.insert(node);
                out.retry_node(node, format!("cannot count the volumes of a pod: {gap}"));
            }
            None => drop(self.reported.remove(&node)),
        }
    }
}
