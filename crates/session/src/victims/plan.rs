//! Plans a whole claimant: room on nodes, room under its limits, and then no victim more than is needed.

use std::rc::Rc;

use basalt_model::{NodeId, Resources, State, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::candidates::Preference;
use super::rules::Rules;
use super::search::{Search, lacks_a_peer};
use super::sparing::spare;
use crate::placement::{Claimant, Obstacle, PlacementFailure, Placer, RoomMaker};
use crate::session::Session;
use crate::victim_bounds::{SLIGHT_LOSS, is_out_of_proportion};
use crate::{Cause, Horizon, NodeSet, Verdict, rank_of_share};

/// With at most so many candidates, every set of them is tried before the search gives up.
const FEW_CANDIDATES: usize = 10;
/// How often a plan is made again, without a victim that the claimant's affinity turned out to need.
const MOST_EXCLUSIONS: usize = 8;

pub(crate) struct Plan {
    /// Lifted, with the claimant nominated in their place.
    pub(crate) victims: Vec<TaskId>,
    /// Whether a queue's or quota's limit took victims beyond those that the nodes did.
    pub(crate) is_limited: bool,
}

type Planned = Result<Plan, Box<PlacementFailure>>;

/// Each way to plan leaves no trace if it fails.
impl Search<'_> {
    /// Takes the victims of lowest priority.
    pub(crate) fn plan(&mut self, session: &mut Session, claimant: &Claimant) -> Planned {
        self.candidates.hit_budget = false;
        let failure = match self.greedily(session, claimant, Preference::LowestPriority) {
            Err(failure) if self.candidates.hit_budget && !self.pace.has_stopped() => failure,
            outcome => return outcome,
        };
        self.start_afresh();
        self.plan_for_least_loss(session, claimant).ok().or_else(|| self.exhaustively(session, claimant)).ok_or(failure)
    }

    /// Only finds nodes, whatever the claimant's limits. It spares nobody.
    pub(crate) fn place(&mut self, session: &mut Session, claimant: &Claimant) -> Result<(), Box<PlacementFailure>> {
        Placer { search: Some(self), ..Placer::default() }.place(session, claimant)
    }

    pub(crate) fn plan_for_least_loss(&mut self, session: &mut Session, claimant: &Claimant) -> Planned {
        self.greedily(session, claimant, Preference::LeastLoss)
    }

    /// Takes the victims of lowest priority, unless they lose over `ratio` times the work that others would.
    pub(crate) fn plan_in_proportion(&mut self, session: &mut Session, claimant: &Claimant, ratio: f64) -> Planned {
        let mut by_priority = session.statement();
        let plan = self.plan(&mut by_priority, claimant)?;
        let (model, loss) = (&by_priority.model, self.cost(&by_priority, &plan.victims).loss);
        let spares_somebody = || {
            let highest = plan.victims.iter().filter_map(|task| model.job_of(*task)).map(|job| job.spec.priority).max();
            model.queues.values().any(|queue| queue.priorities.keys().next_back().copied() > highest)
        };
        let have_outstayed = self.cost(&by_priority, &plan.victims).tier == i64::MIN;
        if loss <= SLIGHT_LOSS || have_outstayed || !spares_somebody() {
            by_priority.commit();
            return Ok(plan);
        }
        drop(by_priority);
        self.forget_trials();
        let mut by_loss = session.statement();
        if let Ok(plan) = self.plan_for_least_loss(&mut by_loss, claimant)
            && is_out_of_proportion(loss, self.cost(&by_loss, &plan.victims).loss, ratio)
        {
            by_loss.commit();
            return Ok(plan);
        }
        drop(by_loss);
        self.forget_trials();
        self.plan(session, claimant)
    }

    fn greedily(&mut self, session: &mut Session, claimant: &Claimant, preference: Preference) -> Planned {
        self.candidates.preference = preference;
        for _ in 0..MOST_EXCLUSIONS {
            let mut statement = session.statement();
            let seated = self.seat(&mut statement, claimant);
            let (scopes, is_limited) = seated.inspect_err(|_| self.forget_trials())?;
            let victims = statement.lifted();
            if let Some(needed) = needed_victim(&mut statement, claimant, &victims) {
                self.exclude(needed);
                continue;
            }
            self.spare_victims(&mut statement, claimant, &scopes, victims);
            let victims = statement.lifted();
            statement.commit();
            return Ok(Plan { victims, is_limited });
        }
        self.candidates.hit_budget = true;
        Err(PlacementFailure::new(claimant.tasks.first().copied(), Obstacle::NoNode(None)).personal())
    }

    /// Nominates the claimant. Returns where its tasks may be moved to, and whether a limit took victims of its own.
    fn seat(&mut self, session: &mut Session, claimant: &Claimant) -> Result<(Scopes, bool), Box<PlacementFailure>> {
        self.check_limits_can_yield(session, claimant)?;
        if self.pace.must_stop(session) {
            return Err(PlacementFailure::new(None, Obstacle::NoNode(None)));
        }
        let mut placer = Placer { search: Some(self), ..Placer::default() };
        placer.place(session, claimant)?;
        let scopes = placer.scopes;
        let seats = unseat(session, &claimant.tasks);
        let is_limited = self.get_under_limits(session, claimant)?;
        for (task, node) in seats {
            session.place(task, node, State::Nominated);
        }
        Ok((scopes, is_limited))
    }

    /// Saves the survey of all nodes when a limit is in the way that no victim counts against.
    fn check_limits_can_yield(&mut self, session: &Session, claimant: &Claimant) -> Result<(), Box<PlacementFailure>> {
        let is_surveyed = self.candidates.known().next().is_some();
        let verdict = admit(session, claimant, if is_surveyed { Horizon::Now } else { Horizon::Soon });
        match &verdict {
            Verdict::Full { holders, .. }
                if is_surveyed || holders.iter().any(|task| self.candidates.cost_of(session, *task).is_some()) =>
            {
                Ok(())
            }
            _ => PlacementFailure::of(None, verdict).map_or(Ok(()), Err),
        }
    }

    /// Says whether it took any victim.
    fn get_under_limits(&mut self, session: &mut Session, claimant: &Claimant) -> Result<bool, Box<PlacementFailure>> {
        let mut took_any = false;
        loop {
            let (reason, holders) = match admit(session, claimant, Horizon::Soon) {
                Verdict::Fits => return Ok(took_any),
                Verdict::Never(reason) | Verdict::NotYet(reason) => {
                    return Err(PlacementFailure::refused(None, reason));
                }
                Verdict::Full { reason, holders } => (reason, holders),
            };
            let mut excess = Resources::ZERO;
            if let Cause::Limit(limit) = &reason.cause {
                excess.set(&limit.resource, limit.excess().max(0));
            }
            let mut holders = self.candidates.line_up(session, holders, excess.clone());
            let mut took = false;
            while !(took && excess.is_zero()) {
                let Some(holder) =
                    self.candidates.next(session, &mut holders).filter(|_| !self.pace.must_stop(session))
                else {
                    return Err(PlacementFailure::refused(None, reason));
                };
                for victim in self.candidates.take(session, holder).into_iter().flatten() {
                    (excess, took) = (excess.beyond(session.model.tasks[victim].charge()), true);
                }
            }
            took_any = true;
        }
    }

    fn exhaustively(&mut self, session: &mut Session, claimant: &Claimant) -> Option<Plan> {
        if self.candidates.known().nth(FEW_CANDIDATES).is_some() {
            return None;
        }
        self.start_afresh();
        for task in &claimant.tasks {
            let shape = session.model.tasks[*task].shape().clone();
            if self.candidates.known().nth(FEW_CANDIDATES).is_some() {
                break;
            }
            self.slots(session, &shape, None, u64::MAX);
        }
        let is_placed = |task: &TaskId| session.model.tasks[*task].node().is_some();
        let mut candidates: Vec<TaskId> = self.candidates.known().filter(is_placed).take(FEW_CANDIDATES + 1).collect();
        if candidates.len() > FEW_CANDIDATES {
            return None;
        }
        candidates.sort_unstable();
        let members = |set: u32| -> Vec<TaskId> {
            candidates.iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1).map(|(_, task)| *task).collect()
        };
        let mut sets: Vec<u32> = (1..1 << candidates.len()).collect();
        sets.sort_by_cached_key(|set| self.candidates.rules.cost(session, &members(*set)));
        for set in sets {
            if self.pace.must_stop(session) {
                break;
            }
            if let Some(plan) = self.plan_with(session, claimant, members(set)) {
                return Some(plan);
            }
        }
        None
    }

    /// The plan that takes these victims, or as few of them as it needs.
    fn plan_with(&mut self, session: &mut Session, claimant: &Claimant, victims: Vec<TaskId>) -> Option<Plan> {
        let mut statement = session.statement();
        self.take_all(&mut statement, victims)?;
        if !admit(&statement, claimant, Horizon::Now).fits() {
            return None;
        }
        let mut idle = Search::new(Rules::Nobody);
        let mut placer = Placer { search: Some(&mut idle), ..Placer::default() };
        placer.place(&mut statement, claimant).ok()?;
        let taken = statement.lifted();
        self.spare_victims(&mut statement, claimant, &placer.scopes, taken);
        let victims = statement.lifted();
        statement.commit();
        Some(Plan { victims, is_limited: false })
    }

    /// A queue must be above its share for each victim, so the small ones go first, while it still is.
    fn take_all(&mut self, session: &mut Session, mut victims: Vec<TaskId>) -> Option<()> {
        while !victims.is_empty() {
            let size = |task: &TaskId| {
                let unit = self.candidates.rules.unit(session, *task).ok()?;
                let charge: Resources = unit.iter().map(|task| session.model.tasks[*task].charge()).sum();
                Some((rank_of_share(charge.dominant_share(&session.model.total)), *task))
            };
            let (_, smallest) = victims.iter().filter_map(size).min()?;
            self.candidates.take(session, smallest)?;
            victims.retain(|task| !session.model.tasks[*task].lifted);
        }
        Some(())
    }

    fn spare_victims(&mut self, session: &mut Session, claimant: &Claimant, scopes: &Scopes, victims: Vec<TaskId>) {
        let members: FxHashSet<TaskId> = claimant.tasks.iter().copied().collect();
        let looks_beyond_its_node = |task: &TaskId| {
            let task = &session.model.tasks[*task];
            task.template.peers.is_some() || task.claims.is_some()
        };
        let is_entangled = claimant.tasks.iter().chain(&victims).any(looks_beyond_its_node);
        spare(session, &self.candidates.rules, victims, &mut |session, returning| {
            if self.pace.must_stop(session) {
                return false;
            }
            // Most victims are needed by a neighbour or by a limit, which a few of the claimant's tasks show.
            let nodes = returning.iter().filter_map(|victim| session.model.tasks[*victim].assigned);
            let neighbours =
                nodes.flat_map(|node| &session.model.nodes[node].tasks).filter(|task| members.contains(task));
            let mut few: Vec<TaskId> = neighbours.chain(claimant.tasks.first()).copied().collect();
            few.sort_unstable();
            few.dedup();
            let tells_all = !is_entangled || few.len() == claimant.tasks.len();
            reseat(session, claimant, &few, scopes, returning)
                && (tells_all || reseat(session, claimant, &claimant.tasks, scopes, &[]))
        });
    }
}

type Scopes = FxHashMap<TaskId, Rc<NodeSet>>;

/// A victim without which some seated task of the claimant has lost the peer that its affinity needs.
fn needed_victim(session: &mut Session, claimant: &Claimant, victims: &[TaskId]) -> Option<TaskId> {
    claimant.tasks.iter().find_map(|&task| {
        let node = session.model.tasks[task].node().filter(|_| session.model.tasks[task].has_required_affinity())?;
        let mut statement = session.statement();
        statement.withdraw(task);
        if !lacks_a_peer(&statement, task, node) {
            return None;
        }
        victims.iter().copied().find(|victim| {
            statement.suppose(|session| {
                session.put_back(*victim);
                !lacks_a_peer(session, task, node)
            })
        })
    })
}

fn admit(session: &Session, claimant: &Claimant, horizon: Horizon) -> Verdict {
    session.framework.admit(&session.model, claimant.job, &claimant.tasks, &claimant.charge, horizon)
}

fn unseat(session: &mut Session, tasks: &[TaskId]) -> Vec<(TaskId, NodeId)> {
    let seats: Vec<_> = tasks.iter().filter_map(|task| Some((*task, session.model.tasks[*task].node()?))).collect();
    for task in tasks {
        session.withdraw(*task);
    }
    seats
}

/// Puts the victims back, and seats the tasks again with no further victim: where they were, or else anywhere.
fn reseat(session: &mut Session, claimant: &Claimant, tasks: &[TaskId], scopes: &Scopes, returning: &[TaskId]) -> bool {
    let seats = unseat(session, tasks);
    for victim in returning {
        session.put_back(*victim);
    }
    if !admit(session, &Claimant::new(&session.model, claimant.job, tasks.to_vec()), Horizon::Now).fits() {
        return false;
    }
    let mut displaced = Vec::new();
    for (task, node) in seats {
        if session.check(task, node, Horizon::Soon).fits() {
            session.place(task, node, State::Nominated);
        } else {
            displaced.push(task);
        }
    }
    for task in displaced {
        let Ok(node) = session.pick(task, scopes.get(&task).map(|scope| &**scope), &[], Horizon::Soon) else {
            return false;
        };
        session.place(task, node, State::Nominated);
    }
    true
}
