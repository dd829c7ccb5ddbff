//! Places all of a claimant or none of it, inside its topology limits. Allocation, eviction, reservation and
//! explanation differ only in how one task gets its node.

use std::rc::Rc;

use basalt_api::NetworkTopologySpec;
use basalt_model::{NodeId, Resources, State, SubGroupKey, TaskId};
use rustc_hash::FxHashMap;

use super::claimant::Claimant;
use super::failure::{Effort, Obstacle, PlacementFailure, Sharing};
use super::fit_errors::FitErrors;
use super::layout::{Layout, are_alike};
use super::room_maker::{Cost, RoomMaker};
use crate::ranking::in_scope;
use crate::session::Session;
use crate::{CORE, Domain, DomainQuery, Horizon, NodeSet, QueueingHint, Reason};

/// How often a gang of unlike pods, or with rules between its pods, is tried in another order.
const MOST_ORDERS: usize = 6;
/// What one claimant may spend on domains and layouts once those orders have failed.
const LAYOUT_STEPS: usize = 1_000_000;
/// How many domains of a tier are tried pod by pod to explain a failure, or are compared by their victims.
const DOMAINS_TO_EXPLAIN: usize = 4;
const DOMAINS_TO_COMPARE: usize = 64;

type Outcome = Result<(), Box<PlacementFailure>>;

#[derive(Default)]
pub(crate) struct Placer<'a> {
    /// Makes room where there is none.
    pub(crate) search: Option<&'a mut dyn RoomMaker>,
    /// Goes as far as it can, and counts why each node fails where it stops.
    pub(crate) explains: bool,
    /// With a search: where each confined task may be moved to.
    pub(crate) scopes: FxHashMap<TaskId, Rc<NodeSet>>,
    /// Leaves the search for a layout to a later cycle.
    pub(crate) is_in_a_hurry: bool,
    /// The session's step at which that search gives up, once it has begun.
    pub(crate) last_step: Option<usize>,
}

/// Where tasks go: the parts in turn, and then anywhere in the domain.
#[derive(Default)]
struct Area {
    domain: Option<Domain>,
    parts: Vec<Rc<NodeSet>>,
}

impl Area {
    fn scope(&self) -> Option<&NodeSet> {
        self.domain.as_ref().map(|domain| &*domain.nodes)
    }
}

/// Tasks that share one topology limit.
struct Party<'a> {
    tasks: &'a [TaskId],
    limit: Option<NetworkTopologySpec>,
    sub_group: Option<Rc<SubGroupKey>>,
}

impl Placer<'_> {
    /// Leaves no trace if it fails.
    pub(crate) fn place(&mut self, session: &mut Session, claimant: &Claimant) -> Outcome {
        if let Some(task) = claimant.tasks.iter().find(|task| session.model.tasks[**task].hopeless) {
            return Err(self.hopeless(session, *task));
        }
        let limit = session.model.jobs[claimant.job].spec.topology.as_deref().cloned();
        let party = Party { tasks: &claimant.tasks, limit, sub_group: None };
        let mut outcome = self.confine(session, claimant, &party, &Area::default());
        if let Err(failure) = &mut outcome {
            failure.progress =
                failure.progress.map(|(placed, _)| (placed, claimant.tasks.len())).filter(|(_, of)| *of > 1);
            if failure.sharing == Sharing::Personal && claimant.tasks.len() > 1 {
                for task in &claimant.tasks {
                    session.hints(*task, &mut failure.hints);
                }
            }
        }
        outcome
    }

    fn horizon(&self) -> Horizon {
        if self.search.is_some() { Horizon::Soon } else { Horizon::Now }
    }

    fn hopeless(&self, session: &mut Session, task: TaskId) -> Box<PlacementFailure> {
        let shape = session.model.tasks[task].shape().clone();
        let by_shape = session.feasible_node(&shape).is_none();
        let rejection = session.probes(task, Horizon::Now).err();
        let mut failure = match rejection {
            Some(verdict) if !by_shape => PlacementFailure::outright(task, *verdict),
            _ => PlacementFailure::new(
                task,
                Obstacle::NoNode(self.explains.then(|| FitErrors::take(session, task, None))),
            ),
        };
        (failure.curable, failure.sharing) = (false, Sharing::of(!by_shape, false));
        failure
    }

    fn confine(&mut self, session: &mut Session, claimant: &Claimant, party: &Party<'_>, outer: &Area) -> Outcome {
        let Some(limit) = &party.limit else { return self.fill(session, claimant, party, outer) };
        let refused = |reason: Reason| PlacementFailure::refused(None, reason.woken_by(QueueingHint::DOMAINS));
        let Some((topology, plugin)) = session.framework.topology() else {
            let text = "the job has a hard network topology, but the policy lacks the network-topology plugin";
            return if limit.is_soft() {
                self.fill(session, claimant, party, outer)
            } else {
                Err(refused(Reason::fixed(CORE, text)))
            };
        };
        let anchors = session.model.jobs[claimant.job].anchors(party.sub_group.as_deref());
        let request: Resources = party.tasks.iter().map(|task| session.model.tasks[*task].request()).sum();
        let needs_free_room = self.search.is_none() && !self.explains;
        let within = outer.domain.as_ref();
        let query =
            DomainQuery { limit, within, anchors: &anchors, tasks: party.tasks, request: &request, needs_free_room };
        let domains = topology.domains(&session.model, &query).map_err(refused)?;
        let mut fill = |placer: &mut Self, session: &mut Session, domain: &Domain| {
            let mut area = Area { domain: Some(domain.clone()), parts: Vec::new() };
            placer.count_room(session, party.tasks, area.scope())?;
            area.parts = session
                .framework
                .topology()
                .map(|(topology, _)| topology.fill_order(&session.model, domain, &query))
                .unwrap_or_default();
            placer.fill(session, claimant, party, &area)
        };
        let mut nearest: Option<Box<PlacementFailure>> = None;
        for tier in domains.chunk_by(|a, b| a.tier == b.tier) {
            let tier = if self.explains { &tier[..tier.len().min(DOMAINS_TO_EXPLAIN)] } else { tier };
            if self.best_of(session, party.tasks, tier, &mut nearest, &mut fill) {
                return Ok(());
            }
        }
        let mut failure = nearest.unwrap_or_else(|| match party.tasks.first() {
            Some(task) if needs_free_room => PlacementFailure::new(*task, Obstacle::NoNode(None)),
            _ => refused(Reason::fixed(CORE, "no topology domain within the job's limit holds all its placed pods")),
        });
        failure.hints.push((QueueingHint::DOMAINS, plugin));
        Err(failure)
    }

    /// Fills the first domain that works or, with a search, the one whose victims cost least.
    fn best_of(
        &mut self,
        session: &mut Session,
        tasks: &[TaskId],
        domains: &[Domain],
        nearest: &mut Option<Box<PlacementFailure>>,
        fill: &mut dyn FnMut(&mut Self, &mut Session, &Domain) -> Outcome,
    ) -> bool {
        let mut order: Vec<(Option<Cost>, &Domain)> = domains.iter().map(|domain| (None, domain)).collect();
        let compares = domains.len() > 1 && self.search.is_some();
        if let Some(search) = self.search.as_deref_mut().filter(|_| compares) {
            for (least, domain) in &mut order {
                *least = search.estimate(session, tasks, &domain.nodes);
            }
            order.sort_by_key(|(least, _)| (least.is_none(), *least));
        }
        let mut working: Vec<(Cost, &Domain)> = Vec::new();
        for (estimate, domain) in order {
            let cheapest = working.iter().map(|(cost, _)| *cost).min();
            if working.len() == DOMAINS_TO_COMPARE || cheapest.zip(estimate).is_some_and(|(known, next)| known <= next)
            {
                break;
            }
            let mut statement = session.statement();
            match (fill(self, &mut statement, domain), self.search.as_deref_mut()) {
                (Ok(()), Some(search)) if compares => {
                    working.push((search.cost(&statement, &statement.lifted()), domain));
                    search.forget_trials();
                }
                (Ok(()), _) => {
                    statement.commit();
                    return true;
                }
                (Err(mut failure), _) => {
                    failure.domain.get_or_insert_with(|| domain.name.clone());
                    *nearest = Some(nearer(nearest.take(), failure));
                }
            }
        }
        working.sort_by_key(|(cost, _)| *cost);
        working.into_iter().any(|(_, domain)| fill(self, session, domain).is_ok())
    }

    /// Places a party in its area: the sub-groups that have limits of their own first.
    fn fill(&mut self, session: &mut Session, claimant: &Claimant, party: &Party<'_>, area: &Area) -> Outcome {
        let policies = &session.model.jobs[claimant.job].spec.sub_groups;
        if party.sub_group.is_some() || policies.iter().all(|policy| policy.topology.is_none()) {
            return self.seat_all(session, party.tasks, area);
        }
        let key = |task: &TaskId| session.model.tasks[*task].sub_group.clone();
        let parties = party.tasks.chunk_by(|a, b| key(a) == key(b)).map(|tasks| {
            let sub_group = key(&tasks[0]);
            Party {
                tasks,
                limit: sub_group.as_ref().and_then(|key| policies.get(key.policy)?.topology.clone()),
                sub_group,
            }
        });
        let (mut confined, free): (Vec<Party<'_>>, Vec<Party<'_>>) = parties.partition(|party| party.limit.is_some());
        confined.sort_by_key(|party| std::cmp::Reverse(party.tasks.len()));
        let free: Vec<TaskId> = free.iter().flat_map(|party| party.tasks).copied().collect();
        session.attempt(|session| {
            let mut placed = 0;
            let counted = |mut failure: Box<PlacementFailure>, before: usize| {
                failure.progress = Some(failure.progress.map_or((before, 0), |(placed, of)| (before + placed, of)));
                failure.personal()
            };
            for party in &confined {
                self.confine(session, claimant, party, area).map_err(|failure| counted(failure, placed))?;
                placed += party.tasks.len();
            }
            self.seat_all(session, &free, area).map_err(|failure| counted(failure, placed))
        })
    }

    /// Fails at once if some shape has too few slots. Otherwise returns the tasks, hardest to place first.
    fn count_room(
        &mut self,
        session: &mut Session,
        tasks: &[TaskId],
        scope: Option<&NodeSet>,
    ) -> Result<Vec<TaskId>, Box<PlacementFailure>> {
        let mut shapes: FxHashMap<u64, (u64, u64)> = FxHashMap::default();
        // The count also orders unlike pods, so only a lone pod's may stop early.
        let enough = if tasks.len() == 1 { 1 } else { u64::MAX };
        for (index, task) in tasks.iter().enumerate() {
            let shape = session.model.tasks[*task].shape().clone();
            let (slots, wanted) = shapes.entry(shape.id).or_insert_with(|| match self.search.as_deref_mut() {
                Some(search) => (search.slots(session, &shape, scope, tasks.len() as u64), 0),
                None => (session.rankings.slots(&session.model, &session.framework, &shape, scope, enough), 0),
            });
            *wanted += 1;
            if wanted > slots && !self.explains {
                let mut failure = PlacementFailure::new(*task, Obstacle::NoNode(None));
                let is_alike = |other: &&TaskId| session.model.tasks[**other].shape().id == shape.id;
                failure.also = tasks[index + 1..].iter().filter(is_alike).copied().collect();
                return Err(failure);
            }
        }
        let mut order = tasks.to_vec();
        if shapes.len() > 1 {
            order.sort_by_key(|task| shapes.get(&session.model.tasks[*task].shape().id).map(|(slots, _)| *slots));
        }
        Ok(order)
    }

    /// Each pod takes its best node. If that fails, other orders and domains are tried, and at last other layouts.
    fn seat_all(&mut self, session: &mut Session, tasks: &[TaskId], area: &Area) -> Outcome {
        let mut order = self.count_room(session, tasks, area.scope())?;
        let model = &session.model;
        let is_uniform = tasks.windows(2).all(|pair| are_alike(&model.tasks[pair[0]], &model.tasks[pair[1]]));
        let (mut avoid, mut nearest, mut tries) = (Vec::new(), None, 0);
        let mut failure = loop {
            let mut statement = session.statement();
            let Err(failure) = self.seat_in_order(&mut statement, &order, area, &avoid) else {
                statement.commit();
                return Ok(());
            };
            let is_placed = |task: &TaskId| statement.model.tasks[*task].node().is_some();
            let (placed, failed): (Vec<TaskId>, Vec<TaskId>) = order.iter().partition(|task| is_placed(task));
            // The first pod's node may have tied the gang to a poor domain, so the next try starts elsewhere.
            let is_tied = failure.reaches_beyond_node;
            if is_tied {
                avoid.extend(placed.iter().filter_map(|task| statement.model.tasks[*task].node()));
            }
            drop(statement);
            if let Some(search) = self.search.as_deref_mut() {
                search.forget_trials();
            }
            tries += 1;
            let is_final = placed.is_empty() || !is_tied && (is_uniform || tries >= MOST_ORDERS);
            let mut failure = nearer(nearest, failure);
            if is_final && (is_uniform && !is_tied || placed.is_empty() && (is_uniform || tries == 1)) {
                return Err(failure);
            }
            if is_final || tries >= MOST_ORDERS && !self.has_steps(session, &mut failure) {
                break failure;
            }
            session.steps += session.model.nodes.len() + tasks.len();
            (order, nearest) = ([failed, placed].concat(), Some(failure));
        };
        if !self.has_steps(session, &mut failure) {
            return Err(failure);
        }
        let state = if self.search.is_some() { State::Nominated } else { State::Planned };
        let layout = Layout::new(session, tasks, area.scope(), self.horizon());
        if let Err(effort) = layout.search(session, state, self.last_step.unwrap_or_default()) {
            failure.effort = effort;
            return Err(failure);
        }
        if let Some(domain) = area.domain.as_ref().filter(|_| self.search.is_some()) {
            self.scopes.extend(tasks.iter().map(|task| (*task, domain.nodes.clone())));
        }
        Ok(())
    }

    fn must_stop(&mut self, session: &Session) -> bool {
        self.search.as_deref_mut().is_some_and(|search| search.must_stop(session))
    }

    /// Whether the search may go on. If not, the failure says so.
    fn has_steps(&mut self, session: &Session, failure: &mut PlacementFailure) -> bool {
        if self.is_in_a_hurry || self.must_stop(session) {
            failure.effort = Effort::Deferred;
        } else if session.steps >= *self.last_step.get_or_insert(session.steps + LAYOUT_STEPS) {
            failure.effort = Effort::GaveUp;
        }
        failure.effort == Effort::Complete
    }

    /// On failure, what did find a place stays placed.
    fn seat_in_order(&mut self, session: &mut Session, order: &[TaskId], area: &Area, avoid: &[NodeId]) -> Outcome {
        let (mut parts, mut placed, mut left) = (&area.parts[..], 0, order.to_vec());
        loop {
            let mut failures: Vec<Box<PlacementFailure>> = Vec::new();
            let before = placed;
            for task in left {
                match self.seat(session, task, &mut parts, area, if placed == 0 { avoid } else { &[] }) {
                    Ok(()) => placed += 1,
                    Err(failure) => failures.push(failure),
                }
            }
            left = failures.iter().filter_map(|failure| failure.task).collect();
            // A pod may need a sibling that came after it.
            if placed > before && failures.iter().any(|failure| failure.sharing == Sharing::Personal) {
                continue;
            }
            let mut failures = failures.into_iter();
            let Some(mut failure) = failures.next() else { return Ok(()) };
            for other in failures.take(MOST_ORDERS) {
                failure.absorb(*other);
            }
            if let (true, Obstacle::NoNode(errors), Some(task)) = (self.explains, &mut failure.obstacle, failure.task) {
                *errors = Some(FitErrors::take(session, task, area.scope()));
            }
            (failure.also, failure.progress) = (left, Some((placed, order.len())));
            return Err(failure);
        }
    }

    fn seat(
        &mut self,
        session: &mut Session,
        task: TaskId,
        parts: &mut &[Rc<NodeSet>],
        area: &Area,
        avoid: &[NodeId],
    ) -> Outcome {
        if self.must_stop(session) {
            return Err(PlacementFailure::new(task, Obstacle::NoNode(None)));
        }
        let horizon = self.horizon();
        if let Some(node) = (!avoid.is_empty()).then(|| roomiest(session, task, area, avoid, horizon)).flatten() {
            self.take_seat(session, task, node, area);
            return Ok(());
        }
        let in_part = parts
            .iter()
            .enumerate()
            .find_map(|(index, part)| Some((index, session.pick(task, Some(part), avoid, horizon).ok()?)));
        *parts = &parts[in_part.map_or(parts.len(), |(index, _)| index)..];
        let picked = in_part.map_or_else(|| session.pick(task, area.scope(), avoid, horizon), |(_, node)| Ok(node));
        let node = match (picked, self.search.as_deref_mut()) {
            (Err(failure), Some(search)) => search.make_room(session, task, area.scope(), avoid).ok_or(failure)?,
            (picked, _) => picked?,
        };
        self.take_seat(session, task, node, area);
        Ok(())
    }

    fn take_seat(&mut self, session: &mut Session, task: TaskId, node: NodeId, area: &Area) {
        if self.search.is_none() {
            return session.place(task, node, State::Planned);
        }
        self.scopes.extend(area.domain.as_ref().map(|domain| (task, domain.nodes.clone())));
        session.place(task, node, State::Nominated);
    }
}

/// The node that takes the task and has room for the most like it. A gang that must stay together fits best from there.
fn roomiest(session: &Session, task: TaskId, area: &Area, avoid: &[NodeId], horizon: Horizon) -> Option<NodeId> {
    let (model, avoid) = (&session.model, NodeSet::new(avoid.iter().copied()));
    let nodes = in_scope(model, area.scope()).filter(|node| !avoid.contains(*node));
    let slots = |node| Some((model.tasks[task].request().times_in(&model.nodes.get(node)?.free), node));
    let mut roomy: Vec<(u32, NodeId)> = nodes.filter_map(slots).filter(|(slots, _)| *slots > 0).collect();
    roomy.sort_by_key(|(slots, _)| std::cmp::Reverse(*slots));
    roomy.into_iter().map(|(_, node)| node).find(|node| session.check(task, *node, horizon).fits())
}

/// The failure that got further, knowing what both know.
fn nearer(known: Option<Box<PlacementFailure>>, new: Box<PlacementFailure>) -> Box<PlacementFailure> {
    let Some(known) = known else { return new };
    let (mut kept, other) = if new.progress > known.progress { (new, known) } else { (known, new) };
    kept.absorb(*other);
    kept
}
