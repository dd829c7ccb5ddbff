//! Holds the pods that cannot be evicted to their queue's share, where the queue asks for that.
//!
//! They never give room back, so this share is the one that the queue would have if every queue were busy.

use basalt_model::{Model, Resources};
use basalt_session::Outbox;
use basalt_shares::{At, Bounds, Ledger, TOP, Terms, counted};

use super::Sharing;
use super::spec::ROOT;
use super::tree::Tree;

impl Sharing {
    /// Costs a pass over all queues, if any has the annotation or has just lost it.
    pub(super) fn limit_unevictable_pods(&mut self, model: &Model, out: &mut Outbox) {
        let had_any = std::mem::replace(&mut self.limits_unevictable_pods, self.tree.any_protects_within_share());
        if !had_any && !self.limits_unevictable_pods {
            return;
        }
        let mut ahead = vec![(TOP, model.total.clone())];
        while let Some((parent, pool)) = ahead.pop() {
            for (at, share) in self.divide(model, parent, &pool) {
                let limit = unevictable_limit(&self.tree, &self.ledger, at, &share);
                let terms = Terms { unevictable_limit: limit, ..self.ledger.accounts[at].terms.clone() };
                self.ledger.edit(at, Some(parent), terms, out);
                ahead.push((at, share));
            }
        }
    }

    /// Whether the default queue has jobs. Every cluster has that queue, so it takes a part only then.
    pub(super) fn is_default_queue_used(&self, model: &Model) -> bool {
        model.queue_named(&self.default_queue).is_some_and(|queue| !model.queues[queue].jobs.is_empty())
    }

    fn divide(&self, model: &Model, parent: At, pool: &Resources) -> Vec<(At, Resources)> {
        let (children, spec) = (&self.ledger.accounts[parent].children, |at: At| &self.tree.branches[at].spec);
        let takes_part = |at: &At| {
            let name = &self.tree.branches[*at].name;
            spec(*at).object.is_some()
                && name != ROOT
                && (*name != self.default_queue || self.is_default_queue_used(model))
        };
        let mut shares: Vec<(At, Resources)> = children.iter().map(|at| (*at, Resources::ZERO)).collect();
        for (resource, amount) in counted(pool) {
            let deserved = |at: At| spec(at).deserved.get(resource);
            let rest = (amount - children.iter().filter_map(|at| deserved(*at)).sum::<i128>()).max(0);
            let weighted = children.iter().copied().filter(|at| takes_part(at) && deserved(*at).is_none());
            let weights: i128 = weighted.map(|at| spec(at).weight).sum();
            for (at, share) in &mut shares {
                let weight = spec(*at).weight;
                let part = deserved(*at).unwrap_or(rest * weight / weights.max(weight).max(1));
                share.set(resource, part.max(spec(*at).guarantee.get(resource).unwrap_or(0)));
            }
        }
        shares
    }
}

/// A queue that deserves amounts is held to those alone, so that its weight does not keep it from using them.
fn unevictable_limit(tree: &Tree, ledger: &Ledger, at: At, share: &Resources) -> Bounds {
    if !ledger.path(at).any(|above| tree.branches[above].spec.protects_within_share) {
        Bounds::default()
    } else if tree.branches[at].spec.deserved.is_empty() {
        counted(&ledger.accounts[TOP].size).map(|(resource, _)| (resource, share.get(resource))).collect()
    } else {
        ledger.accounts[at].terms.promise.clone()
    }
}
