//! Keeps room for starving jobs while it comes free, and lets others use it if they are sure to be gone in time.

use std::time::Duration;

use basalt_api::Time;
use basalt_model::{JobId, Model, Node, NodeId, Resources, Task, TaskId, fingerprint};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::placement::{Claimant, Turn, Turns};
use crate::session::Session;
use crate::victims::{Rules, Search};
use crate::{Horizon, Probe, Probes, Reason, Role, Topic, Verdict};

const PLUGIN: &str = "reservation";

#[derive(Default)]
pub(crate) struct Reservations {
    pub(crate) all: Vec<Reservation>,
    /// Rises whenever any reservation changes.
    epoch: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reservation {
    pub(crate) job: JobId,
    pub(crate) priority: i32,
    /// When the job's patience ran out.
    pub(crate) starving_since: Time,
    pub(crate) room: FxHashMap<NodeId, Resources>,
    /// The pods that must end first.
    pub(crate) awaited: FxHashSet<TaskId>,
    /// When the last of them ends, if all their run times are known.
    pub(crate) start: Option<Time>,
    /// The job also waits for its queue or quota, which others of its queue must then not fill.
    is_limited: bool,
}

impl Reservation {
    /// Plans the job onto the nodes that come free soonest. `None` if it could not run even then.
    pub(crate) fn plan(session: &mut Session, job: JobId, starving_since: Time, work: &mut usize) -> Option<Self> {
        let mut search = Search::new(Rules::Ending(job));
        let planned = session.suppose(|session| {
            let Turn::Taken(claimant, plan) =
                Turns::of(job).next(session, &mut |session, claimant| search.plan(session, claimant))
            else {
                return None;
            };
            let last_end = search.rules.cost(session, &plan.victims).tier;
            Some(Self {
                job,
                priority: session.model.jobs[job].spec.priority,
                starving_since,
                room: room_of(&session.model, &claimant),
                awaited: plan.victims.into_iter().collect(),
                start: (last_end != i64::MAX).then_some(Time(last_end.max(0))),
                is_limited: plan.is_limited,
            })
        });
        *work += search.work;
        planned
    }

    fn binds(&self, model: &Model, job: JobId) -> bool {
        let other = &model.jobs[job];
        job != self.job
            && (other.spec.priority < self.priority || other.spec.priority == self.priority && !other.is_broken())
    }

    fn ends_in_time(&self, model: &Model, task: &Task) -> bool {
        let started = task.started.or(task.scheduled).filter(|_| task.is_bound()).unwrap_or(model.now);
        self.start
            .zip(task.leaving.or_else(|| model.expected_end(task, started)))
            .is_some_and(|(start, end)| end <= start)
    }
}

/// Ports, disks and devices are no amounts, so a pod that needs any keeps its whole node.
fn room_of(model: &Model, claimant: &Claimant) -> FxHashMap<NodeId, Resources> {
    let mut room: FxHashMap<NodeId, Resources> = FxHashMap::default();
    for task in claimant.tasks.iter().map(|task| &model.tasks[*task]) {
        let Some(node) = task.node() else { continue };
        let is_plain = task.claims.is_none() && task.template.host_ports.is_empty();
        *room.entry(node).or_default() += if is_plain { task.request() } else { &model.nodes[node].spec.allocatable };
    }
    room
}

impl Reservations {
    fn topic() -> Topic {
        Topic::new("Reservation", ())
    }

    pub(crate) fn of(&self, job: JobId) -> Option<&Reservation> {
        self.all.iter().find(|reservation| reservation.job == job)
    }

    /// Adds the probe that keeps the task out of reserved room, and says whether its run time could matter.
    pub(crate) fn guard<'a>(
        &'a self,
        model: &'a Model,
        task: TaskId,
        horizon: Horizon,
        probes: &mut Probes<'a>,
    ) -> bool {
        let task = &model.tasks[task];
        let mut binding =
            self.all.iter().filter(|reservation| task.job.is_some_and(|job| reservation.binds(model, job))).peekable();
        let is_bound = binding.peek().is_some();
        let barring: Vec<&Reservation> = binding.filter(|reservation| !reservation.ends_in_time(model, task)).collect();
        if !barring.is_empty() {
            probes.asking = (PLUGIN, true, false);
            probes.add(Guard { model, request: task.request(), barring, epoch: self.epoch, horizon });
        }
        is_bound
    }

    /// Refuses a claimant that would take room under a limit that a reserved job waits for.
    pub(crate) fn admit(&self, session: &Session, claimant: &Claimant) -> Result<(), Reason> {
        let model = &session.model;
        let account = |job: JobId| {
            let class = model.jobs[job].waiting_tasks().next().and_then(|task| session.roster.class_of(model, task));
            (model.jobs[job].spec.queue, class)
        };
        let barring = self.all.iter().find(|reservation| {
            reservation.is_limited
                && reservation.binds(model, claimant.job)
                && account(reservation.job) == account(claimant.job)
                && !claimant.tasks.iter().all(|task| reservation.ends_in_time(model, &model.tasks[*task]))
        });
        barring.map_or(Ok(()), |reservation| {
            let owner = model.jobs[reservation.job].to_string();
            Err(Reason::naming(PLUGIN, "the room that is left in its queue is reserved for {}", owner)
                .hard()
                .cured_by(Self::topic()))
        })
    }

    /// Whether the task entered the job's reserved room, and has outlived the run time that it declared.
    pub(crate) fn is_overrun(&self, model: &Model, job: JobId, task: TaskId) -> bool {
        let task = &model.tasks[task];
        self.of(job).is_some_and(|reservation| {
            let started = task
                .started
                .or(task.scheduled)
                .filter(|started| *started + Duration::from_secs(1) > reservation.starving_since);
            task.assigned.is_some_and(|node| reservation.room.contains_key(&node))
                && started
                    .zip(task.template.expected_runtime)
                    .is_some_and(|(started, runtime)| started + runtime < model.now)
        })
    }

    pub(crate) fn has_overruns(&self, model: &Model, job: JobId) -> bool {
        self.of(job).is_some_and(|reservation| {
            let nodes = reservation.room.keys().filter_map(|node| model.nodes.get(*node));
            nodes.flat_map(|node| &node.tasks).any(|task| self.is_overrun(model, job, *task))
        })
    }
}

impl Session {
    /// Sets or ends the job's reservation, and wakes those whom the old one kept out.
    pub(crate) fn reserve(&mut self, job: JobId, new: Option<Reservation>) {
        let reservations = &mut self.reservations;
        let old =
            reservations.all.iter().position(|known| known.job == job).map(|index| reservations.all.remove(index));
        let terms = |reservation: &Option<Reservation>| {
            reservation.as_ref().map(|it| (it.room.clone(), it.start, it.is_limited))
        };
        let frees_more = new.iter().any(|new| old.as_ref().is_some_and(|old| !new.awaited.is_subset(&old.awaited)));
        if terms(&old) != terms(&new) || frees_more {
            reservations.epoch += 1;
            self.roster.out.raise(Reservations::topic());
        }
        reservations.all.extend(new);
    }
}

struct Guard<'a> {
    model: &'a Model,
    request: &'a Resources,
    barring: Vec<&'a Reservation>,
    epoch: u64,
    horizon: Horizon,
}

impl Probe for Guard<'_> {
    fn key(&self) -> u64 {
        self.barring.iter().fold(self.epoch, |key, reservation| fingerprint((key, reservation.job)))
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    /// The task must fit beside the reserved room and the pods that will still be there at the start.
    fn check(&self, node: &Node) -> Verdict {
        let mut here =
            self.barring.iter().filter_map(|reservation| Some((reservation, reservation.room.get(&node.id)?)));
        let Some((first, room)) = here.next() else { return Verdict::Fits };
        let stays =
            |task: &TaskId| !first.awaited.contains(task) && !first.ends_in_time(self.model, &self.model.tasks[*task]);
        let staying = node.tasks.iter().copied().filter(stays);
        let taken = staying.clone().map(|task| self.model.tasks[task].request()).chain(here.map(|(_, room)| room));
        if self.request.fits_in(&(node.spec.allocatable.clone() - room - &taken.sum())) {
            return Verdict::Fits;
        }
        let owner = &self.model.jobs[first.job].key.name;
        Verdict::full(Reason::naming(PLUGIN, "node(s) were reserved for {}", owner.clone()), self.horizon, || {
            staying.collect()
        })
    }

    fn cures(&self, topics: &mut Vec<Topic>) {
        topics.push(Reservations::topic());
    }
}
