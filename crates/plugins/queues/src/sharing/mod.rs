//! `proportion` and `capacity`. They differ only in which fields of a Queue make its share.

mod books;
mod gate;
mod phases;
mod protection;
mod report;
mod spec;
mod tree;
mod weights;

use basalt_api::{PolicyError, Text};
use basalt_model::{JobId, Model, Resource, to_float};
use basalt_session::{Plugin, Setup};
use basalt_shares::{At, Ledger, Reclaim, Share, Words};

pub(crate) use self::gate::GATE;
use self::gate::Gates;
pub use self::spec::PROTECTED_WITHIN_SHARE;
pub(crate) use self::spec::{ROOT, is_reclaimable};
pub(crate) use self::tree::MAX_DEPTH;
use self::tree::Tree;
use self::weights::Weights;

pub(crate) const PROPORTION: &str = "proportion";
pub(crate) const CAPACITY: &str = "capacity";
pub(crate) const SHARE_BY_WEIGHT: &str = "shareByWeight";
pub(crate) const NOT_RECLAIMABLE: &str = "are in a queue that is not reclaimable";

const fn words(plugin: &'static str) -> Words {
    Words {
        plugin,
        event: "Queue",
        limit: "capability",
        kept: "limit under other queues' guarantees",
        within_promise: "are in a queue that is within what it is promised",
        within_share: "are in a queue that is within its share",
    }
}

pub(crate) fn proportion(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let rule = Rule { reads_weights: true, reads_deserved: false, is_nested: false, ancestor_levels: 0 };
    Ok(Box::new(Sharing::new(&const { words(PROPORTION) }, rule, setup)))
}

pub(crate) fn capacity(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    // Devices count whenever they are allocated, so these are only checked.
    setup.arguments.boolean("capacity.DynamicResourceAllocationEnable", true)?;
    setup.arguments.boolean("capacity.DRAConsumableCapacityEnable", false)?;
    let rule = Rule {
        reads_weights: setup.arguments.boolean(SHARE_BY_WEIGHT, false)?,
        reads_deserved: true,
        is_nested: setup.switches.hierarchy,
        ancestor_levels: setup.arguments.weight("ancestorReclaimLevel", 0)? as usize,
    };
    Ok(Box::new(Sharing::new(&const { words(CAPACITY) }, rule, setup)))
}

#[derive(Clone, Copy)]
struct Rule {
    reads_weights: bool,
    reads_deserved: bool,
    is_nested: bool,
    /// How many levels above a queue count in reclaim.
    ancestor_levels: usize,
}

#[derive(Clone)]
struct Sharing {
    rule: Rule,
    reclaim: Reclaim,
    /// Past use orders the queues that are not owed a promise, in place of their shares.
    yields_to_fairshare: bool,
    default_queue: Text,
    tree: Tree,
    ledger: Ledger,
    weights: Weights,
    /// `None` unless the feature is on.
    gates: Option<Gates>,
    limits_unevictable_pods: bool,
    was_default_queue_used: bool,
}

basalt_session::plugin!(Sharing);

impl Sharing {
    fn new(words: &'static Words, rule: Rule, setup: &Setup<'_>) -> Self {
        let mut entries = setup.policy.tiers.iter().flatten();
        Self {
            rule,
            reclaim: Reclaim::under(setup.policy),
            yields_to_fairshare: entries.any(|entry| entry.name == "fairshare" && entry.switches.queue_order),
            default_queue: setup.settings.default_queue.clone(),
            tree: Tree::new(rule),
            ledger: Ledger::new(words),
            weights: Weights::default(),
            gates: Gates::new(setup),
            limits_unevictable_pods: false,
            was_default_queue_used: false,
        }
    }

    fn account_of(&self, model: &Model, job: JobId) -> Option<At> {
        self.tree.account(model.jobs[job].spec.queue?)
    }

    /// `None` if weights are not read: then a queue has its promise, and no share beside it.
    fn share(&self, at: At, resource: &Resource) -> Option<Share> {
        if self.rule.reads_weights { self.weights.share(&self.tree, &self.ledger, at, resource) } else { None }
    }

    /// What the queue's use is measured against.
    fn shares(&self, at: At) -> impl Iterator<Item = (&Resource, Share)> {
        self.stated_shares_or(at, move |resource| self.share(at, resource))
    }

    /// The same, but by weight the queue gets what it would if it wanted more.
    fn entitlements(&self, at: At) -> impl Iterator<Item = (&Resource, Share)> {
        let entitlement = move |resource: &Resource| self.weights.entitlement(&self.tree, at, resource);
        self.stated_shares_or(at, move |resource| entitlement(resource).or_else(|| self.share(at, resource)))
    }

    fn stated_shares_or(
        &self,
        at: At,
        by_weight: impl Fn(&Resource) -> Option<Share>,
    ) -> impl Iterator<Item = (&Resource, Share)> {
        let promise = &self.ledger.accounts[at].terms.promise;
        let is_stated = move |resource: &Resource| {
            !self.rule.reads_weights || self.tree.branches[at].spec.deserved.get(resource).is_some()
        };
        let stated = promise.iter().filter(move |(resource, _)| is_stated(resource));
        let weighted = self.weights.resources(at).filter(move |resource| !is_stated(resource));
        (stated.map(|(resource, amount)| (resource, Share::exactly(amount))))
            .chain(weighted.filter_map(move |resource| Some((resource, by_weight(resource)?))))
    }

    /// The largest ratio of use to share. Where only `deserved` makes shares, a queue that has none counts as full.
    fn fullness<'a>(&self, at: At, shares: impl Iterator<Item = (&'a Resource, Share)>) -> f64 {
        /// A queue that is owed a part of one more unit goes before one that has all of its share.
        const NEARLY_FULL: f64 = 1.0 - 1e-6;
        let ratio = |(resource, share): (&Resource, Share)| match self.ledger.accounts[at].branch.staying(resource) {
            0 => 0.0,
            held if held == share.floor && held < share.ceiling => NEARLY_FULL,
            _ if share.floor == 0 => 1.0,
            held => to_float(held) / to_float(share.floor),
        };
        shares.map(ratio).reduce(f64::max).unwrap_or(if self.rule.reads_weights { 0.0 } else { 1.0 })
    }
}
