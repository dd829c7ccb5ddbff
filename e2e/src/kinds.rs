//! Where the API server keeps each kind of object.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub(crate) api_version: &'static str,
    pub(crate) name: &'static str,
    plural: &'static str,
    namespaced: bool,
}

impl Kind {
    const fn global(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural, namespaced: false }
    }

    const fn namespaced(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural, namespaced: true }
    }

    /// The URL path of the objects in one namespace, or in all.
    pub fn path(self, namespace: Option<&str>) -> String {
        let Self { api_version, plural, .. } = self;
        let root = if api_version == "v1" { "api" } else { "apis" };
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
            None => format!("/{root}/{api_version}/{plural}"),
        }
    }
}

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const RESOURCE: &str = "resource.k8s.io/v1";
const STORAGE: &str = "storage.k8s.io/v1";
const VOLCANO: &str = "scheduling.volcano.sh/v1beta1";

pub const ADMISSION_BINDING: Kind =
    Kind::global(ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");
pub const ADMISSION_POLICY: Kind = Kind::global(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
pub const CLAIM: Kind = Kind::namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
pub const CONFIG_MAP: Kind = Kind::namespaced("v1", "ConfigMap", "configmaps");
pub const CRD: Kind = Kind::global("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
pub const CSI_DRIVER: Kind = Kind::global(STORAGE, "CSIDriver", "csidrivers");
pub const CSI_NODE: Kind = Kind::global(STORAGE, "CSINode", "csinodes");
pub const DEPLOYMENT: Kind = Kind::namespaced("apps/v1", "Deployment", "deployments");
pub const DEVICE_CLASS: Kind = Kind::global(RESOURCE, "DeviceClass", "deviceclasses");
pub const DISRUPTION_BUDGET: Kind = Kind::namespaced("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
pub const ELASTIC_QUOTA: Kind = Kind::namespaced("scheduling.sigs.k8s.io/v1alpha1", "ElasticQuota", "elasticquotas");
pub const EVENT: Kind = Kind::namespaced("v1", "Event", "events");
pub const HYPER_NODE: Kind = Kind::global("topology.volcano.sh/v1alpha1", "HyperNode", "hypernodes");
pub const JOB: Kind = Kind::namespaced("batch/v1", "Job", "jobs");
pub const LEASE: Kind = Kind::namespaced("coordination.k8s.io/v1", "Lease", "leases");
pub const NAMESPACE: Kind = Kind::global("v1", "Namespace", "namespaces");
pub const NODE: Kind = Kind::global("v1", "Node", "nodes");
pub const POD: Kind = Kind::namespaced("v1", "Pod", "pods");
pub const POD_GROUP: Kind = Kind::namespaced(VOLCANO, "PodGroup", "podgroups");
pub const PRIORITY_CLASS: Kind = Kind::global("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses");
pub const QUEUE: Kind = Kind::global(VOLCANO, "Queue", "queues");
pub const RESOURCE_CLAIM: Kind = Kind::namespaced(RESOURCE, "ResourceClaim", "resourceclaims");
pub const RESOURCE_SLICE: Kind = Kind::global(RESOURCE, "ResourceSlice", "resourceslices");
pub const RUNTIME_CLASS: Kind = Kind::global("node.k8s.io/v1", "RuntimeClass", "runtimeclasses");
pub const SERVICE_ACCOUNT: Kind = Kind::namespaced("v1", "ServiceAccount", "serviceaccounts");
pub const STORAGE_CAPACITY: Kind = Kind::namespaced(STORAGE, "CSIStorageCapacity", "csistoragecapacities");
pub const STORAGE_CLASS: Kind = Kind::global(STORAGE, "StorageClass", "storageclasses");
pub const VOLUME: Kind = Kind::global("v1", "PersistentVolume", "persistentvolumes");
pub const VOLUME_ATTACHMENT: Kind = Kind::global(STORAGE, "VolumeAttachment", "volumeattachments");
