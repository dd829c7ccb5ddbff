//! Indexes by node label, so that neither a node's volumes nor a volume's nodes take a scan.

use std::collections::BTreeMap;

use basalt_api::{LabelSelector, Labels, NodeSelector, Text};
use basalt_model::{Model, Node, NodeId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Index;

/// Up to this many nodes are dealt with one by one.
const FEW_NODES: usize = 8;

pub type FewNodes = SmallVec<[NodeId; 2]>;

/// Labels of which a node must carry one to match a selector. With none, any node may match.
#[derive(Default)]
pub struct Anchors<'a>(SmallVec<[(&'a Text, &'a Text); 1]>);

/// A guess, which only affects speed, at how many nodes share a value of the label.
fn breadth(key: &str) -> u8 {
    match key.rsplit('/').next() {
        Some("region") => 2,
        Some(name) if name.contains("host") || name.contains("node") => 0,
        _ => 1,
    }
}

impl<'a> Anchors<'a> {
    pub(crate) fn of_affinity(affinity: Option<&'a NodeSelector>) -> Self {
        let mut labels = SmallVec::new();
        for term in affinity.iter().flat_map(|affinity| &affinity.node_selector_terms) {
            let rules = term.match_expressions.iter().filter(|rule| rule.operator == "In");
            let Some(rule) = rules.min_by_key(|rule| breadth(&rule.key)) else { return Self::default() };
            labels.extend(rule.values.iter().map(|value| (&rule.key, value)));
        }
        Self(labels)
    }

    pub fn of_selector(selector: &'a LabelSelector) -> Self {
        Self(selector.match_labels.iter().min_by_key(|(key, _)| breadth(key)).into_iter().collect())
    }
}

/// Values, each filed under its anchors.
#[derive(Clone)]
pub struct ByPlace<K, V> {
    anywhere: BTreeMap<K, V>,
    labelled: BTreeMap<Text, FxHashMap<Text, BTreeMap<K, V>>>,
}

impl<K, V> Default for ByPlace<K, V> {
    fn default() -> Self {
        Self { anywhere: BTreeMap::new(), labelled: BTreeMap::new() }
    }
}

impl<K: Ord + Clone, V: Clone> ByPlace<K, V> {
    pub fn insert(&mut self, anchors: &Anchors<'_>, key: &K, value: &V) {
        if anchors.0.is_empty() {
            self.anywhere.insert(key.clone(), value.clone());
        }
        for &(label, place) in &anchors.0 {
            let bucket = self.labelled.entry(label.clone()).or_default().entry(place.clone()).or_default();
            bucket.insert(key.clone(), value.clone());
        }
    }

    pub fn remove(&mut self, anchors: &Anchors<'_>, key: &K) {
        self.anywhere.remove(key);
        for &(label, place) in &anchors.0 {
            let Some(places) = self.labelled.get_mut(label) else { continue };
            if places.get_mut(place).is_some_and(|bucket| bucket.remove(key).is_some() && bucket.is_empty()) {
                places.remove(place);
            }
            if places.is_empty() {
                self.labelled.remove(label);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.anywhere.is_empty() && self.labelled.is_empty()
    }

    /// A value comes once for each of its anchors.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.labelled.values().flat_map(FxHashMap::values).chain([&self.anywhere]).flat_map(BTreeMap::values)
    }

    /// Among them they hold every value that could match a node with these labels.
    pub fn buckets(&self, labels: &Labels) -> impl Iterator<Item = &BTreeMap<K, V>> {
        self.labelled.iter().filter_map(|(label, places)| places.get(labels.get(label)?)).chain([&self.anywhere])
    }
}

/// Nodes by value, for the labels that something is anchored to.
#[derive(Clone, Default)]
pub struct NodesByLabel(FxHashMap<Text, Tracked>);

#[derive(Clone)]
struct Tracked {
    anchors: usize,
    nodes: Index<Text, NodeId>,
}

impl NodesByLabel {
    pub fn track(&mut self, model: &Model, anchors: &Anchors<'_>) {
        for &(label, _) in &anchors.0 {
            let tracked = self.0.entry(label.clone()).or_insert_with(|| {
                let mut nodes = Index::default();
                for node in model.nodes.values() {
                    if let Some(value) = node.spec.labels.get(label) {
                        nodes.insert(value.into(), node.id);
                    }
                }
                Tracked { anchors: 0, nodes }
            });
            tracked.anchors += 1;
        }
    }

    pub fn untrack(&mut self, anchors: &Anchors<'_>) {
        for &(label, _) in &anchors.0 {
            match self.0.get_mut(label) {
                Some(tracked) if tracked.anchors > 1 => tracked.anchors -= 1,
                _ => drop(self.0.remove(label)),
            }
        }
    }

    pub fn follow(&mut self, node: &Node, before: &Labels) {
        for (label, Tracked { nodes, .. }) in &mut self.0 {
            if let Some(value) = before.get(label) {
                nodes.remove(value, &node.id);
            }
            if let Some(value) = node.spec.labels.get(label) {
                nodes.insert(value.into(), node.id);
            }
        }
    }

    /// The sorted nodes that any of the volumes could be on, if both are few.
    pub fn few_for<'a>(&self, mut volumes: impl Iterator<Item = Anchors<'a>>) -> Option<FewNodes> {
        let mut nodes = FewNodes::new();
        for anchors in volumes.by_ref().take(FEW_NODES) {
            nodes.extend(self.few(&anchors)?);
        }
        nodes.sort_unstable();
        nodes.dedup();
        volumes.next().is_none().then_some(nodes)
    }

    /// The sorted nodes that carry one of the anchors, if they are few.
    pub fn few(&self, anchors: &Anchors<'_>) -> Option<FewNodes> {
        let mut nodes = FewNodes::new();
        for &(label, value) in &anchors.0 {
            nodes.extend(self.0.get(label)?.nodes.get(value).copied().take(FEW_NODES + 1));
            if nodes.len() > FEW_NODES {
                return None;
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        (!anchors.0.is_empty()).then_some(nodes)
    }
}
