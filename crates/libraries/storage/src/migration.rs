//! In-tree volumes are served by CSI drivers, which tell a node's zone by a label of their own.

use std::borrow::Cow;

use basalt_api::{Labels, PersistentVolume};

pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub(crate) const REGION: &str = "topology.kubernetes.io/region";
pub(crate) const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";

/// The zone label of the driver that took the volume over. Kubernetes translates none for Azure and Portworx.
pub(crate) fn driver_zone_key(volume: &PersistentVolume) -> Option<&'static str> {
    match &volume.spec {
        spec if spec.aws_elastic_block_store.is_some() => Some("topology.ebs.csi.aws.com/zone"),
        spec if spec.gce_persistent_disk.is_some() => Some("topology.gke.io/zone"),
        spec if spec.cinder.is_some() => Some("topology.cinder.csi.openstack.org/zone"),
        _ => None,
    }
}

/// The node's labels under the keys that the volume's node affinity was written for.
pub(crate) fn translated<'a>(volume: &PersistentVolume, node: &'a Labels) -> Cow<'a, Labels> {
    let Some(zone) = driver_zone_key(volume).and_then(|key| node.get(key)) else { return Cow::Borrowed(node) };
    let mut labels = node.clone();
    labels.insert(ZONE, zone);
    labels.insert(BETA_ZONE, zone);
    if let Some(region) = node.get(REGION) {
        labels.insert(BETA_REGION, region);
    }
    Cow::Owned(labels)
}
