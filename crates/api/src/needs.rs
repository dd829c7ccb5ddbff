//! What a part of the engine needs of the API server.

use rustc_hash::FxHashSet;

use crate::{Kind, Labels, Text};

/// A kind whose objects must reach the engine as events.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    pub kind: Kind,
    /// The namespace and name of the only object that matters.
    pub only: Option<(Text, Text)>,
    /// Whether nothing may be scheduled while it is forbidden. Of other kinds, the engine must hear
    /// [`crate::Event::Unlistable`].
    pub is_required: bool,
}

/// A permission beyond listing and watching.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    pub kind: Kind,
    /// Empty for the object itself.
    pub subresource: &'static str,
    pub verb: &'static str,
}

impl Right {
    pub const fn to(verb: &'static str, kind: Kind) -> Self {
        Self { kind, subresource: "", verb }
    }

    pub const fn on(self, subresource: &'static str) -> Self {
        Self { subresource, ..self }
    }
}

/// A set of annotations. A key that ends in `*` is a prefix.
#[derive(Clone, Debug, Default)]
pub struct AnnotationKeys {
    exact: FxHashSet<&'static str>,
    prefixes: Vec<&'static str>,
}

impl AnnotationKeys {
    pub fn contains(&self, key: &str) -> bool {
        self.exact.contains(key) || self.prefixes.iter().any(|prefix| key.starts_with(prefix))
    }

    /// Those of the annotations that are in the set.
    pub fn pick(&self, annotations: &Labels) -> Labels {
        annotations
            .iter()
            .filter(|(key, _)| self.contains(key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}

impl FromIterator<&'static str> for AnnotationKeys {
    fn from_iter<I: IntoIterator<Item = &'static str>>(keys: I) -> Self {
        let mut set = Self::default();
        for key in keys {
            match key.strip_suffix('*') {
                Some(prefix) => set.prefixes.push(prefix),
                None => _ = set.exact.insert(key),
            }
        }
        set
    }
}
