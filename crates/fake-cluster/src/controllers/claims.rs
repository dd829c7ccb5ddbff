//! Stands in for the controllers that follow a pod: ephemeral volumes, resource claims, and detaching.

use std::sync::Arc;

use basalt_api::{
    Kind, Object, ObjectMeta, ObjectRef, OwnerReference, PersistentVolumeClaim, Pod, PodResourceClaimStatus,
    ResourceClaim, Text, Volume,
};
use rustc_hash::FxHashMap;

use super::binder::default_storage_class;
use crate::pods;
use crate::server::{ApiServer, Update};

#[derive(Clone, Default)]
pub(super) struct Claims {
    arrived: Vec<ObjectRef>,
    ended: Vec<Arc<Pod>>,
    /// How many pods use a claim on a node, by node, namespace and claim.
    mounts: FxHashMap<(Text, Text, Text), i32>,
    /// By node and persistent volume.
    attachments: FxHashMap<(Text, Text), ObjectRef>,
}

impl Claims {
    pub(super) fn observe(&mut self, update: &Update) {
        if let Some(attachment @ Object::VolumeAttachment(it)) = &update.after {
            let place = (it.spec.node_name.clone(), it.spec.source.persistent_volume_name.clone());
            self.attachments.insert(place, attachment.reference());
        }
        let [before, after] = [&update.before, &update.after].map(|object| match object {
            Some(Object::Pod(pod)) if !pod.is_finished() => Some(pod),
            _ => None,
        });
        for (pod, sign) in [(before, -1), (after, 1)] {
            let Some(pod) = pod.filter(|pod| !pod.spec.node_name.is_empty()) else { continue };
            for claim in pod.spec.volumes.iter().filter_map(|volume| claim_name(pod, volume)) {
                *self.mounts.entry(mount(pod, claim)).or_default() += sign;
            }
        }
        if before.map(|pod| &pod.metadata.uid) != after.map(|pod| &pod.metadata.uid) {
            self.ended.extend(before.cloned());
            self.arrived.extend(after.map(|pod| ObjectRef::of(Kind::Pod, &pod.metadata)));
        }
    }

    pub(super) fn reconcile(&mut self, server: &mut ApiServer) {
        for pod in std::mem::take(&mut self.ended) {
            self.release_volumes(server, &pod);
            release_devices(server, &pod);
        }
        for reference in self.arrived.drain(..) {
            if let Some(pod) = server.pod(&reference).filter(|pod| pods::is_live(pod)) {
                create_volume_claims(server, &pod);
                create_device_claims(server, &pod);
            }
        }
    }

    fn release_volumes(&mut self, server: &mut ApiServer, pod: &Pod) {
        for name in pod.spec.volumes.iter().filter_map(|volume| claim_name(pod, volume)) {
            let Some(claim) = lookup!(server, PersistentVolumeClaim, pod.metadata.namespace, name) else { continue };
            let volume = claim.spec.volume_name.clone();
            if self.mounts.get(&mount(pod, name)) == Some(&0)
                && let Some(attachment) = self.attachments.remove(&(pod.spec.node_name.clone(), volume.clone()))
            {
                server.remove(&attachment);
            }
            if is_owned(&claim.metadata, pod) {
                server.remove(&ObjectRef::of(Kind::PersistentVolumeClaim, &claim.metadata));
                server.remove(&ObjectRef::named(Kind::PersistentVolume, "", volume));
            }
        }
    }
}

fn mount(pod: &Pod, claim: Text) -> (Text, Text, Text) {
    (pod.spec.node_name.clone(), pod.metadata.namespace.clone(), claim)
}

fn claim_name(pod: &Pod, volume: &Volume) -> Option<Text> {
    match (&volume.persistent_volume_claim, &volume.ephemeral) {
        (Some(source), _) => Some(source.claim_name.clone()),
        (None, Some(_)) => Some(generated_name(pod, &volume.name)),
        (None, None) => None,
    }
}

fn generated_name(pod: &Pod, entry: &str) -> Text {
    format!("{}-{entry}", pod.metadata.name).into()
}

fn is_owned(metadata: &ObjectMeta, pod: &Pod) -> bool {
    metadata.controller().is_some_and(|owner| owner.uid == pod.metadata.uid)
}

fn owned_metadata(pod: &Pod, name: Text, template: &ObjectMeta) -> ObjectMeta {
    let ObjectMeta { name: pod_name, namespace, uid, .. } = pod.metadata.clone();
    let owner = OwnerReference { api_version: "v1".into(), kind: "Pod".into(), name: pod_name, uid, controller: true };
    let (labels, annotations) = (template.labels.clone(), template.annotations.clone());
    ObjectMeta { name, namespace, labels, annotations, owner_references: [owner].into(), ..ObjectMeta::default() }
}

fn create_volume_claims(server: &mut ApiServer, pod: &Pod) {
    for volume in &pod.spec.volumes {
        let Some(template) = volume.ephemeral.as_ref().map(|source| &source.volume_claim_template) else { continue };
        let name = generated_name(pod, &volume.name);
        if lookup!(server, PersistentVolumeClaim, pod.metadata.namespace, name).is_none() {
            let mut spec = template.spec.clone();
            spec.storage_class_name =
                spec.storage_class_name.or_else(|| default_storage_class(server.of_kind(Kind::StorageClass)));
            let metadata = owned_metadata(pod, name, &template.metadata);
            let claim = PersistentVolumeClaim { metadata, spec, ..PersistentVolumeClaim::default() };
            server.put(Object::PersistentVolumeClaim(Arc::new(claim)));
        }
    }
}

fn create_device_claims(server: &mut ApiServer, pod: &Pod) {
    let namespace = &pod.metadata.namespace;
    for entry in &pod.spec.resource_claims {
        if pod.status.resource_claim_statuses.iter().any(|status| status.name == entry.name) {
            continue;
        }
        let template = lookup!(server, ResourceClaimTemplate, namespace, entry.resource_claim_template_name);
        let Some(template) = template else { continue };
        let mut name = generated_name(pod, &entry.name);
        while lookup!(server, ResourceClaim, namespace, name).is_some() {
            name = format!("{name}x").into();
        }
        let metadata = owned_metadata(pod, name.clone(), &template.spec.metadata);
        let claim = ResourceClaim { metadata, spec: template.spec.spec.clone(), ..ResourceClaim::default() };
        server.put(Object::ResourceClaim(Arc::new(claim)));
        let status = PodResourceClaimStatus { name: entry.name.clone(), resource_claim_name: name };
        server.update_pod(&ObjectRef::of(Kind::Pod, &pod.metadata), |pod| {
            pod.status.resource_claim_statuses.push(status)
        });
    }
}

fn release_devices(server: &mut ApiServer, pod: &Pod) {
    let named = pod.spec.resource_claims.iter().map(|entry| &entry.resource_claim_name);
    for name in named.chain(pod.status.resource_claim_statuses.iter().map(|status| &status.resource_claim_name)) {
        let Some(mut claim) = lookup!(server, ResourceClaim, pod.metadata.namespace, name) else { continue };
        if is_owned(&claim.metadata, pod) {
            server.remove(&ObjectRef::of(Kind::ResourceClaim, &claim.metadata));
        } else if claim.status.reserved_for.iter().any(|user| user.uid == pod.metadata.uid) {
            let status = &mut Arc::make_mut(&mut claim).status;
            status.reserved_for.retain(|user| user.uid != pod.metadata.uid);
            if status.reserved_for.is_empty() {
                *status = Default::default();
            }
            server.put(Object::ResourceClaim(claim));
        }
    }
}
