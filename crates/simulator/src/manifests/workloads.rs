//! Makes the pods of workloads, as their controllers would.

use std::sync::Arc;

use basalt_api::{
    Condition, Kind, Object, ObjectMeta, ObjectRef, OwnerReference, PersistentVolumeClaim,
    PersistentVolumeClaimVolumeSource, Pod, Text, Time, Volume,
};
use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::decode::Entry;
use super::{Manifests, key, uid};
use crate::Error;

const MAX_PODS_PER_WORKLOAD: u32 = 100_000;
const MAX_PODS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Flavour {
    #[default]
    Job,
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
}

impl Flavour {
    pub(super) fn of(api_version: &str, kind: &str) -> Option<Self> {
        match (api_version, kind) {
            ("batch/v1", "Job") => Some(Self::Job),
            ("apps/v1", "Deployment") => Some(Self::Deployment),
            ("apps/v1", "ReplicaSet") => Some(Self::ReplicaSet),
            ("apps/v1", "StatefulSet") => Some(Self::StatefulSet),
            ("apps/v1", "DaemonSet") => Some(Self::DaemonSet),
            _ => None,
        }
    }

    /// What owns the pods. A Deployment becomes its own ReplicaSet, which inherits its annotations.
    pub(super) fn kind(self) -> Kind {
        match self {
            Self::Job => Kind::Job,
            Self::Deployment | Self::ReplicaSet => Kind::ReplicaSet,
            Self::StatefulSet => Kind::StatefulSet,
            Self::DaemonSet => Kind::DaemonSet,
        }
    }
}

/// The parts of a workload that say which pods it wants.
#[derive(Deserialize)]
pub(super) struct Recipe {
    #[serde(skip)]
    pub(super) flavour: Flavour,
    pub(super) spec: Option<Spec>,
    pub(super) status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    template: Option<Pod>,
    replicas: Option<u32>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    completion_mode: Option<Text>,
    suspend: Option<bool>,
    volume_claim_templates: Option<Vec<PersistentVolumeClaim>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Status {
    succeeded: Option<u32>,
    conditions: Option<Vec<Condition>>,
}

impl Spec {
    /// How many pods it runs at once, and how many after those.
    fn counts(&self, flavour: Flavour, status: &Status) -> (u32, u32) {
        if flavour != Flavour::Job {
            return (self.replicas.unwrap_or(1), 0);
        }
        let ended = |c: &Condition| matches!(c.r#type.as_str(), "Complete" | "Failed") && c.status == "True";
        if self.suspend == Some(true) || status.conditions.iter().flatten().any(ended) {
            return (0, 0);
        }
        let parallelism = self.parallelism.unwrap_or(1);
        let left = self.completions.unwrap_or(parallelism).saturating_sub(status.succeeded.unwrap_or(0));
        (left.min(parallelism), if parallelism == 0 { 0 } else { left.saturating_sub(parallelism) })
    }
}

/// Gives each object its UID and creation time, and adds the pods of workloads that have none in the input.
pub(super) fn expand(entries: Vec<Entry>, manifests: &mut Manifests) -> Result<Vec<(Text, Object)>, Error> {
    let owners = owners_in_use(&entries);
    let mut made = Made { taken: entries.iter().map(|entry| key(&entry.object)).collect(), objects: Vec::new() };
    let mut clock = manifests.written;
    let mut pods = 0;
    for Entry { origin, mut object, recipe } in entries {
        clock = Time(clock.0.saturating_add(1));
        object.metadata_mut().creation_timestamp.get_or_insert(clock);
        let Some(Recipe { flavour, spec, status }) = recipe.map(|recipe| *recipe) else {
            made.push(&origin, object);
            continue;
        };
        let (name, spec) = (key(&object), spec.unwrap_or_default());
        let has_pods = owners.contains(&(flavour, name.namespace.clone(), name.name.clone()));
        if has_pods && flavour == Flavour::Deployment {
            continue;
        }
        let owner = made.push(&origin, object);
        let Some(template) = spec.template.as_ref().filter(|_| !has_pods) else { continue };
        if flavour == Flavour::DaemonSet {
            manifests.notes.push(format!("DaemonSet {name} is not expanded; add its pods to count their requests"));
            continue;
        }
        let (now, later) = spec.counts(flavour, &status.unwrap_or_default());
        pods += u64::from(now) + u64::from(later);
        if now > MAX_PODS_PER_WORKLOAD || pods > MAX_PODS {
            let limits = format!("{MAX_PODS_PER_WORKLOAD} at once for one workload, and {MAX_PODS} in all");
            return Err(Error::input(
                &origin,
                format!("{flavour:?} {name} asks for too many pods: the limits are {limits}"),
            ));
        }
        for index in 0..now {
            let pod = made.pod(&origin, flavour, &owner, &spec, template, index);
            made.push(&origin, Object::Pod(Arc::new(pod)));
        }
        if later > 0 {
            manifests.further_pods.insert(name, later);
        }
    }
    Ok(made.objects)
}

/// The workloads that already own something in the input.
fn owners_in_use(entries: &[Entry]) -> FxHashSet<(Flavour, Text, Text)> {
    let mut owners = FxHashSet::default();
    for metadata in entries.iter().map(|entry| entry.object.metadata()) {
        let Some(owner) = metadata.controller() else { continue };
        let Some(flavour) = Flavour::of(&owner.api_version, &owner.kind) else { continue };
        owners.insert((flavour, metadata.namespace.clone(), owner.name.clone()));
        // `kubectl get deployments,pods` leaves out the ReplicaSets between them.
        let hash = metadata.labels.get("pod-template-hash");
        if let Some(deployment) = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
            owners.insert((Flavour::Deployment, metadata.namespace.clone(), deployment.into()));
        }
    }
    owners
}

struct Made {
    objects: Vec<(Text, Object)>,
    taken: FxHashSet<ObjectRef>,
}

impl Made {
    fn push(&mut self, origin: &Text, mut object: Object) -> Object {
        if object.metadata().uid.is_empty() {
            object.metadata_mut().uid = uid(0, self.objects.len() as u64);
        }
        self.objects.push((origin.clone(), object.clone()));
        object
    }

    fn pod(&mut self, origin: &Text, flavour: Flavour, owner: &Object, spec: &Spec, template: &Pod, index: u32) -> Pod {
        let (kind, owner) = (owner.kind(), owner.metadata());
        let mut pod = Pod { spec: template.spec.clone(), ..Pod::default() };
        pod.metadata = ObjectMeta {
            name: self.free_name(owner, index),
            namespace: owner.namespace.clone(),
            labels: template.metadata.labels.clone(),
            annotations: template.metadata.annotations.clone(),
            creation_timestamp: owner.creation_timestamp,
            owner_references: vec![OwnerReference {
                api_version: kind.api_version().into(),
                kind: kind.name().into(),
                name: owner.name.clone(),
                uid: owner.uid.clone(),
                controller: true,
            }],
            ..ObjectMeta::default()
        };
        let labels = &mut pod.metadata.labels;
        match flavour {
            Flavour::Job => {
                for prefix in ["", "batch.kubernetes.io/"] {
                    labels.insert(format!("{prefix}job-name"), owner.name.clone());
                    labels.insert(format!("{prefix}controller-uid"), owner.uid.clone());
                }
                if spec.completion_mode.as_deref() == Some("Indexed") {
                    labels.insert("batch.kubernetes.io/job-completion-index", index.to_string());
                }
            }
            Flavour::Deployment => labels.insert("pod-template-hash", owner.uid.clone()),
            Flavour::StatefulSet => {
                labels.insert("statefulset.kubernetes.io/pod-name", pod.metadata.name.clone());
                labels.insert("apps.kubernetes.io/pod-index", index.to_string());
            }
            Flavour::ReplicaSet | Flavour::DaemonSet => {}
        }
        for template in spec.volume_claim_templates.iter().flatten() {
            self.mount_own_claim(origin, &mut pod, template);
        }
        pod
    }

    /// `train-3`, unless a pod or a workload of another kind has taken that.
    fn free_name(&mut self, owner: &ObjectMeta, index: u32) -> Text {
        let mut name = Text::from(format!("{}-{index}", owner.name));
        while !self.taken.insert(ObjectRef::named(Kind::Pod, owner.namespace.clone(), name.clone())) {
            name = format!("{name}x").into();
        }
        name
    }

    fn mount_own_claim(&mut self, origin: &Text, pod: &mut Pod, template: &PersistentVolumeClaim) {
        let claim_name = Text::from(format!("{}-{}", template.metadata.name, pod.metadata.name));
        let (name, namespace) = (claim_name.clone(), pod.metadata.namespace.clone());
        let metadata = ObjectMeta { name, namespace, ..template.metadata.clone() };
        let claim = PersistentVolumeClaim { metadata, spec: template.spec.clone(), ..Default::default() };
        let claim = Object::PersistentVolumeClaim(Arc::new(claim));
        if self.taken.insert(key(&claim)) {
            self.push(origin, claim);
        }
        pod.spec.volumes.retain(|volume| volume.name != template.metadata.name);
        pod.spec.volumes.push(Volume {
            name: template.metadata.name.clone(),
            persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource { claim_name, read_only: false }),
            ..Volume::default()
        });
    }
}
