//! Which disks a pod or an attachment stands for, going by the objects that are known now.

use basalt_api::{Kind, Labels, ObjectReference, PersistentVolumeClaim, StorageClass, Text, VolumeAttachmentSpec};
use basalt_model::{Node, Objects, Task};
use basalt_session::{QueueingHint, Reason};
use basalt_storage::{
    ClaimName, Disk, binding, claim_class, class_driver, hint, mounts, selected_node, spans_nodes, stock,
};
use smallvec::SmallVec;

use crate::NAME;
use crate::shelves::{Pick, Shelves, driver_of};

/// Sorted, and so grouped by driver.
pub(crate) type Disks = SmallVec<[Disk; 1]>;

#[derive(Clone)]
pub(crate) struct Catalog {
    ignored: Vec<Text>,
    pub(crate) shelves: Shelves,
}

#[derive(Default)]
pub(crate) struct Volumes<'a> {
    /// Those that are the same on every node.
    pub(crate) disks: Disks,
    /// The claims whose driver depends on the volume that they are matched with, smallest first.
    pub(crate) unmatched: Vec<&'a PersistentVolumeClaim>,
    /// The disks that only one node can have attached.
    pub(crate) single_node: Disks,
    /// The changes that could alter the answer.
    pub(crate) sources: SmallVec<[QueueingHint; 2]>,
    /// Those of volumes that name their claim, through which their pods are found.
    pub(crate) paired: SmallVec<[QueueingHint; 1]>,
    /// The first object that is needed and missing.
    pub(crate) gap: Option<Box<Reason>>,
    /// How many claims have no known driver for that reason.
    pub(crate) uncounted: u32,
}

impl Volumes<'_> {
    fn add(&mut self, disk: Disk, access_modes: &[Text]) {
        if !spans_nodes(access_modes) {
            self.single_node.push(disk.clone());
        }
        self.disks.push(disk);
    }
}

impl Catalog {
    pub(crate) fn new(ignored: &[Text]) -> Self {
        Self { ignored: ignored.to_vec(), shelves: Shelves::default() }
    }

    pub(crate) fn resolve<'a>(&self, objects: &'a Objects, task: &Task) -> Volumes<'a> {
        let mut volumes =
            Volumes { disks: task.inline_volumes().iter().filter_map(Disk::inline).collect(), ..Volumes::default() };
        for mount in mounts(task) {
            volumes.sources.push(mount.claim.hint());
            let known = volumes.disks.len();
            if let Err(gap) = mount.find(NAME, objects).and_then(|claim| self.count(objects, claim, &mut volumes)) {
                volumes.uncounted += u32::from(volumes.disks.len() == known);
                volumes.gap.get_or_insert_with(|| Box::new(gap));
            }
        }
        self.tidy(&mut volumes.disks);
        volumes.unmatched.sort_by_key(|claim| stock::request(claim));
        volumes
    }

    /// All the disks that the volumes come to on the node, and the existing volumes that they take.
    pub(crate) fn on_node(&self, objects: &Objects, volumes: &Volumes<'_>, node: &Node) -> (Disks, Vec<Pick>) {
        let (mut disks, mut picks) = (volumes.disks.clone(), Vec::new());
        for claim in &volumes.unmatched {
            let driver = match self.shelves.best(claim, node, &picks) {
                Some(volume) => {
                    picks.push(Pick { volume: volume.metadata.name.clone(), claim: ClaimName::of(&claim.metadata) });
                    driver_of(volume)
                }
                None => objects.storage_class(claim_class(claim)).and_then(|class| class_driver(class)),
            };
            if let Some(driver) = driver {
                disks.push(Disk::expected(driver, claim));
            }
        }
        self.tidy(&mut disks);
        (disks, picks)
    }

    fn tidy(&self, disks: &mut Disks) {
        disks.retain(|disk| !self.ignored.contains(&disk.driver));
        disks.sort_unstable();
        disks.dedup();
    }

    /// A claim whose volume is missing is counted by its class, and still fails.
    fn count<'a>(
        &self,
        objects: &Objects,
        claim: &'a PersistentVolumeClaim,
        volumes: &mut Volumes<'a>,
    ) -> Result<(), Reason> {
        let (volume_name, class_name) = (&claim.spec.volume_name, claim_class(claim));
        if !volume_name.is_empty() {
            let (volume, source) = (objects.volume(volume_name), hint(NAME, Kind::PersistentVolume, volume_name));
            let names_claim =
                |to: &ObjectReference| to.name == claim.metadata.name && to.namespace == claim.metadata.namespace;
            if volume.and_then(|volume| volume.spec.claim_ref.as_ref()).is_some_and(names_claim) {
                volumes.paired.push(source);
            } else {
                volumes.sources.push(source);
            }
            if let Some(volume) = volume {
                if let Some(disk) = Disk::of_volume(&volume.spec, &volume.metadata.labels) {
                    volumes.add(disk, &volume.spec.access_modes);
                }
                return Ok(());
            }
        }
        volumes.sources.push(hint(NAME, Kind::StorageClass, class_name));
        let class = objects.storage_class(class_name);
        if let Some(class) = class.filter(|class| !self.ignored.contains(&class.provisioner)) {
            self.count_by_class(class, claim, volumes);
        }
        let complete = volume_name.is_empty() && (class.is_some() || class_name.is_empty());
        if complete { Ok(()) } else { binding(NAME, objects, claim).map(drop) }
    }

    fn count_by_class<'a>(&self, class: &StorageClass, claim: &'a PersistentVolumeClaim, volumes: &mut Volumes<'a>) {
        let own = class_driver(class);
        let is_open = claim.spec.volume_name.is_empty() && selected_node(claim).is_none();
        let of_volumes = self.shelves.drivers(&class.metadata.name).filter(|_| is_open || own.is_none());
        let mut drivers: SmallVec<[&Option<Text>; 2]> = of_volumes.collect();
        if own.is_some() && !drivers.contains(&&own) {
            drivers.push(&own);
        }
        let depends_on_node = is_open && drivers.len() > 1;
        if depends_on_node {
            volumes.unmatched.push(claim);
        }
        for disk in drivers.into_iter().flatten().map(|driver| Disk::expected(driver.clone(), claim)) {
            if !depends_on_node {
                volumes.add(disk, &claim.spec.access_modes);
            } else if !spans_nodes(&claim.spec.access_modes) {
                volumes.single_node.push(disk);
            }
        }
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
