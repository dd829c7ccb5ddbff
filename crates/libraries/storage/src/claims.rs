//! The way from a pod to its claims, and from a claim to its volume or class.

use basalt_api::{Kind, ObjectMeta, PersistentVolume, PersistentVolumeClaim, StorageClass, Text};
use basalt_model::{Objects, Task, VolumeClaim, fingerprint};
use basalt_session::{QueueingHint, Reason};

/// Overrides `storageClassName`, on claims and volumes alike.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
/// The node for which a claim's volume is to be made.
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";

/// All that the volume plugins read.
pub const ANNOTATIONS: &[&str] = &[CLASS_ANNOTATION, SELECTED_NODE, BIND_COMPLETED];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimName {
    pub namespace: Text,
    pub name: Text,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClaimDigest(u64);

impl ClaimName {
    pub fn of(claim: &ObjectMeta) -> Self {
        Self { namespace: claim.namespace.clone(), name: claim.name.clone() }
    }

    pub fn find<'a>(&self, objects: &'a Objects) -> Option<&'a PersistentVolumeClaim> {
        objects.claim(&self.namespace, &self.name).map(|claim| &**claim)
    }

    /// Stands for the name in indexes that have an entry for each claim.
    pub fn digest(&self) -> ClaimDigest {
        ClaimDigest(fingerprint(self))
    }

    /// Any change of the claim.
    pub fn hint(&self) -> QueueingHint {
        QueueingHint::object(Kind::PersistentVolumeClaim, &self.namespace, &self.name)
    }
}

/// A claim that a pod names, or that is generated for it.
pub struct Mount<'a> {
    pub claim: ClaimName,
    /// The pod that must own the claim, if the volume is ephemeral.
    owner: Option<&'a Task>,
}

/// Each claim once, by name.
pub fn mounts(task: &Task) -> impl Iterator<Item = Mount<'_>> {
    task.volume_claims().iter().map(move |VolumeClaim { name, generated }| Mount {
        claim: ClaimName { namespace: task.namespace().clone(), name: name.clone() },
        owner: generated.then_some(task),
    })
}

impl Mount<'_> {
    /// The claim, if it exists and the pod may use it.
    pub fn find<'a>(&self, plugin: &'static str, objects: &'a Objects) -> Result<&'a PersistentVolumeClaim, Reason> {
        let ClaimName { namespace, name } = &self.claim;
        let reason = match (self.claim.find(objects), self.owner) {
            (Some(claim), None) => return Ok(claim),
            (None, None) => return Err(absent(plugin, objects, Kind::PersistentVolumeClaim, namespace, name)),
            (Some(claim), Some(pod)) if claim.metadata.controller().is_some_and(|owner| owner.uid == pod.uid) => {
                return Ok(claim);
            }
            (Some(_), Some(pod)) => {
                Reason::text(plugin, format!("PVC {namespace}/{name} was not created for pod {pod} (pod is not owner)"))
            }
            (None, Some(_)) => {
                let text = "waiting for ephemeral volume controller to create the persistentvolumeclaim \"{}\"";
                unreadable(plugin, objects, Kind::PersistentVolumeClaim, namespace, name)
                    .unwrap_or_else(|| Reason::naming(plugin, text, name.clone()))
            }
        };
        Err(reason.woken_by(self.claim.hint()))
    }
}

/// Why an object that is not in the model may exist all the same.
pub fn unreadable(plugin: &'static str, objects: &Objects, kind: Kind, namespace: &str, name: &str) -> Option<Reason> {
    let undecodable = || objects.undecodable(kind).find(|(it, _)| it.namespace == namespace && it.name == name);
    let error = objects.unlistable(kind).or_else(|| undecodable().map(|(_, error)| error))?;
    let text = format!("{} \"{name}\" cannot be read: {error}", kind.name().to_lowercase());
    Some(Reason::text(plugin, text).woken_by(QueueingHint::object(kind, namespace, name)))
}

fn absent(plugin: &'static str, objects: &Objects, kind: Kind, namespace: &str, name: &str) -> Reason {
    unreadable(plugin, objects, kind, namespace, name).unwrap_or_else(|| Reason::missing(plugin, kind, namespace, name))
}

pub fn selected_node(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.metadata.annotations.get(SELECTED_NODE)
}

/// Whether the volume controller has completed the binding.
pub fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim.metadata.annotations.contains_key(BIND_COMPLETED) || claim.status.phase == "Bound"
}

/// Whether the access modes let several nodes have the volume at once.
pub fn spans_nodes(access_modes: &[Text]) -> bool {
    access_modes.iter().any(|mode| mode == "ReadWriteMany" || mode == "ReadOnlyMany")
}

/// Empty if it has none.
pub fn claim_class(claim: &PersistentVolumeClaim) -> &str {
    claim.metadata.annotations.get(CLASS_ANNOTATION).or(claim.spec.storage_class_name.as_deref()).unwrap_or_default()
}

/// Empty if it has none.
pub fn volume_class(volume: &PersistentVolume) -> &str {
    volume.metadata.annotations.get(CLASS_ANNOTATION).unwrap_or(&volume.spec.storage_class_name)
}

pub enum Binding<'a> {
    /// The volume that the claim names.
    Volume(&'a PersistentVolume),
    /// The claim gets its volume once a pod has a node.
    Delayed(&'a StorageClass),
}

/// Fails for a claim that scheduling can do nothing for. The plugin must raise its [`crate::hint`] for a class that
/// is added.
pub fn binding<'a>(
    plugin: &'static str,
    objects: &'a Objects,
    claim: &PersistentVolumeClaim,
) -> Result<Binding<'a>, Reason> {
    let own_claim = || ClaimName::of(&claim.metadata).hint();
    let volume = &claim.spec.volume_name;
    if !volume.is_empty() {
        let missing = || absent(plugin, objects, Kind::PersistentVolume, "", volume).woken_by(own_claim());
        return objects.volume(volume).map(|volume| Binding::Volume(volume)).ok_or_else(missing);
    }
    let class = claim_class(claim);
    let reason = match objects.storage_class(class) {
        Some(class) if class.volume_binding_mode == "WaitForFirstConsumer" => return Ok(Binding::Delayed(class)),
        None if !class.is_empty() => {
            let text = "pod has unbound immediate PersistentVolumeClaims: storageclass \"{}\" not found";
            let unreadable = unreadable(plugin, objects, Kind::StorageClass, "", class);
            unreadable.unwrap_or_else(|| Reason::naming(plugin, text, class)).woken_by(own_claim())
        }
        _ => unbound(plugin, claim),
    };
    Err(reason.woken_by(crate::hint(plugin, Kind::StorageClass, class)))
}

/// Why a pod waits for a claim that the volume controller is to bind.
pub fn unbound(plugin: &'static str, claim: &PersistentVolumeClaim) -> Reason {
    Reason::naming(plugin, "pod has unbound immediate PersistentVolumeClaims: \"{}\"", claim.metadata.name.clone())
        .woken_by(ClaimName::of(&claim.metadata).hint())
}
