//! Volumes that pods cannot share: `ReadWriteOncePod` claims anywhere, and some inline disks on one node.

use basalt_api::{PersistentVolumeClaim, Text, Volume};
use basalt_model::{Model, Node, Task, TaskId, fingerprint};
use basalt_session::{Horizon, Probe, Probes, Reason, Role, Verdict};
use basalt_storage::{ClaimDigest, ClaimName, Index};
use rustc_hash::FxHashMap;

use crate::needs::Need;
use crate::{NAME, released};

pub(crate) fn is_for_one_pod(claim: &PersistentVolumeClaim) -> bool {
    claim.spec.access_modes.iter().any(|mode| mode == "ReadWriteOncePod")
}

pub(crate) fn is_exclusive(model: &Model, claim: &ClaimName) -> bool {
    claim.find(&model.objects).is_some_and(is_for_one_pod)
}

pub(crate) fn check_exclusive(
    model: &Model,
    task: TaskId,
    needs: &[Need<'_>],
    users: &Index<ClaimDigest, TaskId>,
    horizon: Horizon,
) -> Verdict {
    let holds = |other: &TaskId| *other != task && model.tasks[*other].node().is_some();
    let holders = |need: &Need<'_>| users.get(&need.name.digest()).copied().filter(holds);
    let in_use = || needs.iter().filter(|need| is_for_one_pod(need.claim) && holders(need).next().is_some());
    let Some(first) = in_use().next() else { return Verdict::Fits };
    let text = "PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod: \"{}\"";
    let reason = Reason::naming(NAME, text, first.name.name.clone());
    let reason = reason.woken_by(released(&first.name)).woken_by(first.name.hint());
    Verdict::full(reason, horizon, || {
        let mut all: Vec<TaskId> = in_use().flat_map(holders).collect();
        all.sort_unstable();
        all.dedup();
        all
    })
}

/// An inline disk that two pods on one node may clash over.
#[derive(Hash)]
struct Inline<'a> {
    /// The kind of disk, and its name.
    identity: [&'a str; 3],
    is_shareable: bool,
    /// Only RBD has them, and there an image is the same only if a monitor is.
    monitors: Option<&'a [Text]>,
}

impl<'a> Inline<'a> {
    fn of(volume: &'a Volume) -> Option<Self> {
        let plain = |kind, name, is_shareable| Self { identity: [kind, name, ""], is_shareable, monitors: None };
        (volume.aws_elastic_block_store.as_ref().map(|disk| plain("ebs", &disk.volume_id, false)))
            .or_else(|| volume.gce_persistent_disk.as_ref().map(|disk| plain("gce", &disk.pd_name, disk.read_only)))
            .or_else(|| volume.iscsi.as_ref().map(|disk| plain("iscsi", &disk.iqn, disk.read_only)))
            .or_else(|| {
                let disk = volume.rbd.as_ref()?;
                let identity = ["rbd", &disk.pool, &disk.image];
                Some(Self { identity, is_shareable: disk.read_only, monitors: Some(&disk.monitors) })
            })
    }

    fn all(task: &'a Task) -> impl Iterator<Item = Self> {
        task.inline_volumes().iter().filter_map(Self::of)
    }

    fn clashes_with(&self, other: &Inline<'_>) -> bool {
        self.identity == other.identity
            && !(self.is_shareable && other.is_shareable)
            && self.monitors.zip(other.monitors).is_none_or(|(ours, theirs)| ours.iter().any(|it| theirs.contains(it)))
    }
}

/// How many placed pods use each inline disk, by the fingerprint of its identity.
#[derive(Clone, Default)]
pub(crate) struct InlineDisks(FxHashMap<u64, u32>);

impl InlineDisks {
    pub(crate) fn add(&mut self, task: &Task) {
        for disk in Inline::all(task) {
            *self.0.entry(fingerprint(disk.identity)).or_default() += 1;
        }
    }

    pub(crate) fn remove(&mut self, task: &Task) {
        for key in Inline::all(task).map(|disk| fingerprint(disk.identity)) {
            match self.0.get_mut(&key) {
                Some(users) if *users > 1 => *users -= 1,
                _ => drop(self.0.remove(&key)),
            }
        }
    }

    pub(crate) fn probe<'a>(&self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) {
        let in_use = |disk: &Inline<'_>| self.0.contains_key(&fingerprint(disk.identity));
        let disks: Vec<_> = Inline::all(&model.tasks[task]).filter(in_use).collect();
        if !disks.is_empty() {
            probes.add(NoClash { model, disks, horizon });
        }
    }
}

pub(crate) fn has_inline_disk(task: &Task) -> bool {
    Inline::all(task).next().is_some()
}

/// Why the placed task cannot stay on its node, if another pod there has one of its inline disks.
pub(crate) fn inline_clash(model: &Model, task: TaskId, node: &Node) -> Option<Reason> {
    let clashes = |ours: Inline<'_>| {
        let others = node.tasks.iter().filter(|other| **other != task);
        others.flat_map(|other| Inline::all(&model.tasks[*other])).any(|theirs| ours.clashes_with(&theirs))
    };
    let text = "another pod on node {} uses one of the pod's disks";
    Inline::all(&model.tasks[task]).any(clashes).then(|| Reason::naming(NAME, text, node.name.clone()))
}

struct NoClash<'a> {
    model: &'a Model,
    disks: Vec<Inline<'a>>,
    horizon: Horizon,
}

impl Probe for NoClash<'_> {
    fn key(&self) -> u64 {
        fingerprint(&self.disks)
    }

    fn role(&self) -> Role {
        Role::Local
    }

    fn check(&self, node: &Node) -> Verdict {
        let clashes = |task: &TaskId| {
            Inline::all(&self.model.tasks[*task]).any(|theirs| self.disks.iter().any(|ours| ours.clashes_with(&theirs)))
        };
        if !node.tasks.iter().any(clashes) {
            return Verdict::Fits;
        }
        let reason = Reason::fixed(NAME, "node(s) had no available disk");
        Verdict::full(reason, self.horizon, || node.tasks.iter().copied().filter(clashes).collect())
    }
}
