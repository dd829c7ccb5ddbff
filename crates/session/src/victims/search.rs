//! Makes room for one task on the node where that costs least.
//!
//! Arithmetic gives each node a lower bound of its cost. Nodes are then tried for real, in a statement, from the
//! lowest bound up, until no other can be cheaper.

use std::cmp::Reverse;
use std::rc::Rc;

use basalt_model::{NodeId, Shape, TaskId, fingerprint};
use rustc_hash::FxHashMap;

use super::candidates::{Candidates, Preference};
use super::pace::Pace;
use super::policy::EvictionPolicy;
use super::rules::Rules;
use super::sparing::spare;
use super::survey::{Entry, Need, Survey, UntriedNodes};
use crate::placement::{Cost, RoomMaker};
use crate::ranking::in_scope;
use crate::session::Session;
use crate::{Horizon, NodeSet, Probes, Role, Verdict};

/// Judging so many pods costs more than the rest of a claim.
const MANY_VERDICTS: usize = 256;
/// After so many trials in vain, the nodes that no victim can open are dropped in one sweep.
const FEW_FAILURES: usize = 8;

pub(crate) struct Search<'a> {
    pub(crate) pace: Pace<'a>,
    pub(crate) candidates: Candidates,
    surveys: FxHashMap<(u64, Need, Preference), Survey>,
}

impl Search<'_> {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { pace: Pace::Unbroken, candidates: Candidates::new(rules), surveys: FxHashMap::default() }
    }

    /// Goes on for another claimant. If it has the same rights, what is known of the nodes is kept.
    pub(crate) fn pass_to(&mut self, policy: EvictionPolicy) {
        match &mut self.candidates.rules {
            Rules::Eviction(known) if known.has_same_entitlement(&policy) && self.candidates.excluded.is_empty() => {
                **known = policy;
            }
            _ => *self = Self { pace: self.pace, ..Self::new(Rules::Eviction(Box::new(policy))) },
        }
    }

    pub(crate) fn is_extensive(&self) -> bool {
        self.candidates.verdicts() > MANY_VERDICTS
    }

    /// Drops what would name pods that may be gone by the next cycle. What stays is only a guide.
    pub(crate) fn outlast_cycle(&mut self) {
        self.candidates.forget_likes();
    }

    /// The task is no victim for the present claimant.
    pub(crate) fn exclude(&mut self, task: TaskId) {
        self.candidates.excluded.insert(task);
        self.surveys.clear();
    }

    pub(super) fn start_afresh(&mut self) {
        self.candidates.forget();
        self.surveys.clear();
    }

    /// Runs `work` on the shape's survey, brought up to date.
    fn with_survey<T>(
        &mut self,
        session: &mut Session,
        (shape, need): (&Rc<Shape>, Need),
        work: impl FnOnce(&mut Session, &mut Survey, &mut Candidates, &mut Pace) -> T,
    ) -> T {
        let key = (shape.id, need, self.candidates.preference);
        let survey = self.surveys.entry(key).or_insert_with(|| Survey::new(shape.clone(), need));
        survey.catch_up(session, &self.candidates);
        work(session, survey, &mut self.candidates, &mut self.pace)
    }
}

impl RoomMaker for Search<'_> {
    fn make_room(
        &mut self,
        session: &mut Session,
        task: TaskId,
        scope: Option<&NodeSet>,
        avoid: &[NodeId],
    ) -> Option<NodeId> {
        let shape = session.model.tasks[task].shape().clone();
        let filters = |probes: Probes<'_>| probes.filters().map(|it| (it.probe.key(), it.role)).unzip();
        let probes: Option<(Vec<u64>, Vec<Role>)> = session.probes(task, Horizon::Soon).ok().map(filters);
        let key = fingerprint((probes.as_ref().map(|(keys, _)| keys).ok_or(task), scope.map(|scope| scope.id), avoid));
        let is_local = probes.is_some_and(|(_, roles)| !roles.is_empty() && !roles.contains(&Role::Global));
        let need = if is_local { Need::RoomAndOneVictim } else { Need::Room };
        self.with_survey(session, (&shape, need), |session, survey, candidates, pace| {
            let mut heap = match survey.untried.take() {
                Some(untried) if untried.key == key => untried.heap,
                _ => in_scope(&session.model, scope).filter_map(|node| survey.entry(node)).collect(),
            };
            let (mut found, mut failures) = (None, 0);
            while !pace.must_stop(session)
                && let Some(Reverse(entry @ Entry { cost: least, node, .. })) = heap.pop()
            {
                let is_out = avoid.contains(&node) || scope.is_some_and(|scope| !scope.contains(node));
                if is_out || !survey.is_current(entry) {
                    continue;
                }
                let Some((close, _)) = survey.refine(session, candidates, node) else { continue };
                if close > least {
                    heap.push(Reverse(entry.at(close)));
                    continue;
                }
                let mut trial = session.statement();
                let is_clear = clear_at_least_cost(&mut trial, candidates, task, node);
                let cost = is_clear.then(|| candidates.price(&trial, &trial.lifted()));
                if cost.is_some_and(|cost| cost <= least || heap.peek().is_none_or(|Reverse(next)| cost <= next.cost)) {
                    trial.commit();
                    found = Some(node);
                    break;
                }
                drop(trial);
                // The trial has been undone, so the bounds of the nodes that it touched still hold.
                survey.as_of = session.model.node_clock();
                failures += usize::from(cost.is_none());
                if cost.is_none() && failures == FEW_FAILURES {
                    let probes = session.probes(task, Horizon::Soon).unwrap_or_default();
                    let is_barred = |node| matches!(probes.check(&session.model.nodes[node]), Verdict::Never(_));
                    heap.retain(|Reverse(entry)| survey.is_current(*entry) && !is_barred(entry.node));
                }
                heap.extend(cost.map(|cost| Reverse(entry.at(cost))));
            }
            survey.untried = Some(UntriedNodes { key, heap });
            found
        })
    }

    fn slots(&mut self, session: &mut Session, shape: &Rc<Shape>, scope: Option<&NodeSet>, enough: u64) -> u64 {
        self.with_survey(session, (shape, Need::Room), |session, survey, candidates, pace| {
            let mut slots = 0;
            for node in in_scope(&session.model, scope) {
                if slots >= enough || pace.must_stop(session) {
                    break;
                }
                slots += survey.refine(session, candidates, node).map_or(0, |(_, slots)| u64::from(slots));
            }
            slots
        })
    }

    fn estimate(&mut self, session: &mut Session, tasks: &[TaskId], domain: &NodeSet) -> Option<Cost> {
        let shape = session.model.tasks[*tasks.first()?].shape().clone();
        let mut bounds: Vec<(Cost, u32)> =
            self.with_survey(session, (&shape, Need::Room), |session, survey, candidates, pace| {
                let mut bounds = Vec::new();
                for node in domain.nodes() {
                    if pace.must_stop(session) {
                        break;
                    }
                    bounds.extend(survey.refine(session, candidates, *node));
                }
                bounds
            });
        bounds.sort_unstable();
        let mut sums = bounds.into_iter().scan((Cost::NOTHING, 0), |sum, (cost, slots)| {
            *sum = (sum.0.and(cost), sum.1 + slots as usize);
            Some(*sum)
        });
        sums.find(|(_, slots)| *slots >= tasks.len()).map(|(cost, _)| cost)
    }

    fn cost(&self, session: &Session, victims: &[TaskId]) -> Cost {
        self.candidates.price(session, victims)
    }

    fn must_stop(&mut self, session: &Session) -> bool {
        self.pace.must_stop(session)
    }

    fn forget_trials(&mut self) {
        for survey in self.surveys.values_mut() {
            survey.untried = None;
        }
    }
}

/// Where a probe names alternatives, such as the cards of a node, each is tried and the cheapest is cleared.
fn clear_at_least_cost(session: &mut Session, candidates: &mut Candidates, task: TaskId, node: NodeId) -> bool {
    let of_probes = |probes: Probes<'_>| -> Vec<Vec<TaskId>> {
        probes.filters().flat_map(|entry| entry.probe.alternatives(&session.model.nodes[node])).collect()
    };
    let alternatives = session.probes(task, Horizon::Soon).map(of_probes).unwrap_or_default();
    let mut cheapest: Option<(Cost, &[TaskId])> = None;
    for preferred in &alternatives {
        let mut trial = session.statement();
        if clear(&mut trial, candidates, task, node, preferred) {
            let cost = candidates.price(&trial, &trial.lifted());
            cheapest = cheapest.filter(|(least, _)| *least <= cost).or(Some((cost, preferred)));
        }
    }
    clear(session, candidates, task, node, cheapest.map_or(&[], |(_, preferred)| preferred))
}

/// Cures the task's verdicts on the node one by one, with the `preferred` victims first, and then spares whom it can.
fn clear(session: &mut Session, candidates: &mut Candidates, task: TaskId, node: NodeId, preferred: &[TaskId]) -> bool {
    let tiers = preferred.iter().filter_map(|holder| Some((candidates.cost_of(session, *holder)?.tier, *holder)));
    let mut preferred: Vec<(i64, TaskId)> = tiers.collect();
    preferred.sort_by_key(|(tier, _)| *tier);
    let mut preferred = preferred.into_iter().map(|(_, holder)| holder);
    let mut statement = session.statement();
    loop {
        let holders = match statement.check(task, node, Horizon::Soon) {
            Verdict::Fits => break,
            Verdict::Never(_) | Verdict::NotYet(_) => return false,
            Verdict::Full { holders, .. } => holders,
        };
        let lacking = statement.model.tasks[task].request().beyond(&statement.model.nodes[node].free);
        let mut holders = candidates.line_up(&mut statement, holders, lacking);
        loop {
            let Some(holder) = preferred.next().or_else(|| candidates.next(&statement, &mut holders)) else {
                return false;
            };
            if take_unless_needed(&mut statement, candidates, holder, task, node) {
                break;
            }
        }
    }
    let victims = statement.lifted();
    if victims.len() > 1 {
        spare(&mut statement, &candidates.rules, victims, &mut |session, returning| {
            for victim in returning {
                session.put_back(*victim);
            }
            session.check(task, node, Horizon::Soon).fits()
        });
    }
    statement.commit();
    true
}

/// Takes the holder, unless the task's affinity needs it or any that must go with it.
fn take_unless_needed(
    session: &mut Session,
    candidates: &mut Candidates,
    holder: TaskId,
    task: TaskId,
    node: NodeId,
) -> bool {
    let mut statement = session.statement();
    let is_taken = candidates.take(&mut statement, holder).is_some() && !lacks_a_peer(&statement, task, node);
    if is_taken {
        statement.commit();
    }
    is_taken
}

/// Whether the task has a required affinity, and a probe rejects it on the node for a reason that no victim cures.
pub(super) fn lacks_a_peer(session: &Session, task: TaskId, node: NodeId) -> bool {
    session.model.tasks[task].has_required_affinity()
        && session.probes(task, Horizon::Soon).is_ok_and(|probes| {
            probes.filters().any(|entry| match entry.probe.check(&session.model.nodes[node]) {
                Verdict::Fits => false,
                Verdict::Full { holders, .. } => holders.is_empty(),
                Verdict::Never(_) | Verdict::NotYet(_) => true,
            })
        })
}
