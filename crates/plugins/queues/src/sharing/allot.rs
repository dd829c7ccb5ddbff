//! What each queue is entitled to, from the total, the settings and the demand.

use std::collections::BTreeSet;

use basalt_model::{Resource, Resources};

use super::Rule;
use super::tree::{At, Tree};
use crate::amounts::{Bounds, counted};
use crate::fill::{Bid, fill};

/// Of a queue and all that are below it.
#[derive(Clone, Default)]
pub(super) struct Usage {
    pub(super) allocated: Resources,
    pub(super) staying: Resources,
    /// What stays, and what waits and could run.
    pub(super) demand: Resources,
}

#[derive(Clone, Default)]
pub(super) struct Allotment {
    /// The part of its guarantee that can be kept.
    pub(super) guarantee: Resources,
    /// What its parent, or the cluster, has left after its siblings' guarantees.
    pub(super) room: Resources,
    /// `room`, in the resources of which siblings have a guarantee.
    pub(super) fence: Bounds,
    /// Use above it can be reclaimed.
    pub(super) share: Bounds,
    /// `share`, in the resources in which placing stops there.
    pub(super) ceiling: Bounds,
}

impl Allotment {
    /// Volcano's real capability.
    pub(super) fn reach(&self, capability: &Bounds) -> Resources {
        let mut reach = self.room.clone();
        capability.iter().for_each(|(resource, most)| reach.set(resource, most.min(self.room.get(resource))));
        reach
    }
}

pub(super) fn allot(rule: Rule, tree: &Tree, usage: &[Usage], total: &Resources) -> Vec<Allotment> {
    let mut allotments = vec![Allotment::default(); tree.branches.len()];
    set_guarantees_aside(tree, usage, &tree.tops, total, &mut allotments);
    for (at, parent) in tree.branches.iter().enumerate().filter(|(_, branch)| !branch.children.is_empty()) {
        let pool = allotments[at].reach(&parent.capability);
        set_guarantees_aside(tree, usage, &parent.children, &pool, &mut allotments);
    }
    match rule {
        Rule::Weights => {
            let wanted = usage.iter().map(|usage| &usage.demand).chain(allotments.iter().map(|own| &own.guarantee));
            for resource in resources_in(wanted) {
                share_by_weight(tree, usage, &resource, total.get(&resource), &mut allotments);
            }
        }
        Rule::Deserved { nested, .. } => {
            for (branch, own) in tree.branches.iter().zip(&mut allotments) {
                for (resource, deserved) in branch.deserved.iter() {
                    let reachable = branch.capability.cap(resource, deserved.min(own.room.get(resource)));
                    own.share.set(resource, if nested { deserved } else { reachable });
                }
                for (resource, guarantee) in own.guarantee.iter() {
                    own.share.set(resource, own.share.get(resource).unwrap_or(0).max(guarantee));
                }
            }
        }
    }
    allotments
}

fn resources_in<'a>(amounts: impl Iterator<Item = &'a Resources>) -> BTreeSet<Resource> {
    let mut found = BTreeSet::new();
    for (resource, _) in amounts.flat_map(counted) {
        if !found.contains(resource) {
            found.insert(resource.clone());
        }
    }
    found
}

/// A guarantee above the pool counts for nothing. If the others do not fit together, they keep no idle room.
fn set_guarantees_aside(tree: &Tree, usage: &[Usage], siblings: &[At], pool: &Resources, allotments: &mut [Allotment]) {
    siblings.iter().for_each(|at| allotments[*at].room = pool.clone());
    for resource in &resources_in(siblings.iter().map(|at| &tree.branches[*at].guarantee)) {
        let pool = pool.get(resource).max(0);
        let stated = |at: &At| {
            let branch = &tree.branches[*at];
            match branch.capability.cap(resource, branch.guarantee.get(resource)) {
                guarantee if guarantee > pool => 0,
                guarantee if branch.fault.is_some() => guarantee.min(usage[*at].staying.get(resource)),
                guarantee => guarantee,
            }
        };
        let mut kept: Vec<i128> = siblings.iter().map(stated).collect();
        if kept.iter().sum::<i128>() > pool {
            let bids = siblings.iter().zip(&kept).map(|(at, guarantee)| Bid {
                weight: 1,
                floor: 0,
                want: usage[*at].demand.get(resource).min(*guarantee),
                held: usage[*at].staying.get(resource),
            });
            kept = fill(pool, &bids.collect::<Vec<_>>());
        }
        let all: i128 = kept.iter().sum();
        for (at, guarantee) in siblings.iter().zip(kept) {
            let own = &mut allotments[*at];
            own.guarantee.set(resource, guarantee);
            if all > guarantee {
                own.room.set(resource, pool - all + guarantee);
                own.fence.set(resource, pool - all + guarantee);
            }
        }
    }
}

fn share_by_weight(tree: &Tree, usage: &[Usage], resource: &Resource, total: i128, allotments: &mut [Allotment]) {
    let (bidders, bids): (Vec<At>, Vec<Bid>) = (tree.branches.iter().enumerate())
        .filter_map(|(at, branch)| {
            let (floor, demand) = (allotments[at].guarantee.get(resource), usage[at].demand.get(resource));
            let (want, held) = (branch.capability.cap(resource, demand), usage[at].staying.get(resource));
            (floor > 0 || demand > 0).then_some((at, Bid { weight: branch.weight, floor, want, held }))
        })
        .unzip();
    let is_waiting = |bid: &Bid| bid.want > bid.held;
    let waiting = bids.iter().filter(|bid| is_waiting(bid)).count();
    for ((at, bid), share) in bidders.into_iter().zip(&bids).zip(fill(total, &bids)) {
        allotments[at].share.set(resource, share);
        if share < bid.want && waiting > usize::from(is_waiting(bid)) {
            allotments[at].ceiling.set(resource, share);
        }
    }
}
