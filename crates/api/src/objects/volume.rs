//! A pod's volumes, and the sources that they share with persistent volumes.

use crate::{ObjectMeta, PersistentVolumeClaimSpec, Text};

wire! {
    struct Volume {
        name: Text,
        persistent_volume_claim: Option<PersistentVolumeClaimVolumeSource>,
        ephemeral: Option<Box<EphemeralVolumeSource>>,
        csi: Option<Box<CsiVolumeSource>>,
        aws_elastic_block_store: Option<Box<AwsElasticBlockStoreVolumeSource>>,
        gce_persistent_disk: Option<Box<GcePersistentDiskVolumeSource>>,
        azure_disk: Option<Box<AzureDiskVolumeSource>>,
        cinder: Option<Box<CinderVolumeSource>>,
        portworx_volume: Option<Box<PortworxVolumeSource>>,
        iscsi: Option<Box<IscsiVolumeSource>>,
        rbd: Option<Box<RbdVolumeSource>>,
    }

    struct PersistentVolumeClaimVolumeSource {
        claim_name: Text,
        read_only: bool,
    }

    struct EphemeralVolumeSource {
        volume_claim_template: PersistentVolumeClaimTemplate,
    }

    struct PersistentVolumeClaimTemplate {
        metadata: ObjectMeta,
        spec: PersistentVolumeClaimSpec,
    }

    struct CsiVolumeSource {
        driver: Text,
        /// Only a persistent volume has one.
        volume_handle: Text,
    }

    struct AwsElasticBlockStoreVolumeSource {
        #[serde(rename = "volumeID")]
        volume_id: Text,
        read_only: bool,
    }

    struct GcePersistentDiskVolumeSource {
        pd_name: Text,
        read_only: bool,
    }

    struct AzureDiskVolumeSource {
        disk_name: Text,
        #[serde(rename = "diskURI")]
        disk_uri: Text,
    }

    struct CinderVolumeSource {
        #[serde(rename = "volumeID")]
        volume_id: Text,
    }

    struct PortworxVolumeSource {
        #[serde(rename = "volumeID")]
        volume_id: Text,
    }

    struct IscsiVolumeSource {
        iqn: Text,
        read_only: bool,
    }

    struct RbdVolumeSource {
        monitors: Vec<Text>,
        pool: Text,
        image: Text,
        read_only: bool,
    }
}
