//! The zones and regions that a volume's labels confine it to.

use basalt_api::{Labels, PersistentVolume};
use smallvec::SmallVec;

pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";
const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";

/// Each label, and the one that a node may carry in its stead.
const LABELS: [(&str, Option<&str>); 4] =
    [(ZONE, None), (REGION, None), (BETA_ZONE, Some(ZONE)), (BETA_REGION, Some(REGION))];

/// For each of the four labels its sorted values, or none if it does not constrain.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Zones<'a>([SmallVec<[&'a str; 1]>; 4]);

impl<'a> Zones<'a> {
    /// `None` if the volume may be anywhere.
    pub fn of(volume: &'a PersistentVolume) -> Option<Self> {
        let allowed = LABELS.map(|(key, _)| volume.metadata.labels.get(key).map(values).unwrap_or_default());
        allowed.iter().any(|values| !values.is_empty()).then_some(Self(allowed))
    }

    /// A node with none of the labels is taken to be in a cluster of one zone.
    pub fn admit(&self, node: &Labels) -> bool {
        let mut constraints = self.0.iter().zip(LABELS).filter(|(allowed, _)| !allowed.is_empty());
        constraints.all(|(allowed, (key, stable))| {
            node.get(key).or_else(|| node.get(stable?)).is_some_and(|value| allowed.contains(&value))
        }) || !LABELS.iter().any(|(key, _)| node.contains_key(key))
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
