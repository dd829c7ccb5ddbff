//! Wakes the cohorts that a hint, freed room or a changed node could help.

use std::collections::{BTreeMap, BTreeSet};

use basalt_model::{JobId, NodeId};

use super::subscriptions::Named;
use super::{Backlog, Cohort, Waker};
use crate::session::Session;
use crate::waiting::wake_conditions::{CohortId, label_hint};
use crate::{CORE, Horizon, QueueingHint};

impl Backlog {
    pub(crate) fn awake(&self) -> impl Iterator<Item = CohortId> {
        self.awake.keys().copied()
    }

    pub(crate) fn is_worth_trying(&self, session: &Session, id: CohortId) -> bool {
        match (self.awake.get(&id), self.cohorts.get(&id)) {
            (Some(Waker::Hint), _) => true,
            (Some(Waker::Room), Some(cohort)) => cohort
                .wake
                .wants_room
                .iter()
                .any(|awaited| self.offered.iter().any(|node| awaited.has_room(session, *node))),
            _ => false,
        }
    }

    /// Puts every cohort to sleep, and drops those of `emptied` that have no member left.
    pub(crate) fn end_pass(&mut self, emptied: impl IntoIterator<Item = CohortId>) {
        self.awake.clear();
        self.offered.clear();
        for cohort in emptied {
            self.drop_if_empty(cohort);
        }
    }

    pub(crate) fn wake(&mut self, id: CohortId) {
        if self.cohorts.get(&id).is_some_and(|cohort| cohort.wake.wants_node.is_empty()) {
            self.awake.insert(id, Waker::Hint);
        } else {
            self.dissolve(id);
        }
    }

    pub(crate) fn wake_on(&mut self, hint: QueueingHint) {
        let mut woken: Vec<(CohortId, &str)> = self.subscribers.of(hint).collect();
        // A hint that only some members of a cohort sleep on sets those apart from the rest.
        let mut by_cohort: BTreeMap<CohortId, (Vec<JobId>, &str)> = BTreeMap::new();
        for (job, plugin) in self.own_hints.of(hint) {
            let Some(cohort) = self.cohort_of(job) else { continue };
            by_cohort.entry(cohort).or_insert((Vec::new(), plugin)).0.push(job);
        }
        for (id, (jobs, plugin)) in by_cohort {
            if self.cohorts.get(&id).is_some_and(|cohort| cohort.members.len() == jobs.len()) {
                woken.push((id, plugin));
                continue;
            }
            *self.wake_ups.entry((hint.event, plugin)).or_default() += 1;
            for job in jobs {
                self.retry(job);
            }
        }
        for (id, plugin) in woken {
            if self.awake.get(&id) != Some(&Waker::Hint) {
                *self.wake_ups.entry((hint.event, plugin)).or_default() += 1;
                self.wake(id);
            }
        }
    }

    /// Checks the sleepers against the nodes that have more room, and against those whose spec changed.
    pub(crate) fn wake_for_nodes(
        &mut self,
        session: &mut Session,
        freed: &BTreeSet<NodeId>,
        changed: &BTreeSet<NodeId>,
    ) {
        if !changed.is_empty() {
            self.retry_where_hope_changed(session, changed);
        }
        let nodes: Vec<NodeId> = freed.union(changed).copied().collect();
        for id in self.seekers.with_room_on(session, &nodes) {
            let Some(cohort) = self.cohorts.get(&id).filter(|_| !self.awake.contains_key(&id)) else { continue };
            let mut learnt = Vec::new();
            if let Some(node) = first_fit(session, cohort, &nodes, &mut learnt) {
                *self.wake_ups.entry((if changed.contains(&node) { "Node" } else { "Pod" }, CORE)).or_default() += 1;
                self.awake.insert(id, Waker::Room);
            }
            self.subscribers.add(id, learnt);
        }
        self.offered.extend(nodes);
    }

    /// For the cohorts whose hopeless pods a changed node could take, or whose pods no node could take any more.
    fn retry_where_hope_changed(&mut self, session: &mut Session, changed: &BTreeSet<NodeId>) {
        let mut dissolved = BTreeSet::new();
        for node in changed.iter().filter_map(|node| session.model.nodes.get(*node)) {
            let hints = node.spec.labels.iter().map(Some).chain([None]).map(label_hint);
            for (id, _) in hints.flat_map(|hint| self.hopeless.of(hint)) {
                let Some(cohort) = self.cohorts.get(&id).filter(|_| !dissolved.contains(&id)) else { continue };
                if cohort.wake.wants_node.iter().any(|it| it.has_hope(session, cohort.pod_for(session, it), node.id)) {
                    dissolved.insert(id);
                }
            }
        }
        if changed.iter().any(|node| session.feasible_nodes.is_witness(*node)) {
            for (id, Cohort { wake, .. }) in &self.cohorts {
                if wake.shapes.iter().any(|shape| session.feasible_node(shape).is_none()) {
                    dissolved.insert(*id);
                }
            }
        }
        for cohort in dissolved {
            *self.wake_ups.entry(("Node", CORE)).or_default() += 1;
            self.dissolve(cohort);
        }
    }
}

/// Where there is room but a probe objects, the cohort also learns what could change that.
fn first_fit(session: &Session, cohort: &Cohort, nodes: &[NodeId], learnt: &mut Vec<Named>) -> Option<NodeId> {
    cohort.wake.wants_room.iter().find_map(|awaited| {
        let mut roomy = nodes.iter().copied().filter(|node| awaited.has_room(session, *node)).peekable();
        roomy.peek()?;
        let Some(task) = cohort.pod_for(session, awaited) else { return roomy.next() };
        session.hints(task, learnt);
        roomy.find(|node| session.check(task, *node, Horizon::Now).fits())
    })
}
