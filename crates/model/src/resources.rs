//! Exact amounts of named resources.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::sync::Arc;

use basalt_api::{Quantity, ResourceList, Text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Cpu,
    Memory,
    Pods,
    /// `nvidia.com/gpu`.
    Gpu,
    Other(Text),
}

static COMMON: [Resource; 4] = [Resource::Cpu, Resource::Memory, Resource::Pods, Resource::Gpu];

impl Resource {
    pub fn named(name: &str) -> Self {
        COMMON.iter().find(|common| common.name() == name).cloned().unwrap_or_else(|| Self::Other(name.into()))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Pods => "pods",
            Self::Gpu => "nvidia.com/gpu",
            Self::Other(name) => name,
        }
    }

    /// Whether it counts whole GPUs, TPUs or the like, by the names that their device plugins use.
    pub fn is_accelerator(&self) -> bool {
        let Self::Other(name) = self else { return *self == Self::Gpu };
        let (domain, kind) = name.split_once('/').unwrap_or_default();
        matches!(kind, "gpu" | "tpu" | "npu" | "gaudi" | "neuron" | "vgpu-number" | "gpu-number")
            || kind.starts_with("Ascend") && !kind.contains('-')
            || domain == "nvidia.com" && kind.starts_with("mig-")
            || domain == "deviceclass" && kind.contains("gpu")
    }

    /// CPUs and devices are handed out in fractions.
    fn is_divisible(&self) -> bool {
        *self == Self::Cpu || self.name().starts_with("deviceclass/")
    }

    pub fn is_bytes(&self) -> bool {
        matches!(self.name(), "memory" | "ephemeral-storage")
            || ["hugepages-", "memory.deviceclass/"].iter().any(|prefix| self.name().starts_with(prefix))
    }

    /// Thousandths for CPUs and devices, and whole units otherwise, rounded up.
    pub fn amount(&self, quantity: Quantity) -> i128 {
        if self.is_divisible() { quantity.milli() } else { quantity.whole() }
    }

    /// The inverse of [`Self::amount`], for status. Messages use [`Self::display`].
    pub fn quantity(&self, amount: i128) -> Quantity {
        if self.is_divisible() { Quantity::from_milli(amount) } else { Quantity::from_whole(amount) }
    }

    /// The amount as a quantity in a unit that suits the resource: 4,096 bytes are `4Ki`, and as many GPUs `4096`.
    pub fn display(&self, amount: i128) -> String {
        match self {
            _ if self.is_bytes() => self.quantity(amount).to_string(),
            _ if self.is_divisible() && amount % 1000 == 0 => (amount / 1000).to_string(),
            _ if self.is_divisible() => format!("{amount}m"),
            _ => amount.to_string(),
        }
    }

    /// One of 64 bits, by the name's length and last letter.
    #[inline]
    fn mark(&self) -> u64 {
        let name = self.name();
        1 << ((name.len() + 7 * usize::from(name.bytes().last().unwrap_or(0))) % 64)
    }

    #[inline]
    fn slot(&self) -> Option<usize> {
        match self {
            Self::Cpu => Some(0),
            Self::Memory => Some(1),
            Self::Pods => Some(2),
            Self::Gpu => Some(3),
            Self::Other(_) => None,
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An amount of each resource. Absent and zero are the same.
///
/// A quantity is at most 2^63 units, so sums of 128-bit amounts cannot overflow. Products can.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    common: [i128; 4],
    /// Sorted, with no zeros, and never empty. Copies share it, as a cluster's total may have thousands of names.
    others: Option<Arc<Vec<(Resource, i128)>>>,
    /// The [`Resource::mark`] of each of those. It answers for most that are absent, and fills what would be padding.
    marks: u64,
}

impl Resources {
    pub const ZERO: Self = Self { common: [0; 4], others: None, marks: 0 };

    /// Negative quantities read as zero.
    pub fn from_list(list: &ResourceList) -> Self {
        let amounts = list.iter().map(|(name, quantity)| {
            let resource = Resource::named(name);
            let amount = resource.amount(*quantity).max(0);
            (resource, amount)
        });
        amounts.collect()
    }

    pub fn to_list(&self) -> ResourceList {
        self.iter().map(|(resource, amount)| (resource.name().into(), resource.quantity(amount))).collect()
    }

    #[inline]
    pub fn get(&self, resource: &Resource) -> i128 {
        match resource.slot() {
            Some(slot) => self.common[slot],
            None if self.marks & resource.mark() == 0 => 0,
            None => self.position(resource).map_or(0, |index| self.others()[index].1),
        }
    }

    /// The amount as a float, for scores and shares.
    #[inline]
    pub fn approximate(&self, resource: &Resource) -> f64 {
        to_float(self.get(resource))
    }

    pub fn set(&mut self, resource: &Resource, amount: i128) {
        if let Some(slot) = resource.slot() {
            self.common[slot] = amount;
            return;
        }
        let position = self.position(resource);
        if amount == position.map_or(0, |index| self.others()[index].1) {
            return;
        }
        let others = Arc::make_mut(self.others.get_or_insert_default());
        match position {
            Ok(index) if amount == 0 => drop(others.remove(index)),
            Ok(index) => others[index].1 = amount,
            Err(index) => others.insert(index, (resource.clone(), amount)),
        }
        self.marks = if amount == 0 { marks_of(others) } else { self.marks | resource.mark() };
        if others.is_empty() {
            self.others = None;
        }
    }

    /// The amounts that are not zero.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&Resource, i128)> + Clone {
        let common = COMMON.iter().zip(self.common).filter(|(_, amount)| *amount != 0);
        common.chain(self.others().iter().map(|(resource, amount)| (resource, *amount)))
    }

    /// The resources that it has besides CPU, memory, pod slots and NVIDIA's GPUs.
    pub fn extended(&self) -> impl Iterator<Item = &Resource> {
        self.others().iter().map(|(resource, _)| resource)
    }

    /// How many accelerators of all kinds it has.
    pub fn accelerators(&self) -> f64 {
        let others = self.extended().filter(|resource| resource.is_accelerator());
        self.approximate(&Resource::Gpu)
            + others
                .map(|resource| self.approximate(resource) / if resource.is_divisible() { 1000.0 } else { 1.0 })
                .sum::<f64>()
    }

    pub fn is_zero(&self) -> bool {
        self.common == [0; 4] && self.others.is_none()
    }

    /// Whether nothing is asked for but pod slots.
    pub fn is_request_free(&self) -> bool {
        self.iter().all(|(resource, _)| *resource == Resource::Pods)
    }

    /// Whether `room` has enough of everything that this asks for. What is not asked for may be overdrawn.
    #[inline]
    pub fn fits_in(&self, room: &Self) -> bool {
        self.common.iter().zip(&room.common).all(|(need, have)| *need <= 0 || need <= have)
            && self.others().iter().all(|(resource, need)| *need <= 0 || *need <= room.get(resource))
    }

    /// The resources that this asks for and `room` has too little of.
    pub fn shortages<'a>(&'a self, room: &'a Self) -> impl Iterator<Item = &'a Resource> {
        self.iter().filter(|(resource, need)| *need > 0 && *need > room.get(resource)).map(|(resource, _)| resource)
    }

    /// How many times this fits in `room`, at most `u32::MAX`.
    pub fn times_in(&self, room: &Self) -> u32 {
        let times = |(resource, need): (&Resource, i128)| quotient(room.get(resource).max(0), need);
        let least = self.iter().filter(|(_, need)| *need > 0).map(times).min();
        least.map_or(u32::MAX, |times| u32::try_from(times).unwrap_or(u32::MAX))
    }

    /// The largest ratio of an amount to the same resource in `whole`, pod slots aside. `x / 0` counts as 1.
    pub fn dominant_share(&self, whole: &Self) -> f64 {
        let mut largest = 0.0;
        for resource in [Resource::Cpu, Resource::Memory, Resource::Gpu].iter().chain(self.extended()) {
            let (held, all) = (self.approximate(resource), whole.approximate(resource));
            if held > 0.0 {
                largest = f64::max(largest, if all > 0.0 { held / all } else { 1.0 });
            }
        }
        largest
    }

    /// Applies `combine` to each resource that either has.
    #[inline]
    pub fn zip_with(&self, other: &Self, combine: impl Fn(i128, i128) -> i128) -> Self {
        let common = std::array::from_fn(|slot| combine(self.common[slot], other.common[slot]));
        let others = if self.others.is_none() && other.others.is_none() { None } else { self.merge(other, &combine) };
        Self { common, marks: others.as_deref().map_or(0, |others| marks_of(others)), others }
    }

    fn merge(&self, other: &Self, combine: &dyn Fn(i128, i128) -> i128) -> Option<Arc<Vec<(Resource, i128)>>> {
        let (mut mine, mut theirs, mut merged) = (self.others(), other.others(), Vec::new());
        while let Some(next) = mine.first().into_iter().chain(theirs.first()).map(|(resource, _)| resource).min() {
            let [a, b] = [&mut mine, &mut theirs].map(|amounts| match amounts.split_first() {
                Some(((resource, amount), rest)) if resource == next => {
                    *amounts = rest;
                    *amount
                }
                _ => 0,
            });
            merged.extend(Some(combine(a, b)).filter(|amount| *amount != 0).map(|amount| (next.clone(), amount)));
        }
        (!merged.is_empty()).then(|| Arc::new(merged))
    }

    pub fn map(&self, change: impl Fn(i128) -> i128) -> Self {
        self.zip_with(&Self::ZERO, |amount, _| change(amount))
    }

    pub fn min(&self, other: &Self) -> Self {
        self.zip_with(other, i128::min)
    }

    pub fn max(&self, other: &Self) -> Self {
        self.zip_with(other, i128::max)
    }

    /// What this has more than `other`, and zero where it has less.
    pub fn beyond(&self, other: &Self) -> Self {
        self.zip_with(other, |mine, theirs| (mine - theirs).max(0))
    }

    /// Adds `other`, or with a `sign` of -1 takes it away.
    #[inline]
    pub fn shift(&mut self, other: &Self, sign: i8) {
        let pairs = self.common.iter_mut().zip(&other.common);
        if sign < 0 {
            pairs.for_each(|(mine, theirs)| *mine -= theirs);
        } else {
            pairs.for_each(|(mine, theirs)| *mine += theirs);
        }
        if let Some(others) = &other.others {
            self.shift_others(others, sign);
        }
    }

    #[inline(never)]
    fn shift_others(&mut self, others: &[(Resource, i128)], sign: i8) {
        for (resource, amount) in others {
            self.set(resource, self.get(resource) + if sign < 0 { -amount } else { *amount });
        }
    }

    #[inline]
    fn others(&self) -> &[(Resource, i128)] {
        self.others.as_deref().map_or(&[], Vec::as_slice)
    }

    fn position(&self, resource: &Resource) -> Result<usize, usize> {
        self.others().binary_search_by(|(other, _)| other.cmp(resource))
    }
}

fn marks_of(amounts: &[(Resource, i128)]) -> u64 {
    amounts.iter().fold(0, |marks, (resource, _)| marks | resource.mark())
}

/// Dividing 128 bits takes a library call, and 64 bits one instruction.
#[inline]
pub fn quotient(amount: i128, divisor: i128) -> i128 {
    match (u64::try_from(amount), u64::try_from(divisor)) {
        (Ok(amount), Ok(divisor)) => i128::from(amount / divisor),
        _ => amount / divisor,
    }
}

/// Converting 128 bits takes a library call, and 64 bits one instruction.
#[inline]
pub fn to_float(amount: i128) -> f64 {
    i64::try_from(amount).map_or_else(|_| huge_to_float(amount), |amount| amount as f64)
}

#[cold]
#[inline(never)]
fn huge_to_float(amount: i128) -> f64 {
    amount as f64
}

impl FromIterator<(Resource, i128)> for Resources {
    fn from_iter<I: IntoIterator<Item = (Resource, i128)>>(amounts: I) -> Self {
        let mut sum = Self::ZERO;
        for (resource, amount) in amounts {
            sum.set(&resource, sum.get(&resource) + amount);
        }
        sum
    }
}

impl<'a> std::iter::Sum<&'a Resources> for Resources {
    fn sum<I: Iterator<Item = &'a Resources>>(parts: I) -> Self {
        parts.fold(Self::ZERO, |sum, part| sum + part)
    }
}

impl AddAssign<&Resources> for Resources {
    fn add_assign(&mut self, other: &Resources) {
        self.shift(other, 1);
    }
}

impl SubAssign<&Resources> for Resources {
    fn sub_assign(&mut self, other: &Resources) {
        self.shift(other, -1);
    }
}

impl Add<&Resources> for Resources {
    type Output = Resources;

    fn add(mut self, other: &Resources) -> Resources {
        self += other;
        self
    }
}

impl Sub<&Resources> for Resources {
    type Output = Resources;

    fn sub(mut self, other: &Resources) -> Resources {
        self -= other;
        self
    }
}

/// As in `cpu 4, memory 8Gi`.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return f.write_str("none");
        }
        self.iter().enumerate().try_for_each(|(index, (resource, amount))| {
            write!(f, "{}{resource} {}", if index == 0 { "" } else { ", " }, resource.display(amount))
        })
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(amounts: &[(&str, i128)]) -> Resources {
        amounts.iter().map(|(name, amount)| (Resource::named(name), *amount)).collect()
    }

    #[test]
    fn an_overdrawn_resource_blocks_only_those_who_ask_for_it() {
        let room = of(&[("cpu", 1000), ("nvidia.com/gpu", -1), ("example.com/fpga", -2)]);
        assert!(of(&[("cpu", 1000)]).fits_in(&room));
        assert!(!of(&[("example.com/fpga", 1)]).fits_in(&room));
    }

    #[test]
    fn adding_and_taking_away_leaves_no_trace() {
        let rare = of(&[("example.com/fpga", 2)]);
        assert_eq!(of(&[("cpu", 1)]) + &rare - &rare, of(&[("cpu", 1)]));
    }

    #[test]
    fn only_bytes_get_a_binary_suffix() {
        let amounts = of(&[("cpu", 4_096_000), ("memory", 4096), ("nvidia.com/gpu", 4096), ("example.com/fpga", 2000)]);
        assert_eq!(amounts.to_string(), "cpu 4096, memory 4Ki, nvidia.com/gpu 4096, example.com/fpga 2000");
    }

    #[test]
    fn the_scarcest_resource_says_how_many_fit() {
        assert_eq!(of(&[("cpu", 300), ("pods", 1)]).times_in(&of(&[("cpu", 1000), ("pods", 110)])), 3);
        assert_eq!(of(&[("cpu", 300)]).times_in(&of(&[("cpu", -600)])), 0);
    }
}
