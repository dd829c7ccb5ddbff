//! Which nodes a starving job keeps.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use basalt_api::Time;
use basalt_model::{JobId, Model, NodeId, Resource, Resources, State, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::draining::{Drain, plain_shape};
use crate::placement::{Claimant, Obstacle, PlacementFailure, Placer, Turn, Turns};
use crate::ranking::in_scope;
use crate::reservation::{Footing, Reservation, Timing, account_of, awaits_admission};
use crate::session::Session;
use crate::victims::{Endings, Rules, Search};
use crate::{Demand, Horizon, NodeSet, Verdict};

/// A guessed start moves with every look. It is followed only once it is off by this part of the time that is left.
const DRIFT: f64 = 0.1;

#[derive(Clone, Copy)]
pub(super) struct Planner {
    pub(super) job: JobId,
    pub(super) footing: Footing,
    /// The reading of the node clock at which the job's present plan, if any, was last found good.
    pub(super) as_of: u64,
}

impl Session {
    pub(super) fn precedence(&self, job: JobId) -> Option<i64> {
        self.framework.reservers().find_map(|it| it.precedence(&self.model, job))
    }

    fn timing(&self) -> Timing<'_> {
        Timing { model: &self.model, framework: &self.framework }
    }
}

impl Planner {
    /// Plans the job onto the nodes that come free soonest. `None` if it could not run even then.
    pub(super) fn plan(&self, session: &mut Session) -> Option<Reservation> {
        if awaits_admission(&session.model, &session.model.jobs[self.job]) {
            session.steps += session.model.tasks.len();
            return Reservation::plan_admission(&session.model, &session.framework, self.job, self.footing);
        }
        let mut plan = self.plan_around(session, &FxHashSet::default())?;
        if plan.start.is_none()
            && session.precedence(self.job).is_some()
            && let Some(second) = self.plan_around(session, &awaited_jobs(&session.model, &plan))
        {
            hedge(&mut plan, second, session.model.nodes.len() / 2);
        }
        plan.rivals.extend(session.reservations.of(self.job).into_iter().flat_map(|known| &known.rivals));
        self.predict_start(session, &mut plan);
        Some(plan)
    }

    /// The plan if the pods in `staying` never end.
    fn plan_around(&self, session: &mut Session, staying: &FxHashSet<TaskId>) -> Option<Reservation> {
        let turn = session.suppose(|session| {
            Turns::of(self.job).next(session, &mut |session, claimant| {
                if let Some(nodes) = self.nodes_in_question(session).filter(|_| staying.is_empty())
                    && let Ok(plan) = self.among(session, claimant, Some(nodes), staying)
                    && session.reservations.of(self.job).is_some_and(|known| plan.is_no_worse_than(known))
                {
                    return Ok(plan);
                }
                self.among(session, claimant, None, staying)
            })
        });
        let Turn::Taken(_, plan) = turn else { return None };
        Some(plan)
    }

    /// The reserved nodes and those that have changed. No other can do better, unless the known plan has become worse.
    fn nodes_in_question(&self, session: &Session) -> Option<Rc<NodeSet>> {
        let known = session.reservations.of(self.job).filter(|it| it.footing == self.footing && !it.is_limited)?;
        Some(NodeSet::new(known.room.keys().copied().chain(session.model.nodes_changed_since(self.as_of))))
    }

    /// Only the pods on `nodes` may be awaited, if that is given.
    fn among(
        &self,
        session: &mut Session,
        claimant: &Claimant,
        nodes: Option<Rc<NodeSet>>,
        staying: &FxHashSet<TaskId>,
    ) -> Planned {
        let Some(shape) = plain_shape(session, claimant).filter(|_| staying.is_empty()) else {
            return self.on_free_room(session, claimant).or_else(|_| self.search(session, claimant, nodes, staying));
        };
        let (Self { job, footing, .. }, known) = (*self, session.reservations.of(self.job));
        let drain = Drain { timing: session.timing(), job, footing, shape, pods: claimant.tasks.len(), known };
        let (model, mut steps) = (&session.model, 0);
        let plan = drain.plan(in_scope(model, nodes.as_deref()).filter_map(|node| model.nodes.get(node)), &mut steps);
        session.steps += steps;
        plan.ok_or_else(|| PlacementFailure::new(claimant.tasks.first().copied(), Obstacle::NoNode(None)))
    }

    /// The plan that awaits nobody, if there is one. It saves a look at every pod.
    fn on_free_room(&self, session: &mut Session, claimant: &Claimant) -> Planned {
        let limit = session.framework.admit(&session.model, self.job, &claimant.tasks, &claimant.charge, Horizon::Now);
        PlacementFailure::of(None, limit).map_or(Ok(()), Err)?;
        session.suppose(|session| {
            Placer { is_in_a_hurry: true, ..Placer::default() }.place(session, claimant)?;
            let empty = Reservation::empty(&session.model, self.job, self.footing);
            Ok(Reservation { room: room_of(session, claimant), start: Some(Time::EPOCH), ..empty })
        })
    }

    /// A node may be shut to the job by the time that it comes free, as for maintenance. It is then planned as of that time.
    fn search(
        &self,
        session: &mut Session,
        claimant: &Claimant,
        nodes: Option<Rc<NodeSet>>,
        staying: &FxHashSet<TaskId>,
    ) -> Planned {
        let (model, now) = (&session.model, session.model.now);
        let placed =
            in_scope(model, nodes.as_deref()).filter_map(|node| model.nodes.get(node)).flat_map(|it| &it.tasks);
        let mortal = placed
            .map(|id| (*id, &model.tasks[*id]))
            .filter(|(id, task)| task.job != Some(self.job) && !task.never_ends() && !staying.contains(id));
        let end = |task| session.timing().end(task, self.footing).map_or(i64::MAX, |end| end.millis());
        let endings = Endings { times: Rc::new(mortal.map(|(id, task)| (id, end(task))).collect()), nodes };
        session.steps += endings.times.len();
        let (plan, shut_at) = session.suppose(|session| {
            let plan = self.await_ends(session, claimant, &endings)?;
            let start = plan.start.filter(|start| *start > now);
            let shut_at = start.filter(|start| as_of(session, *start, |session| is_shut_out(session, claimant)));
            Ok::<_, Box<PlacementFailure>>((plan, shut_at))
        })?;
        let Some(start) = shut_at else { return Ok(plan) };
        let later =
            as_of(session, start, |session| session.suppose(|session| self.await_ends(session, claimant, &endings)));
        Ok(later.unwrap_or(plan))
    }

    /// Leaves the claimant placed, and the pods in its way lifted.
    fn await_ends(&self, session: &mut Session, claimant: &Claimant, endings: &Endings) -> Planned {
        let Session { model, framework, .. } = &*session;
        let rivals = match framework.admit(model, self.job, &claimant.tasks, &claimant.charge, Horizon::Soon) {
            Verdict::Full { holders, .. } => holders.iter().map(|task| account_of(model, framework, *task)).collect(),
            _ => BTreeSet::new(),
        };
        let plan = Search::new(Rules::Ending(endings.clone())).plan(session, claimant)?;
        let last_end = plan.victims.iter().filter_map(|task| endings.times.get(task).copied()).max().unwrap_or(0);
        let (timing, mut awaited) = (session.timing(), plan.victims.iter().map(|task| &session.model.tasks[*task]));
        Ok(Reservation {
            room: room_of(session, claimant),
            is_guessed: awaited.any(|task| timing.end(task, self.footing) != timing.declared_end(task)),
            awaited: plan.victims.into_iter().collect(),
            start: (last_end != i64::MAX).then_some(Time::from_millis(last_end.max(0))),
            is_limited: plan.is_limited,
            rivals,
            ..Reservation::empty(&session.model, self.job, self.footing)
        })
    }

    fn predict_start(&self, session: &Session, plan: &mut Reservation) {
        let (timing, now) = (session.timing(), session.model.now);
        let mut awaited = plan.awaited.iter().map(|task| &session.model.tasks[*task]);
        let guess = match self.footing {
            Footing::Tentative => plan.start.filter(|_| plan.is_guessed),
            Footing::Firm { .. } if plan.start.is_some() => None,
            Footing::Firm { .. } => awaited.try_fold(now, |last, task| Some(last.max(timing.likely_end(task)?))),
        };
        let Some(guess) = guess else { return };
        let is_near = |known: &Time| {
            known.millis().abs_diff(guess.millis()) as f64 <= DRIFT * guess.since(now).as_millis() as f64
        };
        let known = session.reservations.of(self.job).and_then(|known| known.predicted_start).filter(is_near);
        let next_second = Time::from_millis((guess + Duration::from_millis(999)).millis() / 1000 * 1000);
        plan.predicted_start = known.or(Some(next_second));
        if self.footing == Footing::Tentative {
            plan.start = plan.predicted_start;
        }
    }
}

type Planned = Result<Reservation, Box<PlacementFailure>>;

fn as_of<T>(session: &mut Session, time: Time, look: impl FnOnce(&mut Session) -> T) -> T {
    let now = std::mem::replace(&mut session.model.now, time);
    let answer = look(session);
    session.model.now = now;
    answer
}

/// Whether some placed member could never stand where it is.
fn is_shut_out(session: &mut Session, claimant: &Claimant) -> bool {
    for task in claimant.tasks.iter().copied() {
        let Some(node) = session.model.tasks[task].node() else { continue };
        session.withdraw(task);
        if matches!(session.check(task, node, Horizon::Soon), Verdict::Never(_)) {
            return true;
        }
        session.place(task, node, State::Nominated);
    }
    false
}

/// With no run times to go by, the pods in the way may be the very ones that last. So the job also keeps the nodes that
/// it would need then, and starts on whichever come free first.
fn hedge(plan: &mut Reservation, second: Reservation, most_nodes: usize) {
    let further: Vec<_> = second.room.into_iter().filter(|(node, _)| !plan.room.contains_key(node)).collect();
    if plan.room.len() + further.len() <= most_nodes {
        plan.room.extend(further);
        plan.awaited.extend(second.awaited);
    }
}

/// The pods in the way, with the others of their jobs, which tend to end with them.
fn awaited_jobs(model: &Model, plan: &Reservation) -> FxHashSet<TaskId> {
    let jobs: FxHashSet<JobId> = plan.awaited.iter().filter_map(|task| model.tasks[*task].job).collect();
    jobs.into_iter().flat_map(|job| &model.jobs[job].tasks).chain(&plan.awaited).copied().collect()
}

/// Ports, disks, devices and shares of a card are no amounts, so a pod that needs any keeps its whole node.
fn room_of(Session { model, framework, .. }: &Session, claimant: &Claimant) -> FxHashMap<NodeId, Resources> {
    let is_handed_out_by_card = |resource: &Resource| {
        let mut served = framework.plugins.iter().flat_map(|loaded| loaded.registration.serves);
        served.any(|demand| matches!(demand, Demand::Resources(prefix) if resource.name().starts_with(prefix)))
    };
    let mut room: FxHashMap<NodeId, Resources> = FxHashMap::default();
    for task in claimant.tasks.iter().map(|task| &model.tasks[*task]) {
        let Some(node) = task.node() else { continue };
        let is_plain = task.claims.is_none()
            && task.template.host_ports.is_empty()
            && !task.request().extended().any(is_handed_out_by_card);
        *room.entry(node).or_default() += if is_plain { task.request() } else { &model.nodes[node].spec.allocatable };
    }
    room
}
