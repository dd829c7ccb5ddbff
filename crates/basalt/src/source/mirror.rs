//! The latest state of a cluster's objects.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use basalt_api::{Event, Kind, Object, ObjectRef, Pod, Text};
use basalt_explain::Situation;

const REMEMBERED_EVICTIONS: usize = 5_000;

#[derive(Default)]
pub(super) struct Mirror {
    /// Both by references with no UID.
    objects: BTreeMap<ObjectRef, Object>,
    undecodable: BTreeMap<ObjectRef, Event>,
    unlistable: BTreeSet<Kind>,
    evicted: VecDeque<Arc<Pod>>,
    /// Rises with every event.
    pub(super) revision: u64,
}

/// What was read of a cluster or of files.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) objects: Vec<Object>,
    pub(crate) undecodable: Vec<Event>,
    /// The kinds that may not be listed.
    pub(crate) unlistable: BTreeSet<Kind>,
    /// Pods that were seen to be evicted, and are gone.
    pub(super) evicted: Vec<Arc<Pod>>,
}

fn key(object: &ObjectRef) -> ObjectRef {
    ObjectRef { uid: Text::default(), ..object.clone() }
}

impl Mirror {
    pub(super) fn of(events: Vec<Event>) -> Self {
        let mut mirror = Self::default();
        mirror.apply(events);
        mirror
    }

    pub(super) fn apply(&mut self, events: Vec<Event>) {
        for event in events {
            self.revision += 1;
            match event {
                Event::Applied(object) => {
                    let (key, uid) = (key(&object.reference()), object.metadata().uid.clone());
                    self.undecodable.remove(&key);
                    let replaced = self.objects.insert(key, object);
                    self.note_departure(replaced.filter(|old| old.metadata().uid != uid));
                }
                Event::Deleted(object) => {
                    let key = key(&object);
                    self.undecodable.remove(&key);
                    if self.objects.get(&key).is_some_and(|it| object.uid.is_empty() || it.metadata().uid == object.uid)
                    {
                        let removed = self.objects.remove(&key);
                        self.note_departure(removed);
                    }
                }
                Event::Undecodable { ref object, .. } => {
                    self.undecodable.insert(key(object), event);
                }
                Event::Unlistable { kind, .. } => {
                    self.unlistable.insert(kind);
                }
                Event::Listed(kind) => {
                    self.unlistable.remove(&kind);
                }
            }
        }
    }

    fn note_departure(&mut self, object: Option<Object>) {
        if let Some(Object::Pod(pod)) = object
            && Situation::eviction_of(&pod).is_some()
        {
            if self.evicted.len() == REMEMBERED_EVICTIONS {
                self.evicted.pop_front();
            }
            self.evicted.push_back(pod);
        }
    }

    pub(super) fn contents(&self) -> Contents {
        Contents {
            objects: self.objects.values().cloned().collect(),
            undecodable: self.undecodable.values().cloned().collect(),
            unlistable: self.unlistable.clone(),
            evicted: self.evicted.iter().cloned().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(uid: &str, condition: &str) -> Object {
        let status = json!({"conditions": [{"type": condition, "status": "True"}]});
        Object::from_value(Kind::Pod, &json!({"metadata": {"name": "p", "uid": uid}, "status": status})).unwrap()
    }

    #[test]
    fn an_evicted_pod_is_remembered_once_it_is_gone() {
        let (evicted, successor) = (pod("1", "DisruptionTarget"), pod("2", "Ready"));
        let mut mirror = Mirror::of(vec![Event::Applied(evicted.clone()), Event::Applied(evicted.clone())]);
        assert!(mirror.contents().evicted.is_empty());

        mirror.apply(vec![Event::Applied(successor.clone()), Event::Deleted(evicted.reference())]);
        assert_eq!(mirror.contents().objects, std::slice::from_ref(&successor));

        mirror.apply(vec![Event::Deleted(successor.reference())]);
        let contents = mirror.contents();
        assert!(contents.objects.is_empty());
        assert_eq!(contents.evicted.iter().map(|pod| pod.metadata.uid.as_str()).collect::<Vec<_>>(), ["1"]);
    }
}
