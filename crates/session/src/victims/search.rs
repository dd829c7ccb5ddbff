//! Makes room for one task on the node where that costs least.
//!
//! Arithmetic gives each node a lower bound of its cost. Nodes are then tried for real, in the undo log, from the
//! lowest bound up, until no other can be cheaper.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use basalt_api::EvictionCause;
use basalt_model::{JobId, NodeId, Resources, TaskId, fingerprint};
use rustc_hash::FxHashMap;

use super::survey::{Line, Survey};
use super::{Cost, Refusal, Rules, spare};
use crate::placement::in_scope;
use crate::session::Session;
use crate::{Horizon, NodeSet, Verdict};

/// How much more a step in the undo log costs than a look at a task.
const WORK_PER_STEP: usize = 10;

/// Once a pass has done so much, its other searches wait for the next cycle, and binds go out meanwhile.
pub(crate) const WORK_PER_CYCLE: usize = 100_000;
/// Several times what a unit of work takes, so that searches which are repeated leave most of the time to placing.
pub(crate) const REST_PER_WORK: Duration = Duration::from_micros(2);

/// How long to wait before a search is repeated: a second, and longer after a costly one or if many want their turn.
pub(crate) fn pause_after(work: usize, searchers: usize) -> Duration {
    let turns = work.min(10 * WORK_PER_CYCLE) * searchers.clamp(25, 1000);
    Duration::from_secs(1) + REST_PER_WORK * turns as u32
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
    /// The last member of each job that was judged. Most of the others are like it, and asking the plugins is costly.
    likes: FxHashMap<JobId, (TaskId, Result<Cost, Refusal>)>,
    pub(super) surveys: FxHashMap<u64, Survey>,
}

impl Search {
    pub(crate) fn new(rules: Rules) -> Self {
        let (protections, causes, candidates, likes, surveys) = Default::default();
        Self { rules, frugal: false, hit_budget: false, work: 0, protections, causes, candidates, likes, surveys }
    }

    pub(crate) fn start_over(&mut self, rules: Rules) {
        *self = Self { work: self.work, ..Self::new(rules) };
    }

    pub(super) fn set_frugal(&mut self, frugal: bool) {
        if self.frugal != frugal {
            (self.frugal, self.candidates, self.surveys) = (frugal, Vec::new(), FxHashMap::default());
            self.protections.clear();
            self.likes.clear();
        }
    }

    /// What was learnt by trying nodes does not outlast the plan that it was learnt in.
    pub(crate) fn forget_trials(&mut self) {
        self.surveys.values_mut().for_each(|survey| survey.line = None);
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
            let (close, _) = self.refine(session, &mut survey, &shape, node);
            if close.is_none_or(|close| close > least) {
                heap.extend(close.map(|close| Reverse((close, node, revision))));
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
                Verdict::Never(_) | Verdict::NotYet(_) => return false,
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
        let unit = self.rules.unit_and_cause(session, task).inspect_err(|refusal| {
            self.hit_budget = true;
            if let Refusal::Protected(why) = refusal {
                self.protections.entry(why).or_insert(1);
            }
        });
        let (unit, cause) = unit.ok()?;
        self.work += unit.len() * WORK_PER_STEP;
        if let Some(cause) = cause {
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
        let model = &session.model;
        let like = model.tasks[task].job.and_then(|job| self.likes.get(&job));
        let answer = match like.filter(|(other, _)| self.rules.judges_alike(session, *other, task)) {
            Some((_, answer)) => *answer,
            None => {
                let answer = self.rules.unit(session, task).map(|unit| self.price(session, &unit));
                self.likes.extend(model.tasks[task].job.map(|job| (job, (task, answer))));
                answer
            }
        };
        if let Err(Refusal::Protected(why)) = answer {
            *self.protections.entry(why).or_default() += 1;
        }
        let cost = answer.ok().map(|cost| if cost.pods > 1 { cost } else { self.price(session, &[task]) });
        self.candidates[task.index()] = Some(cost);
        cost
    }

    /// The candidates that are known so far.
    pub(super) fn known_candidates(&self, session: &Session) -> impl Iterator<Item = TaskId> {
        let indices = self.candidates.iter().enumerate().filter(|(_, known)| matches!(known, Some(Some(_))));
        indices.filter_map(|(index, _)| session.model.tasks.id_at(index))
    }

    fn price(&self, session: &Session, victims: &[TaskId]) -> Cost {
        let cost = self.rules.cost(session, victims);
        Cost { tier: if self.frugal { i64::MIN } else { cost.tier }, ..cost }
    }
}
