//! The zones and regions that a volume's labels confine it to.

use basalt_api::{Labels, PersistentVolume};

use crate::migration::{BETA_REGION, BETA_ZONE, REGION, ZONE, driver_zone_key};

/// Each label, and the one that a node may carry in its stead.
const LABELS: [(&str, Option<&str>); 4] =
    [(ZONE, None), (REGION, None), (BETA_ZONE, Some(ZONE)), (BETA_REGION, Some(REGION))];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Zones<'a> {
    /// The value of each of the four labels, if it constrains.
    allowed: [Option<&'a str>; 4],
    /// For a migrated volume, the label by which its driver tells a node's zone.
    driver_key: Option<&'static str>,
}

impl<'a> Zones<'a> {
    /// `None` if the volume may be anywhere.
    pub fn of(volume: &'a PersistentVolume) -> Option<Self> {
        let mut allowed = [None; 4];
        for (key, value) in volume.metadata.labels.iter() {
            if let Some(position) = LABELS.iter().position(|(known, _)| key == known) {
                // An empty piece voids the whole label.
                allowed[position] = Some(value.as_str()).filter(|value| !lists(value, ""));
            }
        }
        allowed.iter().any(Option::is_some).then(|| Self { allowed, driver_key: driver_zone_key(volume) })
    }

    pub fn admit(&self, node: &Labels) -> bool {
        self.admit_by_labels(node) && self.admit_by_driver(node)
    }

    fn admit_by_labels(&self, node: &Labels) -> bool {
        for (allowed, (key, stable)) in self.allowed.iter().zip(LABELS) {
            let Some(allowed) = allowed else { continue };
            match node.get(key).or_else(|| node.get(stable?)) {
                Some(value) if lists(allowed, value) => {}
                Some(_) => return false,
                // A node with none of the labels is taken to be in a cluster of one zone.
                None => return !LABELS.iter().any(|(key, _)| node.contains_key(key)),
            }
        }
        true
    }

    fn admit_by_driver(&self, node: &Labels) -> bool {
        let [stable, _, beta, _] = self.allowed;
        let zone = self.driver_key.and_then(|key| node.get(key));
        stable.or(beta).zip(zone).is_none_or(|(allowed, zone)| lists(allowed, zone))
    }
}

/// Whether the value is one of those that `__` separates in the label. Most labels have one, and need no splitting.
fn lists(label: &str, value: &str) -> bool {
    if label.as_bytes().contains(&b'_') {
        label.split("__").any(|piece| piece.trim() == value)
    } else {
        label.trim() == value
    }
}
