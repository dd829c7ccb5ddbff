//! Wakes refused jobs when there is room for them, and no sooner.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::Hash;

use basalt_session::{Outbox, QueueingHint};

/// For each gauge that refused a job, the lowest reading that would let one in. Gauges are reviewed by group.
#[derive(Clone)]
pub struct Watches<Gauge, Group = usize> {
    plugin: &'static str,
    event: &'static str,
    awaited: RefCell<BTreeMap<Group, BTreeMap<Gauge, i128>>>,
}

impl<Gauge: Ord + Hash, Group: Ord + Hash> Watches<Gauge, Group> {
    pub fn new(plugin: &'static str, event: &'static str) -> Self {
        Self { plugin, event, awaited: RefCell::default() }
    }

    /// A hint that is raised once the gauge reads `level` or more.
    pub fn until(&self, group: Group, gauge: Gauge, level: i128) -> QueueingHint {
        let hint = self.hint(&group, &gauge);
        let mut awaited = self.awaited.borrow_mut();
        let least = awaited.entry(group).or_default().entry(gauge).or_insert(level);
        *least = level.min(*least);
        hint
    }

    pub fn is_empty(&self) -> bool {
        self.awaited.borrow().is_empty()
    }

    /// `read` gives `None` for a gauge that is gone.
    pub fn review(&self, group: &Group, out: &mut Outbox, read: impl Fn(&Gauge) -> Option<i128>) {
        let mut awaited = self.awaited.borrow_mut();
        let Some(gauges) = awaited.get_mut(group) else { return };
        for (gauge, _) in gauges.extract_if(.., |gauge, level| read(gauge).is_none_or(|reading| reading >= *level)) {
            out.raise(self.hint(group, &gauge));
        }
        if gauges.is_empty() {
            awaited.remove(group);
        }
    }

    fn hint(&self, group: &Group, gauge: &Gauge) -> QueueingHint {
        QueueingHint::new(self.event, (self.plugin, group, gauge))
    }
}
