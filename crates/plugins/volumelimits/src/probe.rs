//! Whether a node has the drivers and the slots for a pod's disks.

use std::hash::{DefaultHasher, Hash, Hasher};

use basalt_api::{Kind, Text};
use basalt_model::{Model, Node, State, TaskId, fingerprint};
use basalt_session::{Cause, Horizon, Probe, QueueingHint, Reason, Role, Verdict};
use basalt_storage::{Disk, unreadable};

use crate::catalog::Volumes;
use crate::shelves::restocked;
use crate::slots::{Tally, Tenure, moved};
use crate::{NAME, VolumeLimits};

/// A disk that is on more nodes than this gets a key of its own without a look at them.
const FEW_NODES: usize = 4;

pub(crate) struct FreeSlots<'a> {
    pub(crate) model: &'a Model,
    pub(crate) plugin: &'a VolumeLimits,
    pub(crate) horizon: Horizon,
    pub(crate) volumes: Volumes<'a>,
    /// The node on which the pod already waits for its victims' volumes to detach.
    pub(crate) nominated: &'a str,
    /// Whether any of the disks may have a slot somewhere.
    pub(crate) is_attached: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Shortage {
    /// Attachments that have no pod are all that is in the way.
    Orphans,
    Pods,
}

fn by_driver(disks: &[Disk]) -> impl Iterator<Item = (&Text, &[Disk])> + Clone {
    disks.chunk_by(|a, b| a.driver == b.driver).filter_map(|disks| Some((&disks.first()?.driver, disks)))
}

impl FreeSlots<'_> {
    fn must_be_installed(&self, driver: &str) -> bool {
        let objects = &self.model.objects;
        self.plugin.registered.contains(driver)
            || match objects.csi_driver(driver) {
                Some(driver) => driver.spec.prevent_pod_scheduling_if_missing,
                None => objects.undecodable(Kind::CsiDriver).any(|(object, _)| object.name == driver),
            }
    }

    /// Why the node's limit for the driver is unknown, where one must be expected.
    fn check_installed(&self, node: &Node, driver: &Text) -> Option<Reason> {
        if node.spec.csi.as_ref().is_some_and(|csi| csi.spec.drivers.iter().any(|known| known.name == *driver)) {
            return None;
        }
        unreadable(NAME, &self.model.objects, Kind::CsiNode, "", &node.name).or_else(|| {
            let text = "{} CSI driver is not installed on the node";
            self.must_be_installed(driver).then(|| Reason::naming(NAME, text, driver.clone()))
        })
    }

    /// The node's limit and its slots, unless the limit would hold even if each of the disks needed a new slot. A volume that cannot be
    /// read may be of any driver, and so lowers the limit of each.
    fn tight_limit(&self, node: &Node, driver: &str, disks: &[Disk]) -> Option<(usize, Tally)> {
        let VolumeLimits { slots, holders, unreadable_attachments, .. } = self.plugin;
        let limit = node.spec.attach_limit(driver)?;
        let limit = limit.saturating_sub(holders.uncounted_on(node.id) + unreadable_attachments) as usize;
        let tally = slots.tally(&node.name, driver);
        (tally.total() as usize + disks.len() > limit).then_some((limit, tally))
    }

    fn shortage(&self, node: &Node, driver: &str, disks: &[Disk]) -> Option<Shortage> {
        let (slots, (limit, tally)) = (&self.plugin.slots, self.tight_limit(node, driver, disks)?);
        let exceeds = |counted: Tenure| {
            let has_slot = |disk: &Disk| {
                self.is_attached && slots.tenure(&node.name, disk).is_some_and(|tenure| tenure <= counted)
            };
            let new = disks.iter().filter(|disk| !has_slot(disk)).count();
            new > 0 && tally.up_to(counted) as usize + new > limit
        };
        // A disk that is on its way out costs its next pod no slot, unless that slot is promised to another pod.
        let is_promise = |task: TaskId| match self.model.tasks[task].state {
            State::Planned => self.horizon == Horizon::Soon,
            state => state == State::Nominated,
        };
        let is_short = exceeds(Tenure::Detaching);
        if is_short && self.horizon == Horizon::Now
            || exceeds(Tenure::Stuck) && self.rivals(node, driver, disks).any(is_promise)
        {
            Some(Shortage::Pods)
        } else if !is_short {
            None
        } else if exceeds(Tenure::Leaving) {
            Some(Shortage::Pods)
        } else {
            (node.name != self.nominated && exceeds(Tenure::Orphaned)).then_some(Shortage::Orphans)
        }
    }

    /// The tasks on the node that have, or may have, another disk of the driver.
    fn rivals(&self, node: &Node, driver: &str, own: &[Disk]) -> impl Iterator<Item = TaskId> {
        let is_rival = move |disk: &Disk| disk.driver == driver && own.binary_search(disk).is_err();
        let holders = &self.plugin.holders;
        let competes = move |task: &TaskId| holders.disks(*task).iter().any(is_rival) || holders.uncounted(*task) > 0;
        node.tasks.iter().copied().filter(competes)
    }

    /// Whether some node could answer otherwise for a disk that it has not seen.
    fn identity_matters(&self, disk: &Disk, group: &[Disk]) -> bool {
        self.plugin.slots.places(disk).enumerate().any(|(seen, name)| {
            let node = self.model.node_named(name).map(|node| &self.model.nodes[node]);
            seen >= FEW_NODES || node.is_some_and(|node| self.tight_limit(node, &disk.driver, group).is_some())
        })
    }

    fn check_disks(&self, node: &Node, disks: &[Disk]) -> Verdict {
        if let Some(reason) = by_driver(disks).find_map(|(driver, _)| self.check_installed(node, driver)) {
            return Verdict::Never(reason);
        }
        let short = by_driver(disks).filter_map(|(driver, own)| Some((driver, own, self.shortage(node, driver, own)?)));
        let Some((driver, own, _)) = short.clone().next() else { return Verdict::Fits };
        let (asked, limit) = (own.len() as u32, node.spec.attach_limit(driver).unwrap_or_default());
        let reason = Reason::new(NAME, Cause::AttachLimit { driver: driver.clone(), asked, limit });
        Verdict::full(reason, self.horizon, || {
            let curable = short.filter(|(.., shortage)| *shortage == Shortage::Pods);
            let mut holders: Vec<TaskId> =
                curable.flat_map(|(driver, own, _)| self.rivals(node, driver, own)).collect();
            holders.sort_unstable();
            holders.dedup();
            holders
        })
    }
}

impl Probe for FreeSlots<'_> {
    fn key(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.horizon, self.nominated, self.plugin.doubts).hash(&mut hasher);
        for (driver, disks) in by_driver(&self.volumes.disks) {
            (driver, disks.len(), self.must_be_installed(driver)).hash(&mut hasher);
            for disk in disks.iter().filter(|disk| self.is_attached && self.identity_matters(disk, disks)) {
                disk.hash(&mut hasher);
            }
        }
        for claim in &self.volumes.unmatched {
            (claim, self.plugin.catalog.shelves.epoch).hash(&mut hasher);
        }
        hasher.finish()
    }

    fn anonymous_key(&self) -> Option<u64> {
        let (disks, is_anonymous) = (&self.volumes.disks, self.nominated.is_empty() && !self.is_attached);
        is_anonymous.then(|| disks.iter().fold(0, |key, disk| fingerprint((key, &disk.driver))))
    }

    fn role(&self) -> Role {
        if self.volumes.unmatched.is_empty() { Role::Local } else { Role::Global }
    }

    fn check(&self, node: &Node) -> Verdict {
        if self.volumes.unmatched.is_empty() {
            return self.check_disks(node, &self.volumes.disks);
        }
        self.check_disks(node, &self.plugin.catalog.on_node(&self.model.objects, &self.volumes, node).0)
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.extend(self.volumes.sources.iter().chain(&self.volumes.paired));
        hints.extend(self.volumes.disks.iter().map(moved));
        for (driver, _) in by_driver(&self.volumes.disks).filter(|(driver, _)| self.must_be_installed(driver)) {
            hints.push(QueueingHint::object(Kind::CsiDriver, "", driver));
        }
        if !self.volumes.unmatched.is_empty() {
            hints.push(restocked());
        }
    }
}
