//! Stands in for the disruption controller and the Eviction API.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_api::{IntOrString, Kind, Object, Pod, PodDisruptionBudget, Text};

use crate::pods;
use crate::server::{ApiServer, Update};

#[derive(Clone, Default)]
pub(crate) struct Budgets {
    /// By namespace and name.
    tallies: BTreeMap<Text, BTreeMap<Text, Tally>>,
    /// The namespaces in which something has changed.
    due: BTreeSet<Text>,
}

#[derive(Clone)]
struct Tally {
    budget: Arc<PodDisruptionBudget>,
    /// `None` until the pods have been counted.
    counts: Option<Counts>,
    /// Evictions that were granted and are not in the counts yet.
    granted: i32,
    /// How far the status that came with the budget is from our own count. The real controller knew more.
    offset: i32,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    expected: i32,
    healthy: i32,
}

impl Tally {
    fn covers(&self, pod: &Pod) -> bool {
        self.budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(&pod.metadata.labels))
    }

    fn count(&mut self, pod: &Pod, sign: i32) {
        if self.covers(pod)
            && let Some(counts) = &mut self.counts
        {
            counts.expected += sign * i32::from(pods::is_live(pod));
            counts.healthy += sign * i32::from(pods::is_ready(pod));
        }
    }

    fn desired(&self, expected: i32) -> i32 {
        let scaled = |amount: &IntOrString| match amount {
            IntOrString::Int(count) => *count,
            IntOrString::String(text) => {
                let percent: u8 = text.trim_end_matches('%').parse().unwrap_or(0);
                expected.saturating_mul(percent.into()).saturating_add(99) / 100
            }
        };
        match (&self.budget.spec.max_unavailable, &self.budget.spec.min_available) {
            (Some(most), _) => expected.saturating_sub(scaled(most)).max(0),
            (None, Some(least)) => scaled(least),
            (None, None) => expected,
        }
    }

    fn spare(&self) -> i32 {
        let Counts { expected, healthy } = self.counts.unwrap_or_default();
        healthy.saturating_sub(self.desired(expected)).saturating_add(self.offset)
    }
}

impl Budgets {
    pub(crate) fn observe(&mut self, update: &Update) {
        if let Some(object) = update.after.as_ref().or(update.before.as_ref())
            && matches!(object.kind(), Kind::Pod | Kind::PodDisruptionBudget)
        {
            self.due.insert(object.metadata().namespace.clone());
        }
        match (&update.before, &update.after) {
            (None, Some(Object::PodDisruptionBudget(budget))) => {
                let tally = Tally { budget: budget.clone(), counts: None, granted: 0, offset: 0 };
                self.tallies
                    .entry(budget.metadata.namespace.clone())
                    .or_default()
                    .insert(budget.metadata.name.clone(), tally);
            }
            (Some(_), Some(Object::PodDisruptionBudget(budget))) => {
                let tallies = self.tallies.get_mut(&budget.metadata.namespace);
                if let Some(tally) = tallies.and_then(|tallies| tallies.get_mut(&budget.metadata.name)) {
                    tally.counts = tally.counts.filter(|_| tally.budget.spec.selector == budget.spec.selector);
                    tally.budget = budget.clone();
                }
            }
            (Some(Object::PodDisruptionBudget(budget)), None) => {
                self.tallies.entry(budget.metadata.namespace.clone()).or_default().remove(&budget.metadata.name);
            }
            (before, after) => {
                for (object, sign) in [(before, -1), (after, 1)] {
                    if let Some(Object::Pod(pod)) = object {
                        for tally in self.beside(pod) {
                            tally.count(pod, sign);
                        }
                    }
                }
            }
        }
    }

    /// The server must hold no update that has not been observed.
    pub(crate) fn reconcile(&mut self, server: &mut ApiServer) {
        for namespace in std::mem::take(&mut self.due) {
            self.publish(&namespace, server);
        }
    }

    fn publish(&mut self, namespace: &Text, server: &mut ApiServer) {
        for tally in self.tallies.get_mut(namespace).into_iter().flat_map(BTreeMap::values_mut) {
            if tally.counts.is_none() {
                count_anew(tally, server);
            }
            tally.granted = 0;
            let Counts { expected, healthy } = tally.counts.unwrap_or_default();
            let mut status = tally.budget.status.clone();
            status.observed_generation = tally.budget.metadata.generation;
            status.disruptions_allowed = tally.spare().max(0);
            (status.expected_pods, status.current_healthy) = (expected, healthy);
            status.desired_healthy = tally.desired(expected);
            if status != tally.budget.status {
                Arc::make_mut(&mut tally.budget).status = status;
                server.put(Object::PodDisruptionBudget(tally.budget.clone()));
            }
        }
    }

    /// Takes one disruption from the pod's budgets, or says which forbids it.
    pub(crate) fn charge(&mut self, pod: &Pod) -> Result<(), String> {
        let covering: Vec<_> = self.beside(pod).filter(|tally| pods::is_ready(pod) && tally.covers(pod)).collect();
        if let Some(spent) = covering.iter().find(|tally| tally.spare() <= tally.granted) {
            return Err(format!("the disruption budget {} allows no eviction", spent.budget.metadata.name));
        }
        for tally in covering {
            tally.granted += 1;
        }
        Ok(())
    }

    /// The pod's owner still wants it, though nothing here replaces it.
    pub(crate) fn expect_back(&mut self, pod: &Pod) {
        let covering = self.beside(pod).filter(|tally| tally.covers(pod));
        for counts in covering.filter_map(|tally| tally.counts.as_mut()) {
            counts.expected += 1;
        }
    }

    fn beside(&mut self, pod: &Pod) -> impl Iterator<Item = &mut Tally> + use<'_> {
        self.tallies.get_mut(&pod.metadata.namespace).into_iter().flat_map(BTreeMap::values_mut)
    }
}

fn count_anew(tally: &mut Tally, server: &ApiServer) {
    (tally.counts, tally.offset) = (Some(Counts::default()), 0);
    let namespace = tally.budget.metadata.namespace.clone();
    for object in server.in_namespace(Kind::Pod, &namespace) {
        if let Object::Pod(pod) = object {
            tally.count(pod, 1);
        }
    }
    if tally.budget.status != Default::default() {
        tally.offset = tally.budget.status.disruptions_allowed.saturating_sub(tally.spare().max(0));
    }
}
