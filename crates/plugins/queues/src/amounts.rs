//! Which resources queues count, and limits on some of them.

use std::fmt;

use basalt_api::ResourceList;
use basalt_model::{Resource, Resources};

/// Pod slots are not shared. Nor are the keys of a ResourceQuota, which Volcano's controller copies to `minResources`.
fn is_counted(resource: &Resource) -> bool {
    match resource {
        Resource::Pods => false,
        Resource::Other(name) => !["count/", "requests.", "limits."].iter().any(|prefix| name.starts_with(prefix)),
        _ => true,
    }
}

/// The positive amounts that queues count.
pub(crate) fn counted(amounts: &Resources) -> impl Iterator<Item = (&Resource, i128)> + Clone {
    amounts.iter().filter(|(resource, amount)| *amount > 0 && is_counted(resource))
}

/// Amounts of some resources. Unlike in [`Resources`], zero is not the same as absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bounds(Vec<(Resource, i128)>);

impl Bounds {
    /// As in Volcano, zero CPU or memory means that none is set.
    pub(crate) fn from_list(list: &ResourceList) -> Self {
        let mut bounds = Self::default();
        for (name, quantity) in list {
            let resource = Resource::named(name);
            let amount = resource.amount(*quantity).max(0);
            if is_counted(&resource) && (amount > 0 || !matches!(resource, Resource::Cpu | Resource::Memory)) {
                bounds.set(&resource, amount);
            }
        }
        bounds
    }

    pub(crate) fn get(&self, resource: &Resource) -> Option<i128> {
        self.position(resource).ok().map(|index| self.0[index].1)
    }

    pub(crate) fn set(&mut self, resource: &Resource, amount: i128) {
        match self.position(resource) {
            Ok(index) => self.0[index].1 = amount,
            Err(index) => self.0.insert(index, (resource.clone(), amount)),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Resource, i128)> {
        self.0.iter().map(|(resource, amount)| (resource, *amount))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The amount, or the bound if that is lower.
    pub(crate) fn cap(&self, resource: &Resource, amount: i128) -> i128 {
        self.get(resource).map_or(amount, |bound| bound.min(amount))
    }

    /// The resources whose bound is higher than it was, or gone.
    pub(crate) fn loosened_since<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = &'a Resource> {
        let loosened = |(resource, old): &(&Resource, i128)| self.get(resource).is_none_or(|new| new > *old);
        before.iter().filter(loosened).map(|(resource, _)| resource)
    }

    pub(crate) fn to_resources(&self) -> Resources {
        self.0.iter().cloned().collect()
    }

    fn position(&self, resource: &Resource) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.cmp(resource))
    }
}

/// As in `cpu 4, nvidia.com/gpu 0`, or `-`.
impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("-");
        }
        self.iter().enumerate().try_for_each(|(index, (resource, amount))| {
            write!(f, "{}{resource} {}", if index == 0 { "" } else { ", " }, resource.quantity(amount))
        })
    }
}

impl From<&Resources> for Bounds {
    fn from(amounts: &Resources) -> Self {
        Self(counted(amounts).map(|(resource, amount)| (resource.clone(), amount)).collect())
    }
}
