//! Runtime quota: demand goes up the tree, and the total comes down. Only what a change reaches is recomputed.

use std::collections::BTreeMap;

use basalt_model::Resources;
use basalt_shares::{ANY_CLASS, At, Ledger, REQUESTED, TOP, USED, WANTED};

use crate::spec::Spec;
use crate::split::{Sibling, split};
use crate::tree::{DEFAULT, LIMBO, SYSTEM, Tree};

/// A quota's figures as of the last refresh, which never sees a plan under way.
#[derive(Clone, Default)]
pub(crate) struct Runtime {
    pub(crate) runtime: Resources,
    /// By pods that could run. The runtime follows it.
    pub(crate) live: Demand,
    /// By all pods, for the report.
    pub(crate) stated: Demand,
    /// Where its demands are counted.
    parent: Option<At>,
    /// Whether it asks for more of some resource than its weight lets it borrow.
    is_weightless: bool,
    weightless_children: usize,
    /// What its children cannot borrow: what its own pods hold, and at the top those of invalid quotas.
    occupied: Resources,
    /// Whether each of its children has all that it asks for.
    is_roomy: bool,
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

    fn update(&mut self, spec: &Spec, own: Resources) {
        self.child_request = own + &self.of_children;
        let request = self.request(spec);
        self.demand = spec.amounts(|line| request.get(&line.resource).min(line.max));
    }
}

#[derive(Clone, Default)]
pub(crate) struct Runtimes {
    /// By account.
    pub(crate) quotas: Vec<Runtime>,
}

/// By depth and parent, the children whose demand has changed.
type Divisions = BTreeMap<(usize, At), Vec<At>>;

impl Runtimes {
    /// `changed` has the deepest accounts first. Returns the quotas that have a new runtime.
    pub(crate) fn refresh(&mut self, tree: &Tree, ledger: &Ledger, changed: &[At], scales_min: bool) -> Vec<At> {
        self.quotas.resize(ledger.accounts.len(), Runtime::default());
        let division = |at: At| (ledger.path(at).count(), at);
        let mut divisions: Divisions = tree.edited.iter().map(|at| (division(*at), Vec::new())).collect();
        for at in changed {
            self.count_in_parent(*at, -1);
        }
        for at in changed.iter().copied() {
            let before = (self.quotas[at].live.demand.clone(), self.quotas[at].occupied.clone());
            self.gather(tree, ledger, at);
            self.count_in_parent(at, 1);
            let own = &mut self.quotas[at];
            let mut has_moved = own.occupied != before.1;
            match own.parent {
                Some(parent) if own.live.demand != before.0 || tree.edited.contains(&at) => {
                    divisions.entry(division(parent)).or_default().push(at);
                }
                Some(_) => {}
                None => {
                    let runtime = size_to_divide(ledger, at);
                    has_moved |= runtime != own.runtime;
                    own.runtime = runtime;
                }
            }
            if has_moved {
                divisions.entry(division(at)).or_default();
            }
        }
        let mut moved = Vec::new();
        while let Some(((depth, parent), changed)) = divisions.pop_first() {
            for (child, runtime) in self.divide(tree, parent, changed, scales_min) {
                if runtime != self.quotas[child].runtime {
                    self.quotas[child].runtime = runtime;
                    moved.push(child);
                    divisions.entry((depth + 1, child)).or_default();
                }
            }
        }
        moved
    }

    fn count_in_parent(&mut self, at: At, sign: i8) {
        let own = &self.quotas[at];
        let Some(parent) = own.parent else { return };
        let (live, stated, is_weightless) = (own.live.demand.clone(), own.stated.demand.clone(), own.is_weightless);
        let parent = &mut self.quotas[parent];
        parent.live.of_children.shift(&live, sign);
        parent.stated.of_children.shift(&stated, sign);
        if is_weightless {
            parent.weightless_children = parent.weightless_children.wrapping_add_signed(sign.into());
        }
    }

    /// Its children must be up to date.
    fn gather(&mut self, tree: &Tree, ledger: &Ledger, at: At) {
        let (quota, account, own) = (&tree.quotas[at], &ledger.accounts[at], &mut self.quotas[at]);
        let used = account.own.sum(USED, ANY_CLASS);
        // A leaving pod and its replacement are one demand.
        let wanted = account.own.sum(if account.terms.obstacle.is_none() { WANTED } else { USED }, ANY_CLASS);
        own.live.update(&quota.spec, wanted.max(&used));
        own.stated.update(&quota.spec, account.own.sum(REQUESTED, ANY_CLASS));
        own.parent = account.parent.filter(|_| quota.has_runtime);
        own.is_weightless = quota.spec.lines.iter().any(|it| it.weight == 0 && own.live.demand.get(&it.resource) > 0);
        own.occupied = if at == TOP { used + &ledger.accounts[LIMBO].branch.sum(USED, ANY_CLASS) } else { used };
    }

    /// The children's runtimes. While there is enough for all, only those in `changed` can have a new one.
    fn divide(&mut self, tree: &Tree, at: At, changed: Vec<At>, scales_min: bool) -> Vec<(At, Resources)> {
        let parent = &mut self.quotas[at];
        let is_roomy = parent.weightless_children == 0
            && parent.live.of_children.fits_in(&parent.runtime.beyond(&parent.occupied));
        if std::mem::replace(&mut parent.is_roomy, is_roomy) && is_roomy {
            return changed.into_iter().map(|child| (child, self.quotas[child].live.demand.clone())).collect();
        }
        let (parent, children) = (&self.quotas[at], tree.quotas[at].children.values().copied());
        let mut runtimes: Vec<(At, Resources)> = children.map(|child| (child, Resources::ZERO)).collect();
        for (resource, _) in parent.live.of_children.iter() {
            let sibling = |child: At| {
                let (line, demand) = (tree.quotas[child].spec.line(resource)?, &self.quotas[child].live.demand);
                Some(Sibling { min: line.min.unwrap_or(0), demand: demand.get(resource), weight: line.weight })
            };
            let siblings: Vec<Sibling> =
                runtimes.iter().map(|(child, _)| sibling(*child).unwrap_or_default()).collect();
            let amounts = split(parent.runtime.get(resource), parent.occupied.get(resource), &siblings, scales_min);
            for ((_, runtime), amount) in runtimes.iter_mut().zip(amounts) {
                runtime.set(resource, amount);
            }
        }
        runtimes
    }
}

/// For a quota that has no runtime from a parent: the size of its tree, or nothing.
fn size_to_divide(ledger: &Ledger, at: At) -> Resources {
    let used = |at: At| ledger.accounts[at].branch.sum(USED, ANY_CLASS);
    let size = &ledger.accounts[at].size;
    if at == TOP { size.beyond(&(used(DEFAULT) + &used(SYSTEM))) } else { size.clone() }
}
