//! Plans that hold room until they can bind: for victims to leave, for volumes, for devices.

mod hold;

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{Decision, Nominate, Text, Time, WaitReason};
use basalt_model::{JobId, NodeId, State, TaskId};
use rustc_hash::FxHashSet;

pub(crate) use self::hold::Hold;
use self::hold::Unsound;
use crate::admission::eligibility;
use crate::eviction::{Victims, evict_for};
use crate::options::Options;
use crate::placement::{Claimant, Placer, Turn, Turns};
use crate::session::Session;
use crate::{Horizon, Readiness, Reason};

/// A wait for volumes or devices that is shorter is not worth a write.
const BRIEF_WAIT: Duration = Duration::from_secs(2);
/// While more pods are leaving than a slice can lift, the nominations are checked against their room only this often.
const RARE_REVIEW: Duration = Duration::from_secs(30);
/// Deciding on an eviction costs as much as so many changes of a node.
const CHANGES_PER_EVICTION: u64 = 3;

#[derive(Default)]
pub(crate) struct Holds {
    /// Oldest first.
    pub(crate) all: Vec<Hold>,
    /// Tasks whose `nominatedNodeName` may be wrong.
    pub(crate) renominated: BTreeSet<TaskId>,
    /// Jobs that have lost a plan, each with the tasks that must back off and why.
    pub(crate) died: Vec<(JobId, Option<Failure>)>,
    /// The victims that are yet to be evicted for a job's last hold, which is known by its first task.
    victims_left: Option<(TaskId, Victims)>,
    next_rare_review: Option<Time>,
}

pub(crate) type Failure = (Vec<TaskId>, Reason);

impl Holds {
    /// The claimant must have been placed. `was_whole` is about its job before that.
    pub(crate) fn add(&mut self, session: &mut Session, claimant: Claimant, was_whole: bool) {
        session.reserve(claimant.job, None);
        if !session.earmarks.is_empty() {
            for task in &claimant.tasks {
                session.earmarks.redeem(&session.model.tasks[*task], &mut session.framework.out);
            }
        }
        let is_minimum = !was_whole && session.model.jobs[claimant.job].spec.min_member != 1;
        self.renominated
            .extend(claimant.tasks.iter().filter(|task| session.model.tasks[**task].state == State::Nominated));
        self.all.push(Hold { is_minimum, ..Hold::new(claimant.job, claimant.tasks) });
    }

    /// The same for a claimant whose victims are still there. Those of one job must stand next to each other.
    pub(crate) fn add_with_victims(
        &mut self,
        session: &mut Session,
        claimant: Claimant,
        was_whole: bool,
        victims: Victims,
    ) {
        self.victims_left = claimant.tasks.first().map(|first| (*first, victims));
        self.add(session, claimant, was_whole);
    }

    pub(crate) fn have_victims_left(&self) -> bool {
        self.victims_left.is_some()
    }

    /// Evicts a slice of those victims, job by job. If their hold has ended, the rest are spared.
    pub(crate) fn evict_victims(&mut self, session: &mut Session, options: &Options) {
        let Some((first, mut victims)) = self.victims_left.take() else { return };
        self.drop_broken(session);
        let Some(hold) = self.all.iter().find(|hold| hold.tasks.first() == Some(&first)) else { return };
        let (mut changes, mut last_job) = (0, None);
        while let Some(&(victim, cause)) = victims.last() {
            if let Some(task) = session.model.tasks.get(victim).filter(|it| it.node().is_some() && it.leaving.is_none())
            {
                if std::mem::replace(&mut last_job, task.job) != task.job && changes > options.search_slice {
                    break;
                }
                evict_for(session, (hold.job, &hold.tasks), victim, cause);
                changes += CHANGES_PER_EVICTION;
            }
            victims.pop();
        }
        self.victims_left = (!victims.is_empty()).then_some((first, victims));
        self.drop_broken(session);
    }

    /// Whether a plan has been made or promoted in this cycle.
    pub(crate) fn any_new(&self) -> bool {
        self.all.iter().any(|hold| hold.waiting_since.is_none())
    }

    pub(crate) fn any_nominated(&self, session: &Session) -> bool {
        self.all.iter().any(|hold| hold.state(session) == Some(State::Nominated))
    }

    /// Takes up the plans that an earlier leader left. They are checked like any nomination.
    pub(crate) fn restore(&mut self, session: &mut Session) {
        let mut restored = Vec::new();
        for job in session.model.jobs.ids().collect::<Vec<_>>() {
            let model = &session.model;
            let recovered = |task| {
                let mut pre_binds = session.framework.plugins.iter().filter_map(|loaded| loaded.plugin.as_pre_bind());
                pre_binds.find_map(|pre_bind| pre_bind.recover(model, task))
            };
            let seat = |task| Some((task, recovered(task).or_else(|| model.node_named(&model.tasks[task].nominated))?));
            let seats: Vec<(TaskId, NodeId)> = model.jobs[job].waiting_tasks().filter_map(seat).collect();
            if seats.is_empty() || eligibility(session, job).is_err() {
                continue;
            }
            let was_whole = session.is_whole(&session.model.jobs[job]);
            for (task, node) in &seats {
                session.place(*task, *node, State::Nominated);
            }
            restored.push((job, seats.into_iter().map(|(task, _)| task).collect::<Vec<_>>(), was_whole));
        }
        for (job, mut tasks, was_whole) in restored {
            // Members that needed no preparing left no trace, so they are placed around the others.
            let mut place = |session: &mut Session, rest: &Claimant| Placer::default().place(session, rest);
            if !session.is_whole(&session.model.jobs[job])
                && let Turn::Taken(rest, ()) = Turns::of(job).next(session, &mut place)
            {
                tasks.extend(rest.tasks);
            }
            let claimant = Claimant::new(&session.model, job, tasks);
            self.add(session, claimant, was_whole);
        }
    }

    /// Ends the plans that have lost a task, or whose job may not be placed any more.
    pub(crate) fn drop_broken(&mut self, session: &mut Session) {
        self.end(session, |session, hold| {
            hold.state(session).is_none()
                || !session.is_whole(&session.model.jobs[hold.job])
                || eligibility(session, hold.job).is_err()
        });
    }

    /// Promotes the nominations whose room is free, or that fit elsewhere, and ends those whose room will never be.
    pub(crate) fn review(&mut self, session: &mut Session, options: &Options) {
        if self.have_victims_left() {
            return;
        }
        let is_nominated = |session: &Session, hold: &Hold| hold.state(session) == Some(State::Nominated);
        for hold in &mut self.all {
            if is_nominated(session, hold) {
                let in_place = session.attempt(|session| hold.reseat(session, Horizon::Now));
                let promoted =
                    in_place.or_else(|Unsound| session.attempt(|session| hold.move_to_free_room(session, options)));
                hold.waiting_since = hold.waiting_since.filter(|_| promoted.is_err());
            }
        }
        let (now, is_costly) = (session.model.now, session.model.leaving.len() as u64 > options.search_slice);
        if is_costly && *self.next_rare_review.get_or_insert(now + RARE_REVIEW) > now {
            return;
        }
        self.next_rare_review = None;
        if self.any_nominated(session) {
            session.lift_leaving();
            self.end(session, |session, hold| {
                is_nominated(session, hold) && session.suppose(|session| hold.reseat(session, Horizon::Soon)).is_err()
            });
            session.put_back_leaving();
        }
    }

    /// Binds each plan whose pods are all ready, and tells the others' pods what they wait for. Says whether it bound any.
    pub(crate) fn bind_ready(
        &mut self,
        session: &mut Session,
        is_held_back: impl Fn(&Session, &[TaskId]) -> bool,
    ) -> bool {
        self.end(session, |session, hold| {
            hold.waiting_since.is_some()
                && hold.state(session) == Some(State::Planned)
                && !hold.still_has_its_nodes(session)
        });
        session.framework.out.decisions.reserve(self.all.iter().map(|hold| hold.tasks.len()).sum());
        let (mut behind, mut failed, mut has_bound) = (FxHashSet::default(), Vec::new(), false);
        for mut hold in std::mem::take(&mut self.all) {
            if is_held_back(session, &hold.tasks) {
                hold.waiting_since.get_or_insert(session.model.now);
                behind.extend(hold.is_minimum.then_some(hold.job));
                self.all.push(hold);
                continue;
            }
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
                        session.set_condition(*task, WaitReason::Preparing, &reason.to_string());
                    }
                    self.renominated.extend(&hold.tasks);
                }
                None => {
                    for (task, node) in hold.seats(session) {
                        let message =
                            format!("waiting for room on node {} that is being freed", session.model.nodes[node].name);
                        session.set_condition(task, WaitReason::Unschedulable, &message);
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
                session
                    .framework
                    .out
                    .decisions
                    .push(Decision::from(Nominate { pod: task.reference(), node: name.clone() }));
                session.model.tasks[id].nominated = name.unwrap_or_default();
            }
        }
    }
}
