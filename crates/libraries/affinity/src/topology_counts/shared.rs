//! State that is kept once per distinct key, for as long as somebody needs it.

use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// Never reused.
pub(super) type Serial = u64;

#[derive(Clone)]
pub(super) struct Shared<K, V> {
    serials: FxHashMap<Rc<K>, Serial>,
    entries: FxHashMap<Serial, Entry<K, V>>,
    next: Serial,
}

#[derive(Clone)]
struct Entry<K, V> {
    key: Rc<K>,
    value: V,
    users: usize,
}

impl<K, V> Default for Shared<K, V> {
    fn default() -> Self {
        Self { serials: FxHashMap::default(), entries: FxHashMap::default(), next: 0 }
    }
}

impl<K: Eq + Hash, V> Shared<K, V> {
    pub(super) fn acquire(&mut self, key: K, make: impl FnOnce(Serial, &Rc<K>) -> V) -> Serial {
        let key = Rc::new(key);
        let serial = *self.serials.entry(key.clone()).or_insert(self.next);
        self.next += 1;
        self.entries.entry(serial).or_insert_with(|| Entry { value: make(serial, &key), key, users: 0 }).users += 1;
        serial
    }

    /// Returns the value if that was its last user.
    pub(super) fn release(&mut self, serial: Serial) -> Option<V> {
        let entry = self.entries.get_mut(&serial)?;
        entry.users -= 1;
        if entry.users > 0 {
            return None;
        }
        self.serials.remove(&entry.key);
        self.entries.remove(&serial).map(|entry| entry.value)
    }

    pub(super) fn get(&self, serial: Serial) -> Option<&V> {
        self.entries.get(&serial).map(|entry| &entry.value)
    }

    pub(super) fn get_mut(&mut self, serial: Serial) -> Option<&mut V> {
        self.entries.get_mut(&serial).map(|entry| &mut entry.value)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Serial, &V)> {
        self.entries.iter().map(|(serial, entry)| (*serial, &entry.value))
    }
}
