//! The existing volumes that a claim could be matched with.

use std::cell::RefCell;
use std::sync::Arc;

use basalt_api::{NodeSelector, PersistentVolume, PersistentVolumeClaim, Quantity, Text};
use basalt_model::Node;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::migration::{driver_zone_key, translated};
use crate::{Anchors, ByPlace, ClaimName, Zones, claim_class, volume_class};

pub fn affinity(volume: &PersistentVolume) -> Option<&NodeSelector> {
    volume.spec.node_affinity.as_ref()?.required.as_ref()
}

/// Equal for volumes to which [`has_affinity_for`] gives the same nodes.
pub fn affinity_key(volume: &PersistentVolume) -> (Option<&NodeSelector>, Option<&'static str>) {
    (affinity(volume), driver_zone_key(volume))
}

/// A migrated volume has none, as its nodes need not carry the labels that it names.
pub fn anchors(volume: &PersistentVolume) -> Anchors<'_> {
    Anchors::of_affinity(affinity(volume).filter(|_| driver_zone_key(volume).is_none()))
}

pub fn has_affinity_for(volume: &PersistentVolume, node: &Node) -> bool {
    affinity(volume).is_none_or(|affinity| affinity.matches(&node.name, &translated(volume, &node.spec.labels)))
}

/// Zone labels count too, as `volumezone` sees a volume only after it is matched.
pub fn reaches(volume: &PersistentVolume, node: &Node) -> bool {
    has_affinity_for(volume, node) && Zones::of(volume).is_none_or(|zones| zones.admit(&node.spec.labels))
}

pub fn capacity(volume: &PersistentVolume) -> Quantity {
    volume.spec.capacity.storage
}

pub fn request(claim: &PersistentVolumeClaim) -> Quantity {
    claim.spec.resources.requests.storage
}

/// The claim that the volume is bound or promised to.
pub fn claimant(volume: &PersistentVolume) -> Option<ClaimName> {
    volume.spec.claim_ref.as_ref().map(|to| ClaimName { namespace: to.namespace.clone(), name: to.name.clone() })
}

/// A manifest that was never applied has no phase.
pub fn is_available(volume: &PersistentVolume) -> bool {
    volume.spec.claim_ref.is_none()
        && volume.metadata.deletion_timestamp.is_none()
        && matches!(volume.status.phase.as_str(), "Available" | "")
}

fn is_of_kind(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    volume_class(volume) == claim_class(claim)
        && (volume.spec.volume_mode == "Block") == (claim.spec.volume_mode == "Block")
        && volume.spec.volume_attributes_class_name == claim.spec.volume_attributes_class_name
}

fn allows_access(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    claim.spec.access_modes.iter().all(|mode| volume.spec.access_modes.contains(mode))
}

fn is_selected(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    claim.spec.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels))
}

pub fn suits(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    is_available(volume)
        && is_of_kind(volume, claim)
        && capacity(volume) >= request(claim)
        && allows_access(volume, claim)
        && is_selected(volume, claim)
}

/// For a volume whose [`claimant`] has the claim's name: whether the volume controller will bind the two.
pub(crate) fn is_promised_to(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    volume.spec.claim_ref.as_ref().is_some_and(|to| to.uid.is_empty() || to.uid == claim.metadata.uid)
        && volume.metadata.deletion_timestamp.is_none()
        && is_of_kind(volume, claim)
        && capacity(volume) >= request(claim)
}

fn rank(volume: &PersistentVolume) -> (Quantity, Text) {
    (capacity(volume), volume.metadata.name.clone())
}

/// Volumes of one class that are alike in all but size, labels and place.
#[derive(Clone)]
struct Shelf {
    sample: Arc<PersistentVolume>,
    volumes: ByPlace<(Quantity, Text), Arc<PersistentVolume>>,
}

impl Shelf {
    fn is_for(&self, volume: &PersistentVolume) -> bool {
        let [ours, theirs] = [&self.sample.spec, &volume.spec]
            .map(|spec| (&spec.volume_mode, &spec.access_modes, &spec.volume_attributes_class_name));
        ours == theirs
    }
}

#[derive(Clone, Default)]
pub struct Stock(FxHashMap<Text, Vec<Shelf>>);

impl Stock {
    pub fn insert(&mut self, volume: &Arc<PersistentVolume>) {
        let shelves = self.0.entry(volume_class(volume).into()).or_default();
        let position = shelves.iter().position(|shelf| shelf.is_for(volume)).unwrap_or_else(|| {
            shelves.push(Shelf { sample: volume.clone(), volumes: ByPlace::default() });
            shelves.len() - 1
        });
        shelves[position].volumes.insert(&anchors(volume), &rank(volume), volume);
    }

    pub fn remove(&mut self, volume: &PersistentVolume) {
        let Some(shelves) = self.0.get_mut(volume_class(volume)) else { return };
        if let Some(shelf) = shelves.iter_mut().find(|shelf| shelf.is_for(volume)) {
            shelf.volumes.remove(&anchors(volume), &rank(volume));
        }
        shelves.retain(|shelf| !shelf.volumes.is_empty());
        if shelves.is_empty() {
            self.0.remove(volume_class(volume));
        }
    }

    pub fn search<'a>(&'a self, claim: &'a PersistentVolumeClaim) -> Search<'a> {
        let shelves = self.0.get(claim_class(claim)).into_iter().flatten();
        let shelves = shelves.filter(|shelf| is_of_kind(&shelf.sample, claim) && allows_access(&shelf.sample, claim));
        Search {
            claim,
            least: (request(claim), Text::default()),
            shelves: shelves.collect(),
            barren: RefCell::default(),
        }
    }
}

/// One claim's view of the stock.
pub struct Search<'a> {
    claim: &'a PersistentVolumeClaim,
    least: (Quantity, Text),
    shelves: SmallVec<[&'a Shelf; 2]>,
    /// The addresses of the buckets in which the selector matches nothing, so that the next node skips them.
    barren: RefCell<FxHashSet<usize>>,
}

impl<'a> Search<'a> {
    pub fn is_empty(&self) -> bool {
        self.shelves.is_empty()
    }

    /// Where each volume is that may suit the claim.
    pub fn places(&self) -> impl Iterator<Item = Anchors<'a>> {
        self.shelves.iter().flat_map(|shelf| shelf.volumes.values()).map(|volume| anchors(volume))
    }

    /// The smallest volume for the claim on that node, and of equals the first by name.
    pub fn best(&self, node: &Node, is_taken: impl Fn(&Text) -> bool) -> Option<&'a Arc<PersistentVolume>> {
        let buckets = self.shelves.iter().flat_map(|shelf| shelf.volumes.buckets(&node.spec.labels));
        let firsts = buckets.filter_map(|bucket| {
            let address = std::ptr::from_ref(bucket).addr();
            if self.barren.borrow().contains(&address) {
                return None;
            }
            let large_enough = bucket.range(&self.least..);
            let mut selected = large_enough.filter(|(_, volume)| is_selected(volume, self.claim)).peekable();
            if selected.peek().is_none() && self.claim.spec.selector.is_some() && bucket.len() > 1 {
                self.barren.borrow_mut().insert(address);
            }
            selected.find(|((_, name), volume)| !is_taken(name) && reaches(volume, node))
        });
        firsts.min_by_key(|(rank, _)| *rank).map(|(_, volume)| volume)
    }
}
