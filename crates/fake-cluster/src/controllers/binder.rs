//! Stands in for the persistent volume controller, and for provisioners that never fail.

use std::collections::BTreeSet;
use std::sync::Arc;

use basalt_api::{
    CsiVolumeSource, Kind, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, Object, ObjectRef, ObjectReference,
    PersistentVolume, PersistentVolumeClaim, Quantity, StorageClass, Text, VolumeNodeAffinity,
};
use basalt_storage::stock::{capacity, request};
use basalt_storage::{claim_class, volume_class};
use rustc_hash::FxHashMap;

use super::storage_pools::{SELECTED_NODE, StoragePools};
use crate::server::{ApiServer, Update};

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const CLASS: &str = "volume.beta.kubernetes.io/storage-class";
const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
/// The annotations of classes, claims and volumes that decide how a claim is bound.
pub const VOLUME_ANNOTATIONS: &[&str] = &[BIND_COMPLETED, SELECTED_NODE, CLASS, DEFAULT_CLASS];
const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Default)]
pub(super) struct Binder {
    /// Claims to look at.
    due: BTreeSet<ObjectRef>,
    /// Claims that a new volume, class or node could bind.
    unmatched: BTreeSet<ObjectRef>,
    /// Claims that wait for their first pod. Only a change of their class could bind them sooner.
    delayed: BTreeSet<ObjectRef>,
    /// Unclaimed volumes by class, smallest first.
    free: FxHashMap<Text, BTreeSet<(Quantity, Text)>>,
    /// The volume whose `claimRef` names the claim.
    promised: FxHashMap<ObjectRef, Text>,
    storage_pools: StoragePools,
}

impl Binder {
    pub(super) fn observe(&mut self, update: &Update) {
        if let Some(Object::PersistentVolume(volume)) = &update.before {
            self.free.entry(volume_class(volume).into()).or_default().remove(&free_entry(volume));
            if let Some(claim) = claimant(volume) {
                self.promised.remove(&claim);
            }
            if update.after.is_none() {
                self.storage_pools.forget(&volume.metadata.name);
            }
        }
        match &update.after {
            Some(Object::PersistentVolumeClaim(claim)) if !is_bound(claim) => {
                let metadata = claim.metadata.clone();
                self.due.insert(ObjectRef::named(Kind::PersistentVolumeClaim, metadata.namespace, metadata.name));
            }
            Some(Object::PersistentVolume(volume)) => match claimant(volume) {
                Some(claim) => {
                    self.promised.insert(claim.clone(), volume.metadata.name.clone());
                    self.due.insert(claim);
                }
                None => {
                    self.free.entry(volume_class(volume).into()).or_default().insert(free_entry(volume));
                    self.due.extend(std::mem::take(&mut self.unmatched));
                }
            },
            Some(Object::StorageClass(_)) => {
                self.due.append(&mut self.unmatched);
                self.due.append(&mut self.delayed);
            }
            Some(Object::Node(_)) if update.before.is_none() => self.due.extend(std::mem::take(&mut self.unmatched)),
            _ => {}
        }
    }

    pub(super) fn reconcile(&mut self, server: &mut ApiServer) {
        self.storage_pools.refill(server);
        let due = std::mem::take(&mut self.due);
        let claims =
            due.iter().filter_map(|key| Some((key, lookup!(server, PersistentVolumeClaim, key.namespace, key.name)?)));
        let mut claims: Vec<_> = claims.filter(|(_, claim)| !is_bound(claim)).collect();
        // Claims that name their volume go first, so that no other claim takes it.
        claims.sort_by_key(|(_, claim)| (claim.spec.volume_name.is_empty(), claim.metadata.creation_timestamp));
        for (key, claim) in claims {
            match self.volume_for(server, key, &claim) {
                Some(volume) => {
                    self.free.entry(volume_class(&volume).into()).or_default().remove(&free_entry(&volume));
                    if volume.metadata.uid.is_empty() {
                        self.storage_pools.draw(server, &claim, &volume);
                    }
                    bind(server, claim, volume);
                }
                None if awaits_a_pod(server, &claim) => _ = self.delayed.insert(key.clone()),
                None => _ = self.unmatched.insert(key.clone()),
            }
        }
    }

    fn volume_for(
        &self,
        server: &ApiServer,
        key: &ObjectRef,
        claim: &PersistentVolumeClaim,
    ) -> Option<Arc<PersistentVolume>> {
        let open_to_claim = |volume: &Arc<PersistentVolume>| {
            volume.spec.claim_ref.as_ref().is_none_or(|named| {
                claimant(volume).as_ref() == Some(key) && (named.uid.is_empty() || named.uid == claim.metadata.uid)
            })
        };
        let open_volume = |name: &Text| lookup!(server, PersistentVolume, "", name).filter(open_to_claim);
        if !claim.spec.volume_name.is_empty() {
            return open_volume(&claim.spec.volume_name);
        }
        if let Some(volume) = self.promised.get(key).and_then(open_volume) {
            return Some(volume);
        }
        let class_name = claim_class(claim);
        let class = lookup!(server, StorageClass, "", class_name);
        if class.as_ref().is_some_and(|class| class.volume_binding_mode == "WaitForFirstConsumer") {
            return provision(server, claim, &*class?, Some(claim.metadata.annotations.get(SELECTED_NODE)?));
        }
        let smallest = (request(claim), Text::default());
        let large_enough = self.free.get(class_name).into_iter().flat_map(|free| free.range(smallest.clone()..));
        let existing = large_enough.filter_map(|(_, name)| open_volume(name)).find(|volume| suits(volume, claim));
        // A claim that a real cluster reports as pending has a provisioner that is not answering.
        existing.or_else(|| provision(server, claim, &*class.filter(|_| claim.status.phase.is_empty())?, None))
    }
}

/// The newest class that is marked as the default.
pub fn default_storage_class<'a>(objects: impl Iterator<Item = &'a Object>) -> Option<Text> {
    let classes = objects.filter(|object| object.kind() == Kind::StorageClass).map(Object::metadata);
    classes
        .filter(|class| class.annotations.get(DEFAULT_CLASS) == Some("true"))
        .max_by_key(|class| class.creation_timestamp)
        .map(|class| class.name.clone())
}

fn awaits_a_pod(server: &ApiServer, claim: &PersistentVolumeClaim) -> bool {
    let class = lookup!(server, StorageClass, "", claim_class(claim));
    claim.spec.volume_name.is_empty()
        && !claim.metadata.annotations.contains_key(SELECTED_NODE)
        && class.is_some_and(|class| class.volume_binding_mode == "WaitForFirstConsumer")
}

fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    !claim.spec.volume_name.is_empty() && claim.metadata.annotations.contains_key(BIND_COMPLETED)
}

fn free_entry(volume: &PersistentVolume) -> (Quantity, Text) {
    (capacity(volume), volume.metadata.name.clone())
}

fn claimant(volume: &PersistentVolume) -> Option<ObjectRef> {
    let claim = volume.spec.claim_ref.clone()?;
    Some(ObjectRef::named(Kind::PersistentVolumeClaim, claim.namespace, claim.name))
}

fn suits(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    volume.status.phase == "Available"
        && volume.metadata.deletion_timestamp.is_none()
        && (volume.spec.volume_mode == "Block") == (claim.spec.volume_mode == "Block")
        && volume.spec.volume_attributes_class_name == claim.spec.volume_attributes_class_name
        && claim.spec.access_modes.iter().all(|mode| volume.spec.access_modes.contains(mode))
        && claim.spec.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels))
}

fn bind(server: &mut ApiServer, claim: Arc<PersistentVolumeClaim>, volume: Arc<PersistentVolume>) {
    let (mut claim, mut volume) = (Arc::unwrap_or_clone(claim), Arc::unwrap_or_clone(volume));
    let metadata = claim.metadata.clone();
    volume.spec.claim_ref =
        Some(ObjectReference { namespace: metadata.namespace, name: metadata.name, uid: metadata.uid });
    volume.status.phase = "Bound".into();
    claim.spec.volume_name = volume.metadata.name.clone();
    claim.metadata.annotations.insert(BIND_COMPLETED, "yes");
    claim.status.phase = "Bound".into();
    server.put(Object::PersistentVolume(Arc::new(volume)));
    server.put(Object::PersistentVolumeClaim(Arc::new(claim)));
}

fn provision(
    server: &ApiServer,
    claim: &PersistentVolumeClaim,
    class: &StorageClass,
    node: Option<&str>,
) -> Option<Arc<PersistentVolume>> {
    let driver = match class.provisioner.as_str() {
        "" | "kubernetes.io/no-provisioner" => return None,
        "kubernetes.io/aws-ebs" => "ebs.csi.aws.com",
        "kubernetes.io/gce-pd" => "pd.csi.storage.gke.io",
        "kubernetes.io/azure-disk" => "disk.csi.azure.com",
        "kubernetes.io/cinder" => "cinder.csi.openstack.org",
        "kubernetes.io/portworx-volume" => "pxd.portworx.com",
        driver => driver,
    };
    let place = match node {
        Some(node) => place_of_node(server, node, driver)?,
        None => first_allowed_place(class),
    };
    let mut volume = PersistentVolume::default();
    volume.metadata.name = format!("pvc-{}", claim.metadata.uid).into();
    let spec = &mut volume.spec;
    spec.csi = Some(CsiVolumeSource { driver: driver.into(), volume_handle: volume.metadata.name.clone() });
    spec.capacity = claim.spec.resources.requests.clone();
    spec.access_modes = claim.spec.access_modes.clone();
    spec.volume_mode = claim.spec.volume_mode.clone();
    spec.storage_class_name = class.metadata.name.clone();
    spec.node_affinity = (!place.is_empty()).then(|| pinned_to(place)).map(Box::new);
    Some(Arc::new(volume))
}

/// The node's values for the driver's topology keys. A driver that is not registered there is taken to be zonal.
/// Nothing is provisioned for a node that is gone.
fn place_of_node(server: &ApiServer, name: &str, driver: &str) -> Option<Vec<(Text, Text)>> {
    let node = lookup!(server, Node, "", name)?;
    let registered = lookup!(server, CsiNode, "", name)
        .and_then(|csi| Some(csi.spec.drivers.iter().find(|entry| entry.name == driver)?.topology_keys.clone()));
    let keys = registered.unwrap_or_else(|| vec![ZONE.into()]);
    Some(keys.into_iter().filter_map(|key| Some((key.clone(), node.metadata.labels.get(&key)?.into()))).collect())
}

fn first_allowed_place(class: &StorageClass) -> Vec<(Text, Text)> {
    let rules = class.allowed_topologies.iter().take(1).flat_map(|term| &term.match_label_expressions);
    rules.filter_map(|rule| Some((rule.key.clone(), rule.values.first()?.clone()))).collect()
}

fn pinned_to(place: Vec<(Text, Text)>) -> VolumeNodeAffinity {
    let rule = |(key, value)| NodeSelectorRequirement { key, operator: "In".into(), values: vec![value] };
    let term = NodeSelectorTerm { match_expressions: place.into_iter().map(rule).collect(), match_fields: Vec::new() };
    VolumeNodeAffinity { required: Some(NodeSelector { node_selector_terms: vec![term] }) }
}
