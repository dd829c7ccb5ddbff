//! The kinds of object that scheduling reads, and an object of any of them.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::objects::*;
use crate::{CustomKind, CustomObject, Text};

macro_rules! kinds {
    ($($kind:ident($type:ty) = $group:literal $version:literal $name:literal $plural:literal $scope:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($kind,)*
            /// Declared by the crate that reads it.
            Custom(&'static CustomKind),
        }

        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Object {
            $($kind(Arc<$type>),)*
            Custom(Arc<CustomObject>),
        }

        impl Kind {
            /// All but the custom kinds.
            pub const BUILT_IN: [Kind; [$($name),*].len()] = [$(Kind::$kind),*];

            /// Its position in [`Self::BUILT_IN`].
            pub fn position(self) -> Option<usize> {
                enum Position { $($kind,)* }
                match self { $(Self::$kind => Some(Position::$kind as usize),)* Self::Custom(_) => None }
            }

            /// Empty for the core group.
            pub fn group(self) -> &'static str {
                match self { $(Self::$kind => $group,)* Self::Custom(kind) => kind.group(), }
            }

            /// The preferred one, if several can be read.
            pub fn api_version(self) -> &'static str {
                match self {
                    $(Self::$kind => concat!($group, "/", $version).trim_start_matches('/'),)*
                    Self::Custom(kind) => kind.api_versions.first().copied().unwrap_or_default(),
                }
            }

            /// The `kind` field of a manifest.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* Self::Custom(kind) => kind.name, }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural,)* Self::Custom(kind) => kind.plural, }
            }

            pub fn namespaced(self) -> bool {
                match self { $(Self::$kind => $scope,)* Self::Custom(kind) => kind.namespaced, }
            }
        }

        impl Object {
            pub fn deserialize<'de, D: Deserializer<'de>>(kind: Kind, source: D) -> Result<Object, D::Error> {
                match kind {
                    $(Kind::$kind => <$type>::deserialize(source).map(Arc::new).map(Self::$kind),)*
                    Kind::Custom(kind) => CustomObject::deserialize(kind, source).map(Arc::new).map(Self::Custom),
                }
            }

            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)* Self::Custom(object) => Kind::Custom(object.kind), }
            }

            pub fn metadata(&self) -> &ObjectMeta {
                match self { $(Self::$kind(object) => &object.metadata,)* Self::Custom(object) => &object.metadata, }
            }

            /// Copies the object first if it is shared.
            pub fn metadata_mut(&mut self) -> &mut ObjectMeta {
                match self {
                    $(Self::$kind(object) => &mut Arc::make_mut(object).metadata,)*
                    Self::Custom(object) => &mut Arc::make_mut(object).metadata,
                }
            }

            /// The manifest, with `apiVersion` and `kind`.
            pub fn to_value(&self) -> Value {
                let mut value = match self {
                    $(Self::$kind(object) => json!(object),)*
                    Self::Custom(object) => return object.to_value(),
                };
                value["apiVersion"] = self.kind().api_version().into();
                value["kind"] = self.kind().name().into();
                value
            }
        }
    };
}

const NAMESPACED: bool = true;
const CLUSTER: bool = false;

kinds! {
    Pod(Pod) = "" "v1" "Pod" "pods" NAMESPACED;
    Node(Node) = "" "v1" "Node" "nodes" CLUSTER;
    Namespace(Namespace) = "" "v1" "Namespace" "namespaces" CLUSTER;
    PriorityClass(PriorityClass) = "scheduling.k8s.io" "v1" "PriorityClass" "priorityclasses" CLUSTER;
    PodGroup(PodGroup) = "scheduling.volcano.sh" "v1beta1" "PodGroup" "podgroups" NAMESPACED;
    Queue(Queue) = "scheduling.volcano.sh" "v1beta1" "Queue" "queues" CLUSTER;
    HyperNode(HyperNode) = "topology.volcano.sh" "v1alpha1" "HyperNode" "hypernodes" CLUSTER;
    ElasticQuota(ElasticQuota) = "scheduling.sigs.k8s.io" "v1alpha1" "ElasticQuota" "elasticquotas" NAMESPACED;
    NamespaceQuota(ElasticQuota) = "scheduling.x-k8s.io" "v1alpha1" "ElasticQuota" "elasticquotas" NAMESPACED;
    KoordinatorPodGroup(SimplePodGroup) = "scheduling.sigs.k8s.io" "v1alpha1" "PodGroup" "podgroups" NAMESPACED;
    CoschedulingPodGroup(SimplePodGroup) = "scheduling.x-k8s.io" "v1alpha1" "PodGroup" "podgroups" NAMESPACED;
    CsiNode(CsiNode) = "storage.k8s.io" "v1" "CSINode" "csinodes" CLUSTER;
    CsiDriver(CsiDriver) = "storage.k8s.io" "v1" "CSIDriver" "csidrivers" CLUSTER;
    CsiStorageCapacity(CsiStorageCapacity) =
        "storage.k8s.io" "v1" "CSIStorageCapacity" "csistoragecapacities" NAMESPACED;
    StorageClass(StorageClass) = "storage.k8s.io" "v1" "StorageClass" "storageclasses" CLUSTER;
    PersistentVolume(PersistentVolume) = "" "v1" "PersistentVolume" "persistentvolumes" CLUSTER;
    PersistentVolumeClaim(PersistentVolumeClaim) = "" "v1" "PersistentVolumeClaim" "persistentvolumeclaims" NAMESPACED;
    VolumeAttachment(VolumeAttachment) = "storage.k8s.io" "v1" "VolumeAttachment" "volumeattachments" CLUSTER;
    PodDisruptionBudget(PodDisruptionBudget) = "policy" "v1" "PodDisruptionBudget" "poddisruptionbudgets" NAMESPACED;
    ResourceQuota(ResourceQuota) = "" "v1" "ResourceQuota" "resourcequotas" NAMESPACED;
    DeviceClass(DeviceClass) = "resource.k8s.io" "v1" "DeviceClass" "deviceclasses" CLUSTER;
    ResourceSlice(ResourceSlice) = "resource.k8s.io" "v1" "ResourceSlice" "resourceslices" CLUSTER;
    ResourceClaim(ResourceClaim) = "resource.k8s.io" "v1" "ResourceClaim" "resourceclaims" NAMESPACED;
    ResourceClaimTemplate(ResourceClaimTemplate) =
        "resource.k8s.io" "v1" "ResourceClaimTemplate" "resourceclaimtemplates" NAMESPACED;
    Job(Workload) = "batch" "v1" "Job" "jobs" NAMESPACED;
    ReplicaSet(Workload) = "apps" "v1" "ReplicaSet" "replicasets" NAMESPACED;
    StatefulSet(Workload) = "apps" "v1" "StatefulSet" "statefulsets" NAMESPACED;
    DaemonSet(Workload) = "apps" "v1" "DaemonSet" "daemonsets" NAMESPACED;
}

impl Kind {
    /// Finds a built-in kind. The engine knows the custom ones too.
    pub fn from_wire(api_version: &str, kind: &str) -> Option<Kind> {
        Self::BUILT_IN.into_iter().find(|known| known.is_called(api_version, kind))
    }

    pub fn is_called(self, api_version: &str, kind: &str) -> bool {
        self.name() == kind && self.api_versions().any(|known| known == api_version)
    }

    /// Every `apiVersion` that can be read, the preferred one first.
    pub fn api_versions(self) -> impl Iterator<Item = &'static str> {
        let others = match self {
            Self::Custom(kind) => kind.api_versions.get(1..).unwrap_or_default(),
            _ => &[],
        };
        std::iter::once(self.api_version()).chain(others.iter().copied())
    }

    pub fn version(self) -> &'static str {
        self.api_version().rsplit('/').next().unwrap_or_default()
    }

    /// Whether a cluster may lack it, as it comes from a CustomResourceDefinition or a feature gate.
    pub fn may_be_absent(self) -> bool {
        matches!(self, Self::Custom(_))
            || self.group().ends_with(".volcano.sh")
            || matches!(self.group(), "scheduling.sigs.k8s.io" | "scheduling.x-k8s.io")
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Object {
    pub fn decode(kind: Kind, json: &str) -> Result<Object, serde_json::Error> {
        let mut source = serde_json::Deserializer::from_str(json);
        let object = Self::deserialize(kind, &mut source)?;
        source.end().map(|()| object)
    }

    pub fn from_value(kind: Kind, value: &Value) -> Result<Object, serde_json::Error> {
        Self::deserialize(kind, value)
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef::of(self.kind(), self.metadata())
    }
}

/// Names one object. The namespace is empty for a cluster-scoped kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Kind,
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
}

impl ObjectRef {
    pub fn of(kind: Kind, metadata: &ObjectMeta) -> Self {
        Self { kind, namespace: metadata.namespace.clone(), name: metadata.name.clone(), uid: metadata.uid.clone() }
    }

    /// With no UID: whichever object has the name.
    pub fn named(kind: Kind, namespace: impl Into<Text>, name: impl Into<Text>) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into(), uid: Text::default() }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}
