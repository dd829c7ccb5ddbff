//! A compact string map.

use std::cell::RefCell;
use std::fmt;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use triomphe::ThinArc;

use crate::Text;

/// A copy of the whole manifest, environment included, which scheduling never reads.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Among so few keys a scan is quickest, as most differ from the wanted one in length.
const FEW: usize = 8;

/// How many of the maps that a thread has decoded it remembers, and the most bytes of text in one.
const RECENT_MAPS: usize = 256;
const LARGEST_RECENT_MAP: usize = 2048;

/// Labels, annotations or parameters, sorted by key. Copies share their pairs.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels(Option<ThinArc<(), (Text, Text)>>);

impl Labels {
    #[inline]
    pub fn get(&self, key: &str) -> Option<&str> {
        let pair = match self.pairs() {
            pairs if pairs.len() <= FEW => pairs.iter().find(|(other, _)| other.as_str() == key),
            pairs => pairs.get(self.position(key).ok()?),
        };
        pair.map(|(_, value)| value.as_str())
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: impl Into<Text>, value: impl Into<Text>) {
        let (key, value, mut pairs) = (key.into(), value.into(), self.pairs().to_vec());
        match self.position(&key) {
            Ok(index) => pairs[index].1 = value,
            Err(index) => pairs.insert(index, (key, value)),
        }
        *self = Self::from_pairs(pairs);
    }

    pub fn remove(&mut self, key: &str) -> Option<Text> {
        let (index, mut pairs) = (self.position(key).ok()?, self.pairs().to_vec());
        let (_, value) = pairs.remove(index);
        *self = Self::from_pairs(pairs);
        Some(value)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Text)> + Clone {
        self.pairs().iter().map(|(key, value)| (key, value))
    }

    pub fn len(&self) -> usize {
        self.pairs().len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether every pair of `wanted` is here, as a `nodeSelector` asks.
    pub fn includes(&self, wanted: &Labels) -> bool {
        wanted.iter().all(|(key, value)| self.get(key) == Some(value))
    }

    #[inline]
    fn pairs(&self) -> &[(Text, Text)] {
        self.0.as_ref().map_or(&[], |shared| &shared.slice)
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.pairs().binary_search_by(|(other, _)| other.as_str().cmp(key))
    }

    /// The last of equal keys wins.
    fn from_pairs(mut pairs: Vec<(Text, Text)>) -> Self {
        if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
            pairs.reverse();
            pairs.sort_by(|a, b| a.0.cmp(&b.0));
            pairs.dedup_by(|a, b| a.0 == b.0);
        }
        Self((!pairs.is_empty()).then(|| ThinArc::from_header_and_iter((), pairs.into_iter())))
    }

    /// An equal map that was decoded lately, or else this one. The volumes of a zone, or the pods of a job, have the same.
    fn shared(self) -> Self {
        thread_local!(static RECENT: RefCell<Vec<Labels>> = RefCell::new(vec![Labels::default(); RECENT_MAPS]));
        if self.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > LARGEST_RECENT_MAP {
            return self;
        }
        RECENT.with_borrow_mut(|recent| {
            let known = &mut recent[FxBuildHasher.hash_one(&self) as usize % RECENT_MAPS];
            if *known != self {
                *known = self;
            }
            known.clone()
        })
    }
}

impl<K: Into<Text>, V: Into<Text>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self::from_pairs(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Pairs)
    }
}

struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Labels;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of strings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
        let mut pairs = Vec::new();
        while let Some((key, value)) = map.next_entry::<Text, Option<Text>>()? {
            if key != LAST_APPLIED {
                pairs.push((key, value.unwrap_or_default()));
            }
        }
        Ok(Labels::from_pairs(pairs).shared())
    }
}
