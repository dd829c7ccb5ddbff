//! How much of a device's capacities a request consumes, after the device's policy has rounded it.

use basalt_api::{self as api, CapacityRequestPolicyRange, DeviceCapacity, Quantity, ResourceList};
use smallvec::SmallVec;

/// One amount for each of the device's capacities, in their order.
pub(crate) type Consumption = SmallVec<[Quantity; 2]>;

/// `None` if the device could not serve the request even if it were unused. A device that only one request can have
/// is not consumed, and the amounts merely select it.
pub(crate) fn consumption(requested: &ResourceList, device: &api::Device) -> Option<Consumption> {
    if requested.is_empty() && !device.allow_multiple_allocations {
        return Some(Consumption::new());
    }
    if requested.keys().any(|name| !device.capacity.contains_key(name)) {
        return None;
    }
    let amounts = device.capacity.iter().map(|(name, capacity)| {
        consumed(requested.get(name).copied(), capacity).filter(|amount| *amount <= capacity.value)
    });
    amounts.collect()
}

/// The amounts under their names, as an allocation records them.
pub(crate) fn named(consumption: &Consumption, device: &api::Device) -> ResourceList {
    device.capacity.keys().cloned().zip(consumption.iter().copied()).collect()
}

fn consumed(requested: Option<Quantity>, capacity: &DeviceCapacity) -> Option<Quantity> {
    let Some(policy) = &capacity.request_policy else { return Some(requested.unwrap_or(capacity.value)) };
    let Some(requested) = requested else { return Some(policy.default.unwrap_or(capacity.value)) };
    match &policy.valid_range {
        Some(range) => rounded_up(requested, range),
        None if policy.valid_values.is_empty() => Some(requested),
        None => policy.valid_values.iter().copied().filter(|value| *value >= requested).min(),
    }
}

fn rounded_up(requested: Quantity, range: &CapacityRequestPolicyRange) -> Option<Quantity> {
    let above = (requested.nanos() - range.min.nanos()).max(0);
    let above = match range.step.map(Quantity::nanos).filter(|step| *step > 0) {
        Some(step) => (above + step - 1) / step * step,
        None => above,
    };
    let amount = Quantity::from_nanos(range.min.nanos() + above);
    range.max.is_none_or(|max| amount <= max).then_some(amount)
}
