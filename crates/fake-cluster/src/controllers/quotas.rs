//! Stands in for ResourceQuota's admission and its controller. What a quota refuses is tried again when it has room.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_api::{Kind, Object, ObjectRef, Quantity, ResourceList, ResourceQuota, Text};

use super::quota_usage::{unspecified, usage};
use crate::server::{ApiServer, Update};

#[derive(Clone, Default)]
pub(crate) struct Quotas {
    namespaces: BTreeMap<Text, Ledger>,
    /// The namespaces in which something has changed.
    due: BTreeSet<Text>,
}

#[derive(Clone, Default)]
struct Ledger {
    tallies: BTreeMap<Text, Tally>,
    /// New objects, each with the reason for which it was last refused.
    applicants: Vec<(Object, String)>,
}

#[derive(Clone)]
struct Tally {
    quota: Arc<ResourceQuota>,
    /// `None` until the stored objects have been counted.
    used: Option<ResourceList>,
}

impl Quotas {
    /// The object is created once every quota of its namespace has room for it.
    pub(crate) fn submit(&mut self, object: Object) {
        let namespace = object.metadata().namespace.clone();
        self.namespaces.entry(namespace.clone()).or_default().applicants.push((object, String::new()));
        self.due.insert(namespace);
    }

    pub(crate) fn withdraw(&mut self, reference: &ObjectRef) {
        if let Some(ledger) = self.namespaces.get_mut(&reference.namespace) {
            ledger.applicants.retain(|(object, _)| object.reference() != *reference);
        }
    }

    pub(crate) fn refused(&self) -> impl Iterator<Item = &(Object, String)> {
        self.namespaces.values().flat_map(|ledger| &ledger.applicants)
    }

    pub(crate) fn has_work(&self) -> bool {
        !self.due.is_empty()
    }

    pub(super) fn observe(&mut self, update: &Update) {
        let Some(object) = update.after.as_ref().or(update.before.as_ref()) else { return };
        let (namespace, name) = (&object.metadata().namespace, &object.metadata().name);
        if let Object::ResourceQuota(quota) = object {
            let tallies = &mut self.namespaces.entry(namespace.clone()).or_default().tallies;
            let old = tallies.remove(name).filter(|old| old.quota.spec == quota.spec);
            if update.after.is_some() {
                tallies.insert(name.clone(), Tally { quota: quota.clone(), used: old.and_then(|old| old.used) });
            }
            self.due.insert(namespace.clone());
            return;
        }
        for tally in self.namespaces.get_mut(namespace).into_iter().flat_map(|ledger| ledger.tallies.values_mut()) {
            let [before, after] = [&update.before, &update.after].map(|object| usage(&tally.quota, object.as_ref()?));
            if let Some(used) = tally.used.as_mut().filter(|_| before != after) {
                combine(used, &before.unwrap_or_default(), Quantity::saturating_sub);
                combine(used, &after.unwrap_or_default(), Quantity::saturating_add);
                self.due.insert(namespace.clone());
            }
        }
    }

    /// The server must hold no update of a pod or a claim that has not been observed.
    pub(super) fn reconcile(&mut self, server: &mut ApiServer) {
        for namespace in std::mem::take(&mut self.due) {
            if let Some(ledger) = self.namespaces.get_mut(&namespace) {
                ledger.reconcile(server);
            }
        }
    }
}

impl Ledger {
    fn reconcile(&mut self, server: &mut ApiServer) {
        let mut books = Vec::new();
        for tally in self.tallies.values_mut() {
            let used = tally.used.get_or_insert_with(|| count(&tally.quota, server)).clone();
            if tally.quota.status.used != used {
                Arc::make_mut(&mut tally.quota).status.used = used.clone();
                server.put(Object::ResourceQuota(tally.quota.clone()));
            }
            books.push((&*tally.quota, used));
        }
        for (object, _) in std::mem::take(&mut self.applicants) {
            if let Some(refusal) = books.iter().find_map(|(quota, used)| refusal(quota, used, &object)) {
                self.applicants.push((object, refusal));
                continue;
            }
            for (quota, used) in &mut books {
                combine(used, &usage(quota, &object).unwrap_or_default(), Quantity::saturating_add);
            }
            server.put(object);
        }
    }
}

/// The status that came with the quota may know of objects that the input lacks.
fn count(quota: &ResourceQuota, server: &ApiServer) -> ResourceList {
    let mut used = ResourceList::new();
    for kind in [Kind::Pod, Kind::PersistentVolumeClaim] {
        for object in server.in_namespace(kind, &quota.metadata.namespace) {
            combine(&mut used, &usage(quota, object).unwrap_or_default(), Quantity::saturating_add);
        }
    }
    combine(&mut used, &quota.status.used, Quantity::max);
    used
}

fn refusal(quota: &ResourceQuota, used: &ResourceList, object: &Object) -> Option<String> {
    let (asked, name) = (usage(quota, object)?, &quota.metadata.name);
    if let Some(key) = unspecified(quota, object) {
        return Some(format!("failed quota: under ResourceQuota {name}, each container must specify {key}"));
    }
    asked.iter().filter(|(_, asked)| !asked.is_zero()).find_map(|(key, asked)| {
        let (used, limit) = (used.get(key).copied().unwrap_or_default(), quota.spec.hard.get(key)?);
        let is_over = used.saturating_add(*asked) > *limit;
        is_over.then(|| {
            format!(
                "exceeded quota: ResourceQuota {name} allows {key} {limit}, {used} is used, and it asks for {asked}"
            )
        })
    })
}

fn combine(into: &mut ResourceList, from: &ResourceList, operation: fn(Quantity, Quantity) -> Quantity) {
    for (key, amount) in from {
        let total = into.entry(key.clone()).or_default();
        *total = operation(*total, *amount);
    }
}
