//! Persistent volumes, their claims and classes, and what CSI drivers publish.

use crate::{
    AwsElasticBlockStoreVolumeSource, AzureDiskVolumeSource, CinderVolumeSource, CsiVolumeSource,
    GcePersistentDiskVolumeSource, LabelSelector, NodeSelector, ObjectMeta, PortworxVolumeSource, Quantity, Text,
};

wire! {
    struct PersistentVolume {
        metadata: ObjectMeta,
        spec: PersistentVolumeSpec,
        status: PersistentVolumeStatus,
    }

    struct PersistentVolumeSpec {
        capacity: StorageAmount,
        access_modes: Box<[Text]>,
        claim_ref: Option<ObjectReference>,
        storage_class_name: Text,
        volume_mode: Text,
        volume_attributes_class_name: Text,
        node_affinity: Option<Box<VolumeNodeAffinity>>,
        csi: Option<CsiVolumeSource>,
        aws_elastic_block_store: Option<Box<AwsElasticBlockStoreVolumeSource>>,
        gce_persistent_disk: Option<Box<GcePersistentDiskVolumeSource>>,
        azure_disk: Option<Box<AzureDiskVolumeSource>>,
        cinder: Option<Box<CinderVolumeSource>>,
        portworx_volume: Option<Box<PortworxVolumeSource>>,
    }

    /// A resource list, which for volumes has this one entry.
    struct StorageAmount {
        storage: Quantity,
    }

    struct VolumeResourceRequirements {
        requests: StorageAmount,
    }

    struct ObjectReference {
        namespace: Text,
        name: Text,
        uid: Text,
    }

    struct VolumeNodeAffinity {
        required: Option<NodeSelector>,
    }

    struct PersistentVolumeStatus {
        phase: Text,
    }

    struct PersistentVolumeClaim {
        metadata: ObjectMeta,
        spec: PersistentVolumeClaimSpec,
        status: PersistentVolumeClaimStatus,
    }

    struct PersistentVolumeClaimSpec {
        access_modes: Box<[Text]>,
        selector: Option<Box<LabelSelector>>,
        resources: VolumeResourceRequirements,
        volume_name: Text,
        /// Absent asks for the default class, and empty for none.
        storage_class_name: Option<Text>,
        volume_mode: Text,
        volume_attributes_class_name: Text,
    }

    struct PersistentVolumeClaimStatus {
        phase: Text,
    }

    struct StorageClass {
        metadata: ObjectMeta,
        provisioner: Text,
        parameters: StorageClassParameters,
        volume_binding_mode: Text,
        allowed_topologies: Vec<TopologySelectorTerm>,
    }

    /// The others may hold secrets, and are dropped.
    struct StorageClassParameters {
        #[serde(rename = "csi.storage.k8s.io/csi-driver-name")]
        driver: Option<Text>,
    }

    struct TopologySelectorTerm {
        match_label_expressions: Vec<TopologySelectorLabelRequirement>,
    }

    struct TopologySelectorLabelRequirement {
        key: Text,
        values: Vec<Text>,
    }

    struct CsiNode {
        metadata: ObjectMeta,
        spec: CsiNodeSpec,
    }

    struct CsiNodeSpec {
        drivers: Box<[CsiNodeDriver]>,
    }

    struct CsiNodeDriver {
        name: Text,
        topology_keys: Vec<Text>,
        allocatable: VolumeNodeResources,
    }

    struct VolumeNodeResources {
        /// Absent means no limit.
        count: Option<i32>,
    }

    struct CsiDriver {
        metadata: ObjectMeta,
        spec: CsiDriverSpec,
    }

    struct CsiDriverSpec {
        /// Absent means true.
        attach_required: Option<bool>,
        storage_capacity: bool,
        prevent_pod_scheduling_if_missing: bool,
    }

    struct CsiStorageCapacity {
        metadata: ObjectMeta,
        storage_class_name: Text,
        node_topology: Option<LabelSelector>,
        capacity: Option<Quantity>,
        maximum_volume_size: Option<Quantity>,
    }

    struct VolumeAttachment {
        metadata: ObjectMeta,
        spec: VolumeAttachmentSpec,
    }

    struct VolumeAttachmentSpec {
        attacher: Text,
        node_name: Text,
        source: VolumeAttachmentSource,
    }

    struct VolumeAttachmentSource {
        persistent_volume_name: Text,
        inline_volume_spec: Option<Box<PersistentVolumeSpec>>,
    }
}
