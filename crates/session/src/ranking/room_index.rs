//! The nodes that pass one set of constraints, indexed by their free room.
//!
//! It answers for a shape that has no ranking yet, at a cost that grows with the kinds of node that have room for it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use basalt_model::{Model, Node, NodeId, Resource, Resources, Shape};
use rustc_hash::FxHashMap;

use super::accepted::Accepted;
use super::likeness::{Likeness, Likenesses};
use super::max_tree::OrderedScore;
use super::node_scores::MOST_SLOTS;
use crate::Probes;
use crate::framework::Framework;

/// The number of bits in the amount of each common resource. Room that has fewer than a request is too small for it.
type Magnitudes = [u8; 4];

fn magnitudes(amounts: &Resources) -> Magnitudes {
    let bits = |resource| (i128::BITS - amounts.get(&resource).max(0).leading_zeros()) as u8;
    [Resource::Gpu, Resource::Cpu, Resource::Memory, Resource::Pods].map(bits)
}

#[derive(Default)]
pub(super) struct RoomIndex {
    accepted: Accepted,
    by_node: Vec<Option<Rc<Likeness>>>,
    /// Nodes that are alike, by the address of their likeness.
    groups: BTreeMap<Magnitudes, FxHashMap<*const Likeness, BTreeSet<NodeId>>>,
}

impl RoomIndex {
    /// `likenesses` must be up to date.
    pub(super) fn catch_up(&mut self, model: &Model, framework: &Framework, shape: &Shape, likenesses: &Likenesses) {
        let Self { accepted, by_node, groups } = self;
        by_node.resize(model.nodes.span(), None);
        accepted.catch_up(model, framework, shape, |id, node| {
            let new = node.and_then(|_| likenesses.of(id)).cloned();
            if let Some(old) = std::mem::replace(&mut by_node[id.index()], new.clone()) {
                let bucket = groups.entry(magnitudes(&old.free)).or_default();
                if bucket.get_mut(&Rc::as_ptr(&old)).is_some_and(|alike| alike.remove(&id) && alike.is_empty()) {
                    bucket.remove(&Rc::as_ptr(&old));
                }
                if bucket.is_empty() {
                    groups.remove(&magnitudes(&old.free));
                }
            }
            if let Some(new) = new {
                groups.entry(magnitudes(&new.free)).or_default().entry(Rc::as_ptr(&new)).or_default().insert(id);
            }
        });
    }

    /// The groups that have room for the request, each with its first node.
    fn roomy<'a>(
        &'a self,
        model: &'a Model,
        request: &'a Resources,
    ) -> impl Iterator<Item = (&'a Node, &'a BTreeSet<NodeId>)> {
        let least = magnitudes(request);
        let buckets = self
            .groups
            .range(least..)
            .filter(move |(room, _)| room.iter().zip(least).all(|(have, need)| *have >= need));
        let groups = buckets.flat_map(|(_, bucket)| bucket.values());
        groups
            .filter_map(|alike| Some((&model.nodes[*alike.first()?], alike)))
            .filter(|(first, _)| request.fits_in(&first.free))
    }

    pub(super) fn slots(&self, model: &Model, shape: &Shape, enough: u64) -> u64 {
        let mut slots = 0;
        for (first, alike) in self.roomy(model, &shape.request) {
            slots += u64::from(shape.request.times_in(&first.free).min(MOST_SLOTS)) * alike.len() as u64;
            if slots >= enough {
                return enough;
            }
        }
        slots
    }

    /// The first node with the highest score among those that have room and pass the probes, which must not score.
    pub(super) fn best(
        &self,
        model: &Model,
        framework: &Framework,
        (shape, probes): (&Shape, &Probes<'_>),
        steps: &mut usize,
    ) -> Option<NodeId> {
        let score = |first: &Node| Reverse(OrderedScore::new(framework.score(shape, first) as f32));
        let roomy = self.roomy(model, &shape.request);
        let mut ranked: Vec<_> = roomy.map(|(first, alike)| (score(first), first.id, alike)).collect();
        *steps += 1 + self.groups.len() / 8 + ranked.len();
        if probes.filters().next().is_none() {
            return ranked.iter().map(|(score, first, _)| (*score, *first)).min().map(|(_, first)| first);
        }
        ranked.sort_unstable_by_key(|(score, first, _)| (*score, *first));
        ranked.chunk_by(|a, b| a.0 == b.0).find_map(|equals| {
            let first_to_pass = equals.iter().filter_map(|(.., alike)| {
                alike.iter().copied().find(|node| {
                    *steps += 1;
                    probes.pass(&model.nodes[*node])
                })
            });
            first_to_pass.min()
        })
    }

    /// Every node once: a few of each group that lacks room for the request, the first of which stands for the rest too,
    /// and each other node.
    pub(super) fn representatives(&self, model: &Model, request: &Resources, few: usize) -> Vec<(NodeId, usize)> {
        let mut nodes: Vec<(NodeId, usize)> =
            self.accepted.nodes.zeroes().map(|at| (NodeId::from_index(at), 1)).collect();
        for alike in self.groups.values().flat_map(FxHashMap::values) {
            let has_room = alike.first().is_some_and(|first| request.fits_in(&model.nodes[*first].free));
            let few = if has_room { alike.len() } else { few };
            let rest = alike.len().saturating_sub(few);
            nodes.extend(
                alike.iter().take(few).enumerate().map(|(index, node)| (*node, if index == 0 { 1 + rest } else { 1 })),
            );
        }
        nodes
    }
}
