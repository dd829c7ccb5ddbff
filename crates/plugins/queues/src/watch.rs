//! Wakes refused jobs when there is room for them.
//!
//! No change is announced when a job is admitted or stalls, so what admission depends on is watched instead.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::Hash;

use basalt_model::Model;
use basalt_session::{Outbox, QueueingHint};

/// For each gauge that refused a job, the lowest reading that would let one in.
pub(crate) struct Watches<G> {
    plugin: &'static str,
    awaited: RefCell<BTreeMap<G, i128>>,
}

impl<G: Ord + Hash> Watches<G> {
    pub(crate) fn new(plugin: &'static str) -> Self {
        Self { plugin, awaited: RefCell::default() }
    }

    /// A topic that is raised once the gauge reads `level` or more.
    pub(crate) fn until(&self, gauge: G, level: i128) -> QueueingHint {
        let topic = self.topic(&gauge);
        self.awaited.borrow_mut().entry(gauge).and_modify(|least| *least = level.min(*least)).or_insert(level);
        topic
    }

    /// `read` gives `None` for a gauge that is gone.
    pub(crate) fn review(&self, out: &mut Outbox, read: impl Fn(&G) -> Option<i128>) {
        self.awaited.borrow_mut().retain(|gauge, level| {
            let short = read(gauge).is_some_and(|reading| reading < *level);
            if !short {
                out.raise(self.topic(gauge));
            }
            short
        });
    }

    fn topic(&self, gauge: &G) -> QueueingHint {
        QueueingHint::new("Admission", (self.plugin, gauge))
    }
}

/// Rises with every change of any queue's books, as long as no queue is removed.
pub(crate) fn books_version(model: &Model) -> u64 {
    model.queues.values().map(|queue| queue.version).sum()
}
