//! The zones and regions that a volume's labels confine it to.

use basalt_api::{Labels, PersistentVolume};
use smallvec::SmallVec;

use crate::migration::{BETA_REGION, BETA_ZONE, REGION, ZONE, driver_zone_key};

/// Each label, and the one that a node may carry in its stead.
const LABELS: [(&str, Option<&str>); 4] =
    [(ZONE, None), (REGION, None), (BETA_ZONE, Some(ZONE)), (BETA_REGION, Some(REGION))];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Zones<'a> {
    /// For each of the four labels its sorted values, or none if it does not constrain.
    allowed: [SmallVec<[&'a str; 1]>; 4],
    /// For a migrated volume, the label by which its driver tells a node's zone.
    driver_key: Option<&'static str>,
}

impl<'a> Zones<'a> {
    /// `None` if the volume may be anywhere.
    pub fn of(volume: &'a PersistentVolume) -> Option<Self> {
        if volume.metadata.labels.is_empty() {
            return None;
        }
        let allowed = LABELS.map(|(key, _)| volume.metadata.labels.get(key).map(values).unwrap_or_default());
        let is_confined = allowed.iter().any(|values| !values.is_empty());
        is_confined.then_some(Self { allowed, driver_key: driver_zone_key(volume) })
    }

    pub fn admit(&self, node: &Labels) -> bool {
        self.admit_by_labels(node) && self.admit_by_driver(node)
    }

    /// A node with none of the labels is taken to be in a cluster of one zone.
    fn admit_by_labels(&self, node: &Labels) -> bool {
        let mut constraints = self.allowed.iter().zip(LABELS).filter(|(allowed, _)| !allowed.is_empty());
        constraints.all(|(allowed, (key, stable))| {
            node.get(key).or_else(|| node.get(stable?)).is_some_and(|value| allowed.contains(&value))
        }) || !LABELS.iter().any(|(key, _)| node.contains_key(key))
    }

    fn admit_by_driver(&self, node: &Labels) -> bool {
        let [stable, _, beta, _] = &self.allowed;
        let zones = if stable.is_empty() { beta } else { stable };
        zones.is_empty() || self.driver_key.and_then(|key| node.get(key)).is_none_or(|zone| zones.contains(&zone))
    }
}

/// An empty piece voids the whole label.
fn values(label: &str) -> SmallVec<[&str; 1]> {
    let mut values: SmallVec<[&str; 1]> = label.split("__").map(str::trim).collect();
    if values.contains(&"") {
        values.clear();
    }
    values.sort_unstable();
    values.dedup();
    values
}
