//! Who sleeps on which hint.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::QueueingHint;

/// A hint, with the plugin that named it.
pub(super) type Named = (QueueingHint, &'static str);

pub(super) struct Subscriptions<Sleeper> {
    by_hint: FxHashMap<QueueingHint, FxHashMap<Sleeper, &'static str>>,
    by_sleeper: FxHashMap<Sleeper, Vec<QueueingHint>>,
}

impl<Sleeper> Default for Subscriptions<Sleeper> {
    fn default() -> Self {
        Self { by_hint: FxHashMap::default(), by_sleeper: FxHashMap::default() }
    }
}

impl<Sleeper: Copy + Eq + Hash> Subscriptions<Sleeper> {
    pub(super) fn add(&mut self, sleeper: Sleeper, hints: impl IntoIterator<Item = Named>) {
        for (hint, plugin) in hints {
            if self.by_hint.entry(hint).or_default().insert(sleeper, plugin).is_none() {
                self.by_sleeper.entry(sleeper).or_default().push(hint);
            }
        }
    }

    pub(super) fn remove(&mut self, sleeper: Sleeper) {
        for hint in self.by_sleeper.remove(&sleeper).into_iter().flatten() {
            if self.by_hint.get_mut(&hint).is_some_and(|all| all.remove(&sleeper).is_some() && all.is_empty()) {
                self.by_hint.remove(&hint);
            }
        }
    }

    /// Each with the plugin that named the hint.
    pub(super) fn of(&self, hint: QueueingHint) -> impl Iterator<Item = (Sleeper, &'static str)> {
        self.by_hint.get(&hint).into_iter().flatten().map(|(sleeper, plugin)| (*sleeper, *plugin))
    }

    pub(super) fn hints_of(&self, sleeper: Sleeper) -> Vec<Named> {
        let hints = self.by_sleeper.get(&sleeper).into_iter().flatten();
        hints.filter_map(|hint| Some((*hint, *self.by_hint.get(hint)?.get(&sleeper)?))).collect()
    }
}
