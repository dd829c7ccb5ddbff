//! Foresees the driver of a claim that is yet to be matched, in a class whose volumes have several drivers or none.

use std::collections::BTreeMap;
use std::sync::Arc;

use basalt_api::{PersistentVolume, PersistentVolumeClaim, Text};
use basalt_model::Node;
use basalt_session::{Outbox, QueueingHint};
use basalt_storage::stock::{self, Stock};
use basalt_storage::{ClaimName, Disk, Promises, volume_class};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::NAME;

/// A volume that a placed pod is expected to get.
#[derive(Clone, PartialEq)]
pub(crate) struct Pick {
    pub(crate) volume: Text,
    pub(crate) claim: ClaimName,
}

#[derive(Clone, Default)]
pub(crate) struct Shelves {
    /// By class, how many volumes each driver has. `None` counts those that are never attached.
    drivers: FxHashMap<Text, BTreeMap<Option<Text>, u32>>,
    stock: Stock,
    /// The volumes that name a claim, and are not bound to it yet.
    promised: Promises,
    /// By volume: its claim, and how many placed pods mount that.
    picked: FxHashMap<Text, (ClaimName, u32)>,
    /// Rises when [`Self::best`] may answer otherwise.
    pub(crate) epoch: u64,
}

/// A claim that is yet to be matched may now get another volume.
pub(crate) fn restocked() -> QueueingHint {
    QueueingHint::new("PersistentVolume", (NAME, ()))
}

pub(crate) fn driver_of(volume: &PersistentVolume) -> Option<Text> {
    Disk::of_volume(&volume.spec, &volume.metadata.labels).map(|disk| disk.driver)
}

fn is_promised(volume: &PersistentVolume) -> bool {
    volume.spec.claim_ref.is_some() && volume.status.phase != "Bound"
}

impl Shelves {
    pub(crate) fn drivers(&self, class: &str) -> impl Iterator<Item = &Option<Text>> + Clone {
        self.drivers.get(class).into_iter().flat_map(BTreeMap::keys)
    }

    /// Returns the classes that gained or lost a driver.
    pub(crate) fn follow<'a>(
        &mut self,
        old: Option<&'a Arc<PersistentVolume>>,
        new: Option<&'a Arc<PersistentVolume>>,
        out: &mut Outbox,
    ) -> SmallVec<[&'a str; 2]> {
        if let Some(old) = old {
            if stock::is_available(old) {
                self.stock.remove(old);
            } else if is_promised(old) {
                self.promised.remove(old);
            }
        }
        if let Some(new) = new {
            if stock::is_available(new) {
                self.stock.insert(new);
            } else if is_promised(new) {
                self.promised.insert(new);
            }
        }
        if old.into_iter().chain(new).any(|volume| stock::is_available(volume) || is_promised(volume)) {
            self.restock(out);
        }
        self.recount_drivers([old, new].map(|volume| volume.map(|volume| (volume_class(volume), driver_of(volume)))))
    }

    fn recount_drivers<'a>(&mut self, [old, new]: [Option<(&'a str, Option<Text>)>; 2]) -> SmallVec<[&'a str; 2]> {
        let mut changed = SmallVec::new();
        if old == new {
            return changed;
        }
        if let Some((class, driver)) = new {
            let count = self.drivers.entry(class.into()).or_default().entry(driver).or_default();
            *count += 1;
            if *count == 1 {
                changed.push(class);
            }
        }
        if let Some((class, driver)) = old
            && let Some(drivers) = self.drivers.get_mut(class)
            && let Some(count) = drivers.get_mut(&driver)
        {
            *count -= 1;
            if *count == 0 {
                changed.push(class);
                drivers.remove(&driver);
            }
            if drivers.is_empty() {
                self.drivers.remove(class);
            }
        }
        changed
    }

    /// The volume that `volumebinding` matches the claim with on the node, after the pod's earlier claims got theirs.
    pub(crate) fn best<'a>(
        &'a self,
        claim: &'a PersistentVolumeClaim,
        node: &Node,
        earlier: &[Pick],
    ) -> Option<&'a Arc<PersistentVolume>> {
        let name = ClaimName::of(&claim.metadata);
        let is_taken = |volume: &Text| {
            earlier.iter().any(|pick| pick.volume == *volume)
                || self.picked.get(volume).is_some_and(|(taker, _)| *taker != name)
        };
        self.promised.volume_for(claim).or_else(|| self.stock.search(claim).best(node, is_taken))
    }

    pub(crate) fn take(&mut self, picks: &[Pick], out: &mut Outbox) {
        for Pick { volume, claim } in picks {
            self.picked.entry(volume.clone()).or_insert_with(|| (claim.clone(), 0)).1 += 1;
            self.restock(out);
        }
    }

    pub(crate) fn give_back(&mut self, picks: &[Pick], out: &mut Outbox) {
        for Pick { volume, .. } in picks {
            match self.picked.get_mut(volume) {
                Some((_, pods)) if *pods > 1 => *pods -= 1,
                _ => drop(self.picked.remove(volume)),
            }
            self.restock(out);
        }
    }

    fn restock(&mut self, out: &mut Outbox) {
        self.epoch += 1;
        out.raise(restocked());
    }
}
