//! Amounts over time.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;
use std::time::Duration;

use basalt_api::Time;
use basalt_model::{Resource, Resources};

/// Seconds of a whole unit of each resource: of a core, a GPU or a byte.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Seconds(pub(super) BTreeMap<Resource, f64>);

/// The amount in whole units.
pub(super) fn units(held: &Resources, resource: &Resource) -> f64 {
    held.approximate(resource) / if *resource == Resource::Cpu { 1000.0 } else { 1.0 }
}

impl Seconds {
    pub(super) fn get(&self, resource: &Resource) -> f64 {
        self.0.get(resource).copied().unwrap_or(0.0)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Resource, f64)> {
        self.0.iter().map(|(resource, seconds)| (resource, *seconds))
    }

    pub(super) fn accrue(&mut self, held: &Resources, time: Duration) {
        for (resource, _) in held.iter().filter(|(resource, _)| **resource != Resource::Pods) {
            *self.0.entry(resource.clone()).or_default() += units(held, resource) * time.as_secs_f64();
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (resource, seconds) in other.iter() {
            *self.0.entry(resource.clone()).or_default() += seconds;
        }
    }
}

/// Weighted use, of which half is forgotten in each half-life.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RecentUse {
    /// What is held now, in millionths, so that what is added and taken away cancels exactly.
    pub(super) weight: i128,
    pub(super) seconds: f64,
    pub(super) as_of: Time,
}

impl RecentUse {
    pub(super) fn at(&self, time: Time, half_life: Duration) -> f64 {
        let life = half_life.as_secs_f64() / LN_2;
        let forgotten = -(-time.since(self.as_of).as_secs_f64() / life).exp_m1();
        self.seconds + (self.weight as f64 / 1e6 * life - self.seconds) * forgotten
    }

    pub(super) fn advance(&mut self, time: Time, half_life: Duration) {
        (self.seconds, self.as_of) = (self.at(time, half_life), time);
    }
}
