//! Which disks a pod or an attachment stands for, going by the objects that are known now.

use std::collections::BTreeMap;

use basalt_api::{Kind, Labels, PersistentVolume, PersistentVolumeClaim, Text, VolumeAttachmentSpec};
use basalt_model::{Objects, Task};
use basalt_session::{QueueingHint, Reason};
use basalt_storage::{Disk, binding, claim_class, class_driver, mounts, topic, volume_class};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::NAME;

pub(crate) struct Catalog {
    ignored: Vec<Text>,
    /// By class, how many volumes each driver has. It tells the driver of a class that provisions nothing.
    drivers: FxHashMap<Text, BTreeMap<Text, u32>>,
}

#[derive(Default, PartialEq)]
pub(crate) struct Volumes {
    /// Sorted, and so grouped by driver.
    pub(crate) disks: SmallVec<[Disk; 1]>,
    /// The changes that could alter the answer.
    pub(crate) sources: SmallVec<[QueueingHint; 2]>,
    /// The first object that is needed and missing.
    pub(crate) gap: Option<Box<Reason>>,
}

impl Catalog {
    pub(crate) fn new(ignored: &[Text]) -> Self {
        Self { ignored: ignored.to_vec(), drivers: FxHashMap::default() }
    }

    /// Returns the classes that gained or lost a driver.
    pub(crate) fn follow_volume<'a>(
        &mut self,
        old: Option<&'a PersistentVolume>,
        new: Option<&'a PersistentVolume>,
    ) -> SmallVec<[&'a str; 2]> {
        let [old, new] = [old, new].map(|volume| {
            let volume = volume?;
            Some((volume_class(volume), Disk::of_volume(&volume.spec, &volume.metadata.labels)?.driver))
        });
        let mut changed = SmallVec::new();
        if old == new {
            return changed;
        }
        if let Some((class, driver)) = new {
            let count = self.drivers.entry(class.into()).or_default().entry(driver).or_default();
            *count += 1;
            changed.extend((*count == 1).then_some(class));
        }
        if let Some((class, driver)) = old
            && let Some(drivers) = self.drivers.get_mut(class)
            && let Some(count) = drivers.get_mut(&driver)
        {
            *count -= 1;
            changed.extend((*count == 0).then_some(class));
            drivers.retain(|_, count| *count > 0);
            if drivers.is_empty() {
                self.drivers.remove(class);
            }
        }
        changed
    }

    pub(crate) fn resolve(&self, objects: &Objects, task: &Task) -> Volumes {
        let mut volumes = Volumes::default();
        volumes.disks.extend(task.volumes().iter().filter_map(Disk::inline));
        for mount in mounts(task) {
            volumes.sources.push(mount.claim.topic());
            let counted = mount.find(NAME, objects).and_then(|claim| self.count(objects, claim, &mut volumes));
            volumes.gap = volumes.gap.take().or(counted.err().map(Box::new));
        }
        volumes.disks.retain(|disk| !self.ignored.contains(&disk.driver));
        volumes.disks.sort_unstable();
        volumes.disks.dedup();
        volumes
    }

    /// A claim whose volume is missing is counted by its class, and still fails.
    fn count(&self, objects: &Objects, claim: &PersistentVolumeClaim, volumes: &mut Volumes) -> Result<(), Reason> {
        let (volume_name, class_name) = (&claim.spec.volume_name, claim_class(claim));
        if !volume_name.is_empty() {
            volumes.sources.push(topic(NAME, Kind::PersistentVolume, volume_name));
            if let Some(volume) = objects.volume(volume_name) {
                volumes.disks.extend(Disk::of_volume(&volume.spec, &volume.metadata.labels));
                return Ok(());
            }
        }
        volumes.sources.push(topic(NAME, Kind::StorageClass, class_name));
        let class = objects.storage_class(class_name);
        if let Some(class) = class.filter(|class| !self.ignored.contains(&class.provisioner)) {
            let expected = |driver| Disk::expected(driver, claim);
            match class_driver(class) {
                Some(driver) => volumes.disks.push(expected(driver)),
                None => {
                    let drivers = self.drivers.get(class_name).into_iter().flat_map(BTreeMap::keys);
                    volumes.disks.extend(drivers.cloned().map(expected));
                }
            }
        }
        let complete = volume_name.is_empty() && (class.is_some() || class_name.is_empty());
        if complete { Ok(()) } else { binding(NAME, objects, claim).map(drop) }
    }

    pub(crate) fn attached(&self, objects: &Objects, attachment: &VolumeAttachmentSpec) -> Option<Disk> {
        let (name, attacher) = (&attachment.source.persistent_volume_name, attachment.attacher.clone());
        if self.ignored.contains(&attacher) {
            return None;
        }
        let mut disk = match (objects.volume(name), &attachment.source.inline_volume_spec) {
            (Some(volume), _) => Disk::of_volume(&volume.spec, &volume.metadata.labels)?,
            (None, Some(inline)) => Disk::of_volume(inline, &Labels::default())?,
            (None, None) => return (!name.is_empty()).then(|| Disk::named(attacher, name)),
        };
        disk.driver = attacher;
        Some(disk)
    }
}
