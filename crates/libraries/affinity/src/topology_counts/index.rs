//! Finds the terms that may select a pod, and the placed pods that a term may select, without reading the rest.
//!
//! Each term is filed under one thing that all of its pods have: a value of a label, or a namespace.

use basalt_api::Text;
use basalt_model::{Model, Task, TaskId, Template};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::shared::Serial;
use super::term::Term;

/// A label's key, or `None` for the namespace.
type Key = Option<Text>;

/// A pod has one value for a key, so it meets a term under at most one of these.
#[derive(Clone)]
pub(super) struct Anchor {
    key: Key,
    values: Vec<Text>,
}

#[derive(Clone, Default)]
pub(super) struct Index {
    /// It sleeps until the first term arrives.
    awake: bool,
    facets: FxHashMap<Key, Facet>,
    /// The terms with no anchor, which any pod may match.
    adrift: Vec<Serial>,
}

#[derive(Clone, Default)]
struct Facet {
    /// How many placed pods have the key.
    pods: usize,
    /// Kept only once a term has asked about the key.
    buckets: Option<FxHashMap<Text, Bucket>>,
}

#[derive(Clone, Default)]
struct Bucket {
    pods: FxHashSet<TaskId>,
    terms: SmallVec<[Serial; 2]>,
}

impl Index {
    pub(super) fn is_awake(&self) -> bool {
        self.awake
    }

    pub(super) fn book_pod(&mut self, task: TaskId, pod: &Template, present: bool) {
        for (key, value) in facts(pod) {
            self.change(key, value, |pods, bucket| {
                *pods = if present { *pods + 1 } else { pods.saturating_sub(1) };
                bucket.map(|bucket| if present { bucket.pods.insert(task) } else { bucket.pods.remove(&task) });
            });
        }
    }

    /// Files the term under the least crowded of its anchors.
    pub(super) fn add_term(&mut self, model: &Model, serial: Serial, term: &Term) -> Option<Anchor> {
        if !std::mem::replace(&mut self.awake, true) {
            for (id, task) in placed(model) {
                self.book_pod(id, &task.template, true);
            }
        }
        let anchors = anchors(term);
        for anchor in &anchors {
            self.sort_by_value(model, &anchor.key);
        }
        let crowding = |anchor: &Anchor| self.buckets(anchor).map(|b| b.pods.len() + b.terms.len()).sum::<usize>();
        let Some(anchor) = anchors.into_iter().min_by_key(crowding) else {
            self.adrift.push(serial);
            return None;
        };
        for value in &anchor.values {
            let buckets = self.facets.entry(anchor.key.clone()).or_default().buckets.get_or_insert_default();
            buckets.entry(value.clone()).or_default().terms.push(serial);
        }
        Some(anchor)
    }

    pub(super) fn remove_term(&mut self, serial: Serial, anchor: Option<&Anchor>) {
        let Some(anchor) = anchor else { return self.adrift.retain(|other| *other != serial) };
        for value in &anchor.values {
            self.change(anchor.key.clone(), value, |_, bucket| {
                if let Some(bucket) = bucket {
                    bucket.terms.retain(|other| *other != serial);
                }
            });
        }
    }

    pub(super) fn terms_for<'a>(&'a self, pod: &'a Template) -> impl Iterator<Item = Serial> {
        let buckets = facts(pod).filter_map(|(key, value)| self.facets.get(&key)?.buckets.as_ref()?.get(value));
        buckets.flat_map(|bucket| &bucket.terms).chain(&self.adrift).copied()
    }

    pub(super) fn pods_for(&self, model: &Model, anchor: Option<&Anchor>) -> Vec<TaskId> {
        match anchor {
            Some(anchor) => self.buckets(anchor).flat_map(|bucket| &bucket.pods).copied().collect(),
            None => placed(model).map(|(id, _)| id).collect(),
        }
    }

    fn buckets<'a>(&'a self, anchor: &'a Anchor) -> impl Iterator<Item = &'a Bucket> {
        let buckets = self.facets.get(&anchor.key).and_then(|facet| facet.buckets.as_ref());
        anchor.values.iter().filter_map(move |value| buckets?.get(value))
    }

    /// Reads all pods once for a key, and not at all for a key that none of them has.
    fn sort_by_value(&mut self, model: &Model, key: &Key) {
        let Some(facet) = self.facets.get_mut(key).filter(|facet| facet.buckets.is_none()) else { return };
        let buckets = facet.buckets.insert(FxHashMap::default());
        for (id, task) in placed(model) {
            if let Some(value) = key.as_ref().map_or(Some(task.namespace().as_str()), |key| task.labels().get(key)) {
                buckets.entry(value.into()).or_default().pods.insert(id);
            }
        }
    }

    /// Changes a facet's count of pods and one of its buckets, and drops what that leaves empty.
    fn change(&mut self, key: Key, value: &Text, change: impl FnOnce(&mut usize, Option<&mut Bucket>)) {
        let Facet { pods, buckets } = self.facets.entry(key.clone()).or_default();
        let Some(buckets) = buckets else {
            change(pods, None);
            if *pods == 0 {
                self.facets.remove(&key);
            }
            return;
        };
        let bucket = buckets.entry(value.clone()).or_default();
        change(pods, Some(bucket));
        if bucket.pods.is_empty() && bucket.terms.is_empty() {
            buckets.remove(value);
            if buckets.is_empty() {
                self.facets.remove(&key);
            }
        }
    }
}

fn placed(model: &Model) -> impl Iterator<Item = (TaskId, &Task)> {
    model.tasks.iter().filter(|(_, task)| task.node().is_some())
}

fn facts(pod: &Template) -> impl Iterator<Item = (Key, &Text)> {
    pod.labels.iter().map(|(key, value)| (Some(key.clone()), value)).chain([(None, &pod.namespace)])
}

fn anchors(term: &Term) -> Vec<Anchor> {
    let anchor = |key: Option<&Text>, values: &[Text]| {
        let mut values = values.to_vec();
        values.sort_unstable();
        values.dedup();
        Anchor { key: key.cloned(), values }
    };
    let mut anchors = Vec::new();
    for filter in &term.filters {
        let Some(selector) = &filter.labels else { return vec![anchor(None, &[])] };
        anchors.extend(selector.match_labels.iter().map(|(key, value)| anchor(Some(key), std::slice::from_ref(value))));
        let listing = selector.match_expressions.iter().filter(|rule| rule.operator == "In");
        anchors.extend(listing.map(|rule| anchor(Some(&rule.key), &rule.values)));
        if filter.namespace_selector.is_none() {
            anchors.push(anchor(None, &filter.namespaces));
        }
    }
    anchors
}
