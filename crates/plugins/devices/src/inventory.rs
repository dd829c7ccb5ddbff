//! The devices that ResourceSlices publish, and the nodes that reach them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{Counter, ResourceSlice, Text};
use basalt_model::{Model, Node, NodeId};
use basalt_session::Cause;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::counters::{self, Partitions, SharedCounters};
use crate::device::{Device, DeviceId, Numbering, Reach};

/// The driver's name and the pool's.
pub(crate) type PoolKey = (Text, Text);

#[derive(Clone, Default)]
struct Pool {
    slices: BTreeMap<Text, Arc<ResourceSlice>>,
    /// Those of the newest generation, as of the last refresh.
    devices: Vec<Rc<Device>>,
    /// The nodes that it is listed under.
    homes: BTreeSet<Option<Text>>,
}

/// What one pool offers to one node, or to whichever nodes reach it.
#[derive(Clone, Default)]
struct Offer {
    devices: Vec<Rc<Device>>,
    flaw: Option<Flaw>,
}

/// Why none of a pool's devices is given out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flaw {
    /// It has not as many slices as they say.
    Incomplete,
    Ambiguous,
    UnknownCounter,
}

impl Flaw {
    pub(crate) fn cause(self, pool: &Text) -> Cause {
        let text = match self {
            Self::Incomplete => "resource pool {} is being updated",
            Self::Ambiguous => "resource pool {} names a device twice",
            Self::UnknownCounter => "resource pool {} has a device whose counters are not defined exactly once",
        };
        Cause::Naming(text, pool.clone())
    }
}

/// What a node reaches: its own devices first, and then in the order of drivers, pools and slices.
#[derive(Default)]
pub(crate) struct Reachable {
    pub(crate) devices: Vec<Rc<Device>>,
    pub(crate) flaws: Vec<(Text, Flaw)>,
}

#[derive(Clone, Default)]
pub(crate) struct Inventory {
    pools: FxHashMap<PoolKey, Pool>,
    outdated: BTreeSet<PoolKey>,
    /// By node name. `None` holds the devices that are not tied to one node.
    offers: FxHashMap<Option<Text>, BTreeMap<PoolKey, Offer>>,
    by_id: FxHashMap<DeviceId, Rc<Device>>,
    reachable: RefCell<FxHashMap<NodeId, Rc<Reachable>>>,
    partitions: Partitions,
    /// How many partitions share counters with those of another node.
    spanning: usize,
    numbering: Numbering,
}

/// The pools that a refresh rebuilt, and the nodes concerned. `None` stands for any node.
#[derive(Default)]
pub(crate) struct Refreshed {
    pub(crate) pools: BTreeSet<PoolKey>,
    pub(crate) homes: BTreeSet<Option<Text>>,
}

fn pool_key(slice: &ResourceSlice) -> PoolKey {
    (slice.spec.driver.clone(), slice.spec.pool.name.clone())
}

impl Inventory {
    /// It takes effect at the next [`Self::refresh`], so a pool of many slices is built once.
    pub(crate) fn replace(&mut self, old: Option<&Arc<ResourceSlice>>, new: Option<&Arc<ResourceSlice>>) {
        if old.map(|slice| &slice.spec) == new.map(|slice| &slice.spec) {
            return;
        }
        if let Some(old) = old {
            self.pools.entry(pool_key(old)).or_default().slices.remove(&old.metadata.name);
        }
        if let Some(new) = new {
            self.pools.entry(pool_key(new)).or_default().slices.insert(new.metadata.name.clone(), new.clone());
        }
        for key in old.into_iter().chain(new).map(|slice| pool_key(slice)) {
            // A standby never refreshes, and must not keep the pools that have come and gone.
            if self.pools.get(&key).is_some_and(|pool| pool.slices.is_empty() && pool.devices.is_empty()) {
                self.pools.remove(&key);
                self.outdated.remove(&key);
            } else {
                self.outdated.insert(key);
            }
        }
    }

    pub(crate) fn refresh(&mut self, model: &Model) -> Refreshed {
        let mut refreshed = Refreshed { pools: mem::take(&mut self.outdated), ..Refreshed::default() };
        for key in &refreshed.pools {
            let Some(mut pool) = self.pools.remove(key) else { continue };
            refreshed.homes.extend(pool.homes.iter().cloned());
            self.unlist(key, &mut pool);
            let current = self.rebuild(&mut pool);
            let flaw = self.validate(&pool, &current).err();
            self.list(key, &mut pool, &current, flaw);
            refreshed.homes.extend(pool.homes.iter().cloned());
            if !pool.slices.is_empty() {
                self.pools.insert(key.clone(), pool);
            }
        }
        for home in &refreshed.homes {
            match home {
                Some(name) => {
                    if let Some(node) = model.node_named(name) {
                        self.forget_node(node);
                    }
                }
                None => self.reachable.get_mut().clear(),
            }
        }
        refreshed
    }

    fn unlist(&mut self, key: &PoolKey, pool: &mut Pool) {
        for device in &pool.devices {
            self.by_id.remove(&device.id);
            let sets = self.partitions.remove(&device.id);
            self.spanning -= usize::from(sets.is_some_and(|sets| sets.iter().any(|set| set.spans_nodes)));
        }
        for home in mem::take(&mut pool.homes) {
            if self.offers.get_mut(&home).is_some_and(|offers| offers.remove(key).is_some() && offers.is_empty()) {
                self.offers.remove(&home);
            }
        }
    }

    /// Returns the slices of the newest generation. Devices of slices that did not change keep their cached answers.
    fn rebuild(&mut self, pool: &mut Pool) -> Vec<Arc<ResourceSlice>> {
        let newest = pool.slices.values().map(|slice| slice.spec.pool.generation).max();
        let current = pool.slices.values().filter(|slice| Some(slice.spec.pool.generation) == newest);
        let current: Vec<_> = current.cloned().collect();
        let mut former: FxHashMap<_, _> = pool.devices.drain(..).map(|device| (device.origin(), device)).collect();
        for slice in &current {
            for index in 0..slice.spec.devices.len() {
                let kept = former.remove(&(Arc::as_ptr(slice), index));
                pool.devices.push(kept.unwrap_or_else(|| self.numbering.device(slice, index)));
            }
        }
        for device in former.values() {
            self.numbering.retire(device);
        }
        current
    }

    /// Takes in the pool's counters if they are sound. A manifest that gives no number of slices is complete.
    fn validate(&mut self, pool: &Pool, current: &[Arc<ResourceSlice>]) -> Result<(), Flaw> {
        let names: FxHashSet<&Text> = pool.devices.iter().map(|device| &device.id.name).collect();
        if names.len() < pool.devices.len() {
            return Err(Flaw::Ambiguous);
        }
        let partitions = counters::resolve(current, &pool.devices);
        let is_sound = partitions.is_some();
        for (device, sets) in partitions.unwrap_or_default() {
            self.spanning += usize::from(sets.iter().any(|set| set.spans_nodes));
            self.partitions.insert(device, sets);
        }
        if current.iter().any(|slice| ![0, current.len() as i64].contains(&slice.spec.pool.resource_slice_count)) {
            return Err(Flaw::Incomplete);
        }
        if is_sound { Ok(()) } else { Err(Flaw::UnknownCounter) }
    }

    fn list(&mut self, key: &PoolKey, pool: &mut Pool, current: &[Arc<ResourceSlice>], flaw: Option<Flaw>) {
        let mut offer_to = |home: Option<Text>, device: Option<Rc<Device>>| {
            let offer = self.offers.entry(home.clone()).or_default().entry(key.clone()).or_default();
            offer.flaw = flaw;
            offer.devices.extend(device);
            pool.homes.insert(home);
        };
        for device in pool.devices.iter().filter(|device| device.reach() != Reach::Nowhere) {
            offer_to(device.home().cloned(), Some(device.clone()));
            if flaw.is_none_or(|flaw| flaw == Flaw::Incomplete) {
                self.by_id.insert(device.id.clone(), device.clone());
            }
        }
        // A node learns of the flaw even if only a slice of counters has come.
        for slice in current.iter().filter(|slice| flaw.is_some() && !slice.spec.node_name.is_empty()) {
            offer_to(Some(slice.spec.node_name.clone()), None);
        }
    }

    pub(crate) fn forget_node(&mut self, node: NodeId) {
        self.reachable.get_mut().remove(&node);
    }

    pub(crate) fn get(&self, id: &DeviceId) -> Option<&Rc<Device>> {
        self.by_id.get(id)
    }

    pub(crate) fn pool_keys(&self) -> impl Iterator<Item = &PoolKey> {
        self.pools.keys()
    }

    /// The pool's devices, also while it is being updated.
    pub(crate) fn in_pool(&self, key: &PoolKey) -> impl Iterator<Item = &Rc<Device>> {
        let devices = self.pools.get(key).into_iter().flat_map(|pool| &pool.devices);
        devices.filter(|device| self.by_id.contains_key(&device.id))
    }

    /// The sets that the device draws on, each with what it takes.
    pub(crate) fn counters<'a, 'd>(
        &'a self,
        device: &'d Device,
    ) -> impl Iterator<Item = (&'a SharedCounters, &'d BTreeMap<Text, Counter>)> {
        let sets = device.is_partition().then(|| self.partitions.get(&device.id)).flatten();
        let amounts = device.spec().consumes_counters.iter().map(|entry| &entry.counters);
        sets.into_iter().flatten().map(|set| &**set).zip(amounts)
    }

    /// The device, and the partitions that it shares counters with. Some may come more than once.
    pub(crate) fn overlapping<'a>(&'a self, id: &'a DeviceId) -> impl Iterator<Item = &'a DeviceId> {
        let siblings = self.partitions.get(id).into_iter().flatten().flat_map(|set| set.consumers());
        std::iter::once(id).chain(siblings.map(|(sibling, _)| &sibling.id))
    }

    /// The only node that can gain when the device comes free.
    pub(crate) fn only_node_of<'a>(&self, device: &'a Device) -> Option<&'a Text> {
        device.home().filter(|_| !self.counters(device).any(|(set, _)| set.spans_nodes))
    }

    /// Whether a pod on one node can take a device from another.
    pub(crate) fn has_roaming(&self) -> bool {
        self.offers.contains_key(&None) || self.spanning > 0
    }

    pub(crate) fn has_local(&self) -> bool {
        self.offers.len() > usize::from(self.offers.contains_key(&None))
    }

    pub(crate) fn reachable(&self, node: &Node) -> Rc<Reachable> {
        if !node.spec.exists {
            return Rc::default();
        }
        self.reachable.borrow_mut().entry(node.id).or_insert_with(|| Rc::new(self.gather(node))).clone()
    }

    fn gather(&self, node: &Node) -> Reachable {
        let mut reachable = Reachable::default();
        let offers = [Some(node.name.clone()), None].map(|home| self.offers.get(&home));
        for ((_, pool), offer) in offers.into_iter().flatten().flatten() {
            let before = reachable.devices.len();
            let reached = offer.devices.iter().filter(|device| match device.reach() {
                Reach::Selected(selector) => selector.matches(&node.name, &node.spec.labels),
                _ => true,
            });
            reachable.devices.extend(reached.cloned());
            if let Some(flaw) = offer.flaw.filter(|_| reachable.devices.len() > before || offer.devices.is_empty()) {
                reachable.flaws.push((pool.clone(), flaw));
                reachable.devices.truncate(before);
            }
        }
        reachable
    }
}
