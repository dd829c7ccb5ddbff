//! The names of the nodes that must be rebuilt, each at most once, with back-off for those that failed.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use basalt_api::{Sample, Text, Time};
use rustc_hash::{FxHashMap, FxHashSet};

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(300);
/// The least time between two retries of any nodes.
const RETRY_SPACING: Duration = Duration::from_millis(10);
const BACKED_UP: usize = 1024;

#[derive(Clone, Default)]
pub(crate) struct NodeQueue {
    ready: VecDeque<Text>,
    queued: FxHashSet<Text>,
    delayed: BTreeSet<(Time, Text)>,
    failures: FxHashMap<Text, Failures>,
    /// Retried, and not yet known to have failed again.
    on_trial: Vec<Text>,
    next_slot: Time,
    retries: u64,
}

#[derive(Clone, Default)]
struct Failures {
    count: u32,
    waiting: bool,
}

impl NodeQueue {
    pub(crate) fn add(&mut self, name: Text) {
        if self.queued.insert(name.clone()) {
            self.ready.push_back(name);
        }
    }

    pub(crate) fn is_backed_up(&self) -> bool {
        self.ready.len() >= BACKED_UP
    }

    pub(crate) fn pop(&mut self) -> Option<Text> {
        let name = self.ready.pop_front()?;
        self.queued.remove(&name);
        Some(name)
    }

    /// Schedules a retry, and says whether this failure is the first in a row.
    pub(crate) fn fail(&mut self, name: &Text, now: Time) -> bool {
        let failures = self.failures.entry(name.clone()).or_default();
        if failures.waiting {
            return false;
        }
        self.next_slot = self.next_slot.max(now) + RETRY_SPACING;
        let delay = FIRST_DELAY.saturating_mul(1 << failures.count.min(16)).min(LONGEST_DELAY);
        self.delayed.insert((self.next_slot.max(now + delay), name.clone()));
        *failures = Failures { count: failures.count.saturating_add(1), waiting: true };
        failures.count == 1
    }

    /// Retries at the next opportunity, without counting a failure.
    pub(crate) fn defer(&mut self, name: &Text) {
        self.delayed.insert((Time::default(), name.clone()));
    }

    /// The names whose back-off is over. Those of the last call that have not failed since are forgiven.
    pub(crate) fn take_due(&mut self, now: Time) -> Vec<Text> {
        for name in std::mem::take(&mut self.on_trial) {
            if self.failures.get(&name).is_some_and(|failures| !failures.waiting) {
                self.failures.remove(&name);
            }
        }
        while self.next_retry().is_some_and(|due| due <= now)
            && let Some((_, name)) = self.delayed.pop_first()
        {
            self.failures.entry(name.clone()).or_default().waiting = false;
            self.on_trial.push(name);
            self.retries += 1;
        }
        self.on_trial.clone()
    }

    pub(crate) fn next_retry(&self) -> Option<Time> {
        self.delayed.first().map(|(due, _)| *due)
    }

    pub(crate) fn samples(&self) -> [Sample; 2] {
        let depth = self.ready.len() + self.delayed.len();
        [
            ("basalt_node_queue_depth", "Nodes that wait to be rebuilt or retried.", depth as f64),
            (
                "basalt_node_queue_retries_total",
                "Retries of work on a node that could not finish.",
                self.retries as f64,
            ),
        ]
        .map(|(name, help, value)| Sample { name, help, labels: Vec::new(), value })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_queued_once() {
        let mut queue = NodeQueue::default();
        for name in ["a", "b", "a"] {
            queue.add(name.into());
        }
        assert_eq!(std::iter::from_fn(|| queue.pop()).collect::<Vec<_>>(), ["a", "b"]);
    }

    #[test]
    fn delays_double_until_a_retry_succeeds() {
        let (mut queue, name) = (NodeQueue::default(), Text::from("a"));
        let mut now = Time::EPOCH;
        let mut delay_after_failure = |queue: &mut NodeQueue| {
            queue.fail(&name, now);
            let due = queue.next_retry().unwrap();
            assert_eq!(queue.take_due(due), ["a"]);
            due.since(std::mem::replace(&mut now, due)).as_secs()
        };
        assert_eq!([(); 3].map(|()| delay_after_failure(&mut queue)), [1, 2, 4]);
        assert!(queue.take_due(Time::EPOCH).is_empty());
        assert_eq!(delay_after_failure(&mut queue), 1);
    }
}
