//! Sharing equal values.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

/// A well-mixed hash that is the same in every run.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Hands out one `Rc` per distinct value, and forgets the values that nobody holds.
#[derive(Clone)]
pub struct Interner<T> {
    values: HashSet<Rc<T>, rustc_hash::FxBuildHasher>,
    sweep_at: usize,
}

const FIRST_SWEEP: usize = 64;

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: HashSet::default(), sweep_at: FIRST_SWEEP }
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn intern(&mut self, value: T) -> Rc<T> {
        self.intern_with(value, |_| {})
    }

    /// `first_seen` completes a new value, in fields that take no part in its equality.
    pub fn intern_with(&mut self, mut value: T, first_seen: impl FnOnce(&mut T)) -> Rc<T> {
        if let Some(known) = self.values.get(&value) {
            return known.clone();
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Rc::strong_count(value) > 1);
            self.sweep_at = FIRST_SWEEP.max(self.values.len() * 2);
        }
        first_seen(&mut value);
        let value = Rc::new(value);
        self.values.insert(value.clone());
        value
    }
}
