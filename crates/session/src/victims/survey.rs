//! Lower bounds on what room costs on each node: a rough one that looks at no pod, and a close one that asks about each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use basalt_api::Time;
use basalt_model::{Model, Node, NodeId, Resource, Resources, Shape, TaskId};

use super::rules::importance;
use super::{Cost, Rules, Search};
use crate::NodeSet;
use crate::placement::in_scope;
use crate::session::Session;

/// The best that any claimant could hope for from each node's pods. It outlasts searches and cycles.
#[derive(Default)]
pub(crate) struct VictimBounds {
    as_of: u64,
    nodes: Vec<Option<VictimBound>>,
}

#[derive(Clone)]
struct VictimBound {
    least_important: i64,
    /// `None` if some pod has not been bound yet, and so costs nothing.
    youngest: Option<Time>,
    largest: Resources,
}

impl VictimBounds {
    fn catch_up(&mut self, model: &Model) {
        self.nodes.resize(model.nodes.span(), None);
        for id in model.nodes_changed_since(self.as_of) {
            let tasks = model.nodes.get(id).into_iter().flat_map(|node| &node.tasks);
            let each = tasks.filter(|task| model.tasks[**task].job.is_some()).map(|id| {
                let task = &model.tasks[*id];
                let youngest = task.started.or(task.scheduled).filter(|_| task.is_bound());
                VictimBound { least_important: importance(model, *id), youngest, largest: task.request().clone() }
            });
            self.nodes[id.index()] = each.reduce(|a, b| VictimBound {
                least_important: a.least_important.min(b.least_important),
                youngest: a.youngest.zip(b.youngest).map(|(a, b)| a.max(b)),
                largest: a.largest.max(&b.largest),
            });
        }
        self.as_of = model.node_clock();
    }
}

/// The bounds of all nodes for one shape.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) as_of: u64,
    pub(super) bounds: Vec<Bound>,
    pub(super) line: Option<Line>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Bound {
    /// `None` if no victims make room.
    cost: Option<Cost>,
    /// Known once the bound is close: how many pods of the shape would fit if every candidate went.
    pub(super) slots: Option<u32>,
    pub(super) revision: u32,
}

/// The nodes that are still to be tried for tasks with one scope and one set of probes.
pub(super) struct Line {
    pub(super) key: u64,
    pub(super) heap: BinaryHeap<Reverse<(Cost, NodeId, u32)>>,
}

impl Survey {
    pub(super) fn entry(&self, node: NodeId) -> Option<Reverse<(Cost, NodeId, u32)>> {
        let bound = self.bounds.get(node.index())?;
        Some(Reverse((bound.cost?, node, bound.revision)))
    }
}

impl Search {
    /// At most how many pods of the shape victims can make room for. It stops counting at `enough`.
    pub(crate) fn slots(&mut self, session: &mut Session, shape: &Shape, scope: Option<&NodeSet>, enough: u64) -> u64 {
        let (mut survey, mut slots) = (self.take_survey(session, shape), 0);
        for node in in_scope(&session.model, scope) {
            if slots < enough {
                slots += u64::from(self.refine(session, &mut survey, shape, node).1);
            }
        }
        self.surveys.insert(shape.id, survey);
        slots
    }

    /// A guess at the cost of the tasks in a domain, to try the likely domains first.
    pub(crate) fn estimate(&mut self, session: &mut Session, tasks: &[TaskId], domain: &NodeSet) -> Option<Cost> {
        let shape = session.model.tasks[*tasks.first()?].shape().clone();
        let mut survey = self.take_survey(session, &shape);
        let bounds = domain.nodes().iter().map(|node| self.refine(session, &mut survey, &shape, *node));
        let mut bounds: Vec<(Cost, u32)> = bounds.filter_map(|(cost, slots)| Some((cost?, slots))).collect();
        self.surveys.insert(shape.id, survey);
        bounds.sort_unstable();
        let mut sums = bounds.into_iter().scan((Cost::NOTHING, 0), |sum, (cost, slots)| {
            *sum = (sum.0.and(cost), sum.1 + slots as usize);
            Some(*sum)
        });
        sums.find(|(_, slots)| *slots >= tasks.len()).map(|(cost, _)| cost)
    }

    /// Up to date, and out of the map until the caller puts it back.
    pub(super) fn take_survey(&mut self, session: &mut Session, shape: &Shape) -> Survey {
        session.victim_bounds.catch_up(&session.model);
        let (model, mut survey) = (&session.model, self.surveys.remove(&shape.id).unwrap_or_default());
        survey.bounds.resize(model.nodes.span(), Bound::default());
        for node in model.nodes_changed_since(survey.as_of).filter_map(|id| model.nodes.get(id)) {
            let cost = session.could_take(shape, node).then(|| self.rough_bound(session, shape, node)).flatten();
            let bound = &mut survey.bounds[node.id.index()];
            *bound = Bound { cost, slots: None, revision: bound.revision + 1 };
            let entry = survey.entry(node.id);
            survey.line.iter_mut().for_each(|line| line.heap.extend(entry));
            self.work += 1;
        }
        survey.as_of = model.node_clock();
        survey
    }

    /// Makes the node's bound a close one.
    pub(super) fn refine(
        &mut self,
        session: &Session,
        survey: &mut Survey,
        shape: &Shape,
        node: NodeId,
    ) -> (Option<Cost>, u32) {
        let Some(bound) = survey.bounds.get_mut(node.index()).filter(|bound| bound.cost.is_some()) else {
            return (None, 0);
        };
        if bound.slots.is_none() {
            (bound.cost, bound.slots) = self.close_bound(session, shape, &session.model.nodes[node]).unzip();
        }
        (bound.cost, bound.slots.unwrap_or(0))
    }

    fn rough_bound(&self, session: &Session, shape: &Shape, node: &Node) -> Option<Cost> {
        let goes_by_priority = match &self.rules {
            Rules::Eviction(policy) => {
                !self.frugal && policy.job.is_none_or(|job| session.reservations.of(job).is_none())
            }
            Rules::Ending(..) | Rules::Nobody => false,
        };
        if !goes_by_priority || shape.request.fits_in(&node.free) {
            return Some(Cost::NOTHING);
        }
        let prospect = session.victim_bounds.nodes.get(node.id.index())?.as_ref()?;
        let pods = prospect.youngest.map_or(0, |_| fewest(shape, node, |resource| prospect.largest.get(resource)));
        let least_lost = prospect.youngest.map_or(0, |youngest| session.model.now.since(youngest).as_secs());
        Some(Cost { tier: prospect.least_important, pods, lost_seconds: least_lost.saturating_mul(pods.into()) })
    }

    fn close_bound(&mut self, session: &Session, shape: &Shape, node: &Node) -> Option<(Cost, u32)> {
        self.work += node.tasks.len();
        let request = |task: TaskId| session.model.tasks[task].request();
        let mut candidates: Vec<(Cost, TaskId)> =
            node.tasks.iter().filter_map(|task| Some((self.candidate(session, *task)?, *task))).collect();
        candidates.sort_unstable();
        let (mut room, mut tier) = (node.free.clone(), i64::MIN);
        for (cost, task) in &candidates {
            tier = if shape.request.fits_in(&room) { tier } else { cost.tier };
            room += request(*task);
        }
        let slots = Some(shape.request.times_in(&room)).filter(|slots| *slots > 0)?;
        candidates.retain(|(cost, _)| cost.tier <= tier);
        let largest =
            |resource: &Resource| candidates.iter().map(|(_, task)| request(*task).get(resource)).max().unwrap_or(0);
        let (tasks, smallest_unit) = (fewest(shape, node, largest), candidates.iter().map(|(cost, _)| cost.pods).min());
        let mut losses: Vec<u64> =
            candidates.iter().map(|(cost, _)| cost.lost_seconds / u64::from(cost.pods.max(1))).collect();
        losses.sort_unstable();
        let (pods, lost_seconds) = match smallest_unit.filter(|_| tasks > 0) {
            None | Some(0) => (0, 0),
            Some(1) => (tasks, losses.iter().take(tasks as usize).sum()),
            Some(unit) => {
                (unit.max(tasks), losses.first().map_or(0, |least| least.saturating_mul(unit.max(tasks).into())))
            }
        };
        Some((Cost { tier, pods, lost_seconds }, slots))
    }
}

/// How many pods must leave the node at the least, if none frees more of a resource than `largest` says.
fn fewest(shape: &Shape, node: &Node, largest: impl Fn(&Resource) -> i128) -> u32 {
    let pods = shape.request.shortages(&node.free).map(|resource| {
        let (lacking, most) = (shape.request.get(resource) - node.free.get(resource), largest(resource).max(1));
        u32::try_from((lacking + most - 1) / most).unwrap_or(u32::MAX)
    });
    pods.max().unwrap_or(0)
}
