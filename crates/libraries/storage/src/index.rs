//! A map from keys to ordered sets, most of which have one member.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

#[derive(Clone)]
pub struct Index<K, V>(FxHashMap<K, Members<V>>);

#[derive(Clone)]
enum Members<V> {
    One(V),
    #[expect(clippy::box_collection, reason = "it keeps the many entries that have one member small")]
    Many(Box<BTreeSet<V>>),
}

impl<K, V> Default for Index<K, V> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Eq + Hash, V: Ord + Clone> Index<K, V> {
    pub fn insert(&mut self, key: K, value: V) {
        match self.0.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(Members::One(value))),
            Entry::Occupied(mut entry) => match entry.get_mut() {
                Members::One(first) if *first == value => {}
                Members::One(first) => *entry.get_mut() = Members::Many(Box::new([first.clone(), value].into())),
                Members::Many(all) => drop(all.insert(value)),
            },
        }
    }

    pub fn remove<Q: Eq + Hash + ?Sized>(&mut self, key: &Q, value: &V)
    where
        K: Borrow<Q>,
    {
        let emptied = self.0.get_mut(key).is_some_and(|members| match members {
            Members::One(only) => only == value,
            Members::Many(all) => all.remove(value) && all.is_empty(),
        });
        if emptied {
            self.0.remove(key);
        }
    }

    /// In ascending order.
    pub fn get<'a, Q: Eq + Hash + ?Sized>(&'a self, key: &Q) -> impl Iterator<Item = &'a V> + use<'a, K, V, Q>
    where
        K: Borrow<Q>,
    {
        let (one, many) = match self.0.get(key) {
            Some(Members::One(only)) => (Some(only), None),
            Some(Members::Many(all)) => (None, Some(&**all)),
            None => (None, None),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}
