//! Makes room for one task on the node where that costs least.
//!
//! Arithmetic gives each node a lower bound of its cost. Nodes are then tried for real, in the undo log, from the
//! lowest bound up, until no other can be cheaper.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use basalt_api::EvictionCause;
use basalt_model::{Node, NodeId, Resources, Shape, TaskId, fingerprint};
use rustc_hash::FxHashMap;

use super::{Cost, Refusal, Rules, spare};
use crate::placement::in_scope;
use crate::session::Session;
use crate::{Horizon, NodeSet, Verdict};

/// How much more a step in the undo log costs than a look at a task.
const WORK_PER_STEP: usize = 10;

/// Once a pass has done so much, its other searches wait for the next cycle, and binds go out meanwhile.
pub(crate) const WORK_PER_CYCLE: usize = 500_000;

/// How long to wait before a search is repeated: a second, and longer after a costly one.
pub(crate) fn pause_after(work: usize) -> Duration {
    Duration::from_secs(1) + Duration::from_micros(50) * work.min(WORK_PER_CYCLE) as u32
}

pub(crate) struct Search {
    pub(crate) rules: Rules,
    /// Takes the fewest pods whatever their priority, which gets further on a budget.
    pub(super) frugal: bool,
    /// A task that could have gone first could not go after others, so another choice might succeed.
    pub(super) hit_budget: bool,
    /// Roughly, how many tasks have been looked at.
    pub(crate) work: usize,
    /// How many tasks each protection has kept from being victims.
    pub(crate) protections: BTreeMap<&'static str, u32>,
    /// Under which cause each victim was taken.
    pub(crate) causes: FxHashMap<TaskId, EvictionCause>,
    /// By task: what it costs with all that must go with it, if it may go at all.
    candidates: Vec<Option<Option<Cost>>>,
    surveys: FxHashMap<u64, Survey>,
}

/// The bounds of all nodes for one shape.
#[derive(Default)]
struct Survey {
    as_of: u64,
    bounds: Vec<Bound>,
    line: Option<Line>,
}

#[derive(Clone, Copy, Default)]
struct Bound {
    /// `None` if no victims make room.
    cost: Option<Cost>,
    /// How many pods of the shape would fit if every candidate went.
    slots: u32,
    revision: u32,
}

/// The nodes that are still to be tried for tasks with one scope and one set of probes.
struct Line {
    key: u64,
    heap: BinaryHeap<Reverse<(Cost, NodeId, u32)>>,
}

impl Search {
    pub(crate) fn new(rules: Rules) -> Self {
        let (protections, causes, candidates, surveys) = Default::default();
        Self { rules, frugal: false, hit_budget: false, work: 0, protections, causes, candidates, surveys }
    }

    pub(crate) fn start_over(&mut self, rules: Rules) {
        *self = Self { work: self.work, ..Self::new(rules) };
    }

    pub(super) fn set_frugal(&mut self, frugal: bool) {
        if self.frugal != frugal {
            (self.frugal, self.candidates, self.surveys) = (frugal, Vec::new(), FxHashMap::default());
            self.protections.clear();
        }
    }

    /// What was learnt by trying nodes does not outlast the plan that it was learnt in.
    pub(crate) fn forget_trials(&mut self) {
        self.surveys.values_mut().for_each(|survey| survey.line = None);
    }

    /// At most how many pods of the shape victims can make room for.
    pub(crate) fn slots(&mut self, session: &Session, shape: &Shape, scope: Option<&NodeSet>) -> u64 {
        let survey = self.take_survey(session, shape);
        let slots = in_scope(&session.model, scope).filter_map(|node| survey.bounds.get(node.index()));
        let slots = slots.map(|bound| u64::from(bound.slots)).sum();
        self.surveys.insert(shape.id, survey);
        slots
    }

    /// A guess at the cost of the tasks in a domain, to try the likely domains first.
    pub(crate) fn estimate(&mut self, session: &Session, tasks: &[TaskId], domain: &NodeSet) -> Option<Cost> {
        let shape = session.model.tasks[*tasks.first()?].shape();
        let survey = self.take_survey(session, shape);
        let bounds = domain.nodes().iter().filter_map(|node| survey.bounds.get(node.index()));
        let mut bounds: Vec<(Cost, u32)> = bounds.filter_map(|bound| Some((bound.cost?, bound.slots))).collect();
        self.surveys.insert(shape.id, survey);
        bounds.sort_unstable();
        let mut sums = bounds.into_iter().scan((Cost::NOTHING, 0), |sum, (cost, slots)| {
            *sum = (sum.0.and(cost), sum.1 + slots as usize);
            Some(*sum)
        });
        sums.find(|(_, slots)| *slots >= tasks.len()).map(|(cost, _)| cost)
    }

    /// Lifts victims until the task fits on the node that it returns.
    pub(crate) fn make_room(
        &mut self,
        session: &mut Session,
        task: TaskId,
        scope: Option<&NodeSet>,
        avoid: &[NodeId],
    ) -> Option<NodeId> {
        let shape = session.model.tasks[task].shape().clone();
        let keys = |probes: crate::Probes<'_>| probes.filters().map(|entry| entry.probe.key()).collect::<Vec<u64>>();
        let probes = session.probes(task, Horizon::Soon).map(keys).map_err(|_| task);
        let key = fingerprint((probes, scope.map(|scope| scope.id), avoid));
        let mut survey = self.take_survey(session, &shape);
        let mut heap = match survey.line.take() {
            Some(line) if line.key == key => line.heap,
            _ => in_scope(&session.model, scope).filter_map(|node| survey.entry(node)).collect(),
        };
        let mut found = None;
        while let Some(Reverse((least, node, revision))) = heap.pop() {
            let is_out = avoid.contains(&node) || scope.is_some_and(|scope| !scope.contains(node));
            if is_out || survey.bounds[node.index()].revision != revision {
                continue;
            }
            let start = session.savepoint();
            let cost = self.clear(session, task, node).then(|| self.price(session, &session.lifted_since(start)));
            if cost.is_some_and(|cost| cost <= least || heap.peek().is_none_or(|Reverse((next, ..))| cost <= *next)) {
                found = Some(node);
                break;
            }
            session.roll_back(start);
            // The trial has been undone, so the bounds of the nodes that it touched still hold.
            survey.as_of = session.model.node_clock();
            heap.extend(cost.map(|cost| Reverse((cost, node, revision))));
        }
        survey.line = Some(Line { key, heap });
        self.surveys.insert(shape.id, survey);
        found
    }

    /// Cures the task's verdicts on the node one by one, and then spares whom it can.
    fn clear(&mut self, session: &mut Session, task: TaskId, node: NodeId) -> bool {
        let start = session.savepoint();
        loop {
            let holders = match session.check(task, node, Horizon::Soon) {
                Verdict::Fits => break,
                Verdict::Never(_) => return false,
                Verdict::Full { holders, .. } => holders,
            };
            let lacking = session.model.tasks[task].request().beyond(&session.model.nodes[node].free);
            let mut line = self.line_up(session, holders, &lacking);
            if !std::iter::from_fn(|| line.pop()).any(|Reverse((.., holder))| self.take(session, holder).is_some()) {
                return false;
            }
        }
        let victims = session.lifted_since(start);
        if victims.len() > 1 {
            spare(session, &self.rules, victims, &mut |session, returning| {
                returning.iter().for_each(|victim| session.put_back(*victim));
                session.check(task, node, Horizon::Soon).fits()
            });
        }
        true
    }

    /// The holders that may go: the least important first, and of equals the one that does most for each pod lost.
    pub(super) fn line_up(
        &mut self,
        session: &Session,
        holders: Vec<TaskId>,
        lacking: &Resources,
    ) -> BinaryHeap<Reverse<(i64, i64, u64, TaskId)>> {
        self.work += holders.len();
        let ranked = holders.into_iter().filter_map(|holder| {
            let cost = self.candidate(session, holder)?;
            let charge = session.model.tasks[holder].charge();
            let covered = |(resource, _)| (charge.approximate(resource) / lacking.approximate(resource)).min(1.0);
            let gain = 1e-3 + lacking.iter().map(covered).sum::<f64>();
            Some(Reverse((cost.tier, (f64::from(cost.pods) / gain * 1e3) as i64, cost.lost_seconds, holder)))
        });
        ranked.collect()
    }

    /// Lifts the task and all that must go with it, and returns them.
    pub(super) fn take(&mut self, session: &mut Session, task: TaskId) -> Option<Vec<TaskId>> {
        session.model.tasks[task].node()?;
        let unit = self.rules.unit(session, task).inspect_err(|refusal| {
            self.hit_budget = true;
            if let Refusal::Protected(why) = refusal {
                self.protections.entry(why).or_insert(1);
            }
        });
        let unit = unit.ok()?;
        self.work += unit.len() * WORK_PER_STEP;
        if let Rules::Eviction(law) = &self.rules
            && let Ok(cause) = law.permit(session, &unit)
        {
            self.causes.extend(unit.iter().map(|victim| (*victim, cause)));
        }
        unit.iter().for_each(|victim| session.lift(*victim));
        Some(unit)
    }

    pub(super) fn candidate(&mut self, session: &Session, task: TaskId) -> Option<Cost> {
        self.candidates.resize(session.model.tasks.span(), None);
        if let Some(known) = self.candidates[task.index()] {
            return known;
        }
        let unit = self.rules.unit(session, task);
        if let Err(Refusal::Protected(why)) = unit {
            *self.protections.entry(why).or_default() += 1;
        }
        let cost = unit.as_ref().ok().map(|unit| self.price(session, unit));
        self.candidates[task.index()] = Some(cost);
        // Each member of a gang that has no surplus has the same answer, and a large gang is costly to ask.
        if session.model.job_of(task).is_some_and(|job| job.counts.standing() <= job.spec.min_member) {
            unit.iter().flatten().for_each(|fellow| self.candidates[fellow.index()] = Some(cost));
        }
        cost
    }

    /// The candidates that are known so far.
    pub(super) fn known_candidates(&self) -> impl Iterator<Item = TaskId> {
        let indices = self.candidates.iter().enumerate().filter(|(_, known)| matches!(known, Some(Some(_))));
        indices.map(|(index, _)| TaskId::from_index(index))
    }

    fn price(&self, session: &Session, victims: &[TaskId]) -> Cost {
        let cost = self.rules.cost(session, victims);
        Cost { tier: if self.frugal { i64::MIN } else { cost.tier }, ..cost }
    }

    /// Up to date, and out of the map until the caller puts it back.
    fn take_survey(&mut self, session: &Session, shape: &Shape) -> Survey {
        let model = &session.model;
        let mut survey = self.surveys.remove(&shape.id).unwrap_or_default();
        survey.bounds.resize(model.nodes.span(), Bound::default());
        for id in model.nodes_changed_since(survey.as_of) {
            let Some(node) = model.nodes.get(id) else { continue };
            let (cost, slots) = self.bound(session, shape, node).map_or((None, 0), |(cost, slots)| (Some(cost), slots));
            let bound = &mut survey.bounds[id.index()];
            *bound = Bound { cost, slots, revision: bound.revision + 1 };
            let entry = survey.entry(id);
            survey.line.iter_mut().for_each(|line| line.heap.extend(entry));
        }
        survey.as_of = model.node_clock();
        survey
    }

    fn bound(&mut self, session: &Session, shape: &Shape, node: &Node) -> Option<(Cost, u32)> {
        if !session.could_take(shape, node) {
            return None;
        }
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
        let fewest = |(resource, lacking): (&basalt_model::Resource, i128)| {
            let most = candidates.iter().map(|(_, task)| request(*task).get(resource)).max().unwrap_or(0).max(1);
            ((lacking + most - 1) / most) as usize
        };
        let tasks = shape
            .request
            .beyond(&node.free)
            .iter()
            .filter(|(resource, _)| shape.request.get(resource) > 0)
            .map(fewest)
            .max();
        let Some(tasks) = tasks else { return Some((Cost::NOTHING, slots)) };
        let smallest_unit = candidates.iter().map(|(cost, _)| cost.pods).min().unwrap_or(0);
        let mut losses: Vec<u64> =
            candidates.iter().map(|(cost, _)| cost.lost_seconds / u64::from(cost.pods.max(1))).collect();
        losses.sort_unstable();
        let pods = if smallest_unit == 0 { 0 } else { smallest_unit.max(tasks as u32) };
        let lost_seconds = match smallest_unit {
            0 | 1 => losses.iter().take(pods as usize).sum(),
            _ => losses.first().map_or(0, |least| least.saturating_mul(pods.into())),
        };
        Some((Cost { tier, pods, lost_seconds }, slots))
    }
}

impl Survey {
    fn entry(&self, node: NodeId) -> Option<Reverse<(Cost, NodeId, u32)>> {
        let bound = self.bounds.get(node.index())?;
        Some(Reverse((bound.cost?, node, bound.revision)))
    }
}
