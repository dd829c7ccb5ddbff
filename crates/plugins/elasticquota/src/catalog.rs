//! All quota objects by name, and which of them holds a name or a namespace that several claim.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Kind, ObjectRef, Text, Time};
use rustc_hash::FxHashMap;

use crate::spec::Spec;

/// How a quota comes to cover a namespace. The first holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Title {
    NamedAfterIt,
    ListsIt,
    SchedulerPlugins,
}

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    /// By name, and then by object without its UID.
    specs: FxHashMap<Text, BTreeMap<ObjectRef, Spec>>,
    /// By namespace, the names of the quotas that claim it.
    claims: FxHashMap<Text, BTreeSet<(Title, Time, Text)>>,
}

/// The name that the object competes for. Of scheduler-plugins' quotas, a namespace has one, which no label can name.
pub(crate) fn name_of(object: &ObjectRef) -> Text {
    if object.kind == Kind::NamespaceQuota { format!("{}/", object.namespace).into() } else { object.name.clone() }
}

fn claims_of(spec: &Spec) -> impl Iterator<Item = (&Text, Title)> {
    let own = spec.object.as_ref().and_then(|object| match object.kind {
        Kind::NamespaceQuota => Some((&object.namespace, Title::SchedulerPlugins)),
        Kind::ElasticQuota if object.name == object.namespace => Some((&object.namespace, Title::NamedAfterIt)),
        _ => None,
    });
    own.into_iter().chain(spec.namespaces.iter().map(|namespace| (namespace, Title::ListsIt)))
}

impl Catalog {
    pub(crate) fn is_empty(&self) -> bool {
        self.specs.is_empty()
    }

    pub(crate) fn get(&self, name: &str, object: &ObjectRef) -> Option<&Spec> {
        self.specs.get(name)?.get(object)
    }

    pub(crate) fn rivals(&self, name: &str) -> impl Iterator<Item = &Spec> {
        self.specs.get(name).into_iter().flat_map(BTreeMap::values)
    }

    /// The oldest quota keeps a name. A profile stands in for a quota that nobody has created.
    pub(crate) fn holder(&self, name: &str) -> Option<&Spec> {
        self.rivals(name).min_by_key(|spec| (spec.stands_in_for_root(), spec.created))
    }

    /// The name of the quota that covers the namespace.
    pub(crate) fn covering(&self, namespace: &str) -> Option<&Text> {
        self.claims.get(namespace)?.first().map(|(.., name)| name)
    }

    /// The names of all quotas that claim it.
    pub(crate) fn claimants(&self, namespace: &str) -> impl Iterator<Item = &Text> {
        self.claims.get(namespace).into_iter().flatten().map(|(.., name)| name)
    }

    pub(crate) fn claimed_by(&self, name: &str) -> impl Iterator<Item = &Text> {
        self.holder(name).into_iter().flat_map(claims_of).map(|(namespace, _)| namespace)
    }

    /// Returns the namespaces that the name's holder claimed before or claims now.
    pub(crate) fn set(&mut self, name: &Text, object: &ObjectRef, spec: Option<Spec>) -> BTreeSet<Text> {
        let mut namespaces = BTreeSet::new();
        for (namespace, claim) in self.claims_under(name) {
            if self.claims.get_mut(&namespace).is_some_and(|claims| claims.remove(&claim) && claims.is_empty()) {
                self.claims.remove(&namespace);
            }
            namespaces.insert(namespace);
        }
        let rivals = self.specs.entry(name.clone()).or_default();
        match spec {
            Some(spec) => rivals.insert(object.clone(), spec),
            None => rivals.remove(object),
        };
        if rivals.is_empty() {
            self.specs.remove(name);
        }
        for (namespace, claim) in self.claims_under(name) {
            self.claims.entry(namespace.clone()).or_default().insert(claim);
            namespaces.insert(namespace);
        }
        namespaces
    }

    fn claims_under(&self, name: &Text) -> Vec<(Text, (Title, Time, Text))> {
        let Some(spec) = self.holder(name) else { return Vec::new() };
        claims_of(spec).map(|(namespace, title)| (namespace.clone(), (title, spec.created, name.clone()))).collect()
    }
}
