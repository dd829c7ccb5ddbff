//! The nodes that pass one set of constraints, indexed by their free room.
//!
//! It answers for a shape that has no ranking yet, and scores only the kinds of node that could be its best.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use basalt_model::{Model, Node, NodeId, Resource, Resources, Shape};
use rustc_hash::FxHashMap;

use super::accepted::Accepted;
use super::likeness::{Likeness, Likenesses};
use super::max_tree::OrderedScore;
use super::node_scores::MOST_SLOTS;
use super::shortlist::{Entry, Shortlist};
use crate::Probes;
use crate::framework::Framework;

const MOST_SHORTLISTS: usize = 64;
/// What an answer costs before any node is scored, where scoring one costs a step.
const STEPS_PER_ANSWER: usize = 16;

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
    /// Each node that has become the first of its group. Shortlists catch up from it.
    leaders: Vec<NodeId>,
    /// By node: its place among the leaders, for as long as it leads that group.
    places: Vec<Option<usize>>,
    shortlists: FxHashMap<u64, Shortlist>,
}

impl RoomIndex {
    /// `likenesses` must be up to date.
    pub(super) fn catch_up(&mut self, model: &Model, framework: &Framework, shape: &Shape, likenesses: &Likenesses) {
        self.by_node.resize(model.nodes.span(), None);
        self.places.resize(model.nodes.span(), None);
        let mut accepted = std::mem::take(&mut self.accepted);
        accepted.catch_up(model, framework, shape, |id, node| self.regroup(id, node.and_then(|_| likenesses.of(id))));
        self.accepted = accepted;
        if self.leaders.len() > 2 * self.places.len() {
            self.shortlists.clear();
            self.leaders.clear();
            for (index, place) in self.places.iter_mut().enumerate().filter(|(_, place)| place.is_some()) {
                *place = Some(self.leaders.len());
                self.leaders.push(NodeId::from_index(index));
            }
        }
    }

    fn regroup(&mut self, id: NodeId, new: Option<&Rc<Likeness>>) {
        let old = std::mem::replace(&mut self.by_node[id.index()], new.cloned());
        if old.as_ref().map(Rc::as_ptr) == new.map(Rc::as_ptr) {
            return;
        }
        if let Some(old) = old {
            self.change_group(&old, |alike| alike.remove(&id));
        }
        if let Some(new) = new {
            self.change_group(new, |alike| alike.insert(id));
        }
    }

    fn change_group(&mut self, likeness: &Rc<Likeness>, change: impl FnOnce(&mut BTreeSet<NodeId>) -> bool) {
        let bucket = self.groups.entry(magnitudes(&likeness.free)).or_default();
        let alike = bucket.entry(Rc::as_ptr(likeness)).or_default();
        let before = alike.first().copied();
        change(alike);
        let after = alike.first().copied();
        if before == after {
            return;
        }
        if let Some(former) = before {
            self.places[former.index()] = None;
        }
        if let Some(leader) = after {
            self.places[leader.index()] = Some(self.leaders.len());
            self.leaders.push(leader);
        } else if bucket.remove(&Rc::as_ptr(likeness)).is_some() && bucket.is_empty() {
            self.groups.remove(&magnitudes(&likeness.free));
        }
    }

    fn group_of(&self, node: NodeId) -> Option<&BTreeSet<NodeId>> {
        let likeness = self.by_node[node.index()].as_ref()?;
        self.groups.get(&magnitudes(&likeness.free))?.get(&Rc::as_ptr(likeness))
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

    pub(super) fn slots(&self, model: &Model, shape: &Shape, enough: u64, steps: &mut usize) -> u64 {
        let mut slots = 0;
        for (first, alike) in self.roomy(model, &shape.request) {
            *steps += 1;
            slots += u64::from(shape.request.times_in(&first.free).min(MOST_SLOTS)) * alike.len() as u64;
            if slots >= enough {
                return enough;
            }
        }
        slots
    }

    /// The first node with the highest score among those that have room and pass the probes, which must not score.
    pub(super) fn best(
        &mut self,
        model: &Model,
        framework: &Framework,
        (shape, probes): (&Shape, &Probes<'_>),
        steps: &mut usize,
    ) -> Option<NodeId> {
        let key = Shortlist::key_of(shape);
        let mut list = self.take_shortlist(model, framework, key, shape, steps);
        let (mut best, mut tried) = (None, Vec::new());
        while list.entries.peek().is_some_and(|next| Some((next.highest, next.node)) > best)
            && let Some(entry @ Entry { node: Reverse(first), place, .. }) = list.entries.pop()
        {
            if self.places[first.index()] != Some(place) {
                continue;
            }
            tried.push(entry);
            let node = &model.nodes[first];
            if !shape.request.fits_in(&node.free) {
                continue;
            }
            let score = OrderedScore::new(framework.score(shape, node) as f32);
            let alike = self.group_of(first).into_iter().flatten().map(|node| (score, Reverse(*node)));
            let mut better = alike.take_while(|rival| Some(*rival) > best).inspect(|_| *steps += 1);
            best = better.find(|(_, Reverse(node))| probes.pass(&model.nodes[*node])).or(best);
        }
        *steps += STEPS_PER_ANSWER + tried.len();
        list.entries.extend(tried);
        self.shortlists.insert(key, list);
        best.map(|(_, Reverse(node))| node)
    }

    /// The list for the shape, brought up to date.
    fn take_shortlist(
        &mut self,
        model: &Model,
        framework: &Framework,
        key: u64,
        shape: &Shape,
        steps: &mut usize,
    ) -> Shortlist {
        let known = self.shortlists.remove(&key);
        let is_new = known.is_none();
        let mut list = known.unwrap_or_else(|| Shortlist::around(shape));
        let entry = |node: NodeId| list.entry(framework, model.nodes.get(node)?, self.places[node.index()]?);
        let entries: Vec<Entry> = if is_new {
            self.roomy(model, &list.shapes.least.request).filter_map(|(first, _)| entry(first.id)).collect()
        } else {
            let news = self.leaders.iter().enumerate().skip(list.seen);
            news.filter(|(place, node)| self.places[node.index()] == Some(*place))
                .filter_map(|(_, node)| entry(*node))
                .collect()
        };
        *steps += entries.len();
        list.entries.extend(entries);
        list.seen = self.leaders.len();
        if self.shortlists.len() >= MOST_SHORTLISTS {
            self.shortlists.clear();
        }
        list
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
