//! Which resources are shared, and bounds on some of them.

use basalt_model::{Resource, Resources};
use ethnum::I256;

/// Pod slots are not shared. Nor are the keys of a ResourceQuota, which Volcano's controller copies to `minResources`.
pub fn is_counted(resource: &Resource) -> bool {
    match resource {
        Resource::Pods => false,
        Resource::Other(name) => !["count/", "requests.", "limits."].iter().any(|prefix| name.starts_with(prefix)),
        _ => true,
    }
}

/// Whether it is a GPU or the like, which pods come for, and not what any node has.
pub fn is_device(resource: &Resource) -> bool {
    is_counted(resource) && *resource != Resource::Cpu && !resource.is_bytes()
}

/// The positive amounts of the resources that are shared.
pub fn counted(amounts: &Resources) -> impl Iterator<Item = (&Resource, i128)> + Clone {
    amounts.iter().filter(|(resource, amount)| *amount > 0 && is_counted(resource))
}

/// `amount × weight ÷ weights`, and the remainder. A weight may be an amount, so the product may need 256 bits.
pub fn part(amount: i128, weight: i128, weights: i128) -> (i128, i128) {
    match amount.checked_mul(weight) {
        Some(product) => (product / weights, product % weights),
        None => {
            let (whole, remainder) = (I256::from(amount) * weight).div_rem(weights.into());
            (whole.as_i128(), remainder.as_i128())
        }
    }
}

/// Amounts of some resources. Unlike in [`Resources`], zero is not the same as absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bounds(Vec<(Resource, i128)>);

impl Bounds {
    pub fn get(&self, resource: &Resource) -> Option<i128> {
        self.position(resource).ok().map(|index| self.0[index].1)
    }

    pub fn set(&mut self, resource: &Resource, amount: i128) {
        match self.position(resource) {
            Ok(index) => self.0[index].1 = amount,
            Err(index) => self.0.insert(index, (resource.clone(), amount)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Resource, i128)> + Clone {
        self.0.iter().map(|(resource, amount)| (resource, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The amount, or the bound if that is lower.
    pub fn cap(&self, resource: &Resource, amount: i128) -> i128 {
        self.get(resource).map_or(amount, |bound| bound.min(amount))
    }

    pub fn to_resources(&self) -> Resources {
        self.0.iter().cloned().collect()
    }

    fn position(&self, resource: &Resource) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.cmp(resource))
    }
}

impl<'a> FromIterator<(&'a Resource, i128)> for Bounds {
    fn from_iter<I: IntoIterator<Item = (&'a Resource, i128)>>(amounts: I) -> Self {
        let mut bounds = Self::default();
        for (resource, amount) in amounts {
            bounds.set(resource, amount);
        }
        bounds
    }
}
