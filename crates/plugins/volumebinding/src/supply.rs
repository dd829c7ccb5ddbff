//! Where volumes can come from: the stock and the provisioners. When it grows, it wakes those whom that may help.

use std::sync::Arc;

use basalt_api::{CsiStorageCapacity, Kind, PersistentVolume, Text};
use basalt_model::{Model, NodeId};
use basalt_session::{Outbox, QueueingHint};
use basalt_storage::stock::{self, Stock};
use basalt_storage::{Anchors, ClaimName, NodesByLabel, Promises, volume_class};
use rustc_hash::FxHashMap;

use crate::NAME;
use crate::pools::{self, Draw, Pools};

#[derive(Clone, Default)]
pub(crate) struct Supply {
    /// The available volumes that no plan has taken.
    pub(crate) stock: Stock,
    pub(crate) nodes: NodesByLabel,
    pub(crate) promised: Promises,
    /// Rises when the supply grows on more than a few nodes.
    pub(crate) epoch: u64,
    /// What plans have taken, with the volume's latest state while that is available.
    taken: FxHashMap<Text, (ClaimName, Option<Arc<PersistentVolume>>)>,
    pub(crate) pools: Pools,
    pub(crate) checks_capacity: bool,
}

/// The class has more to offer, of the kind, on many nodes.
pub(crate) fn growth(kind: Kind, class: &str) -> QueueingHint {
    QueueingHint::new(kind.name(), (NAME, "supply", class))
}

impl Supply {
    pub(crate) fn new(checks_capacity: bool) -> Self {
        Self { checks_capacity, ..Self::default() }
    }

    pub(crate) fn taker(&self, volume: &str) -> Option<&ClaimName> {
        self.taken.get(volume).map(|(claim, _)| claim)
    }

    pub(crate) fn is_planned_on(&self) -> bool {
        !self.taken.is_empty()
    }

    pub(crate) fn take(&mut self, volume: Arc<PersistentVolume>, claim: ClaimName) {
        self.stock.remove(&volume);
        self.taken.insert(volume.metadata.name.clone(), (claim, Some(volume)));
    }

    pub(crate) fn give_back(&mut self, name: &str, vacated: Option<NodeId>, out: &mut Outbox) {
        let Some((_, Some(volume))) = self.taken.remove(name) else { return };
        self.stock.insert(&volume);
        self.regain(Kind::PersistentVolume, volume_class(&volume), &stock::anchors(&volume), vacated, out);
    }

    pub(crate) fn follow_volume(
        &mut self,
        model: &Model,
        old: Option<&Arc<PersistentVolume>>,
        new: Option<&Arc<PersistentVolume>>,
        out: &mut Outbox,
    ) {
        if let Some(new) = new {
            self.nodes.track(model, &stock::anchors(new));
        }
        if let Some(old) = old {
            self.nodes.untrack(&stock::anchors(old));
            self.promised.remove(old);
            if stock::is_available(old) {
                self.stock.remove(old);
            }
        }
        let Some(name) = new.or(old).map(|volume| &volume.metadata.name) else { return };
        if let Some(new) = new {
            self.promised.insert(new);
        }
        let [old, new] = [old, new].map(|volume| volume.filter(|volume| stock::is_available(volume)));
        if let Some((_, latest)) = self.taken.get_mut(name) {
            *latest = new.cloned();
        } else if let Some(new) = new {
            self.stock.insert(new);
            let [before, after] =
                [old, Some(new)].map(|it| it.map(|it| (&it.spec, &it.metadata.labels, volume_class(it))));
            if before != after {
                self.grow(Kind::PersistentVolume, volume_class(new), &stock::anchors(new), out);
            }
        }
    }

    pub(crate) fn follow_capacity(
        &mut self,
        model: &Model,
        old: Option<&Arc<CsiStorageCapacity>>,
        new: Option<&Arc<CsiStorageCapacity>>,
        out: &mut Outbox,
    ) {
        let [old, new] = [old, new].map(|pool| {
            let pool = pool.filter(|_| self.checks_capacity)?;
            Some((pool, pools::anchors(pool)?))
        });
        if let Some((_, anchors)) = &new {
            self.nodes.track(model, anchors);
        }
        if let Some((old, anchors)) = &old {
            self.nodes.untrack(anchors);
            self.pools.remove(old, anchors);
        }
        let Some((new, anchors)) = new else { return };
        self.pools.insert(new, &anchors);
        let offers_no_more = old.is_some_and(|(old, _)| {
            (&old.storage_class_name, &old.node_topology) == (&new.storage_class_name, &new.node_topology)
                && pools::largest_volume(old) >= pools::largest_volume(new)
                && pools::size(old) >= pools::size(new)
        });
        if !offers_no_more {
            self.grow(Kind::CsiStorageCapacity, &new.storage_class_name, &anchors, out);
        }
    }

    /// Replaces what the claim is about to take from a pool.
    pub(crate) fn set_draw(
        &mut self,
        model: &Model,
        claim: &ClaimName,
        draw: Option<Draw>,
        vacated: Option<NodeId>,
        out: &mut Outbox,
    ) {
        let Some(Draw { class, node, .. }) = self.pools.set_draw(claim, draw) else { return };
        let Some(node) = model.node_named(&node) else { return };
        for pool in self.pools.serving(&class, &model.nodes[node]).cloned().collect::<Vec<_>>() {
            self.regain(Kind::CsiStorageCapacity, &class, &pools::anchors(&pool).unwrap_or_default(), vacated, out);
        }
    }

    /// `vacated` is a node that the session already knows to have changed.
    fn regain(&mut self, kind: Kind, class: &str, anchors: &Anchors<'_>, vacated: Option<NodeId>, out: &mut Outbox) {
        match vacated {
            Some(node) if self.nodes.few(anchors).is_some_and(|nodes| nodes[..] == [node]) => {}
            // The step may be part of a plan that is undone, and only a hint is undone with it.
            Some(_) => self.grow_widely(kind, class, out),
            None => self.grow(kind, class, anchors, out),
        }
    }

    fn grow(&mut self, kind: Kind, class: &str, anchors: &Anchors<'_>, out: &mut Outbox) {
        match self.nodes.few(anchors) {
            // More than freed room: a pod that no node could ever take may now have one.
            Some(nodes) => {
                for node in nodes {
                    out.refilter(node);
                }
            }
            None => self.grow_widely(kind, class, out),
        }
    }

    fn grow_widely(&mut self, kind: Kind, class: &str, out: &mut Outbox) {
        self.epoch += 1;
        out.raise(growth(kind, class));
    }
}
