//! What a class can make, and where.

use std::cell::RefCell;
use std::sync::Arc;

use basalt_api::{CsiStorageCapacity, Quantity, StorageClass, Text};
use basalt_model::{Model, Node};
use basalt_storage::provisions;
use rustc_hash::FxHashMap;

use crate::pools;
use crate::supply::Supply;

pub(crate) struct Provisioner<'a> {
    pub(crate) class: &'a StorageClass,
    /// Its driver publishes its capacity.
    pub(crate) is_metered: bool,
    model: &'a Model,
    supply: &'a Supply,
    /// By the pool's address. A pool that many nodes reach is summed once for all of them.
    drawn: RefCell<FxHashMap<usize, i128>>,
}

impl<'a> Provisioner<'a> {
    pub(crate) fn new(model: &'a Model, supply: &'a Supply, class: &'a StorageClass) -> Self {
        let driver = model.objects.csi_driver(&class.provisioner);
        let is_metered = supply.checks_capacity && driver.is_some_and(|driver| driver.spec.storage_capacity);
        Self { class, is_metered, model, supply, drawn: RefCell::default() }
    }

    pub(crate) fn is_unlimited(&self) -> bool {
        provisions(self.class) && self.class.allowed_topologies.is_empty() && !self.is_metered
    }

    /// Whether other claims are about to take from its pools.
    pub(crate) fn is_drawn_on(&self) -> bool {
        self.is_metered && self.supply.pools.is_drawn_on(&self.class.metadata.name)
    }

    pub(crate) fn serves(&self, node: &Node) -> bool {
        let mut terms = self.class.allowed_topologies.iter().map(|term| &term.match_label_expressions);
        let has =
            |key: &str, values: &[Text]| node.spec.labels.get(key).is_some_and(|own| values.iter().any(|v| v == own));
        provisions(self.class)
            && (terms.len() == 0
                || terms.any(|rules| !rules.is_empty() && rules.iter().all(|rule| has(&rule.key, &rule.values))))
    }

    /// Whether a pool of the node holds a new volume, beside the draws and the pod's own other volumes.
    pub(crate) fn has_room(&self, node: &Node, size: Quantity, own: impl Fn() -> Quantity) -> bool {
        !self.is_metered
            || self.supply.pools.serving(&self.class.metadata.name, node).any(|pool| {
                pools::largest_volume(pool) >= Some(size)
                    && self.drawn(pool) + own().nanos() + size.nanos() <= pools::size(pool).nanos()
            })
    }

    fn drawn(&self, pool: &Arc<CsiStorageCapacity>) -> i128 {
        let sum = || self.supply.pools.drawn(self.model, &self.supply.nodes, pool);
        *self.drawn.borrow_mut().entry(Arc::as_ptr(pool).addr()).or_insert_with(sum)
    }
}
