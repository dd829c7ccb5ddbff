//! What the engine needs of the API server, as the registrations declare it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use basalt_api::{AnnotationKeys, Kind, Right, Watch};
use basalt_cache::Grouping;
use basalt_session::Registration;

use crate::registry;

/// For binding, evicting, and telling pods why they wait. `get` settles a bind whose answer was lost.
const OWN_RIGHTS: &[Right] = &[
    Right::to("create", Kind::Pod).on("binding"),
    Right::to("get", Kind::Pod),
    Right::to("delete", Kind::Pod),
    Right::to("patch", Kind::Pod).on("status"),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// One for each kind, or for each single object.
    pub watches: Vec<Watch>,
    pub rights: BTreeSet<Right>,
}

impl Needs {
    /// What a policy with every plugin would need, but for the store, whose place depends on the settings.
    pub fn of_any_policy() -> Self {
        Self::of(Grouping::FromOwners, registry::plugins())
    }

    pub(crate) fn of(grouping: Grouping, plugins: impl Iterator<Item = &'static Registration>) -> Self {
        let mut kinds: BTreeMap<Kind, bool> =
            grouping.watches().into_iter().map(|watch| (watch.kind, watch.is_required)).collect();
        let mut rights: BTreeSet<Right> = OWN_RIGHTS.iter().chain(basalt_controllers::RIGHTS).copied().collect();
        for kind in basalt_controllers::READS {
            kinds.entry(*kind).or_default();
        }
        for registration in plugins {
            for kind in registration.reads {
                kinds.entry(*kind).or_default();
            }
            kinds.extend(registration.requires.iter().map(|kind| (*kind, true)));
            rights.extend(registration.writes);
        }
        let watches = kinds.into_iter().map(|(kind, is_required)| Watch { kind, only: None, is_required });
        Self { watches: watches.collect(), rights }
    }
}

/// Every kind that any part of the engine can read.
pub fn kinds() -> BTreeSet<Kind> {
    let declared = Needs::of_any_policy().watches.into_iter().map(|watch| watch.kind);
    Kind::BUILT_IN.into_iter().chain(declared).chain([basalt_api::CONFIG_MAP]).collect()
}

/// Whether any part of the engine reads the annotation, under any policy.
pub fn reads_annotation(key: &str) -> bool {
    ANNOTATIONS.contains(key)
}

pub(crate) static ANNOTATIONS: LazyLock<AnnotationKeys> = LazyLock::new(|| {
    let of_plugins = registry::plugins().map(|registration| registration.annotations);
    let lists = [basalt_cache::keys::ANNOTATIONS, basalt_controllers::ANNOTATIONS].into_iter().chain(of_plugins);
    lists.flatten().copied().collect()
});
