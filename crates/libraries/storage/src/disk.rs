//! What takes an attach slot, with in-tree volumes translated to the CSI drivers that took them over.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use basalt_api::{Labels, PersistentVolumeClaim, PersistentVolumeSpec, StorageClass, Text, Volume};
use rustc_hash::FxBuildHasher;

use crate::migration::{BETA_ZONE, ZONE};

const EBS: &str = "ebs.csi.aws.com";
const GCE: &str = "pd.csi.storage.gke.io";
const AZURE: &str = "disk.csi.azure.com";
const CINDER: &str = "cinder.csi.openstack.org";
const PORTWORX: &str = "pxd.portworx.com";

/// Equal values are one volume, however pods and attachments refer to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Disk {
    pub driver: Text,
    /// A digest, as handles are long and there is one for each pod.
    identity: u64,
}

#[derive(Hash)]
enum Identity<'a> {
    Handle(&'a str),
    Volume(&'a str),
    Claim(&'a str, &'a str),
}

/// The in-tree sources, which pods' volumes and persistent volumes spell alike.
macro_rules! migrated {
    ($source:expr, $labels:expr) => {
        (None)
            .or_else(|| Some(Disk::handle(EBS, ebs_handle(&$source.aws_elastic_block_store.as_ref()?.volume_id))))
            .or_else(|| Some(Disk::handle(GCE, &gce_handle(&$source.gce_persistent_disk.as_ref()?.pd_name, $labels))))
            .or_else(|| Some(Disk::handle(AZURE, &$source.azure_disk.as_ref()?.disk_uri)))
            .or_else(|| Some(Disk::handle(CINDER, &$source.cinder.as_ref()?.volume_id)))
            .or_else(|| Some(Disk::handle(PORTWORX, &$source.portworx_volume.as_ref()?.volume_id)))
    };
}

impl Disk {
    /// Stands for the disk in indexes that have an entry for each.
    #[inline]
    pub fn digest(&self) -> u64 {
        FxBuildHasher.hash_one(self)
    }

    /// `None` for a volume that is never attached, such as a local or NFS one.
    pub fn of_volume(spec: &PersistentVolumeSpec, labels: &Labels) -> Option<Self> {
        match &spec.csi {
            Some(csi) => Some(Self::new(csi.driver.clone(), Identity::Handle(&csi.volume_handle))),
            None => migrated!(spec, labels),
        }
    }

    /// An inline `csi:` volume is never attached.
    pub fn inline(volume: &Volume) -> Option<Self> {
        migrated!(volume, &Labels::default())
    }

    /// Stands for a persistent volume of which only the name is known.
    pub fn named(driver: Text, volume: &str) -> Self {
        Self::new(driver, Identity::Volume(volume))
    }

    /// Stands for the claim's volume until that is known.
    pub fn expected(driver: Text, claim: &PersistentVolumeClaim) -> Self {
        match claim.spec.volume_name.as_str() {
            "" => Self::new(driver, Identity::Claim(&claim.metadata.namespace, &claim.metadata.name)),
            volume => Self::named(driver, volume),
        }
    }

    fn handle(driver: &'static str, handle: &str) -> Self {
        Self::new(Text::new_static(driver), Identity::Handle(handle))
    }

    fn new(driver: Text, identity: Identity<'_>) -> Self {
        Self { driver, identity: BuildHasherDefault::<DefaultHasher>::default().hash_one(identity) }
    }
}

/// Whether the class can make volumes, rather than only name those that exist.
pub fn provisions(class: &StorageClass) -> bool {
    !matches!(class.provisioner.as_str(), "" | "kubernetes.io/no-provisioner")
}

/// The driver of the volumes that the class makes.
pub fn class_driver(class: &StorageClass) -> Option<Text> {
    if let Some(driver) = &class.parameters.driver {
        return Some(driver.clone());
    }
    let migrated = match class.provisioner.strip_prefix("kubernetes.io/") {
        Some("aws-ebs") => EBS,
        Some("gce-pd") => GCE,
        Some("azure-disk") => AZURE,
        Some("cinder") => CINDER,
        Some("portworx-volume") => PORTWORX,
        _ => return provisions(class).then(|| class.provisioner.clone()),
    };
    Some(Text::new_static(migrated))
}

/// Drops the `aws://<zone>/` that may come first.
fn ebs_handle(volume_id: &str) -> &str {
    volume_id.strip_prefix("aws://").and_then(|rest| rest.split_once('/')).map_or(volume_id, |(_, handle)| handle)
}

fn gce_handle(disk: &str, labels: &Labels) -> String {
    let zones = labels.get(BETA_ZONE).or(labels.get(ZONE)).filter(|zones| !zones.is_empty()).unwrap_or("UNSPECIFIED");
    match zones.split_once("__") {
        Some((zone, _)) => {
            let region = zone.rsplit_once('-').map_or(zone, |(region, _)| region);
            format!("projects/UNSPECIFIED/regions/{region}/disks/{disk}")
        }
        None => format!("projects/UNSPECIFIED/zones/{zones}/disks/{disk}"),
    }
}
