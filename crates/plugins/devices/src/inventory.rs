//! The devices that ResourceSlices publish, and the nodes that reach them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{self as api, DeviceAttribute, DeviceRequestAllocationResult, NodeSelector, ResourceSlice, Text};
use basalt_model::{Model, Node, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

/// The driver's name and the pool's.
pub(crate) type PoolKey = (Text, Text);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct DeviceId {
    pub(crate) driver: Text,
    pub(crate) pool: Text,
    pub(crate) name: Text,
}

impl DeviceId {
    pub(crate) fn of(result: &DeviceRequestAllocationResult) -> Self {
        Self { driver: result.driver.clone(), pool: result.pool.clone(), name: result.device.clone() }
    }
}

pub(crate) struct Device {
    pub(crate) id: DeviceId,
    /// A small number that no other device has now, and one that none had lately: the key of cached answers.
    pub(crate) slot: usize,
    pub(crate) serial: u32,
    slice: Arc<ResourceSlice>,
    index: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach<'a> {
    Node(&'a Text),
    Selected(&'a NodeSelector),
    Everywhere,
    Nowhere,
}

impl Device {
    pub(crate) fn spec(&self) -> &api::Device {
        &self.slice.spec.devices[self.index]
    }

    pub(crate) fn reach(&self) -> Reach<'_> {
        let (slice, own) = (&self.slice.spec, self.spec());
        let (name, selector, all) = if slice.per_device_node_selection {
            (&own.node_name, &own.node_selector, own.all_nodes)
        } else {
            (&slice.node_name, &slice.node_selector, slice.all_nodes)
        };
        match selector {
            _ if !name.is_empty() => Reach::Node(name),
            Some(selector) => Reach::Selected(selector),
            None if all => Reach::Everywhere,
            None => Reach::Nowhere,
        }
    }

    /// The node's name, if only one can reach it.
    pub(crate) fn home(&self) -> Option<&Text> {
        if let Reach::Node(name) = self.reach() { Some(name) } else { None }
    }

    /// Takes `domain/name`. The device may leave out the domain if that is its driver's.
    pub(crate) fn attribute(&self, qualified: &str) -> Option<&DeviceAttribute> {
        let attributes = &self.spec().attributes;
        let short = || qualified.strip_prefix(self.id.driver.as_str())?.strip_prefix('/');
        attributes.get(qualified).or_else(|| attributes.get(short()?))
    }

    /// A feature that it needs and basalt lacks.
    pub(crate) fn missing_feature(&self) -> Option<&'static str> {
        match self.spec() {
            spec if !spec.consumes_counters.is_empty() => Some("consumesCounters (partitionable devices)"),
            spec if spec.allow_multiple_allocations => Some("allowMultipleAllocations (consumable capacity)"),
            spec if !spec.binding_conditions.is_empty() => Some("bindingConditions"),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Pool {
    slices: BTreeMap<Text, Arc<ResourceSlice>>,
    /// Those of the newest generation, as of the last refresh.
    devices: Vec<Rc<Device>>,
    /// The nodes that it is listed under.
    homes: BTreeSet<Option<Text>>,
}

/// What one pool offers to one node, or to whichever nodes reach it.
#[derive(Default)]
struct Offer {
    devices: Vec<Rc<Device>>,
    flaw: Option<Flaw>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flaw {
    /// Not all of its slices are there.
    Incomplete,
    /// Two devices have one name, so none is used.
    Ambiguous,
}

/// What a node reaches: its own devices first, and then in the order of drivers, pools and slices.
#[derive(Default)]
pub(crate) struct Reachable {
    pub(crate) devices: Vec<Rc<Device>>,
    pub(crate) flaws: Vec<(Text, Flaw)>,
}

#[derive(Default)]
pub(crate) struct Inventory {
    pools: FxHashMap<PoolKey, Pool>,
    outdated: BTreeSet<PoolKey>,
    /// By node name. `None` holds the devices that are not tied to one node.
    offers: FxHashMap<Option<Text>, BTreeMap<PoolKey, Offer>>,
    by_id: FxHashMap<DeviceId, Rc<Device>>,
    reachable: RefCell<FxHashMap<NodeId, Rc<Reachable>>>,
    slots: Slots,
}

/// The pools that a refresh rebuilt, and the nodes concerned. `None` stands for any node.
#[derive(Default)]
pub(crate) struct Refreshed {
    pub(crate) pools: BTreeSet<PoolKey>,
    pub(crate) homes: BTreeSet<Option<Text>>,
}

#[derive(Default)]
struct Slots {
    vacant: Vec<usize>,
    span: usize,
    serial: u32,
}

impl Slots {
    fn device(&mut self, slice: &Arc<ResourceSlice>, index: usize, name: &Text) -> Rc<Device> {
        let slot = self.vacant.pop().unwrap_or(self.span);
        self.span = self.span.max(slot + 1);
        self.serial = self.serial.wrapping_add(1);
        let (driver, pool) = pool_key(slice);
        let id = DeviceId { driver, pool, name: name.clone() };
        Rc::new(Device { id, slot, serial: self.serial, slice: slice.clone(), index })
    }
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
            let flaw = self.rebuild(&mut pool);
            self.list(key, &mut pool, flaw);
            refreshed.homes.extend(pool.homes.iter().cloned());
            if !pool.slices.is_empty() {
                self.pools.insert(key.clone(), pool);
            }
        }
        for home in &refreshed.homes {
            match home {
                Some(name) => model.node_named(name).into_iter().for_each(|node| self.forget_node(node)),
                None => self.reachable.get_mut().clear(),
            }
        }
        refreshed
    }

    fn unlist(&mut self, key: &PoolKey, pool: &mut Pool) {
        pool.devices.iter().for_each(|device| _ = self.by_id.remove(&device.id));
        for home in mem::take(&mut pool.homes) {
            if self.offers.get_mut(&home).is_some_and(|offers| offers.remove(key).is_some() && offers.is_empty()) {
                self.offers.remove(&home);
            }
        }
    }

    /// Devices of slices that did not change stay the same, and keep their cached answers.
    fn rebuild(&mut self, pool: &mut Pool) -> Option<Flaw> {
        let newest = pool.slices.values().map(|slice| slice.spec.pool.generation).max();
        let current: Vec<_> = pool.slices.values().filter(|slice| Some(slice.spec.pool.generation) == newest).collect();
        let mut former: FxHashMap<_, _> =
            pool.devices.drain(..).map(|device| ((Arc::as_ptr(&device.slice), device.index), device)).collect();
        for slice in &current {
            for (index, device) in slice.spec.devices.iter().enumerate() {
                let kept = former.remove(&(Arc::as_ptr(slice), index));
                pool.devices.push(kept.unwrap_or_else(|| self.slots.device(slice, index, &device.name)));
            }
        }
        self.slots.vacant.extend(former.values().map(|device| device.slot));
        let names: FxHashSet<&Text> = pool.devices.iter().map(|device| &device.id.name).collect();
        if names.len() < pool.devices.len() {
            return Some(Flaw::Ambiguous);
        }
        let expected = current.iter().map(|slice| slice.spec.pool.resource_slice_count).max()?;
        (expected > current.len() as i64).then_some(Flaw::Incomplete)
    }

    fn list(&mut self, key: &PoolKey, pool: &mut Pool, flaw: Option<Flaw>) {
        for device in pool.devices.iter().filter(|device| device.reach() != Reach::Nowhere) {
            let home = device.home().cloned();
            let offer = self.offers.entry(home.clone()).or_default().entry(key.clone()).or_default();
            offer.flaw = flaw;
            offer.devices.push(device.clone());
            pool.homes.insert(home);
            if flaw != Some(Flaw::Ambiguous) {
                self.by_id.insert(device.id.clone(), device.clone());
            }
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

    /// The pool's devices that can be used.
    pub(crate) fn in_pool(&self, key: &PoolKey) -> impl Iterator<Item = &Rc<Device>> {
        let devices = self.pools.get(key).into_iter().flat_map(|pool| &pool.devices);
        devices.filter(|device| self.by_id.contains_key(&device.id))
    }

    /// Whether any device is not tied to one node.
    pub(crate) fn has_roaming(&self) -> bool {
        self.offers.contains_key(&None)
    }

    pub(crate) fn has_local(&self) -> bool {
        self.offers.len() > usize::from(self.has_roaming())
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
            if let Some(flaw) = offer.flaw.filter(|_| reachable.devices.len() > before) {
                reachable.flaws.push((pool.clone(), flaw));
                if flaw == Flaw::Ambiguous {
                    reachable.devices.truncate(before);
                }
            }
        }
        reachable
    }
}
