//! Waiting jobs, asleep in cohorts until something happens that could help them.

mod seekers;
mod subscriptions;
mod waking;

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{EvictionCause, Time};
use basalt_model::{JobId, NodeId, TaskId};
use rustc_hash::{FxHashMap, FxHashSet};

use self::seekers::Seekers;
use self::subscriptions::Subscriptions;
use super::agenda::OrderKey;
use super::outlook::Outlook;
use super::wake_conditions::{AwaitedRoom, CohortId, WakeConditions};
use crate::CORE;
use crate::session::Session;
use crate::victims::Protections;

/// Jobs that ask for the same, in job order. If the first fails, so would the rest.
#[derive(Default)]
pub(crate) struct Cohort {
    pub(crate) members: BTreeSet<OrderKey>,
    /// The same jobs by when they were created, and then by their serial.
    pub(crate) by_age: BTreeSet<(Time, u64, JobId)>,
    pub(crate) wake: WakeConditions,
    outlook: Outlook,
    /// Its place in the list of curable cohorts, if it is in it.
    curable_at: Option<u64>,
    /// The protections that were in the way when it last found no victims under each cause.
    protections: Vec<(EvictionCause, Protections)>,
    /// The fingerprint of what all its pods have been told.
    pub(crate) told: Option<u64>,
}

impl Cohort {
    /// The pod whose own probes a node must pass too.
    fn pod_for(&self, session: &Session, awaited: &AwaitedRoom) -> Option<TaskId> {
        match self.wake.probe_key {
            Some(_) => session.model.jobs[self.members.first()?.job].waiting_tasks().next(),
            None => awaited.task,
        }
    }

    pub(crate) fn protections(&self) -> Protections {
        let mut all = Protections::default();
        for (_, found) in &self.protections {
            all.pods.extend(&found.pods);
            all.release_at(found.first_release);
        }
        all
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Waker {
    /// Only for as long as the nodes that changed still have room for it.
    Room,
    Hint,
}

#[derive(Default)]
pub(crate) struct Backlog {
    /// New or changed jobs, which are tried one by one. True if all their tasks must be triaged again.
    pub(crate) fresh: BTreeMap<JobId, bool>,
    /// Those of them whose tasks are triaged only if they fail.
    pub(crate) untriaged: FxHashSet<JobId>,
    pub(crate) cohorts: FxHashMap<CohortId, Cohort>,
    sleepers: FxHashMap<JobId, (CohortId, OrderKey)>,
    subscribers: Subscriptions<CohortId>,
    /// The members of a cohort with anonymous probes each sleep on their own hints.
    own_hints: Subscriptions<JobId>,
    seekers: Seekers,
    /// The cohorts that have hopeless pods, by a label that a node must have in order to take one.
    hopeless: Subscriptions<CohortId>,
    /// The cohorts whose jobs hold room.
    running: FxHashSet<CohortId>,
    awake: BTreeMap<CohortId, Waker>,
    /// The nodes for which the awake cohorts woke.
    offered: Vec<NodeId>,
    /// The cohorts that eviction could help, by when they became so.
    curable: BTreeMap<u64, CohortId>,
    curable_count: u64,
    /// The same cohorts by their jobs' priority.
    curable_by_priority: BTreeSet<(i32, CohortId)>,
    /// The cohorts that a limit or a reservation keeps from room.
    pub(crate) withheld: BTreeSet<CohortId>,
    /// The jobs whose pods may be marked as blocked.
    blocked: FxHashSet<JobId>,
    /// Whether any pod has been marked or unmarked since the plugins last took stock.
    pub(crate) has_changed_demand: bool,
    pub(crate) attempts: u64,
    /// By event and plugin.
    pub(crate) wake_ups: BTreeMap<(&'static str, &'static str), u64>,
}

impl Backlog {
    pub(crate) fn has_work(&self) -> bool {
        !self.fresh.is_empty() || !self.awake.is_empty()
    }

    pub(crate) fn cohort_of(&self, job: JobId) -> Option<CohortId> {
        self.sleepers.get(&job).map(|(cohort, _)| *cohort)
    }

    pub(crate) fn head(&self, cohort: CohortId) -> Option<OrderKey> {
        self.cohorts.get(&cohort)?.members.first().cloned()
    }

    pub(crate) fn members(&self, cohort: CohortId) -> Vec<JobId> {
        self.cohorts.get(&cohort).into_iter().flat_map(|cohort| &cohort.members).map(|key| key.job).collect()
    }

    /// How many cohorts have ever turned curable.
    pub(crate) fn curable_count(&self) -> u64 {
        self.curable_count
    }

    /// The curable cohorts that have turned so since [`Self::curable_count`] was `count`.
    pub(crate) fn curable_since(&self, count: u64) -> impl Iterator<Item = CohortId> {
        self.curable.range(count..).map(|(_, cohort)| *cohort)
    }

    /// The curable cohorts whose priority is no lower than that.
    pub(crate) fn curable_from_priority(&self, least: i32) -> impl Iterator<Item = &Cohort> {
        let by_priority = self.curable_by_priority.iter().rev().take_while(move |(priority, _)| *priority >= least);
        by_priority.filter_map(|(_, id)| self.cohorts.get(id))
    }

    pub(crate) fn note_protections(&mut self, id: CohortId, cause: EvictionCause, found: &Protections) {
        if let Some(cohort) = self.cohorts.get_mut(&id) {
            cohort.protections.retain(|(known, _)| *known != cause);
            if !found.pods.is_empty() {
                cohort.protections.push((cause, found.clone()));
            }
        }
    }

    pub(crate) fn set_outlook(&mut self, session: &mut Session, id: CohortId, outlook: Outlook) {
        let Some(cohort) = self.cohorts.get_mut(&id).filter(|cohort| cohort.outlook != outlook) else { return };
        cohort.outlook = outlook;
        // Its next search for victims counts as a first one, which may call off the plans of this cycle.
        if let Some(place) = cohort.curable_at.as_mut().filter(|_| outlook == Outlook::NeedsRoom) {
            self.curable.remove(place);
            *place = self.curable_count;
            self.curable.insert(*place, id);
            self.curable_count += 1;
        }
        for job in self.members(id) {
            self.share_outlook(session, job);
        }
    }

    /// Marks the job's waiting pods as its cohort's outlook says.
    pub(crate) fn share_outlook(&mut self, session: &mut Session, job: JobId) {
        let cohort = self.cohort_of(job).and_then(|cohort| self.cohorts.get(&cohort));
        let is_blocked = cohort.is_some_and(|cohort| cohort.outlook == Outlook::Blocked);
        if is_blocked {
            self.blocked.insert(job);
        } else if !self.blocked.remove(&job) {
            return;
        }
        self.has_changed_demand = true;
        let members = &session.model.jobs[job];
        let tasks: Vec<_> = if is_blocked { members.waiting_tasks().collect() } else { members.tasks.to_vec() };
        for task in tasks {
            session.model.set_blocked(task, is_blocked, &mut session.framework);
        }
    }

    pub(crate) fn retry(&mut self, job: JobId) {
        self.remove(job);
        self.fresh.entry(job).or_default();
    }

    pub(crate) fn retry_all(&mut self) {
        let cohorts: Vec<CohortId> = self.cohorts.keys().copied().collect();
        for cohort in cohorts {
            self.dissolve(cohort);
        }
    }

    pub(crate) fn forget(&mut self, job: JobId) {
        self.remove(job);
        self.fresh.remove(&job);
        self.blocked.remove(&job);
        self.untriaged.remove(&job);
    }

    /// Takes the job out for an attempt. Its cohort stays, even empty, until [`Self::end_pass`].
    pub(crate) fn take(&mut self, job: JobId) -> Option<CohortId> {
        let (cohort, key) = self.sleepers.remove(&job)?;
        self.own_hints.remove(job);
        let Cohort { members, by_age, .. } = self.cohorts.get_mut(&cohort)?;
        members.remove(&key);
        by_age.remove(&key.age());
        Some(cohort)
    }

    /// Says whether the cohort's limit turned hard or stopped being so, which its pods must be told at once.
    pub(crate) fn sleep(&mut self, id: CohortId, key: OrderKey, mut wake: WakeConditions, is_new: bool) -> bool {
        self.awake.remove(&id);
        let cohort = self.cohorts.entry(id).or_default();
        let flipped = !(is_new && cohort.members.is_empty()) && cohort.wake.is_hard != wake.is_hard;
        self.subscribers.remove(id);
        let hints = std::mem::take(&mut wake.hints);
        if wake.probe_key.is_some() {
            self.own_hints.add(key.job, hints);
        } else {
            self.subscribers.add(id, hints);
        }
        self.seekers.remove(id, &cohort.wake.wants_room);
        self.seekers.add(id, &wake.wants_room);
        self.hopeless.remove(id);
        self.hopeless.add(id, wake.wants_label.iter().map(|hint| (*hint, CORE)));
        if wake.holds_room {
            self.running.insert(id);
        }
        if wake.is_curable && cohort.curable_at.is_none() {
            cohort.curable_at = Some(self.curable_count);
            self.curable.insert(self.curable_count, id);
            self.curable_count += 1;
        } else if let Some(place) = cohort.curable_at.take_if(|_| !wake.is_curable) {
            self.curable.remove(&place);
        }
        self.curable_by_priority.remove(&(cohort.wake.priority, id));
        if wake.is_curable {
            self.curable_by_priority.insert((wake.priority, id));
        }
        if wake.withheld_by.is_some() {
            self.withheld.insert(id);
        } else {
            self.withheld.remove(&id);
        }
        cohort.wake = wake;
        cohort.told = cohort.told.filter(|_| !is_new);
        cohort.members.insert(key.clone());
        cohort.by_age.insert(key.age());
        self.sleepers.insert(key.job, (id, key));
        flipped
    }

    /// Moves the job to a cohort of its own, with what its present one sleeps on.
    pub(crate) fn isolate(&mut self, job: JobId) -> Option<CohortId> {
        let (id, key) = self.sleepers.get(&job).cloned()?;
        if id == CohortId::Alone(job) {
            return Some(id);
        }
        let (mut wake, outlook) = self.cohorts.get(&id).map(|cohort| (cohort.wake.clone(), cohort.outlook))?;
        wake.hints = [self.subscribers.hints_of(id), self.own_hints.hints_of(job)].concat();
        self.remove(job);
        self.sleep(CohortId::Alone(job), key, wake, true);
        self.cohorts.get_mut(&CohortId::Alone(job))?.outlook = outlook;
        Some(CohortId::Alone(job))
    }

    pub(crate) fn rerank_all(&mut self, session: &Session) {
        self.rerank(session, self.cohorts.keys().copied().collect());
    }

    /// The ranks of jobs that hold room may depend on the cluster's total.
    pub(crate) fn rerank_running(&mut self, session: &Session) {
        self.rerank(session, self.running.iter().copied().collect());
    }

    fn rerank(&mut self, session: &Session, cohorts: Vec<CohortId>) {
        for id in cohorts {
            let Some(cohort) = self.cohorts.get_mut(&id) else { continue };
            cohort.members = cohort.members.iter().map(|key| OrderKey::of(session, key.job)).collect();
            for key in &cohort.members {
                self.sleepers.entry(key.job).and_modify(|(_, known)| *known = key.clone());
            }
        }
    }

    fn dissolve(&mut self, id: CohortId) {
        for job in self.members(id) {
            self.remove(job);
            self.fresh.insert(job, true);
        }
    }

    fn remove(&mut self, job: JobId) {
        if let Some(cohort) = self.take(job) {
            self.drop_if_empty(cohort);
        }
    }

    fn drop_if_empty(&mut self, id: CohortId) {
        if self.cohorts.get(&id).is_some_and(|cohort| cohort.members.is_empty())
            && let Some(cohort) = self.cohorts.remove(&id)
        {
            self.subscribers.remove(id);
            self.seekers.remove(id, &cohort.wake.wants_room);
            self.hopeless.remove(id);
            self.running.remove(&id);
            self.awake.remove(&id);
            self.withheld.remove(&id);
            self.curable_by_priority.remove(&(cohort.wake.priority, id));
            if let Some(place) = cohort.curable_at {
                self.curable.remove(&place);
            }
        }
    }
}
