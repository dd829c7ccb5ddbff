//! Warns of each fault of an object once, for as long as it lasts.

use std::collections::BTreeSet;
use std::hash::Hash;

use basalt_api::{Notice, ObjectRef};
use basalt_session::Outbox;
use rustc_hash::FxHashMap;

#[derive(Clone)]
pub struct Warnings<Key> {
    reason: &'static str,
    given: FxHashMap<Key, BTreeSet<(ObjectRef, String)>>,
}

impl<Key: Eq + Hash> Warnings<Key> {
    pub fn new(reason: &'static str) -> Self {
        Self { reason, given: FxHashMap::default() }
    }

    /// Replaces all the faults that are known under the key.
    pub fn set(&mut self, key: Key, faults: BTreeSet<(ObjectRef, String)>, out: &mut Outbox) {
        for (object, message) in faults.difference(&self.given.remove(&key).unwrap_or_default()) {
            out.notice(Notice::warning(object.clone(), self.reason, message));
        }
        if !faults.is_empty() {
            self.given.insert(key, faults);
        }
    }
}
