//! Preferred node affinity and `PreferNoSchedule` taints.
//!
//! Both are scaled by their highest value over the nodes that the pod selects, full or not. A score then changes only
//! with a node's labels or taints, and costs nothing per pod.

use std::cell::RefCell;

use basalt_affinity::node_rules;
use basalt_api::Taint;
use basalt_model::{Model, Node, NodeSpec, Shape, fingerprint};
use basalt_session::{Probe, Probes, Role, Scoring};
use rustc_hash::FxHashMap;

use super::truncated;
use crate::usage::FULL_MARKS;

const MOST_CACHED_SHAPES: usize = 4096;

#[derive(Clone)]
pub(super) struct Preferences {
    affinity_weight: f64,
    taint_weight: f64,
    softly_tainted_nodes: usize,
    highest_by_shape: RefCell<FxHashMap<u64, Raw>>,
}

#[derive(Clone, Copy, Default, PartialEq, Hash)]
struct Raw {
    affinity: i64,
    taints: i64,
}

impl Preferences {
    pub(super) fn new(affinity_weight: f64, taint_weight: f64) -> Self {
        Self { affinity_weight, taint_weight, softly_tainted_nodes: 0, highest_by_shape: RefCell::default() }
    }

    pub(super) fn follow_node(&mut self, before: &NodeSpec, after: &NodeSpec) {
        self.softly_tainted_nodes += usize::from(after.taints.iter().any(is_soft));
        self.softly_tainted_nodes -= usize::from(before.taints.iter().any(is_soft));
        if (before.is_ours(), &before.labels, &before.taints) != (after.is_ours(), &after.labels, &after.taints) {
            self.highest_by_shape.get_mut().clear();
        }
    }

    pub(super) fn probe<'a>(&'a self, model: &Model, shape: &'a Shape, probes: &mut Probes<'a>) {
        if shape.node_affinity.preferred.is_empty() && self.softly_tainted_nodes == 0 {
            return;
        }
        let mut cache = self.highest_by_shape.borrow_mut();
        if cache.len() > MOST_CACHED_SHAPES {
            cache.clear();
        }
        let highest = *cache.entry(shape.id).or_insert_with(|| self.highest(model, shape));
        if highest != Raw::default() {
            probes.add(Preferred { preferences: self, shape, highest });
        }
    }

    fn highest(&self, model: &Model, shape: &Shape) -> Raw {
        let (selector, affinity) = (&shape.node_selector, shape.node_affinity.required.as_ref());
        let nodes =
            model.nodes.values().filter(|node| node.spec.is_ours() && node_rules::selects(selector, affinity, node));
        let higher = |a: Raw, b: Raw| Raw { affinity: a.affinity.max(b.affinity), taints: a.taints.max(b.taints) };
        nodes.map(|node| raw(shape, node)).fold(Raw::default(), higher)
    }
}

fn is_soft(taint: &Taint) -> bool {
    taint.effect == "PreferNoSchedule"
}

fn raw(shape: &Shape, node: &Node) -> Raw {
    let met =
        shape.node_affinity.preferred.iter().filter(|term| term.preference.matches(&node.name, &node.spec.labels));
    Raw {
        affinity: met.map(|term| i64::from(term.weight)).sum(),
        taints: node_rules::untolerated(&shape.tolerations, node).filter(|taint| is_soft(taint)).count() as i64,
    }
}

struct Preferred<'a> {
    preferences: &'a Preferences,
    shape: &'a Shape,
    highest: Raw,
}

impl Probe for Preferred<'_> {
    fn key(&self) -> u64 {
        fingerprint(self.highest)
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        let scaled =
            |raw: i64, highest: i64| truncated(raw.clamp(0, highest) as f64 * FULL_MARKS / highest.max(1) as f64);
        let raw = raw(self.shape, node);
        self.preferences.affinity_weight * scaled(raw.affinity, self.highest.affinity)
            + self.preferences.taint_weight * (FULL_MARKS - scaled(raw.taints, self.highest.taints))
    }
}
