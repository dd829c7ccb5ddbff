//! A plan that was made on a copy of the session, and whether it still holds on the live one.

use std::rc::Rc;

use basalt_model::{Arena, Job, JobId, Model, Node, NodeId, State, Task, TaskId};
use rustc_hash::FxHashSet;

use crate::admission::eligibility;
use crate::eviction::Victims;
use crate::holds::{Hold, Holds};
use crate::placement::Claimant;
use crate::session::Session;
use crate::{Horizon, Role};

/// What the search saw. It shares its memory with the model until that changes.
pub(super) struct Snapshot {
    nodes: Arena<NodeId, Node>,
    tasks: Arena<TaskId, Task>,
    jobs: Arena<JobId, Job>,
    node_clock: u64,
}

impl Snapshot {
    pub(super) fn of(model: &Model) -> Self {
        Self {
            nodes: model.nodes.clone(),
            tasks: model.tasks.clone(),
            jobs: model.jobs.clone(),
            node_clock: model.node_clock(),
        }
    }

    pub(super) fn has_job(&self, job: JobId) -> bool {
        self.jobs.get(job).is_some()
    }

    /// Whether some pod of the job has been placed, or has lost its plan.
    pub(super) fn has_moved(&self, model: &Model, job: JobId) -> bool {
        let counts = |jobs: &Arena<JobId, Job>| jobs.get(job).map(|job| (job.counts.waiting, job.counts.placed()));
        counts(&self.jobs) != counts(&model.jobs)
    }

    /// The nodes that may take less than they did: by their spec, by a new pod or by one that has grown.
    fn tighter_nodes(&self, model: &Model) -> FxHashSet<NodeId> {
        let is_no_tighter = |node: NodeId| {
            let (Some(then), Some(now)) = (self.nodes.get(node), model.nodes.get(node)) else { return false };
            let was_there = |id: &TaskId| {
                let task = &model.tasks[*id];
                self.tasks
                    .get(*id)
                    .is_some_and(|then| then.assigned == task.assigned && Rc::ptr_eq(&then.template, &task.template))
            };
            then.spec_stamp == now.spec_stamp && now.tasks.iter().all(was_there)
        };
        model.nodes_changed_since(self.node_clock).filter(|node| !is_no_tighter(*node)).collect()
    }

    /// Whether the victims of one job are as they were judged, and leave their job as the plan did: whole, or gone.
    fn are_still_victims(&self, model: &Model, victims: &[TaskId]) -> bool {
        let staying: Vec<TaskId> = victims.iter().copied().filter(|id| is_staying(model, *id)).collect();
        let Some((first, now)) = staying.first().and_then(|id| Some((*id, model.job_of(*id)?))) else { return true };
        let Some(then) = model.tasks[first].job.and_then(|job| self.jobs.get(job)) else { return false };
        let terms = |job: &Job| (job.spec.queue, job.spec.priority, job.spec.preemptable, job.spec.is_indivisible);
        let is_same_pod = |id: &TaskId| Rc::ptr_eq(&self.tasks[*id].template, &model.tasks[*id].template);
        let stands = |job: &Job, lost: usize| job.counts.standing() as usize >= job.spec.min_member as usize + lost;
        let is_gone = |job: &Job, lost: usize| job.counts.placed() as usize <= lost;
        let (planned, lost) = (victims.len(), staying.len());
        terms(then) == terms(now)
            && staying.iter().all(is_same_pod)
            && (is_gone(now, lost) || !is_gone(then, planned) && (stands(now, lost) || !stands(then, planned)))
    }
}

fn is_staying(model: &Model, task: TaskId) -> bool {
    model.tasks.get(task).is_some_and(|task| task.node().is_some() && task.leaving.is_none())
}

pub(super) struct Finding {
    claimant: Claimant,
    seats: Vec<(TaskId, NodeId)>,
    /// Those of one job stand next to each other.
    victims: Victims,
}

impl Finding {
    pub(super) fn new(model: &Model, claimant: Claimant, mut victims: Victims) -> Self {
        let seats = claimant.tasks.iter().filter_map(|task| Some((*task, model.tasks[*task].node()?))).collect();
        victims.sort_by_cached_key(|(victim, _)| model.tasks[*victim].job);
        Self { claimant, seats, victims }
    }

    /// Nominates the claimant, and leaves its victims to its hold. It leaves no trace if the plan no longer holds.
    pub(super) fn adopt(self, session: &mut Session, holds: &mut Holds, start: &Snapshot) -> bool {
        let (model, job) = (&session.model, self.claimant.job);
        let victims: Vec<TaskId> = self.victims.iter().map(|(victim, _)| *victim).collect();
        let mut by_job = victims.chunk_by(|a, b| start.tasks[*a].job == start.tasks[*b].job);
        if eligibility(session, job).is_err()
            || self
                .seats
                .iter()
                .any(|(task, node)| !model.tasks[*task].is_waiting() || model.nodes.get(*node).is_none())
            || !by_job.all(|of_job| start.are_still_victims(model, of_job))
        {
            return false;
        }
        let (tighter, was_whole) = (start.tighter_nodes(model), session.is_whole(&model.jobs[job]));
        let doubted = Some(tighter).filter(|tighter| tighter.is_empty() || self.is_local(session));
        let mut statement = session.statement();
        for (task, node) in &self.seats {
            statement.place(*task, *node, State::Nominated);
        }
        if !statement.suppose(|session| self.fits(session, &victims, doubted.as_ref())) {
            return false;
        }
        statement.commit();
        holds.add_with_victims(session, self.claimant, was_whole, self.victims);
        true
    }

    /// Whether only what happens on its own nodes can spoil the plan: it is under no limit, and has no rule about others.
    fn is_local(&self, session: &Session) -> bool {
        let (model, Claimant { job, tasks, charge }) = (&session.model, &self.claimant);
        let has_local_probes = |twins: &[TaskId]| {
            session
                .probes(twins[0], Horizon::Soon)
                .is_ok_and(|probes| probes.filters().all(|it| it.role != Role::Global))
        };
        session.framework.admit(model, *job, tasks, charge, Horizon::Now).fits()
            && tasks.chunk_by(|a, b| model.tasks[*a].is_twin_of(&model.tasks[*b])).all(has_local_probes)
    }

    /// Whether the seats on the `doubted` nodes, or else all, pass every check once the victims there are gone.
    fn fits(&self, session: &mut Session, victims: &[TaskId], doubted: Option<&FxHashSet<NodeId>>) -> bool {
        let is_doubted = |node: NodeId| doubted.is_none_or(|doubted| doubted.contains(&node));
        let tasks: Vec<TaskId> =
            self.seats.iter().filter(|(_, node)| is_doubted(*node)).map(|(task, _)| *task).collect();
        if tasks.is_empty() {
            return true;
        }
        for id in victims.iter().copied().chain(session.leaving_in_time()) {
            if session.model.tasks.get(id).and_then(Task::node).is_some_and(is_doubted) {
                session.lift(id);
            }
        }
        Hold::new(self.claimant.job, tasks).reseat(session, Horizon::Soon).is_ok()
    }
}
