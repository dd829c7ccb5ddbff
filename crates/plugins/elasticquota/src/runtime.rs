//! Runtime quota: demand goes up the tree, and the total comes down. Only what a change reaches is recomputed.

use std::collections::BTreeSet;

use basalt_model::{Resource, Resources};

use crate::ledger::{ANY_CLASS, Ledger, NON_PREEMPTIBLE, REQUESTED, USED, WANTED};
use crate::spec::Spec;
use crate::split::{Sibling, split};
use crate::tree::{At, DEFAULT, LIMBO, ROOT, SYSTEM, Tree};

/// A quota's figures as of the last refresh, which never sees a plan under way.
#[derive(Clone, Default)]
pub(crate) struct Share {
    pub(crate) runtime: Resources,
    /// By pods that could run. The runtime follows it.
    pub(crate) live: Demand,
    /// By all pods, for the report.
    pub(crate) stated: Demand,
    /// What is kept for non-preemptible pods.
    pub(crate) reserved: Resources,
    /// What the quota's own pods hold, if it is a parent.
    occupied: Resources,
}

#[derive(Clone, Default)]
pub(crate) struct Demand {
    /// Its own pods' requests and its children's demands.
    pub(crate) child_request: Resources,
    /// What it asks of its parent.
    pub(crate) demand: Resources,
    of_children: Resources,
}

impl Demand {
    pub(crate) fn request(&self, spec: &Spec) -> Resources {
        spec.amounts(|line| self.child_request.get(&line.resource).max(line.min.filter(|_| !spec.lends).unwrap_or(0)))
    }

    /// Returns the change of the demand.
    fn update(&mut self, spec: &Spec, own: Resources) -> Resources {
        self.child_request = own + &self.of_children;
        let request = self.request(spec);
        let before =
            std::mem::replace(&mut self.demand, spec.amounts(|line| request.get(&line.resource).min(line.max)));
        self.demand.clone() - &before
    }
}

impl Share {
    /// The runtime, if it is less than the quota asks for. Otherwise all its pods fit in it.
    pub(crate) fn ceiling(&self, resource: &Resource) -> Option<i128> {
        Some(self.runtime.get(resource)).filter(|runtime| *runtime < self.live.demand.get(resource))
    }
}

#[derive(Default)]
pub(crate) struct Runtimes {
    pub(crate) shares: Vec<Share>,
}

impl Runtimes {
    pub(crate) fn new(tree: &Tree) -> Self {
        Self { shares: vec![Share::default(); tree.quotas.len()] }
    }

    /// Follows a change of those quotas' pods, or of the total. Returns the quotas whose figures may differ.
    pub(crate) fn refresh(
        &mut self,
        tree: &Tree,
        ledger: &Ledger,
        changed: Vec<At>,
        total: &Resources,
        scales_min: bool,
    ) -> BTreeSet<At> {
        let mut touched: BTreeSet<At> = changed.into_iter().flat_map(|at| tree.path(at)).collect();
        let mut to_split = BTreeSet::new();
        touched.iter().rev().for_each(|at| self.gather(tree, ledger, *at, &mut to_split));

        let used = |at: At| ledger.accounts[at].branch.sum(USED, ANY_CLASS);
        let total = total.beyond(&(used(DEFAULT) + &used(SYSTEM)));
        if total != self.shares[ROOT].runtime || touched.contains(&LIMBO) {
            self.shares[ROOT].runtime = total;
            to_split.insert(ROOT);
            touched.extend([ROOT, LIMBO]);
        }
        while let Some(parent) = to_split.pop_first() {
            let occupied = self.shares[parent].occupied.clone();
            let occupied = if parent == ROOT { occupied + &used(LIMBO) } else { occupied };
            let runtimes = self.divide(tree, parent, &occupied, scales_min);
            if parent == ROOT {
                self.shares[LIMBO].runtime = self.shares[ROOT].runtime.beyond(&runtimes.iter().sum());
                touched.insert(LIMBO);
            }
            for (child, runtime) in tree.quotas[parent].children.iter().zip(runtimes) {
                if runtime != self.shares[*child].runtime {
                    self.shares[*child].runtime = runtime;
                    touched.insert(*child);
                    to_split.extend(Some(*child).filter(|child| !tree.quotas[*child].children.is_empty()));
                }
            }
        }
        touched
    }

    /// Its children must be up to date.
    fn gather(&mut self, tree: &Tree, ledger: &Ledger, at: At, to_split: &mut BTreeSet<At>) {
        let (quota, account, share) = (&tree.quotas[at], &ledger.accounts[at], &mut self.shares[at]);
        let used = account.own.sum(USED, ANY_CLASS);
        // A leaving pod and its replacement are one demand. A parent's own pods cannot be placed.
        let live = if quota.spec.is_parent { used.clone() } else { used.max(&account.own.sum(WANTED, ANY_CLASS)) };
        let live = share.live.update(&quota.spec, live);
        let stated = share.stated.update(&quota.spec, account.own.sum(REQUESTED, ANY_CLASS));
        let protected = account.branch.sum(WANTED, NON_PREEMPTIBLE);
        share.reserved = quota.spec.amounts(|line| line.min.unwrap_or(0).min(protected.get(&line.resource)));
        if quota.spec.is_parent && (quota.shares || at == ROOT) && used != share.occupied {
            share.occupied = used;
            to_split.insert(at);
        }
        if let Some(parent) = quota.parent.filter(|_| quota.shares) {
            self.shares[parent].live.of_children += &live;
            self.shares[parent].stated.of_children += &stated;
            to_split.extend((!live.is_zero()).then_some(parent));
        }
    }

    fn divide(&self, tree: &Tree, parent: At, occupied: &Resources, scales_min: bool) -> Vec<Resources> {
        let children = &tree.quotas[parent].children;
        let mut runtimes = vec![Resources::ZERO; children.len()];
        for (resource, _) in self.shares[parent].live.of_children.iter() {
            let sibling = |child: &At| {
                let (line, demand) =
                    (tree.quotas[*child].spec.line(resource)?, self.shares[*child].live.demand.get(resource));
                Some(Sibling { min: line.min.unwrap_or(0), demand, weight: line.weight })
            };
            let siblings: Vec<Sibling> = children.iter().map(|child| sibling(child).unwrap_or_default()).collect();
            let amounts =
                split(self.shares[parent].runtime.get(resource), occupied.get(resource), &siblings, scales_min);
            runtimes.iter_mut().zip(amounts).for_each(|(runtime, amount)| runtime.set(resource, amount));
        }
        runtimes
    }
}
