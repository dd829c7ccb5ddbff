//! The counters that overlapping partitions of a device draw on.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{Counter, CounterSet, ResourceSlice, Text};
use rustc_hash::FxHashMap;

use crate::device::{Device, DeviceId};

/// A counter set, with the devices of its pool that consume it.
pub(crate) struct SharedCounters {
    slice: Arc<ResourceSlice>,
    index: usize,
    /// Each with the position of the set in its `consumesCounters`.
    consumers: Vec<(Rc<Device>, usize)>,
    /// Whether taking a device for one node can take it from another.
    pub(crate) spans_nodes: bool,
}

/// For each partition, the set behind each entry of its `consumesCounters`.
pub(crate) type Partitions = FxHashMap<DeviceId, Vec<Rc<SharedCounters>>>;

impl SharedCounters {
    pub(crate) fn spec(&self) -> &CounterSet {
        &self.slice.spec.shared_counters[self.index]
    }

    pub(crate) fn consumers(&self) -> impl Iterator<Item = (&Device, &BTreeMap<Text, Counter>)> {
        self.consumers.iter().map(|(device, entry)| (&**device, &device.spec().consumes_counters[*entry].counters))
    }

    /// The part of the set that the amounts make up, from 0 to 1. It is the mean over the counters, so that the
    /// partitions which can be in use together add up to no more than 1.
    pub(crate) fn part(&self, amounts: &BTreeMap<Text, Counter>) -> f64 {
        let all = &self.spec().counters;
        let part =
            |(name, whole): (&Text, &Counter)| Some(ratio(amounts.get(name)?.value.nanos(), whole.value.nanos()));
        all.iter().filter_map(part).sum::<f64>() / all.len().max(1) as f64
    }
}

/// From 0 to 1.
pub(crate) fn ratio(part: i128, whole: i128) -> f64 {
    if whole > 0 { (part as f64 / whole as f64).clamp(0.0, 1.0) } else { 0.0 }
}

/// `None` if a device names a set or a counter that does not exist, or a set that two other slices define. A set in the
/// device's own slice comes first, as before Kubernetes 1.35 each slice had its own.
pub(crate) fn resolve(slices: &[Arc<ResourceSlice>], devices: &[Rc<Device>]) -> Option<Partitions> {
    let mut sets = Vec::new();
    let mut by_name: FxHashMap<&Text, Vec<usize>> = FxHashMap::default();
    for slice in slices {
        for (index, set) in slice.spec.shared_counters.iter().enumerate() {
            by_name.entry(&set.name).or_default().push(sets.len());
            sets.push(SharedCounters { slice: slice.clone(), index, consumers: Vec::new(), spans_nodes: false });
        }
    }
    let mut positions = Vec::new();
    for device in devices {
        for (entry, consumed) in device.spec().consumes_counters.iter().enumerate() {
            let position = match by_name.get(&consumed.counter_set)?[..] {
                [only] => only,
                ref several => *several.iter().find(|set| device.is_in(&sets[**set].slice))?,
            };
            let set = &mut sets[position];
            if consumed.counters.keys().any(|name| !set.spec().counters.contains_key(name)) {
                return None;
            }
            set.spans_nodes |= set.consumers.first().is_some_and(|(first, _)| first.home() != device.home());
            set.consumers.push((device.clone(), entry));
            positions.push((&device.id, position));
        }
    }
    let sets: Vec<Rc<SharedCounters>> = sets.into_iter().map(Rc::new).collect();
    let mut partitions = Partitions::default();
    for (device, position) in positions {
        partitions.entry(device.clone()).or_default().push(sets[position].clone());
    }
    Some(partitions)
}
