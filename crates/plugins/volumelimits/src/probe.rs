//! Whether a node has the slots for a pod's disks.

use basalt_api::{Kind, Text};
use basalt_model::{Model, Node, State, TaskId, fingerprint};
use basalt_session::{Horizon, Probe, QueueingHint, Reason, Role, Verdict};
use basalt_storage::Disk;

use crate::NAME;
use crate::catalog::Volumes;
use crate::holders::Holders;
use crate::slots::{Slots, Tenure, arrival};

/// A disk that is on more nodes than this gets a key of its own without a look at them.
const FEW_NODES: usize = 4;

pub(crate) struct FreeSlots<'a> {
    pub(crate) model: &'a Model,
    pub(crate) slots: &'a Slots,
    pub(crate) holders: &'a Holders,
    pub(crate) horizon: Horizon,
    pub(crate) volumes: Volumes,
}

impl FreeSlots<'_> {
    fn by_driver(&self) -> impl Iterator<Item = (&Text, &[Disk])> {
        let groups = self.volumes.disks.chunk_by(|a, b| a.driver == b.driver);
        groups.filter_map(|disks| Some((&disks.first()?.driver, disks)))
    }

    fn must_be_installed(&self, driver: &str) -> bool {
        self.model.objects.csi_driver(driver).is_some_and(|driver| driver.spec.prevent_pod_scheduling_if_missing)
    }

    /// The node's limit, unless it would hold even if each of the disks needed a new slot.
    fn tight_limit(&self, node: &Node, driver: &str, disks: &[Disk]) -> Option<usize> {
        let limit = node.spec.attach_limit(driver)? as usize;
        (self.slots.tally(&node.name, driver).total() as usize + disks.len() > limit).then_some(limit)
    }

    fn is_full(&self, node: &Node, driver: &str, disks: &[Disk]) -> bool {
        let Some(limit) = self.tight_limit(node, driver, disks) else { return false };
        let exceeds = |counted: Tenure| {
            let has_slot = |disk: &Disk| self.slots.tenure(&node.name, disk).is_some_and(|tenure| tenure <= counted);
            let new = disks.iter().filter(|disk| !has_slot(disk)).count();
            new > 0 && self.slots.tally(&node.name, driver).up_to(counted) as usize + new > limit
        };
        let lacks_slots = exceeds(Tenure::Detaching) && (self.horizon == Horizon::Now || exceeds(Tenure::Leaving));
        // A disk that is on its way out costs its next pod no slot, unless that slot is promised to another pod.
        let is_promise = |task: TaskId| match self.model.tasks[task].state {
            State::Planned => self.horizon == Horizon::Soon,
            state => state == State::Nominated,
        };
        lacks_slots || (exceeds(Tenure::Stuck) && self.rivals(node, driver, disks).any(is_promise))
    }

    /// The tasks on the node with another disk of the driver.
    fn rivals(&self, node: &Node, driver: &str, own: &[Disk]) -> impl Iterator<Item = TaskId> {
        let is_rival = move |disk: &Disk| disk.driver == driver && own.binary_search(disk).is_err();
        node.tasks.iter().copied().filter(move |task| self.holders.disks(*task).iter().any(is_rival))
    }

    /// Whether some node could answer otherwise for a disk that it has not seen.
    fn identity_matters(&self, disk: &Disk, group: &[Disk]) -> bool {
        self.slots.places(disk).enumerate().any(|(seen, name)| {
            let node = self.model.node_named(name).map(|node| &self.model.nodes[node]);
            seen >= FEW_NODES || node.is_some_and(|node| self.tight_limit(node, &disk.driver, group).is_some())
        })
    }
}

impl Probe for FreeSlots<'_> {
    fn key(&self) -> u64 {
        self.by_driver().fold(fingerprint(self.horizon), |key, (driver, disks)| {
            let key = fingerprint((key, driver, disks.len(), self.must_be_installed(driver)));
            let known = disks.iter().filter(|disk| self.identity_matters(disk, disks));
            known.fold(key, |key, disk| fingerprint((key, disk)))
        })
    }

    fn role(&self) -> Role {
        Role::Local
    }

    fn check(&self, node: &Node) -> Verdict {
        let is_installed = |driver: &Text| {
            node.spec.csi.as_ref().is_some_and(|csi| csi.spec.drivers.iter().any(|known| known.name == *driver))
        };
        let mut absent = self.by_driver().filter(|(driver, _)| !is_installed(driver));
        if let Some((driver, _)) = absent.find(|(driver, _)| self.must_be_installed(driver)) {
            return Verdict::Never(Reason::naming(NAME, "{} CSI driver is not installed on the node", driver.clone()));
        }
        let full = || self.by_driver().filter(|(driver, disks)| self.is_full(node, driver, disks));
        let Some((driver, disks)) = full().next() else { return Verdict::Fits };
        let (mounted, limit) = (disks.len(), node.spec.attach_limit(driver).unwrap_or_default());
        Verdict::full(
            Reason::naming(
                NAME,
                "node(s) exceed max volume count of driver {}",
                format!("{driver} (mounts {mounted}, limit {limit})"),
            ),
            self.horizon,
            || {
                let mut holders: Vec<TaskId> =
                    full().flat_map(|(driver, disks)| self.rivals(node, driver, disks)).collect();
                holders.sort_unstable();
                holders.dedup();
                holders
            },
        )
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.extend(&self.volumes.sources);
        hints.extend(self.volumes.disks.iter().map(arrival));
        let required = self.by_driver().filter(|(driver, _)| self.must_be_installed(driver));
        hints.extend(required.map(|(driver, _)| QueueingHint::object(Kind::CsiDriver, "", driver)));
    }
}
