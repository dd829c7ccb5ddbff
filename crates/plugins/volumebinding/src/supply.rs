//! Where volumes can come from: the stock and the provisioners. When it grows, it wakes those whom that may help.

use std::sync::Arc;

use basalt_api::{CsiStorageCapacity, Kind, PersistentVolume, Quantity, StorageClass, Text};
use basalt_model::{Model, Node, NodeId, Objects};
use basalt_session::{Outbox, QueueingHint};
use basalt_storage::{ClaimName, Index, provisions, volume_class};
use rustc_hash::FxHashMap;

use crate::NAME;
use crate::places::{Anchors, ByPlace, NodesByLabel};
use crate::stock::{self, Stock};

type Capacities = ByPlace<(Text, Text), Arc<CsiStorageCapacity>>;

#[derive(Default)]
pub(crate) struct Supply {
    /// The available volumes that no plan has taken.
    pub(crate) stock: Stock,
    pub(crate) nodes: NodesByLabel,
    /// The names of the volumes whose `claimRef` names each claim.
    pub(crate) promised: Index<ClaimName, Text>,
    /// Rises when the supply grows on more than a few nodes.
    pub(crate) epoch: u64,
    /// What plans have taken, with the volume's latest state while that is available.
    taken: FxHashMap<Text, (ClaimName, Option<Arc<PersistentVolume>>)>,
    capacities: FxHashMap<Text, Capacities>,
    checks_capacity: bool,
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

    /// `vacated` is a node that the session already knows to have changed.
    pub(crate) fn give_back(&mut self, name: &str, vacated: Option<NodeId>, out: &mut Outbox) {
        let Some((_, Some(volume))) = self.taken.remove(name) else { return };
        self.stock.insert(&volume);
        let anchors = stock::anchors(&volume);
        match vacated {
            Some(node) if self.nodes.few(&anchors).is_some_and(|nodes| nodes[..] == [node]) => {}
            // The step may be part of a plan that is undone, and only a topic is undone with it.
            Some(_) => self.grow_widely(Kind::PersistentVolume, volume_class(&volume), out),
            None => self.grow(Kind::PersistentVolume, volume_class(&volume), &anchors, out),
        }
    }

    pub(crate) fn follow_volume(
        &mut self,
        model: &Model,
        old: Option<&Arc<PersistentVolume>>,
        new: Option<&Arc<PersistentVolume>>,
        out: &mut Outbox,
    ) {
        new.into_iter().for_each(|new| self.nodes.track(model, &stock::anchors(new)));
        if let Some(old) = old {
            self.nodes.untrack(&stock::anchors(old));
            stock::claimant(old).into_iter().for_each(|claim| self.promised.remove(&claim, &old.metadata.name));
            if stock::is_available(old) {
                self.stock.remove(old);
            }
        }
        let Some(name) = new.or(old).map(|volume| &volume.metadata.name) else { return };
        new.and_then(|new| stock::claimant(new))
            .into_iter()
            .for_each(|claim| self.promised.insert(claim, name.clone()));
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
        let [old, new] = [old, new].map(|capacity| {
            let capacity = capacity.filter(|_| self.checks_capacity)?;
            let key = (capacity.metadata.namespace.clone(), capacity.metadata.name.clone());
            Some((capacity, key, Anchors::of_selector(capacity.node_topology.as_ref()?)))
        });
        new.iter().for_each(|(.., anchors)| self.nodes.track(model, anchors));
        if let Some((old, key, anchors)) = &old
            && let Some(capacities) = self.capacities.get_mut(&old.storage_class_name)
        {
            self.nodes.untrack(anchors);
            capacities.remove(anchors, key);
            if capacities.is_empty() {
                self.capacities.remove(&old.storage_class_name);
            }
        }
        let Some((new, key, anchors)) = new else { return };
        self.capacities.entry(new.storage_class_name.clone()).or_default().insert(&anchors, &key, new);
        let offers_no_more = old.is_some_and(|(old, ..)| {
            (&old.storage_class_name, &old.node_topology) == (&new.storage_class_name, &new.node_topology)
                && largest_volume(old) >= largest_volume(new)
        });
        if !offers_no_more {
            self.grow(Kind::CsiStorageCapacity, &new.storage_class_name, &anchors, out);
        }
    }

    pub(crate) fn provisioner<'a>(&'a self, objects: &Objects, class: &'a StorageClass) -> Provisioner<'a> {
        let driver = objects.csi_driver(&class.provisioner);
        Provisioner {
            class,
            is_metered: self.checks_capacity && driver.is_some_and(|driver| driver.spec.storage_capacity),
            capacities: self.capacities.get(&class.metadata.name),
        }
    }

    fn grow(&mut self, kind: Kind, class: &str, anchors: &Anchors<'_>, out: &mut Outbox) {
        match self.nodes.few(anchors) {
            // More than freed room: a pod that no node could ever take may now have one.
            Some(nodes) => nodes.into_iter().for_each(|node| out.refilter(node)),
            None => self.grow_widely(kind, class, out),
        }
    }

    fn grow_widely(&mut self, kind: Kind, class: &str, out: &mut Outbox) {
        self.epoch += 1;
        out.raise(growth(kind, class));
    }
}

fn largest_volume(capacity: &CsiStorageCapacity) -> Option<Quantity> {
    capacity.maximum_volume_size.or(capacity.capacity)
}

/// What a class can make, and where.
pub(crate) struct Provisioner<'a> {
    pub(crate) class: &'a StorageClass,
    /// Its driver publishes its capacity.
    pub(crate) is_metered: bool,
    capacities: Option<&'a Capacities>,
}

impl Provisioner<'_> {
    pub(crate) fn is_unlimited(&self) -> bool {
        provisions(self.class) && self.class.allowed_topologies.is_empty() && !self.is_metered
    }

    pub(crate) fn serves(&self, node: &Node) -> bool {
        let mut terms = self.class.allowed_topologies.iter().map(|term| &term.match_label_expressions);
        let has =
            |key: &str, values: &[Text]| node.spec.labels.get(key).is_some_and(|own| values.iter().any(|v| v == own));
        provisions(self.class)
            && (terms.len() == 0
                || terms.any(|rules| !rules.is_empty() && rules.iter().all(|rule| has(&rule.key, &rule.values))))
    }

    pub(crate) fn has_room(&self, node: &Node, size: Quantity) -> bool {
        let labels = &node.spec.labels;
        let buckets = self.capacities.into_iter().flat_map(|capacities| capacities.buckets(labels));
        !self.is_metered
            || buckets.flat_map(|bucket| bucket.values()).any(|capacity| {
                largest_volume(capacity) >= Some(size)
                    && capacity.node_topology.as_ref().is_some_and(|topology| topology.matches(labels))
            })
    }
}
