//! What a part of the engine needs of the API server.

use crate::{Kind, Text};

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

/// Whether the annotation is in the list, where a key that ends in `*` is a prefix.
pub fn is_listed(keys: &[&str], key: &str) -> bool {
    keys.iter().any(|listed| listed.strip_suffix('*').map_or(*listed == key, |prefix| key.starts_with(prefix)))
}
