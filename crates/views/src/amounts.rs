//! Amounts by resource.

use std::fmt;

use basalt_model::{Resource, Resources};
use serde::{Serialize, Serializer};

/// Unlike in [`Resources`], zero is not the same as absent. In JSON it is a map of Kubernetes quantities.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amounts(Vec<(Resource, i128)>);

impl Amounts {
    pub fn get(&self, resource: &Resource) -> Option<i128> {
        self.iter().find(|(known, _)| *known == resource).map(|(_, amount)| amount)
    }

    /// In cores for CPU, and in whole units otherwise. An absent amount is zero.
    pub fn units(&self, resource: &Resource) -> f64 {
        let amount = self.get(resource).unwrap_or(0) as f64;
        if *resource == Resource::Cpu { amount / 1000.0 } else { amount }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Resource, i128)> {
        self.0.iter().map(|(resource, amount)| (resource, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> FromIterator<(&'a Resource, i128)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (&'a Resource, i128)>>(amounts: I) -> Self {
        Self(amounts.into_iter().map(|(resource, amount)| (resource.clone(), amount)).collect())
    }
}

/// Leaves out pod slots.
impl From<&Resources> for Amounts {
    fn from(amounts: &Resources) -> Self {
        amounts.iter().filter(|(resource, _)| **resource != Resource::Pods).collect()
    }
}

/// As in `cpu 4, memory 8Gi`.
impl fmt::Display for Amounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts = self.iter().map(|(resource, amount)| format!("{resource} {}", resource.display(amount)));
        f.write_str(&amounts.collect::<Vec<_>>().join(", "))
    }
}

impl Serialize for Amounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(resource, amount)| (resource.name(), resource.display(amount))))
    }
}
