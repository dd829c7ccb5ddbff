//! Lower bounds on what room costs on each node: a rough one that looks at no pod, and a close one that asks about each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use basalt_model::{JobId, Node, NodeId, Resource, Resources, Shape};

use super::candidates::{Candidates, Preference};
use super::rules::Rules;
use crate::placement::Cost;
use crate::session::Session;
use crate::victim_bounds::POD_RESTART;

/// What it takes to get a pod onto a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Need {
    Room,
    /// A probe rejects the pod where there is room, and only victims on that node can change its answer.
    RoomAndOneVictim,
}

/// The bounds of all nodes for one shape.
pub(super) struct Survey {
    shape: Rc<Shape>,
    need: Need,
    /// The node clock that it is true for.
    pub(super) as_of: u64,
    bounds: Vec<Bound>,
    pub(super) untried: Option<UntriedNodes>,
}

#[derive(Clone, Copy, Default)]
struct Bound {
    /// `None` if no victims make room.
    cost: Option<Cost>,
    /// Known once the bound is close: how many pods of the shape would fit if every candidate went.
    slots: Option<u32>,
    revision: u32,
}

/// The fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) cost: Cost,
    pub(super) node: NodeId,
    /// Of the node's bound.
    revision: u32,
}

impl Entry {
    pub(super) fn at(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }
}

/// The nodes that are still to be tried for tasks with one scope and one set of probes.
pub(super) struct UntriedNodes {
    pub(super) key: u64,
    pub(super) heap: BinaryHeap<Reverse<Entry>>,
}

/// Pods of one node that go together, and what they free there.
struct Unit {
    job: Option<JobId>,
    cost: Cost,
    frees: Resources,
}

impl Survey {
    pub(super) fn new(shape: Rc<Shape>, need: Need) -> Self {
        Self { shape, need, as_of: 0, bounds: Vec::new(), untried: None }
    }

    pub(super) fn entry(&self, node: NodeId) -> Option<Reverse<Entry>> {
        let Bound { cost, revision, .. } = *self.bounds.get(node.index())?;
        Some(Reverse(Entry { cost: cost?, node, revision }))
    }

    pub(super) fn is_current(&self, entry: Entry) -> bool {
        self.bounds[entry.node.index()].revision == entry.revision
    }

    pub(super) fn catch_up(&mut self, session: &mut Session, candidates: &Candidates) {
        session.victim_bounds.catch_up(&session.model);
        let (model, mut steps) = (&session.model, 0);
        self.bounds.resize(model.nodes.span(), Bound::default());
        for node in model.nodes_changed_since(self.as_of).filter_map(|id| model.nodes.get(id)) {
            let could_take = candidates.rules.covers(node.id) && session.framework.could_take(&self.shape, node);
            let cost = if could_take { self.rough_bound(session, candidates, node) } else { None };
            let bound = &mut self.bounds[node.id.index()];
            *bound = Bound { cost, slots: None, revision: bound.revision + 1 };
            if let (Some(entry), Some(untried)) = (self.entry(node.id), &mut self.untried) {
                untried.heap.push(entry);
            }
            steps += 1;
        }
        self.as_of = model.node_clock();
        session.steps += steps;
    }

    /// The node's close bound, and how many pods of the shape it could take.
    pub(super) fn refine(
        &mut self,
        session: &mut Session,
        candidates: &mut Candidates,
        node: NodeId,
    ) -> Option<(Cost, u32)> {
        let bound = *self.bounds.get(node.index())?;
        if let (cost, Some(slots)) = (bound.cost?, bound.slots) {
            return Some((cost, slots));
        }
        session.steps += session.model.nodes[node].tasks.len();
        let close = self.close_bound(session, candidates, &session.model.nodes[node]);
        (self.bounds[node.index()].cost, self.bounds[node.index()].slots) = close.unzip();
        close
    }

    fn rough_bound(&self, session: &Session, candidates: &Candidates, node: &Node) -> Option<Cost> {
        let Rules::Eviction(policy) = &candidates.rules else { return Some(Cost::NOTHING) };
        if self.need == Need::Room && self.shape.request.fits_in(&node.free) {
            return Some(Cost::NOTHING);
        }
        let best = session.victim_bounds.of(node.id)?;
        let goes_by_priority =
            candidates.preference == Preference::LowestPriority && !policy.may_put_some_first(session);
        let pods = best.youngest.map_or(0, |_| self.fewest(node, |resource| best.largest.get(resource)));
        let lost = best.youngest.map_or(0, |youngest| (session.model.now.since(youngest) + POD_RESTART).as_secs());
        Some(Cost {
            is_last_resort: false,
            tier: if goes_by_priority { best.least_important } else { i64::MIN },
            loss: lost.saturating_mul(best.lightest).saturating_mul(pods.into()),
            reluctance: best.least_reluctant,
            pods,
        })
    }

    fn close_bound(&self, session: &Session, candidates: &mut Candidates, node: &Node) -> Option<(Cost, u32)> {
        let mut units: Vec<Unit> = Vec::new();
        for id in &node.tasks {
            let (Some(cost), task) = (candidates.cost_of(session, *id), &session.model.tasks[*id]) else { continue };
            let job = task.job.filter(|_| cost.pods > 1);
            match units.iter_mut().find(|unit| job.is_some() && unit.job == job) {
                Some(unit) => (unit.cost, unit.frees) = (unit.cost.min(cost), unit.frees.clone() + task.request()),
                None => units.push(Unit { job, cost, frees: task.request().clone() }),
            }
        }
        units.sort_unstable_by_key(|unit| unit.cost);
        let (mut room, mut least) = (node.free.clone(), Cost::NOTHING);
        if self.need == Need::RoomAndOneVictim {
            let cheapest = units.first()?.cost;
            (least.is_last_resort, least.tier) = (cheapest.is_last_resort, cheapest.tier);
        }
        for unit in &units {
            if !self.shape.request.fits_in(&room) {
                (least.is_last_resort, least.tier) = (unit.cost.is_last_resort, unit.cost.tier);
            }
            room += &unit.frees;
        }
        let slots = Some(self.shape.request.times_in(&room)).filter(|slots| *slots > 0)?;
        units.retain(|unit| (unit.cost.is_last_resort, unit.cost.tier) <= (least.is_last_resort, least.tier));
        let largest = |resource: &Resource| units.iter().map(|unit| unit.frees.get(resource)).max().unwrap_or(0);
        let needed = self.fewest(node, largest) as usize;
        let smallest_sum = |part: fn(&Cost) -> u64| {
            let mut parts: Vec<u64> = units.iter().map(|unit| part(&unit.cost)).collect();
            parts.sort_unstable();
            parts.into_iter().take(needed).fold(0, u64::saturating_add)
        };
        least.loss = smallest_sum(|cost| cost.loss);
        least.pods = u32::try_from(smallest_sum(|cost| cost.pods.into())).unwrap_or(u32::MAX);
        let reluctances = units.iter().map(|unit| unit.cost.reluctance);
        least.reluctance = reluctances.min().filter(|_| needed > 0).unwrap_or(i64::MIN);
        Some((least, slots))
    }

    /// How many must leave the node at the least, if none frees more of a resource than `largest` says.
    fn fewest(&self, node: &Node, largest: impl Fn(&Resource) -> i128) -> u32 {
        let request = &self.shape.request;
        let counts = request.shortages(&node.free).map(|resource| {
            let (lacking, most) = (request.get(resource) - node.free.get(resource), largest(resource).max(1));
            u32::try_from((lacking + most - 1) / most).unwrap_or(u32::MAX)
        });
        counts.max().unwrap_or(u32::from(self.need == Need::RoomAndOneVictim))
    }
}
