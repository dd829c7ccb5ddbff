//! One device of a ResourceSlice.

use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{self as api, DeviceAttribute, DeviceRequestAllocationResult, NodeSelector, ResourceSlice, Text};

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

    pub(crate) fn is_in(&self, result: &DeviceRequestAllocationResult) -> bool {
        (&self.name, &self.pool, &self.driver) == (&result.device, &result.pool, &result.driver)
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

    /// Whether several requests may each have a share of its capacities.
    pub(crate) fn is_shareable(&self) -> bool {
        self.spec().allow_multiple_allocations
    }

    /// Whether it draws on counters that other devices draw on too.
    pub(crate) fn is_partition(&self) -> bool {
        !self.spec().consumes_counters.is_empty()
    }

    /// Whether a pod may bind only after a controller has attached it, which basalt does not wait for.
    pub(crate) fn needs_binding(&self) -> bool {
        !self.spec().binding_conditions.is_empty()
    }

    pub(crate) fn is_in(&self, slice: &Arc<ResourceSlice>) -> bool {
        Arc::ptr_eq(&self.slice, slice)
    }

    /// Equal for the same entry of the same version of a slice.
    pub(crate) fn origin(&self) -> (*const ResourceSlice, usize) {
        (Arc::as_ptr(&self.slice), self.index)
    }
}

/// Hands out the devices' slots and serial numbers.
#[derive(Clone, Default)]
pub(crate) struct Numbering {
    vacant: Vec<usize>,
    span: usize,
    serial: u32,
}

impl Numbering {
    pub(crate) fn device(&mut self, slice: &Arc<ResourceSlice>, index: usize) -> Rc<Device> {
        let slot = self.vacant.pop().unwrap_or(self.span);
        self.span = self.span.max(slot + 1);
        self.serial = self.serial.wrapping_add(1);
        let spec = &slice.spec;
        let id = DeviceId {
            driver: spec.driver.clone(),
            pool: spec.pool.name.clone(),
            name: spec.devices[index].name.clone(),
        };
        Rc::new(Device { id, slot, serial: self.serial, slice: slice.clone(), index })
    }

    pub(crate) fn retire(&mut self, device: &Device) {
        self.vacant.push(device.slot);
    }
}
