//! The books: which disks take a slot on which node, and why. Nodes go by name, as an attachment may come first.

use std::collections::BTreeSet;

use basalt_api::{Text, Time};
use basalt_model::Model;
use basalt_session::{Outbox, QueueingHint, RELEASE_PATIENCE};
use basalt_storage::{Disk, Index};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::NAME;

/// Why a slot is taken, from the most lasting reason to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tenure {
    /// A pod that stays uses the disk.
    Used,
    /// It has been attached with no pod for too long to expect a detach.
    Stuck,
    /// Only terminating pods use it.
    Leaving,
    /// It was attached with no pod when the cycle began. It should detach, but nobody is evicted on that hope.
    Orphaned,
    /// Its last pod has only just gone, perhaps in a plan.
    Detaching,
}

impl Tenure {
    pub(crate) fn has_pod(self) -> bool {
        matches!(self, Self::Used | Self::Leaving)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum User {
    Pod,
    LeavingPod,
    Attachment,
}

/// The slots of one driver on one node, by [`Tenure`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Tally([u32; 5]);

impl Tally {
    pub(crate) fn of(self, tenure: Tenure) -> u32 {
        self.0[tenure as usize]
    }

    /// The slots with that tenure or a more lasting one.
    pub(crate) fn up_to(self, tenure: Tenure) -> u32 {
        self.0[..=tenure as usize].iter().sum()
    }

    pub(crate) fn total(self) -> u32 {
        self.up_to(Tenure::Detaching)
    }
}

#[derive(Clone, Default)]
struct Slot {
    /// By [`User`].
    users: [u32; 3],
    /// When the attachment, which has no pod, counts as stuck.
    due: Option<Time>,
    stuck: bool,
}

impl Slot {
    fn tenure(&self) -> Option<Tenure> {
        match self.users {
            [0, 0, 0] => None,
            [0, 0, _] if self.stuck => Some(Tenure::Stuck),
            [0, 0, _] if self.due.is_some() => Some(Tenure::Orphaned),
            [0, 0, _] => Some(Tenure::Detaching),
            [0, ..] => Some(Tenure::Leaving),
            _ => Some(Tenure::Used),
        }
    }
}

#[derive(Clone, Default)]
struct NodeSlots {
    /// By [`Disk::digest`], as are the places.
    slots: FxHashMap<u64, Slot>,
    tallies: SmallVec<[(Text, Tally); 1]>,
}

impl NodeSlots {
    fn count(&mut self, driver: &Text, tenure: Option<Tenure>, step: i32) {
        let Some(tenure) = tenure else { return };
        let position = self.tallies.iter().position(|(known, _)| known == driver).unwrap_or_else(|| {
            self.tallies.push((driver.clone(), Tally::default()));
            self.tallies.len() - 1
        });
        let count = &mut self.tallies[position].1.0[tenure as usize];
        *count = count.saturating_add_signed(step);
        self.tallies.retain(|(_, tally)| tally.total() > 0);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Slots {
    nodes: FxHashMap<Text, NodeSlots>,
    places: Index<u64, Text>,
    /// Attachments that lost or gained their only pod, perhaps in a plan that will be undone.
    unsettled: BTreeSet<(Text, Disk)>,
    orphans: BTreeSet<(Time, Text, Disk)>,
    /// The one timer that is running.
    alarm: Time,
}

/// The disk has left a node, or has come to one, where its other pods now need no slot.
pub(crate) fn moved(disk: &Disk) -> QueueingHint {
    QueueingHint::new("VolumeAttachment", (NAME, disk))
}

impl Slots {
    pub(crate) fn tally(&self, node: &str, driver: &str) -> Tally {
        self.tallies(node).iter().find(|(known, _)| known == driver).map(|(_, tally)| *tally).unwrap_or_default()
    }

    pub(crate) fn tallies(&self, node: &str) -> &[(Text, Tally)] {
        self.nodes.get(node).map_or(&[], |node| &node.tallies)
    }

    pub(crate) fn tenure(&self, node: &str, disk: &Disk) -> Option<Tenure> {
        self.nodes.get(node)?.slots.get(&disk.digest())?.tenure()
    }

    /// The nodes on which the disk has a slot.
    pub(crate) fn places(&self, disk: &Disk) -> impl Iterator<Item = &Text> {
        self.places.get(&disk.digest())
    }

    pub(crate) fn take(&mut self, node: &Text, disk: &Disk, user: User, out: &mut Outbox) {
        if self.change(node, disk, |slot| slot.users[user as usize] += 1).is_none() {
            out.raise(moved(disk));
        }
    }

    pub(crate) fn release(&mut self, node: &Text, disk: &Disk, user: User, out: &mut Outbox) {
        self.change(node, disk, |slot| slot.users[user as usize] = slot.users[user as usize].saturating_sub(1));
        if user != User::Attachment && !self.tenure(node, disk).is_some_and(Tenure::has_pod) {
            out.raise(moved(disk));
        }
    }

    /// Makes a change that no pod's leaving is behind, and tells the session if it frees a slot on the node.
    pub(crate) fn revise(
        &mut self,
        model: &Model,
        node: &Text,
        out: &mut Outbox,
        change: impl FnOnce(&mut Self, &mut Outbox),
    ) {
        let before = self.tallies(node).to_vec();
        change(self, out);
        let Some(id) = model.node_named(node) else { return };
        let eased = |(driver, before): &(Text, Tally)| {
            let after = self.tally(node, driver);
            model.nodes[id].spec.attach_limit(driver).is_some()
                && (after.total() < before.total() || after.up_to(Tenure::Stuck) < before.up_to(Tenure::Stuck))
        };
        if before.iter().any(eased) {
            out.freed(id);
        }
    }

    /// Starts, stops and reads the clocks of attachments that have no pod. No plan may be under way.
    pub(crate) fn age(&mut self, now: Time, out: &mut Outbox) {
        for (node, disk) in std::mem::take(&mut self.unsettled) {
            self.change(&node, &disk, |slot| match slot.tenure() {
                Some(tenure) if !tenure.has_pod() => slot.due = slot.due.or(Some(now + RELEASE_PATIENCE)),
                _ => (slot.due, slot.stuck) = (None, false),
            });
        }
        while self.orphans.first().is_some_and(|(due, ..)| *due <= now)
            && let Some((_, node, disk)) = self.orphans.pop_first()
        {
            self.change(&node, &disk, |slot| slot.stuck = true);
        }
        if let Some((due, ..)) = self.orphans.first().filter(|_| self.alarm <= now) {
            self.alarm = *due;
            out.wake_at(*due);
        }
    }

    /// Keeps the tallies and indexes in step with one slot. Returns its earlier tenure.
    fn change(&mut self, node: &Text, disk: &Disk, change: impl FnOnce(&mut Slot)) -> Option<Tenure> {
        let (books, digest) = (self.nodes.entry(node.clone()).or_default(), disk.digest());
        let slot = books.slots.entry(digest).or_default();
        let (before, was_due) = (slot.tenure(), slot.due);
        change(slot);
        let after = slot.tenure();
        let due = slot.due.filter(|_| after.is_some());
        if due != was_due {
            if let Some(due) = was_due {
                self.orphans.remove(&(due, node.clone(), disk.clone()));
            }
            if let Some(due) = due {
                self.orphans.insert((due, node.clone(), disk.clone()));
            }
        }
        if after.is_some_and(|tenure| !tenure.has_pod()) != due.is_some() {
            self.unsettled.insert((node.clone(), disk.clone()));
        }
        if before != after {
            books.count(&disk.driver, after, 1);
            books.count(&disk.driver, before, -1);
        }
        if after.is_none() {
            books.slots.remove(&digest);
            self.places.remove(&digest, node);
            if books.slots.is_empty() {
                self.nodes.remove(node);
            }
        } else if before.is_none() {
            self.places.insert(digest, node.clone());
        }
        before
    }
}
