//! Room that is promised to an account and that it does not use, summed up the tree.

use basalt_model::{Resource, Resources};

use crate::{ANY_CLASS, Account, At, Bounds, Class, Ledger, STAYING, Terms, UNEVICTABLE};

/// Keeps some pods off the room that other accounts do not use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Fence {
    /// All pods stay off what is kept.
    Kept,
    /// Pods that cannot be evicted stay off what is promised, as they would not give it back.
    Promised,
}

impl Fence {
    pub(crate) const ALL: [Self; 2] = [Self::Kept, Self::Promised];

    pub(crate) fn classes(self) -> &'static [Class] {
        match self {
            Self::Kept => ANY_CLASS,
            Self::Promised => UNEVICTABLE,
        }
    }

    fn amounts(self, terms: &Terms) -> &Bounds {
        match self {
            Self::Kept => &terms.kept,
            Self::Promised => &terms.promise,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Unused {
    /// The sum of its children's `all`.
    pub(crate) below: Resources,
    /// That, or the unused part of its own amount if that is more.
    pub(crate) all: Resources,
}

impl Account {
    pub(crate) fn unused(&self, fence: Fence) -> &Unused {
        &self.unused[fence as usize]
    }

    pub(crate) fn recount_unused(&mut self, fence: Fence) {
        let mut all = self.unused(fence).below.clone();
        for (resource, amount) in fence.amounts(&self.terms).iter() {
            let own = amount - self.branch.amount(STAYING, fence.classes(), resource);
            all.set(resource, own.max(all.get(resource)));
        }
        self.unused[fence as usize].all = all;
    }
}

impl Ledger {
    /// For the account and all above it.
    pub(crate) fn recount_unused(&mut self, at: At, fence: Fence) {
        let mut next = Some(at);
        while let Some(at) = next {
            let account = &mut self.accounts[at];
            next = account.parent;
            let unused = account.unused(fence);
            if fence.amounts(&account.terms).is_empty() && unused.all == unused.below {
                continue;
            }
            let before = unused.all.clone();
            account.recount_unused(fence);
            let change = account.unused(fence).all.clone() - &before;
            if let Some(parent) = next {
                self.accounts[parent].unused[fence as usize].below += &change;
            }
        }
    }

    /// What the account's children share: its limit, or its size if it has no parent and that is less.
    pub(crate) fn pool(&self, at: At, resource: &Resource) -> Option<i128> {
        let account = &self.accounts[at];
        match account.parent {
            Some(_) => account.terms.limit.get(resource),
            None => Some(account.terms.limit.cap(resource, account.size.get(resource))),
        }
    }

    /// How much more `leaf` may take of the pool of `at`, which is above it. `None` if nobody else's room is at stake.
    pub(crate) fn room_inside(&self, fence: Fence, leaf: At, at: At, resource: &Resource) -> Option<i128> {
        let unused = |at: At| self.accounts[at].unused(fence);
        let all = Some(unused(at).below.get(resource)).filter(|all| *all > 0)?;
        let steps = self.path(leaf).zip(self.path(leaf).skip(1)).take_while(|(child, _)| *child != at);
        let of_others: i128 =
            steps.map(|(child, parent)| unused(parent).below.get(resource) - unused(child).all.get(resource)).sum();
        let held = self.accounts[at].branch.amount(STAYING, fence.classes(), resource);
        let spare = self.pool(at, resource).filter(|_| of_others > 0)? - held - of_others;
        // What is promised to the account itself is its own to use, even if the promises do not all fit.
        Some(spare.max(all - of_others))
    }
}
