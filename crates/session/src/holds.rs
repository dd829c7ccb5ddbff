//! Plans that hold room until they can bind: for victims to leave, for volumes, for devices.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{Bind, Decision, Labels, Text, Time, WaitReason};
use basalt_model::{JobId, NodeId, State, TaskId};
use rustc_hash::FxHashSet;

use crate::actions::{self, Options};
use crate::placement::{Claimant, Placer};
use crate::session::Session;
use crate::waiting::set_condition;
use crate::{Horizon, Readiness, Reason};

/// A wait for volumes or devices that is shorter is not worth a write.
const BRIEF_WAIT: Duration = Duration::from_secs(2);

/// Tasks that bind together, or not at all.
pub(crate) struct Hold {
    pub(crate) job: JobId,
    pub(crate) tasks: Vec<TaskId>,
    /// Whether the job's minimums depend on it. Its further pods bind no sooner.
    is_minimum: bool,
    /// When a cycle first ended with it waiting. Its nodes may have changed since.
    waiting_since: Option<Time>,
}

#[derive(Default)]
pub(crate) struct Holds {
    /// Oldest first.
    pub(crate) all: Vec<Hold>,
    /// Tasks whose `nominatedNodeName` may be wrong.
    pub(crate) renominated: BTreeSet<TaskId>,
    /// Jobs that have lost a plan, each with the tasks that must back off and why.
    pub(crate) died: Vec<(JobId, Option<Failure>)>,
}

pub(crate) type Failure = (Vec<TaskId>, Reason);

impl Hold {
    fn state(&self, session: &Session) -> Option<State> {
        let mut states = self.tasks.iter().map(|task| {
            let task = session.model.tasks.get(*task).filter(|task| task.job == Some(self.job))?;
            matches!(task.state, State::Nominated | State::Planned).then_some(task.state)
        });
        states.try_fold(State::Planned, |least, state| if state? == State::Nominated { state } else { Some(least) })
    }

    fn seats(&self, session: &Session) -> Vec<(TaskId, NodeId)> {
        self.tasks.iter().filter_map(|task| Some((*task, session.model.tasks[*task].node()?))).collect()
    }

    /// Seats the tasks anew where they are, if they pass every filter and hard limit at that horizon.
    fn reseat(&self, session: &mut Session, horizon: Horizon) -> Result<(), Unsound> {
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

    fn move_to_free_room(&self, session: &mut Session, options: &Options) -> Result<(), Unsound> {
        self.tasks.iter().for_each(|task| session.withdraw(*task));
        let claimant = Claimant::new(&session.model, self.job, self.tasks.clone());
        actions::admit(session, &claimant, options)
            .and_then(|()| Placer::default().place(session, &claimant))
            .map_err(|_| Unsound)
    }

    /// The part of the check before a bind that is cheap enough for every cycle.
    fn still_has_its_nodes(&self, session: &Session) -> bool {
        self.seats(session).into_iter().all(|(task, node)| {
            let (shape, node) = (session.model.tasks[task].shape(), &session.model.nodes[node]);
            session.could_take(shape, node) && shape.request.iter().all(|(resource, _)| node.free.get(resource) >= 0)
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
    fn advance(&mut self, session: &mut Session) -> Result<Readiness, Unsound> {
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
struct Unsound;

impl Holds {
    /// The claimant must have been placed. `was_whole` is about its job before that.
    pub(crate) fn add(&mut self, session: &Session, claimant: Claimant, was_whole: bool) {
        let is_minimum = !was_whole && session.model.jobs[claimant.job].spec.min_member != 1;
        self.renominated
            .extend(claimant.tasks.iter().filter(|task| session.model.tasks[**task].state == State::Nominated));
        self.all.push(Hold { job: claimant.job, tasks: claimant.tasks, is_minimum, waiting_since: None });
    }

    /// Whether a plan has been made or promoted in this cycle.
    pub(crate) fn any_new(&self) -> bool {
        self.all.iter().any(|hold| hold.waiting_since.is_none())
    }

    pub(crate) fn any_nominated(&self, session: &Session) -> bool {
        self.all.iter().any(|hold| hold.state(session) == Some(State::Nominated))
    }

    /// Takes up the nominations that an earlier leader left. They are checked like any other.
    pub(crate) fn restore(&mut self, session: &mut Session) {
        for job in session.model.jobs.ids().collect::<Vec<_>>() {
            let model = &session.model;
            let recovered = |task| {
                let mut pre_binds = session.framework.plugins.iter().filter_map(|loaded| loaded.plugin.as_pre_bind());
                pre_binds.find_map(|pre_bind| pre_bind.recover(model, task))
            };
            let seat = |task: TaskId| {
                Some((task, recovered(task).or_else(|| model.node_named(&model.tasks[task].nominated))?))
            };
            let seats: Vec<(TaskId, NodeId)> = model.jobs[job].waiting_tasks().filter_map(seat).collect();
            if !seats.is_empty() && actions::eligibility(session, job).is_ok() {
                let was_whole = session.is_whole(&session.model.jobs[job]);
                seats.iter().for_each(|(task, node)| session.place(*task, *node, State::Nominated));
                session.commit();
                self.add(
                    session,
                    Claimant::new(&session.model, job, seats.into_iter().map(|(task, _)| task).collect()),
                    was_whole,
                );
            }
        }
    }

    /// Ends the plans that have lost a task, or whose job may not be placed any more.
    pub(crate) fn drop_broken(&mut self, session: &mut Session) {
        self.end(session, |session, hold| {
            hold.state(session).is_none()
                || !session.is_whole(&session.model.jobs[hold.job])
                || actions::eligibility(session, hold.job).is_err()
        });
    }

    /// Promotes the nominations whose room is free, or that fit elsewhere, and ends those whose room will never be.
    pub(crate) fn review(&mut self, session: &mut Session, options: &Options) {
        let is_nominated = |session: &Session, hold: &Hold| hold.state(session) == Some(State::Nominated);
        for hold in &mut self.all {
            if is_nominated(session, hold) {
                let in_place = session.attempt(|session| hold.reseat(session, Horizon::Now));
                let promoted =
                    in_place.or_else(|Unsound| session.attempt(|session| hold.move_to_free_room(session, options)));
                hold.waiting_since = hold.waiting_since.filter(|_| promoted.is_err());
                session.commit();
            }
        }
        if self.any_nominated(session) {
            session.lift_leaving();
            self.end(session, |session, hold| {
                is_nominated(session, hold) && session.suppose(|session| hold.reseat(session, Horizon::Soon)).is_err()
            });
            session.put_back_leaving();
        }
    }

    /// Binds each plan whose pods are all ready, and tells the others' pods what they wait for. Says whether it bound any.
    pub(crate) fn bind_ready(&mut self, session: &mut Session) -> bool {
        self.end(session, |session, hold| {
            hold.waiting_since.is_some()
                && hold.state(session) == Some(State::Planned)
                && !hold.still_has_its_nodes(session)
        });
        let (mut behind, mut failed, mut has_bound) = (FxHashSet::default(), Vec::new(), false);
        for mut hold in std::mem::take(&mut self.all) {
            let is_due = hold.state(session) == Some(State::Planned) && !behind.contains(&hold.job);
            let size = hold.tasks.len();
            let progress = is_due.then(|| hold.advance(session));
            has_bound |= hold.tasks.len() < size;
            let tell_at = *hold.waiting_since.get_or_insert(session.model.now) + BRIEF_WAIT;
            match progress {
                Some(Ok(Readiness::Ready)) => continue,
                Some(Err(Unsound)) => failed.push((hold.job, hold.tasks.clone(), None)),
                Some(Ok(Readiness::Failed(reason))) => failed.push((hold.job, hold.tasks.clone(), Some(reason))),
                Some(Ok(Readiness::Waiting(_))) if session.model.now < tell_at => {
                    session.framework.out.wake_at(tell_at)
                }
                Some(Ok(Readiness::Waiting(reason))) => {
                    for task in &hold.tasks {
                        set_condition(session, *task, WaitReason::Preparing, &reason.to_string());
                    }
                    self.renominated.extend(&hold.tasks);
                }
                None => {
                    for (task, node) in hold.seats(session) {
                        let message =
                            format!("waiting for room on node {} that is being freed", session.model.nodes[node].name);
                        set_condition(session, task, WaitReason::Unschedulable, &message);
                    }
                }
            }
            behind.extend(hold.is_minimum.then_some(hold.job));
            self.all.push(hold);
        }
        for (job, tasks, reason) in failed {
            self.end(session, |_, hold| hold.tasks == tasks);
            self.died.push((job, reason.map(|reason| (tasks, reason))));
        }
        has_bound
    }

    /// Ends the plans that `is_dead` picks, and with a job's minimum all its other plans.
    pub(crate) fn end(&mut self, session: &mut Session, mut is_dead: impl FnMut(&mut Session, &Hold) -> bool) {
        let mut fallen = FxHashSet::default();
        self.all.retain(|hold| {
            if !fallen.contains(&hold.job) && !is_dead(session, hold) {
                return true;
            }
            for id in &hold.tasks {
                let task = session.model.tasks.get(*id).filter(|task| task.job == Some(hold.job));
                if task.is_some_and(|task| matches!(task.state, State::Nominated | State::Planned)) {
                    session.abandon(*id);
                }
                self.renominated.insert(*id);
            }
            fallen.extend(hold.is_minimum.then_some(hold.job));
            self.died.push((hold.job, None));
            false
        });
    }

    /// Sets and clears `nominatedNodeName`. A bound pod keeps its own, as under kube-scheduler.
    pub(crate) fn publish_nominations(&mut self, session: &mut Session) {
        for id in std::mem::take(&mut self.renominated) {
            let Some(task) = session.model.tasks.get(id).filter(|task| !task.is_bound() && !task.is_finished()) else {
                continue;
            };
            let node = task.assigned.filter(|_| {
                task.state == State::Nominated || !task.nominated.is_empty() || session.preparing.contains(&id)
            });
            let name: Option<Text> = node.map(|node| session.model.nodes[node].name.clone());
            if name.clone().unwrap_or_default() != task.nominated {
                session.framework.out.decisions.push(Decision::Nominate { pod: task.reference(), node: name.clone() });
                session.model.tasks[id].nominated = name.unwrap_or_default();
            }
        }
    }
}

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
        let job = &model.jobs[job];
        framework.out.decisions.push(Decision::Bind(Bind {
            pod: model.tasks[id].reference(),
            node: model.nodes[node].name.clone(),
            job: job.key.name.clone(),
            queue: job.spec.queue.map(|queue| model.queues[queue].name.clone()).unwrap_or_default(),
            pod_created: model.tasks[id].created,
            job_created: job.spec.created,
            annotations,
        }));
    }

    /// Gives up for good the plan for a task that is not bound.
    pub(crate) fn abandon(&mut self, task: TaskId) {
        if self.preparing.remove(&task) {
            let framework = &mut self.framework;
            for pre_bind in framework.plugins.iter_mut().filter_map(|loaded| loaded.plugin.as_pre_bind_mut()) {
                pre_bind.abandon(&self.model, task, &mut framework.out);
            }
        }
        self.model.withdraw(task, &mut self.framework);
        self.outdate_scores();
    }
}
