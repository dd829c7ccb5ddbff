//! Waiting jobs, asleep in cohorts until something happens that could help them.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::Time;
use basalt_model::{JobId, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, OrderKey};
use crate::session::Session;
use crate::{CORE, Horizon, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum CohortId {
    Alone(JobId),
    Shared(u64),
}

/// Jobs that ask for the same, in job order. If the first fails, so would the rest.
#[derive(Default)]
pub(crate) struct Cohort {
    pub(crate) members: BTreeSet<OrderKey>,
    pub(crate) block: Block,
    /// The version of the cluster in which it last found no victims, and when it may look again.
    pub(crate) searched: Option<(u64, Time)>,
    /// The protections that were in the way then.
    pub(crate) protections: BTreeMap<&'static str, u32>,
    /// The fingerprint of what all its pods have been told.
    pub(crate) told: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Waker {
    /// Only for as long as the nodes that changed still have room for it.
    Room,
    Topic,
}

type Subscribers = FxHashMap<Topic, FxHashSet<CohortId>>;

#[derive(Default)]
pub(crate) struct Backlog {
    /// New or changed jobs, which are tried one by one. True if all their tasks must be triaged again.
    pub(crate) fresh: BTreeMap<JobId, bool>,
    pub(crate) cohorts: FxHashMap<CohortId, Cohort>,
    sleepers: FxHashMap<JobId, (CohortId, OrderKey)>,
    subscribers: Subscribers,
    awake: BTreeMap<CohortId, Waker>,
    /// The nodes for which the awake cohorts woke.
    offered: Vec<NodeId>,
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

    pub(crate) fn retry(&mut self, job: JobId) {
        self.remove(job);
        self.fresh.entry(job).or_default();
    }

    pub(crate) fn retry_all(&mut self) {
        let cohorts: Vec<CohortId> = self.cohorts.keys().copied().collect();
        cohorts.into_iter().for_each(|cohort| self.dissolve(cohort));
    }

    pub(crate) fn forget(&mut self, job: JobId) {
        self.remove(job);
        self.fresh.remove(&job);
    }

    /// Takes the job out for an attempt. Its cohort stays, even empty, until [`Self::end_pass`].
    pub(crate) fn take(&mut self, job: JobId) -> Option<CohortId> {
        let (cohort, key) = self.sleepers.remove(&job)?;
        self.cohorts.get_mut(&cohort)?.members.remove(&key);
        Some(cohort)
    }

    /// Says whether the cohort's limit turned hard or stopped being so, which its pods must be told at once.
    pub(crate) fn sleep(&mut self, id: CohortId, key: OrderKey, block: Block, is_new: bool) -> bool {
        self.awake.remove(&id);
        let cohort = self.cohorts.entry(id).or_default();
        let flipped = !(is_new && cohort.members.is_empty()) && cohort.block.is_hard != block.is_hard;
        if cohort.block.cures != block.cures {
            unsubscribe(&mut self.subscribers, id, &cohort.block);
            subscribe(&mut self.subscribers, id, &block.cures);
        }
        cohort.block = block;
        cohort.told = cohort.told.filter(|_| !is_new);
        cohort.members.insert(key.clone());
        self.sleepers.insert(key.job, (id, key));
        flipped
    }

    /// Moves the job to a cohort of its own, with what its present one sleeps on.
    pub(crate) fn isolate(&mut self, job: JobId) -> Option<CohortId> {
        let (id, key) = self.sleepers.get(&job).cloned()?;
        let block = self.cohorts.get(&id)?.block.clone();
        self.remove(job);
        self.sleep(CohortId::Alone(job), key, block, true);
        Some(CohortId::Alone(job))
    }

    pub(crate) fn awake(&self) -> impl Iterator<Item = CohortId> {
        self.awake.keys().copied()
    }

    pub(crate) fn is_worth_trying(&self, session: &Session, id: CohortId) -> bool {
        match (self.awake.get(&id), self.cohorts.get(&id)) {
            (Some(Waker::Topic), _) => true,
            (Some(Waker::Room), Some(cohort)) => cohort
                .block
                .wants_room
                .iter()
                .any(|lookout| self.offered.iter().any(|node| lookout.has_room(session, *node))),
            _ => false,
        }
    }

    /// Puts every cohort to sleep, and drops those of `emptied` that have no member left.
    pub(crate) fn end_pass(&mut self, emptied: impl IntoIterator<Item = CohortId>) {
        self.awake.clear();
        self.offered.clear();
        emptied.into_iter().for_each(|cohort| self.drop_if_empty(cohort));
    }

    pub(crate) fn wake(&mut self, id: CohortId) {
        if self.cohorts.get(&id).is_some_and(|cohort| cohort.block.wants_node.is_empty()) {
            self.awake.insert(id, Waker::Topic);
        } else {
            self.dissolve(id);
        }
    }

    pub(crate) fn wake_on(&mut self, topic: Topic) {
        let subscribers = self.subscribers.get(&topic).into_iter().flatten();
        let sleeping: Vec<CohortId> =
            subscribers.filter(|id| self.awake.get(id) != Some(&Waker::Topic)).copied().collect();
        for id in sleeping {
            let cure =
                self.cohorts.get(&id).and_then(|cohort| cohort.block.cures.iter().find(|(known, _)| *known == topic));
            *self.wake_ups.entry((topic.event, cure.map_or(CORE, |(_, plugin)| plugin))).or_default() += 1;
            self.wake(id);
        }
    }

    /// Checks the sleepers against the nodes that have more room, and against those whose spec changed.
    pub(crate) fn wake_for_nodes(
        &mut self,
        session: &mut Session,
        freed: &BTreeSet<NodeId>,
        changed: &BTreeSet<NodeId>,
    ) {
        let mut dissolved = Vec::new();
        let nodes: Vec<NodeId> = freed.union(changed).copied().collect();
        for (id, cohort) in &mut self.cohorts {
            let block = &mut cohort.block;
            let gains_hope =
                block.wants_node.iter().any(|lookout| changed.iter().any(|node| lookout.has_hope(session, *node)));
            if gains_hope || !changed.is_empty() && block.shapes.iter().any(|shape| session.witness(shape).is_none()) {
                *self.wake_ups.entry(("Node", CORE)).or_default() += 1;
                dissolved.push(*id);
            } else if !self.awake.contains_key(id) {
                let known_cures = block.cures.len();
                if let Some(node) = first_fit(session, block, &nodes) {
                    *self.wake_ups.entry((if changed.contains(&node) { "Node" } else { "Pod" }, CORE)).or_default() +=
                        1;
                    self.awake.insert(*id, Waker::Room);
                }
                subscribe(&mut self.subscribers, *id, &block.cures[known_cures..]);
            }
        }
        self.offered.extend(nodes);
        dissolved.into_iter().for_each(|cohort| self.dissolve(cohort));
    }

    /// Ranks may depend on the cluster's total, for jobs that hold something.
    pub(crate) fn rerank(&mut self, session: &Session) {
        for (job, (cohort, key)) in
            self.sleepers.iter_mut().filter(|(job, _)| session.model.jobs[**job].counts.placed() > 0)
        {
            if let Some(cohort) = self.cohorts.get_mut(cohort) {
                cohort.members.remove(&std::mem::replace(key, OrderKey::of(session, *job)));
                cohort.members.insert(key.clone());
            }
        }
    }

    fn dissolve(&mut self, id: CohortId) {
        let members = self.cohorts.get(&id).into_iter().flat_map(|cohort| &cohort.members);
        for job in members.map(|key| key.job).collect::<Vec<_>>() {
            self.remove(job);
            self.fresh.insert(job, true);
        }
    }

    fn remove(&mut self, job: JobId) {
        self.take(job).into_iter().for_each(|cohort| self.drop_if_empty(cohort));
    }

    fn drop_if_empty(&mut self, id: CohortId) {
        if self.cohorts.get(&id).is_some_and(|cohort| cohort.members.is_empty())
            && let Some(cohort) = self.cohorts.remove(&id)
        {
            unsubscribe(&mut self.subscribers, id, &cohort.block);
            self.awake.remove(&id);
        }
    }
}

/// Where there is room but a probe objects, the job also sleeps on what could cure that.
fn first_fit(session: &Session, block: &mut Block, nodes: &[NodeId]) -> Option<NodeId> {
    let mut learnt = Vec::new();
    let fit = block.wants_room.iter().find_map(|lookout| {
        let mut roomy = nodes.iter().copied().filter(|node| lookout.has_room(session, *node)).peekable();
        let Some(task) = lookout.task.filter(|_| roomy.peek().is_some()) else { return roomy.next() };
        session.cures(task, &mut learnt);
        roomy.find(|node| session.check(task, *node, Horizon::Now).fits())
    });
    for cure in learnt {
        if !block.cures.contains(&cure) {
            block.cures.push(cure);
        }
    }
    fit
}

fn subscribe(subscribers: &mut Subscribers, id: CohortId, cures: &[(Topic, &str)]) {
    for (topic, _) in cures {
        subscribers.entry(*topic).or_default().insert(id);
    }
}

fn unsubscribe(subscribers: &mut Subscribers, id: CohortId, block: &Block) {
    for (topic, _) in &block.cures {
        if subscribers.get_mut(topic).is_some_and(|cohorts| cohorts.remove(&id) && cohorts.is_empty()) {
            subscribers.remove(topic);
        }
    }
}
