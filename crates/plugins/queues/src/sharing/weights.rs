//! Shares by weight: demand goes up the tree, and the total comes down.

use std::collections::{BTreeMap, BTreeSet};

use basalt_model::{Resource, Resources};
use basalt_shares::{ANY_CLASS, At, Ledger, STAYING, Share, TOP, WANTED, counted, is_counted};

use super::tree::Tree;
use crate::level::{Bid, Level};

#[derive(Clone, Default)]
struct Bidder {
    /// Where its bids are counted.
    parent: Option<At>,
    bids: BTreeMap<Resource, Bid>,
    /// Its demand counts as no less.
    least: Resources,
    /// The sums of its children's bids.
    floors: Resources,
    wants: Resources,
    levels: BTreeMap<Resource, Level>,
}

/// As of the last refresh, which never sees a plan under way.
#[derive(Clone, Default)]
pub(super) struct Weights {
    /// By account.
    bidders: Vec<Bidder>,
    parents: BTreeSet<At>,
}

impl Weights {
    /// `changed` has the deepest accounts first.
    pub(super) fn refresh(&mut self, tree: &Tree, ledger: &Ledger, changed: &[At]) {
        self.bidders.resize(ledger.accounts.len(), Bidder::default());
        for at in changed {
            if self.bidders[*at].parent != ledger.accounts[*at].parent {
                self.place_bids(*at, BTreeMap::new());
                self.bidders[*at].parent = ledger.accounts[*at].parent;
            }
        }
        for at in changed.iter().filter(|at| ledger.accounts[**at].parent.is_some()) {
            let bids = self.bids_of(tree, ledger, *at);
            self.place_bids(*at, bids);
        }
        for at in changed {
            if ledger.accounts[*at].children.is_empty() {
                self.parents.remove(at);
            } else {
                self.parents.insert(*at);
            }
        }
        // A leaf's share is worked out when it is read, so this costs the parents only.
        let mut parents: Vec<At> = self.parents.iter().copied().filter(|_| !changed.is_empty()).collect();
        parents.sort_by_cached_key(|at| ledger.path(*at).count());
        for at in parents {
            self.fill(tree, ledger, at);
        }
    }

    /// The resources of which the queue has a share.
    pub(super) fn resources(&self, at: At) -> impl Iterator<Item = &Resource> {
        self.bidders.get(at).into_iter().flat_map(|bidder| bidder.bids.keys())
    }

    /// What it deserves, or else its part by weight of what those that deserve an amount leave.
    pub(super) fn share(&self, tree: &Tree, ledger: &Ledger, at: At, resource: &Resource) -> Option<Share> {
        let bidder = self.bidders.get(at).filter(|_| is_counted(resource))?;
        let by_weight = || {
            let level = self.bidders[bidder.parent?].levels.get(resource)?;
            Some(level.share(*bidder.bids.get(resource)?))
        };
        Some(stated(tree, ledger, at, resource).or_else(by_weight).unwrap_or(Share::exactly(0)))
    }

    /// What it would get if it wanted more. It orders queues, as that needs no guess at which pods could start.
    pub(super) fn entitlement(&self, tree: &Tree, at: At, resource: &Resource) -> Option<Share> {
        let bidder = self
            .bidders
            .get(at)
            .filter(|_| is_counted(resource) && tree.branches[at].spec.deserved.get(resource).is_none())?;
        let level = self.bidders[bidder.parent?].levels.get(resource)?;
        Some(level.share(Bid { want: i128::MAX, ..*bidder.bids.get(resource)? }))
    }

    /// The shares if the queue's demand covered its admitted jobs, and one more that needs `need`.
    pub(super) fn if_admitted(&self, tree: &Tree, ledger: &Ledger, leaf: At, need: &Resources) -> Self {
        let mut weights = self.clone();
        weights.bidders.resize(ledger.accounts.len(), Bidder::default());
        weights.bidders[leaf].least = ledger.accounts[leaf].own.sum(STAYING, ANY_CLASS) + ledger.promised(leaf) + need;
        weights.refresh(tree, ledger, &ledger.path(leaf).collect::<Vec<_>>());
        weights
    }

    fn bids_of(&self, tree: &Tree, ledger: &Ledger, at: At) -> BTreeMap<Resource, Bid> {
        let (account, bidder, spec) = (&ledger.accounts[at], &self.bidders[at], &tree.branches[at].spec);
        let terms = &account.terms;
        let demand =
            account.own.sum(if terms.obstacle.is_none() { WANTED } else { STAYING }, ANY_CLASS) + &bidder.wants;
        let demand = demand.max(&bidder.least);
        let resources: BTreeSet<&Resource> = counted(&demand).chain(terms.kept.iter()).map(|(it, _)| it).collect();
        let bid = |resource: &Resource| {
            let demand = terms.limit.cap(resource, demand.get(resource));
            let (kept, deserved) = (terms.kept.get(resource).unwrap_or(0), spec.deserved.get(resource));
            let floor = deserved.unwrap_or(bidder.floors.get(resource)).min(demand).max(kept);
            Bid { weight: spec.weight, floor, want: if deserved.is_some() { floor } else { demand.max(floor) } }
        };
        resources.into_iter().map(|resource| (resource.clone(), bid(resource))).collect()
    }

    fn place_bids(&mut self, at: At, new: BTreeMap<Resource, Bid>) {
        let old = std::mem::take(&mut self.bidders[at].bids);
        if let Some(parent) = self.bidders[at].parent.filter(|_| old != new) {
            let parent = &mut self.bidders[parent];
            for (bids, sign) in [(&old, -1), (&new, 1)] {
                for (resource, bid) in bids {
                    parent.floors.set(resource, parent.floors.get(resource) + sign * bid.floor);
                    parent.wants.set(resource, parent.wants.get(resource) + sign * bid.want);
                    let level = parent.levels.entry(resource.clone()).or_default();
                    if sign > 0 {
                        level.add(at, *bid);
                    } else {
                        level.remove(at, *bid);
                    }
                }
            }
            parent.levels.retain(|_, level| !level.is_empty());
        }
        self.bidders[at].bids = new;
    }

    fn fill(&mut self, tree: &Tree, ledger: &Ledger, at: At) {
        let mut levels = std::mem::take(&mut self.bidders[at].levels);
        for (resource, level) in &mut levels {
            level.fill(self.share(tree, ledger, at, resource).map_or(0, |share| share.floor));
        }
        self.bidders[at].levels = levels;
    }
}

/// The cluster's size for the top, and what it deserves for a queue.
fn stated(tree: &Tree, ledger: &Ledger, at: At, resource: &Resource) -> Option<Share> {
    let account = &ledger.accounts[at];
    let amount = match at {
        TOP => account.terms.limit.cap(resource, account.size.get(resource)),
        _ => tree.branches[at].spec.deserved.get(resource).and(account.terms.promise.get(resource))?,
    };
    Some(Share::exactly(amount))
}
