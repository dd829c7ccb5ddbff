//! Who may take room back, and from whom.
//!
//! Room moves only to a queue that stays within its share, from one that is above its own, so it never moves back.

use basalt_api::EvictionCause;
use basalt_model::{Model, Resources, TaskId};
use basalt_session::{EvictionRequest, Vote};

use super::allot::{Allotment, Usage, allot};
use super::tree::{At, is_reclaimable};
use super::{Rule, Sharing};
use crate::amounts::{Bounds, counted};

pub(crate) const NOT_RECLAIMABLE: &str = "are in a queue that is not reclaimable";

/// For each resource of `asked` that the share names, whether `held` is above it.
fn excesses<'a>(share: &'a Bounds, held: &'a Resources, asked: &'a Resources) -> impl Iterator<Item = bool> + 'a {
    counted(asked).filter_map(|(resource, _)| Some(held.get(resource) > share.get(resource)?))
}

/// `None` if the share names none of the resources.
fn is_above(share: &Bounds, held: &Resources, asked: &Resources) -> Option<bool> {
    excesses(share, held, asked).reduce(|any, above| any || above)
}

impl Sharing {
    pub(super) fn is_owed(&self, model: &Model, leaf: At, claim: &EvictionRequest<'_>) -> bool {
        if self.tree.obstacle(leaf).is_some() {
            return false;
        }
        if !claim.admitting {
            return self.is_owed_under(model, leaf, claim.charge, &self.usage, &self.allotments);
        }
        let mut usage = self.usage.clone();
        for (at, own) in usage.iter_mut().enumerate() {
            self.tree.queues(model, at).for_each(|queue| own.staying += &queue.inqueue);
            own.demand = own.demand.max(&own.staying);
            if self.tree.branches[at].span.contains(&leaf) {
                own.demand = own.demand.max(&(own.staying.clone() + claim.charge));
            }
        }
        self.is_owed_under(model, leaf, claim.charge, &usage, &allot(self.rule, &self.tree, &usage, &model.total))
    }

    fn is_owed_under(
        &self,
        model: &Model,
        leaf: At,
        charge: &Resources,
        usage: &[Usage],
        shares: &[Allotment],
    ) -> bool {
        let could_yield = |at: At| {
            let (share, held) = (&shares[at].share, &usage[at].staying);
            counted(held).any(|(resource, held)| share.get(resource).is_none_or(|share| held > share))
        };
        let mut others = self.tree.branches.iter().enumerate().filter(|(at, _)| *at != leaf);
        is_above(&shares[leaf].share, &(usage[leaf].staying.clone() + charge), charge) == Some(false)
            && others.any(|(at, branch)| {
                let queue = model.queues.get(branch.id);
                queue.is_some_and(|queue| !queue.jobs.is_empty() && is_reclaimable(queue)) && could_yield(at)
            })
    }

    /// `None` if the eviction is not from one queue to another.
    pub(super) fn vote_on_reclaim(
        &self,
        model: &Model,
        claim: &EvictionRequest<'_>,
        victims: &[TaskId],
    ) -> Option<Vote> {
        let job = claim.job.filter(|_| claim.cause == EvictionCause::Reclaim)?;
        let (mine, queue) = (self.position_of(model, job)?, model.queue_of(*victims.first()?)?);
        let theirs = self.tree.position(queue).filter(|theirs| *theirs != mine)?;
        let loss: Resources = victims.iter().map(|task| model.tasks[*task].charge()).sum();

        let levels = match self.rule {
            Rule::Weights => 1,
            Rule::Deserved { ancestors, .. } => 1 + ancestors,
        };
        // What moves between two queues leaves their common ancestors as they are.
        let side = |from: At, other: At| {
            self.tree.path(from).take_while(move |at| *at == from || !self.tree.branches[*at].span.contains(&other))
        };
        let is_within = |at: At| is_above(&self.allotments[at].share, &self.usage[at].staying, &loss) == Some(false);
        let loses_guarantee = |at: At| {
            let (guarantee, staying) = (&self.allotments[at].guarantee, &self.usage[at].staying);
            counted(&loss).any(|(resource, loss)| staying.get(resource) - loss < guarantee.get(resource))
        };
        let would_be_above = |at: At| {
            let after = self.usage[at].staying.clone() - &model.jobs[job].allocated + claim.allocated_after;
            is_above(&self.allotments[at].share, &after, claim.charge) == Some(true)
        };
        Some(if !is_reclaimable(&model.queues[queue]) {
            Vote::Veto(NOT_RECLAIMABLE)
        } else if side(theirs, mine).take(levels).any(is_within) {
            Vote::Veto("are in a queue that is within its share")
        } else if side(theirs, mine).any(loses_guarantee) {
            Vote::Veto("are covered by their queue's guarantee")
        } else if side(mine, theirs).take(levels).skip(1).any(would_be_above) {
            Vote::Veto("are outside a parent queue that would pass its share")
        } else {
            Vote::Allow
        })
    }
}
