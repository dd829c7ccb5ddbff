//! The mix of the pods that have arrived.

use std::hash::Hash;

use basalt_api::Text;
use basalt_model::Task;
use rustc_hash::FxHashMap;

/// After so many pods all counts are halved, so that the mix follows a workload that changes.
const HALF_LIFE: u64 = 20_000;
/// At twice as many classes, the rarest are forgotten.
const MOST_CLASSES: usize = 512;
/// Learning looks at every node, so a large cluster waits for one pod for each so many of them.
const NODES_PER_POD: usize = 6;
const SHORTEST_STEADY_PAUSE: u64 = 200;

/// Counts pods by a class of the caller's choosing.
#[derive(Clone)]
pub struct Arrivals<Class> {
    counts: FxHashMap<Class, Count>,
    pods: u64,
    /// The value of `pods` at which there is enough news to learn from.
    due_at: u64,
    /// The UID of the pod that was removed last. A pod that changes is removed and added again.
    just_removed: Text,
}

#[derive(Clone, Copy)]
struct Count {
    pods: f64,
    last_seen: u64,
}

impl<Class> Default for Arrivals<Class> {
    fn default() -> Self {
        Self { counts: FxHashMap::default(), pods: 0, due_at: 1, just_removed: Text::default() }
    }
}

impl<Class: Clone + Eq + Hash> Arrivals<Class> {
    /// For [`basalt_model::Change::TaskAdded`].
    pub fn added(&mut self, task: &Task, class: Class) {
        if !task.uid.is_empty() && task.uid == self.just_removed {
            return;
        }
        self.pods += 1;
        let count = self.counts.entry(class).or_insert(Count { pods: 0.0, last_seen: 0 });
        *count = Count { pods: count.pods + 1.0, last_seen: self.pods };
        if self.pods.is_multiple_of(HALF_LIFE) {
            self.counts.retain(|_, count| count.pods >= 1.0);
            for count in self.counts.values_mut() {
                count.pods /= 2.0;
            }
        }
        if self.counts.len() >= 2 * MOST_CLASSES {
            self.counts = self.commonest().into_iter().take(MOST_CLASSES).collect();
        }
    }

    /// For [`basalt_model::Change::TaskRemoving`].
    pub fn removing(&mut self, task: &Task) {
        self.just_removed = task.uid.clone();
    }

    /// Makes the mix due at once, as when a new kind of node has joined.
    pub fn outdate(&mut self) {
        self.due_at = 0;
    }

    /// Each class with its count, commonest first, if enough pods have come since it was last taken.
    pub fn take_if_due(&mut self, nodes: usize) -> Option<Vec<(Class, f64)>> {
        if self.pods < self.due_at {
            return None;
        }
        let steady_pause = SHORTEST_STEADY_PAUSE.max((nodes / NODES_PER_POD) as u64);
        self.due_at = self.pods + 1 + steady_pause.min(self.pods / 8);
        Some(self.commonest().into_iter().map(|(class, count)| (class, count.pods)).collect())
    }

    fn commonest(&self) -> Vec<(Class, Count)> {
        let mut counts: Vec<_> = self.counts.iter().map(|(class, count)| (class.clone(), *count)).collect();
        counts.sort_by(|(_, a), (_, b)| b.pods.total_cmp(&a.pods).then(b.last_seen.cmp(&a.last_seen)));
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(uid: usize) -> Task {
        Task::new("pod".into(), uid.to_string().into(), Default::default(), Default::default())
    }

    #[test]
    fn a_pod_that_changes_is_counted_once() {
        let mut arrivals = Arrivals::default();
        arrivals.added(&task(1), 'a');
        arrivals.removing(&task(1));
        arrivals.added(&task(1), 'a');
        assert_eq!(arrivals.take_if_due(1), Some(vec![('a', 1.0)]));
        assert_eq!(arrivals.take_if_due(1), None);
    }

    #[test]
    fn a_stream_of_unique_pods_neither_grows_the_mix_nor_drowns_the_common_class() {
        let mut arrivals = Arrivals::default();
        for index in 0..5000 {
            arrivals.added(&task(index), if index % 10 == 0 { 0 } else { index });
        }
        let mix = arrivals.take_if_due(1).unwrap();
        assert!(mix.len() < 2 * MOST_CLASSES);
        assert_eq!(mix[0], (0, 500.0));
    }
}
