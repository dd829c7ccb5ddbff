//! What the sink has been told of one kind. A later list is cut down to its differences from that, which include the
//! deletions that no watch saw.

use std::hash::BuildHasher;

use basalt_api::{Event, Kind, ObjectRef, Text};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::decode::Sighting;

#[derive(Default)]
pub(super) struct Ledger {
    /// By namespace and name.
    known: FxHashMap<(Text, Text), Entry>,
    /// Counts the lists.
    list: u64,
    unsent: Vec<Event>,
}

struct Entry {
    /// Of the UID and the version.
    digest: u64,
    /// The last list that had the object.
    list: u64,
}

/// A version of an object that the sink has not had.
pub(super) struct Update {
    key: (Text, Text),
    digest: u64,
    event: Event,
}

impl Ledger {
    pub(super) fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub(super) fn start_list(&mut self) {
        self.list += 1;
    }

    /// Notes that the object exists. `None` if the sink has this version.
    pub(super) fn compare(&mut self, sighting: Sighting) -> Option<Update> {
        let digest = FxBuildHasher.hash_one((&sighting.found.as_ref()?.0.uid, sighting.version()));
        let (ObjectRef { namespace, name, .. }, event) = sighting.found?;
        let key = (namespace, name);
        if let Some(entry) = self.known.get_mut(&key) {
            entry.list = self.list;
            if entry.digest == digest {
                return None;
            }
        }
        Some(Update { key, digest, event })
    }

    pub(super) fn record(&mut self, Update { key, digest, event }: Update) {
        if let Event::Undecodable { object, error, .. } = &event {
            tracing::warn!(kind = %object.kind, name = object.to_string(), error, "cannot decode an object");
        }
        self.known.insert(key, Entry { digest, list: self.list });
        self.unsent.push(event);
    }

    pub(super) fn delete(&mut self, sighting: Sighting) {
        if let Some((object, _)) = sighting.found {
            self.known.remove(&(object.namespace.clone(), object.name.clone()));
            self.unsent.push(Event::Deleted(object));
        }
    }

    /// Deletes what the list lacked.
    pub(super) fn finish_list(&mut self, kind: Kind) {
        for ((namespace, name), _) in self.known.extract_if(|_, entry| entry.list != self.list) {
            self.unsent.push(Event::Deleted(ObjectRef::named(kind, namespace, name)));
        }
    }

    pub(super) fn announce(&mut self, event: Event) {
        self.unsent.push(event);
    }

    pub(super) fn unsent(&self) -> usize {
        self.unsent.len()
    }

    pub(super) fn take_unsent(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.unsent)
    }
}
