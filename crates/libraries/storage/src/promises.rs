//! Volumes by the claim that their `claimRef` names.

use std::hash::BuildHasher;
use std::sync::Arc;

use basalt_api::{PersistentVolume, PersistentVolumeClaim, Text};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::stock::is_promised_to;

/// Most volumes are in it, so it keeps no key beside them. Those of one claim's name differ by its UID.
#[derive(Clone, Default)]
pub struct Promises(HashTable<Arc<PersistentVolume>>);

/// A namespace, a name and a UID, which may be empty.
fn key_of(volume: &PersistentVolume) -> Option<[&Text; 3]> {
    volume.spec.claim_ref.as_ref().map(|to| [&to.namespace, &to.name, &to.uid])
}

fn hash_of(volume: &Arc<PersistentVolume>) -> u64 {
    FxBuildHasher.hash_one(key_of(volume))
}

impl Promises {
    /// It does nothing for a volume that names no claim.
    pub fn insert(&mut self, volume: &Arc<PersistentVolume>) {
        if volume.spec.claim_ref.is_some() {
            self.0.insert_unique(hash_of(volume), volume.clone(), hash_of);
        }
    }

    pub fn remove(&mut self, volume: &Arc<PersistentVolume>) {
        if let Ok(entry) = self.0.find_entry(hash_of(volume), |known| known.metadata.name == volume.metadata.name) {
            entry.remove();
        }
    }

    /// The volume that the volume controller will bind to the claim, and of several the first by name.
    pub fn volume_for(&self, claim: &PersistentVolumeClaim) -> Option<&Arc<PersistentVolume>> {
        let (claim_meta, any) = (&claim.metadata, Text::default());
        let named = [&claim_meta.uid, &any].into_iter().flat_map(|uid| {
            let key = Some([&claim_meta.namespace, &claim_meta.name, uid]);
            self.0.iter_hash(FxBuildHasher.hash_one(key)).filter(move |volume| key_of(volume) == key)
        });
        named.filter(|volume| is_promised_to(volume, claim)).min_by_key(|volume| &volume.metadata.name)
    }
}
