//! One plan that holds room: its checks, its preparation and its binds.

use basalt_api::{Bind, Decision, Labels, Time};
use basalt_model::{JobId, NodeId, State, TaskId};

use crate::admission::admit;
use crate::options::Options;
use crate::placement::{Claimant, Placer};
use crate::session::Session;
use crate::{Horizon, Readiness};

/// Tasks that bind together, or not at all.
pub(crate) struct Hold {
    pub(crate) job: JobId,
    pub(crate) tasks: Vec<TaskId>,
    /// Whether the job's minimums depend on it. Its further pods bind no sooner.
    pub(super) is_minimum: bool,
    /// When a cycle first ended with it waiting. Its nodes may have changed since.
    pub(super) waiting_since: Option<Time>,
}

impl Hold {
    pub(crate) fn new(job: JobId, tasks: Vec<TaskId>) -> Self {
        Self { job, tasks, is_minimum: false, waiting_since: None }
    }

    pub(super) fn state(&self, session: &Session) -> Option<State> {
        let mut states = self.tasks.iter().map(|task| {
            let task = session.model.tasks.get(*task).filter(|task| task.job == Some(self.job))?;
            matches!(task.state, State::Nominated | State::Planned).then_some(task.state)
        });
        states.try_fold(State::Planned, |least, state| if state? == State::Nominated { state } else { Some(least) })
    }

    pub(super) fn seats(&self, session: &Session) -> Vec<(TaskId, NodeId)> {
        self.tasks.iter().filter_map(|task| Some((*task, session.model.tasks[*task].node()?))).collect()
    }

    /// Seats the tasks anew where they are, if they pass every filter and hard limit at that horizon.
    pub(crate) fn reseat(&self, session: &mut Session, horizon: Horizon) -> Result<(), Unsound> {
        let seats = self.seats(session);
        for task in &self.tasks {
            session.withdraw(*task);
        }
        let state = if horizon == Horizon::Now { State::Planned } else { State::Nominated };
        self.seat_again(session, seats, horizon, |session, task, node| session.place(task, node, state))
    }

    /// The tasks must be off their nodes.
    fn seat_again(
        &self,
        session: &mut Session,
        mut seats: Vec<(TaskId, NodeId)>,
        horizon: Horizon,
        seat: impl Fn(&mut Session, TaskId, NodeId),
    ) -> Result<(), Unsound> {
        let charge = Claimant::new(&session.model, self.job, self.tasks.clone()).charge;
        let limit = session.framework.admit(&session.model, self.job, &self.tasks, &charge, Horizon::Now);
        if limit.into_reason().is_some_and(|reason| reason.hard) {
            return Err(Unsound);
        }
        // Rules between the pods may have wanted another order, so each round seats those that it can.
        while !seats.is_empty() {
            let mut unseated = Vec::new();
            for (task, node) in seats.iter().copied() {
                if session.check_promised(task, node, horizon).fits() {
                    seat(session, task, node);
                } else {
                    unseated.push((task, node));
                }
            }
            if unseated.len() == seats.len() {
                return Err(Unsound);
            }
            seats = unseated;
        }
        if session.is_within_topology(self.job, &self.tasks) { Ok(()) } else { Err(Unsound) }
    }

    pub(super) fn move_to_free_room(&self, session: &mut Session, options: &Options) -> Result<(), Unsound> {
        for task in &self.tasks {
            session.withdraw(*task);
        }
        let claimant = Claimant::new(&session.model, self.job, self.tasks.clone());
        admit(session, &claimant, options)
            .and_then(|()| Placer::default().place(session, &claimant))
            .map_err(|_| Unsound)
    }

    /// The part of the check before a bind that is cheap enough for every cycle.
    pub(super) fn still_has_its_nodes(&self, session: &Session) -> bool {
        self.seats(session).into_iter().all(|(task, node)| {
            let (shape, node) = (session.model.tasks[task].shape(), &session.model.nodes[node]);
            session.framework.could_take(shape, node)
                && shape.request.iter().all(|(resource, _)| node.free.get(resource) >= 0)
        })
    }

    /// Whether the plan still passes every filter and hard limit. The plugins that prepare it check their own part.
    fn is_still_sound(&self, session: &mut Session) -> bool {
        let (model, framework) = (&session.model, &mut session.framework);
        let prepares = |index: &usize| {
            let pre_bind = framework.plugins[*index].plugin.as_pre_bind();
            pre_bind.is_some_and(|pre_bind| self.tasks.iter().any(|task| pre_bind.concerns(model, *task)))
        };
        framework.muted = framework.phases.pre_binders.iter().copied().filter(prepares).collect();
        let is_sound = session.suppose(|session| {
            let seats = self.seats(session);
            for task in &self.tasks {
                session.lift(*task);
            }
            self.seat_again(session, seats, Horizon::Now, |session, task, _| session.put_back(task)).is_ok()
        });
        session.framework.muted.clear();
        is_sound
    }

    fn prepare(&self, session: &mut Session) -> Readiness {
        let Session { model, framework, preparing, .. } = session;
        let mut readiness = Readiness::Ready;
        for task in &self.tasks {
            for index in &framework.phases.pre_binders {
                let pre_bind = framework.plugins[*index].plugin.as_pre_bind_mut();
                let Some(pre_bind) = pre_bind.filter(|pre_bind| pre_bind.concerns(model, *task)) else { continue };
                preparing.insert(*task);
                match pre_bind.prepare(model, *task, &mut framework.out) {
                    failed @ Readiness::Failed(_) => return failed,
                    waiting if readiness == Readiness::Ready => readiness = waiting,
                    _ => {}
                }
            }
        }
        readiness
    }

    /// Prepares the tasks, and then binds those whose turn it is. They leave the hold.
    pub(super) fn advance(&mut self, session: &mut Session) -> Result<Readiness, Unsound> {
        let prepared = self.prepare(session);
        if prepared != Readiness::Ready {
            return Ok(prepared);
        }
        let (mut is_checked, mut readiness) = (self.waiting_since.is_none(), Readiness::Ready);
        for (task, node) in self.seats(session) {
            match session.may_bind(task) {
                Readiness::Ready if !is_checked && !self.is_still_sound(session) => return Err(Unsound),
                Readiness::Ready => {
                    is_checked = true;
                    session.bind(self.job, task, node);
                }
                Readiness::Waiting(reason) => {
                    session.preparing.insert(task);
                    readiness = Readiness::Waiting(reason);
                }
                failed @ Readiness::Failed(_) => {
                    readiness = failed;
                    break;
                }
            }
        }
        self.tasks.retain(|task| !session.model.tasks[*task].is_bound());
        Ok(readiness)
    }
}

/// A plan breaks a filter or a hard limit.
pub(crate) struct Unsound;

impl Session {
    fn may_bind(&self, task: TaskId) -> Readiness {
        let framework = &self.framework;
        let binders = framework.phases.binders.iter().filter_map(|index| framework.plugins[*index].plugin.as_binder());
        let mut answers = binders.map(|binder| binder.may_bind(&self.model, task));
        answers.find(|answer| *answer != Readiness::Ready).unwrap_or(Readiness::Ready)
    }

    fn bind(&mut self, job: JobId, id: TaskId, node: NodeId) {
        let Self { model, framework, .. } = self;
        model.set_state(id, State::Binding, framework);
        model.tasks[id].scheduled = Some(model.now);
        let mut annotations = Labels::default();
        for index in &framework.phases.binders {
            if let Some(binder) = framework.plugins[*index].plugin.as_binder_mut() {
                binder.binding(model, id, &mut annotations, &mut framework.out);
            }
        }
        let (quota, job) = (framework.quota_of(model, job).unwrap_or_default(), &model.jobs[job]);
        framework.out.decisions.push(Decision::from(Bind {
            pod: model.tasks[id].reference(),
            node: model.nodes[node].name.clone(),
            job: job.key.name.clone(),
            queue: job.spec.queue.map(|queue| model.queues[queue].name.clone()).unwrap_or_default(),
            pod_created: model.tasks[id].created,
            job_created: job.spec.created,
            quota,
            annotations,
        }));
    }
}
