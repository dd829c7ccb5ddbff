//! Plans a whole claimant: room on nodes, room under its limits, and then no victim more than is needed.

use std::cmp::Reverse;
use std::rc::Rc;

use basalt_model::{NodeId, Resources, State, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{EvictionPolicy, Rules, Search, spare};
use crate::placement::{Claimant, PlacementFailure, Placer};
use crate::session::Session;
use crate::{Cause, Horizon, NodeSet, Verdict, rank_of_share};

/// With at most so many candidates, every set of them is tried before the search gives up.
const FEW_CANDIDATES: usize = 10;

pub(crate) struct Plan {
    /// Lifted, with the claimant nominated in their place.
    pub(crate) victims: Vec<TaskId>,
    /// Whether a queue's or quota's limit took victims beyond those that the nodes did.
    pub(crate) is_limited: bool,
}

impl Search {
    /// Goes on for another claimant with the same rights, and keeps what is known of the nodes.
    pub(crate) fn pass_to(&mut self, policy: EvictionPolicy) {
        match &mut self.rules {
            Rules::Eviction(known) if known.has_same_entitlement(&policy) => **known = policy,
            _ => self.start_over(Rules::Eviction(Box::new(policy))),
        }
    }

    /// Leaves no trace if it fails.
    pub(crate) fn plan(&mut self, session: &mut Session, claimant: &Claimant) -> Result<Plan, Box<PlacementFailure>> {
        self.hit_budget = false;
        self.set_frugal(false);
        let failure = match self.greedily(session, claimant) {
            Err(failure) if self.hit_budget => failure,
            outcome => return outcome,
        };
        self.set_frugal(true);
        self.greedily(session, claimant).ok().or_else(|| self.exhaustively(session, claimant)).ok_or(failure)
    }

    fn greedily(&mut self, session: &mut Session, claimant: &Claimant) -> Result<Plan, Box<PlacementFailure>> {
        let start = session.savepoint();
        let outcome = session.attempt(|session| {
            self.check_limits_can_yield(session, claimant)?;
            let mut placer = Placer { search: Some(self), ..Placer::default() };
            placer.place(session, claimant)?;
            let scopes = placer.scopes;
            let seats = unseat(session, &claimant.tasks);
            let is_limited = self.get_under_limits(session, claimant)?;
            seats.iter().for_each(|(task, node)| session.place(*task, *node, State::Nominated));
            self.spare_victims(session, claimant, &scopes, session.lifted_since(start));
            Ok(Plan { victims: session.lifted_since(start), is_limited })
        });
        outcome.inspect_err(|_| self.forget_trials())
    }

    /// Saves the survey of all nodes when a limit is in the way that no victim counts against.
    fn check_limits_can_yield(&mut self, session: &Session, claimant: &Claimant) -> Result<(), Box<PlacementFailure>> {
        let verdict = admit(session, claimant, if self.work == 0 { Horizon::Soon } else { Horizon::Now });
        match &verdict {
            Verdict::Full { holders, .. }
                if self.work > 0 || holders.iter().any(|task| self.candidate(session, *task).is_some()) =>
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
            let mut line = self.line_up(session, holders, &excess);
            let mut took = false;
            while !(took && excess.is_zero()) {
                let Some(Reverse((.., holder))) = line.pop() else {
                    return Err(PlacementFailure::refused(None, reason));
                };
                for victim in self.take(session, holder).into_iter().flatten() {
                    (excess, took) = (excess.beyond(session.model.tasks[victim].charge()), true);
                }
            }
            took_any = true;
        }
    }

    fn exhaustively(&mut self, session: &mut Session, claimant: &Claimant) -> Option<Plan> {
        for task in &claimant.tasks {
            let shape = session.model.tasks[*task].shape().clone();
            if self.known_candidates(session).nth(FEW_CANDIDATES).is_some() {
                break;
            }
            self.slots(session, &shape, None, u64::MAX);
        }
        let is_placed = |task: &TaskId| session.model.tasks[*task].node().is_some();
        let candidates: Vec<TaskId> =
            self.known_candidates(session).filter(is_placed).take(FEW_CANDIDATES + 1).collect();
        if candidates.len() > FEW_CANDIDATES {
            return None;
        }
        let members =
            |set: u32| candidates.iter().enumerate().filter(move |(bit, _)| set >> bit & 1 == 1).map(|(_, task)| *task);
        let mut sets: Vec<u32> = (1..1 << candidates.len()).collect();
        sets.sort_by_cached_key(|set| self.rules.cost(session, &members(*set).collect::<Vec<_>>()));
        let start = session.savepoint();
        sets.into_iter().find_map(|set| {
            let mut plan = |session: &mut Session| {
                self.take_all(session, members(set).collect())?;
                admit(session, claimant, Horizon::Now).fits().then_some(())?;
                let mut idle = Search::new(Rules::Nobody);
                let mut placer = Placer { search: Some(&mut idle), ..Placer::default() };
                placer.place(session, claimant).ok()?;
                self.spare_victims(session, claimant, &placer.scopes, session.lifted_since(start));
                Some(Plan { victims: session.lifted_since(start), is_limited: false })
            };
            session.attempt(|session| plan(session).ok_or(())).ok()
        })
    }

    /// A queue must be above its share for each victim, so the small ones go first, while it still is.
    fn take_all(&mut self, session: &mut Session, mut victims: Vec<TaskId>) -> Option<()> {
        while !victims.is_empty() {
            let size = |task: &TaskId| {
                let unit = self.rules.unit(session, *task).ok()?;
                let charge: Resources = unit.iter().map(|task| session.model.tasks[*task].charge()).sum();
                Some((rank_of_share(charge.dominant_share(&session.model.total)), *task))
            };
            let (_, smallest) = victims.iter().filter_map(size).min()?;
            self.take(session, smallest)?;
            victims.retain(|task| !session.model.tasks[*task].lifted);
        }
        Some(())
    }

    fn spare_victims(
        &mut self,
        session: &mut Session,
        claimant: &Claimant,
        scopes: &FxHashMap<TaskId, Rc<NodeSet>>,
        victims: Vec<TaskId>,
    ) {
        let members: FxHashSet<TaskId> = claimant.tasks.iter().copied().collect();
        spare(session, &self.rules, victims, &mut |session, returning| {
            // Most victims are needed by a neighbour or by a limit, which a few of the claimant's tasks show.
            let nodes = returning.iter().filter_map(|victim| session.model.tasks[*victim].assigned);
            let neighbours =
                nodes.flat_map(|node| &session.model.nodes[node].tasks).filter(|task| members.contains(task));
            let mut few: Vec<TaskId> = neighbours.chain(claimant.tasks.first()).copied().collect();
            few.sort_unstable();
            few.dedup();
            let fits = reseat(session, claimant, &few, scopes, returning);
            fits && (few.len() == claimant.tasks.len() || reseat(session, claimant, &claimant.tasks, scopes, &[]))
        });
    }
}

fn admit(session: &Session, claimant: &Claimant, horizon: Horizon) -> Verdict {
    session.framework.admit(&session.model, claimant.job, &claimant.tasks, &claimant.charge, horizon)
}

fn unseat(session: &mut Session, tasks: &[TaskId]) -> Vec<(TaskId, NodeId)> {
    let seats: Vec<_> = tasks.iter().filter_map(|task| Some((*task, session.model.tasks[*task].node()?))).collect();
    tasks.iter().for_each(|task| session.withdraw(*task));
    seats
}

/// Puts the victims back, and seats the tasks again with no further victim: where they were, or else anywhere.
fn reseat(
    session: &mut Session,
    claimant: &Claimant,
    tasks: &[TaskId],
    scopes: &FxHashMap<TaskId, Rc<NodeSet>>,
    returning: &[TaskId],
) -> bool {
    let mut seats = unseat(session, tasks);
    returning.iter().for_each(|victim| session.put_back(*victim));
    if !admit(session, &Claimant::new(&session.model, claimant.job, tasks.to_vec()), Horizon::Now).fits() {
        return false;
    }
    seats.retain(|(task, node)| {
        let fits = session.check(*task, *node, Horizon::Soon).fits();
        if fits {
            session.place(*task, *node, State::Nominated);
        }
        !fits
    });
    seats.into_iter().all(|(task, _)| {
        let node = session.pick(task, scopes.get(&task).map(|scope| &**scope), &[], Horizon::Soon);
        node.map(|node| session.place(task, node, State::Nominated)).is_ok()
    })
}
