//! Places all of a claimant or none of it, inside its topology limits. Allocation, eviction, reservation and
//! explanation differ only in how one task gets its node.

use std::rc::Rc;

use basalt_api::NetworkTopologySpec;
use basalt_model::{NodeId, Resources, State, SubGroupKey, TaskId};
use rustc_hash::FxHashMap;

use super::{Claimant, PlacementFailure, Sharing};
use crate::session::Session;
use crate::victims::Search;
use crate::waiting::{FitErrors, Obstacle};
use crate::{CORE, Domain, DomainQuery, Horizon, NodeSet, QueueingHint, Reason};

/// How often a gang of unlike pods, or with rules between its pods, is tried in another order.
const MOST_ORDERS: usize = 6;
/// How many domains of a tier are tried pod by pod to explain a failure, or are compared by their victims.
const DOMAINS_TO_EXPLAIN: usize = 4;
const DOMAINS_TO_COMPARE: usize = 64;

type Outcome = Result<(), Box<PlacementFailure>>;

#[derive(Default)]
pub(crate) struct Placer<'a> {
    /// Makes room where there is none.
    pub(crate) search: Option<&'a mut Search>,
    /// Goes as far as it can, and takes a errors of the nodes where it stops.
    pub(crate) explains: bool,
    /// With a search: where each confined task may be moved to.
    pub(crate) scopes: FxHashMap<TaskId, Rc<NodeSet>>,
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
                claimant.tasks.iter().for_each(|task| session.hints(*task, &mut failure.hints));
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
        let mut failure = match session.probes(task, Horizon::Now) {
            Err(verdict) if !by_shape => PlacementFailure::outright(task, *verdict),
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
            return if limit.mode == "soft" {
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
        let mut order: Vec<(Option<crate::victims::Cost>, &Domain)> =
            domains.iter().map(|domain| (None, domain)).collect();
        let compares = domains.len() > 1 && self.search.is_some();
        if let Some(search) = self.search.as_deref_mut().filter(|_| compares) {
            order.iter_mut().for_each(|(least, domain)| *least = search.estimate(session, tasks, &domain.nodes));
            order.sort_by_key(|(least, _)| (least.is_none(), *least));
        }
        let mut working = Vec::new();
        for (_, domain) in order {
            let start = session.savepoint();
            match (fill(self, session, domain), &self.search) {
                (Ok(()), Some(search)) if compares => {
                    working.push((search.rules.cost(session, &session.lifted_since(start)), domain));
                    session.roll_back(start);
                    if working.len() == DOMAINS_TO_COMPARE {
                        break;
                    }
                }
                (Ok(()), _) => return true,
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
        for (index, task) in tasks.iter().enumerate() {
            let shape = session.model.tasks[*task].shape().clone();
            let (slots, wanted) = shapes.entry(shape.id).or_insert_with(|| match self.search.as_deref_mut() {
                Some(search) => (search.slots(session, &shape, scope, tasks.len() as u64), 0),
                None => (session.rankings.slots(&session.model, &session.framework, &shape, scope), 0),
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

    fn seat_all(&mut self, session: &mut Session, tasks: &[TaskId], area: &Area) -> Outcome {
        let mut order = self.count_room(session, tasks, area.scope())?;
        let (mut avoid, mut nearest) = (Vec::new(), None);
        for _ in 0..MOST_ORDERS {
            let start = session.savepoint();
            let Err(failure) = self.seat_in_order(session, &order, area, &avoid) else { return Ok(()) };
            let is_placed = |task: &TaskId| session.model.tasks[*task].node().is_some();
            let (placed, failed): (Vec<TaskId>, Vec<TaskId>) = order.iter().partition(|task| is_placed(task));
            // Rules between pods may have tied the gang to a poor first node, so the next try starts elsewhere.
            if failure.reaches_beyond_node {
                avoid.extend(placed.iter().filter_map(|task| session.model.tasks[*task].node()));
            }
            session.roll_back(start);
            self.search.as_deref_mut().into_iter().for_each(Search::forget_trials);
            let is_final = placed.is_empty() || !failure.reaches_beyond_node && are_alike(session, tasks);
            nearest = Some(nearer(nearest, failure));
            if is_final {
                break;
            }
            order = [failed, placed].concat();
        }
        nearest.map_or(Ok(()), Err)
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
            failures.take(MOST_ORDERS).for_each(|other| failure.absorb(*other));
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
        let horizon = self.horizon();
        let in_part = parts
            .iter()
            .enumerate()
            .find_map(|(index, part)| Some((index, session.pick(task, Some(part), avoid, horizon).ok()?)));
        *parts = &parts[in_part.map_or(parts.len(), |(index, _)| index)..];
        let picked = in_part.map_or_else(|| session.pick(task, area.scope(), avoid, horizon), |(_, node)| Ok(node));
        let Some(search) = self.search.as_deref_mut() else {
            session.place(task, picked?, State::Planned);
            return Ok(());
        };
        let node = picked.or_else(|failure| search.make_room(session, task, area.scope(), avoid).ok_or(failure))?;
        self.scopes.extend(area.domain.as_ref().map(|domain| (task, domain.nodes.clone())));
        session.place(task, node, State::Nominated);
        Ok(())
    }
}

fn are_alike(session: &Session, tasks: &[TaskId]) -> bool {
    let traits = |task: &TaskId| {
        let task = &session.model.tasks[*task];
        (task.shape().id, &task.template.host_ports, &task.template.peers, &task.claims)
    };
    tasks.windows(2).all(|pair| traits(&pair[0]) == traits(&pair[1]))
}

/// The failure that got further, knowing what both know.
fn nearer(known: Option<Box<PlacementFailure>>, new: Box<PlacementFailure>) -> Box<PlacementFailure> {
    let Some(known) = known else { return new };
    let (mut kept, other) = if new.progress > known.progress { (new, known) } else { (known, new) };
    kept.absorb(*other);
    kept
}
