//! How good an account's title to the room that it holds is.

use basalt_model::{Resource, Resources};

use crate::{At, Ledger, part};

/// Best first. Room moves only to an account that will stand better than its holder does now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Within its guarantee or min, even after that is scaled to what there is.
    Firm,
    /// Within what it is promised.
    Promised,
    /// Within its share of what is not promised.
    WithinShare,
    /// Within it but for a unit that cannot be split, such as the fourth GPU of a share of three and a half.
    AtShare,
    Borrowing,
}

impl Standing {
    pub fn is_promised(self) -> bool {
        self <= Self::Promised
    }
}

/// A share, rounded down and up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub floor: i128,
    pub ceiling: i128,
}

impl Share {
    pub fn exactly(amount: i128) -> Self {
        Self { floor: amount, ceiling: amount }
    }
}

/// An account's share of a resource, if it has one.
pub type Shares<'a> = &'a dyn Fn(At, &Resource) -> Option<Share>;

/// Whether every resource of `charge` that `bound` names is within it. `None` if it names none.
fn is_within(
    charge: &Resources,
    held: impl Fn(&Resource) -> i128,
    bound: impl Fn(&Resource) -> Option<i128>,
) -> Option<bool> {
    charge
        .iter()
        .filter_map(|(resource, _)| Some(held(resource) <= bound(resource)?))
        .reduce(|all, within| all && within)
}

impl Ledger {
    /// The account's firm promise, scaled down with its siblings' if they do not all fit in what their parent has.
    pub fn firm(&self, at: At, resource: &Resource) -> Option<i128> {
        let account = &self.accounts[at];
        let stated = account.terms.firm.get(resource)?;
        let Some(parent) = account.parent else { return Some(stated.min(account.size.get(resource))) };
        let (pool, all) = (self.firm_pool(parent, resource).max(0), self.accounts[parent].firm_below.get(resource));
        Some(if all > pool { part(pool, stated, all).0 } else { stated })
    }

    fn firm_pool(&self, at: At, resource: &Resource) -> i128 {
        let account = &self.accounts[at];
        self.firm(at, resource).unwrap_or_else(|| {
            let above = account.parent.map_or(account.size.get(resource), |parent| self.firm_pool(parent, resource));
            account.terms.limit.cap(resource, above)
        })
    }

    /// By its promise alone, if it holds `held` of the resources of `charge`. `None` if it is promised none of them.
    pub(crate) fn standing_by_promise(
        &self,
        at: At,
        charge: &Resources,
        held: impl Fn(&Resource) -> i128,
    ) -> Option<Standing> {
        Some(match is_within(charge, &held, |resource| self.accounts[at].terms.promise.get(resource))? {
            true if is_within(charge, &held, |resource| self.firm(at, resource)) == Some(true) => Standing::Firm,
            true => Standing::Promised,
            false => Standing::Borrowing,
        })
    }

    /// The same, by its share alone.
    pub fn standing_by_share(
        at: At,
        charge: &Resources,
        held: impl Fn(&Resource) -> i128,
        shares: Shares<'_>,
    ) -> Option<Standing> {
        let standing = |(resource, _)| {
            Some(match (held(resource), shares(at, resource)?) {
                (held, share) if held <= share.floor => Standing::WithinShare,
                (held, share) if held <= share.ceiling => Standing::AtShare,
                _ => Standing::Borrowing,
            })
        };
        charge.iter().filter_map(standing).max()
    }

    /// The better of the two.
    pub fn standing(
        &self,
        at: At,
        charge: &Resources,
        held: impl Fn(&Resource) -> i128,
        shares: Shares<'_>,
    ) -> Option<Standing> {
        match self.standing_by_promise(at, charge, &held) {
            Some(standing) if standing.is_promised() => Some(standing),
            by_promise => Self::standing_by_share(at, charge, &held, shares).or(by_promise),
        }
    }
}
