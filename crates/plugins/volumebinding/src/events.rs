//! What a change of a storage object means for plans and for sleeping pods.

use std::sync::Arc;

use basalt_api::{Kind, Object, PersistentVolume, PersistentVolumeClaim};
use basalt_model::Model;
use basalt_session::Outbox;
use basalt_storage::{ClaimName, Zones, hint, selected_node, stock};

use crate::{NAME, VolumeBinding, released};

/// The old and the new object, as that kind.
macro_rules! both {
    ($kind:ident, $old:expr, $new:expr) => {
        [$old, $new].map(|object| match object {
            Some(Object::$kind(object)) => Some(object),
            _ => None,
        })
    };
}

impl VolumeBinding {
    pub(crate) fn follow(&mut self, model: &Model, old: Option<&Object>, new: Option<&Object>, out: &mut Outbox) {
        let Some(object) = new.or(old) else { return };
        let (kind, name) = (object.kind(), &object.metadata().name);
        match kind {
            Kind::PersistentVolumeClaim => {
                let [old, new] = both!(PersistentVolumeClaim, old, new);
                self.follow_claim(model, &ClaimName::of(object.metadata()), old, new, out);
            }
            Kind::PersistentVolume => {
                let [old, new] = both!(PersistentVolume, old, new);
                self.follow_volume(model, name, old, new, out);
            }
            Kind::CsiStorageCapacity => {
                let [old, new] = both!(CsiStorageCapacity, old, new);
                self.supply.follow_capacity(model, old, new, out);
            }
            Kind::StorageClass => {
                let [before, after] = both!(StorageClass, old, new)
                    .map(|class| class.map(|it| (&it.provisioner, &it.volume_binding_mode, &it.allowed_topologies)));
                if after.is_some() && before != after {
                    self.supply.epoch += 1;
                    out.raise(hint(NAME, kind, name));
                }
            }
            Kind::CsiDriver => {
                let is_metered =
                    both!(CsiDriver, old, new).map(|driver| driver.is_some_and(|it| it.spec.storage_capacity));
                if is_metered == [true, false] {
                    out.raise(hint(NAME, kind, name));
                }
            }
            _ => {}
        }
    }

    fn follow_claim(
        &mut self,
        model: &Model,
        name: &ClaimName,
        old: Option<&Arc<PersistentVolumeClaim>>,
        new: Option<&Arc<PersistentVolumeClaim>>,
        out: &mut Outbox,
    ) {
        let still_unbound = |new: &&Arc<PersistentVolumeClaim>| {
            new.spec.volume_name.is_empty() && old.is_some_and(|old| old.metadata.uid == new.metadata.uid)
        };
        match (old.and_then(|old| selected_node(old)), new.filter(still_unbound)) {
            (_, None) => self.preferences.forget_failures(name),
            (Some(node), Some(new)) if selected_node(new).is_none() => {
                self.preferences.note_failure(name, node);
                self.fail(name, &format!("provisioning failed for node {node}"));
            }
            _ => {}
        }
        self.review(model, name, out);
    }

    fn follow_volume(
        &mut self,
        model: &Model,
        name: &str,
        old: Option<&Arc<PersistentVolume>>,
        new: Option<&Arc<PersistentVolume>>,
        out: &mut Outbox,
    ) {
        self.supply.follow_volume(model, old, new, out);
        let [before, after] =
            [old, new].map(|volume| volume.map(|volume| (stock::affinity_key(volume), Zones::of(volume))));
        if after.is_some() && before != after {
            out.raise(hint(NAME, Kind::PersistentVolume, name));
        }
        let [old_claim, new_claim] = [old, new].map(|volume| stock::claimant(volume?));
        if let Some(claim) = old_claim.as_ref().filter(|_| new.is_some() && old_claim != new_claim) {
            self.fail(claim, &format!("persistentvolume \"{name}\" is no longer meant for it"));
        }
        // Which claim the volume is promised to, and whether the promise holds, may have changed.
        let [before, after] = [old, new].map(|volume| {
            volume.map(|it| (&it.spec, it.metadata.deletion_timestamp, basalt_storage::volume_class(it)))
        });
        for claim in old_claim.iter().chain(&new_claim) {
            if before != after {
                out.raise(released(claim));
            }
            self.review(model, claim, out);
        }
        if let Some(claim) = self.supply.taker(name).cloned() {
            self.review(model, &claim, out);
        }
    }
}
