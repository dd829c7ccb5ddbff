//! One shape's nodes in order of score, and the walk down that order until the probes pass one.

use std::hash::{Hash, Hasher};

use basalt_model::{Model, NodeId};
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::max_tree::{MaxTree, OrderedScore};
use super::node_scores::NodeScores;
use crate::probe::Entry;
use crate::{NodeSet, Probes, Role, Scoring};

const MOST_ORDERS: usize = 16;
/// After so many rejections in one walk, remembering them is worth a copy of the order.
const FEW_REJECTIONS: usize = 8;

/// Most recently used last.
#[derive(Default)]
pub(super) struct RankedNodes(Vec<Order>);

#[derive(Clone)]
struct Order {
    key: Key,
    as_of: u64,
    /// By position in the scope.
    tree: MaxTree,
}

#[derive(Clone, Copy, PartialEq)]
struct Key {
    scope: u64,
    scores: Option<u64>,
    /// The probes whose rejections it remembers. With none, it serves all probes.
    filters: Option<u64>,
}

/// What one pod asks.
pub(super) struct Query<'a, 'p> {
    pub(super) model: &'a Model,
    pub(super) scores: &'a NodeScores,
    pub(super) scope: Option<&'a NodeSet>,
    pub(super) probes: &'a Probes<'p>,
}

impl RankedNodes {
    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(|order| order.tree.bytes()).sum()
    }

    /// Also says how many bytes it has allocated.
    pub(super) fn best(&mut self, query: &Query<'_, '_>) -> (Option<NodeId>, usize) {
        let own = query.key();
        let has_own = self.0.iter().any(|order| order.key == own);
        let (order, mut bytes) = self.current(if has_own { own } else { Key { filters: None, ..own } }, query);
        if has_own {
            return (query.strike_until_pass(&mut order.tree), bytes);
        }
        let mut struck: SmallVec<[(usize, OrderedScore); FEW_REJECTIONS]> = SmallVec::new();
        let mut copy = None;
        while let Some(position) = order.tree.best().filter(|position| !query.passes(*position)) {
            struck.push((position, order.tree.set(position, OrderedScore::ABSENT)));
            if struck.len() == FEW_REJECTIONS {
                copy = Some(Order { key: own, ..order.clone() });
                break;
            }
        }
        let mut best = order.tree.best().map(|position| query.node_at(position));
        for (position, score) in struck {
            order.tree.set(position, score);
        }
        if let Some(mut copy) = copy {
            best = query.strike_until_pass(&mut copy.tree);
            bytes += copy.tree.bytes();
            self.push(copy);
        }
        (best, bytes)
    }

    fn current(&mut self, key: Key, query: &Query<'_, '_>) -> (&mut Order, usize) {
        let known = self.0.iter().rposition(|order| order.key == key).map(|index| self.0.remove(index));
        match known.and_then(|order| query.catch_up(order)) {
            Some(order) => (self.push(order), 0),
            None => {
                let scores = (0..query.size()).map(|position| query.score(query.node_at(position), key));
                let order = self.push(Order { key, as_of: query.model.node_clock(), tree: MaxTree::new(scores) });
                let bytes = order.tree.bytes();
                (order, bytes)
            }
        }
    }

    fn push(&mut self, order: Order) -> &mut Order {
        if self.0.len() == MOST_ORDERS {
            self.0.remove(0);
        }
        self.0.push_mut(order)
    }
}

impl Query<'_, '_> {
    fn key(&self) -> Key {
        let key_of = |wanted: fn(&Entry<'_>) -> bool| {
            let mut entries = self.probes.all.iter().filter(|entry| wanted(entry)).peekable();
            entries.peek()?;
            let mut hasher = FxHasher::default();
            for entry in entries {
                (entry.plugin, entry.probe.key()).hash(&mut hasher);
            }
            Some(hasher.finish())
        };
        Key {
            scope: self.scope.map_or(self.size() as u64, |scope| scope.id),
            scores: key_of(|entry| matches!(entry.scoring, Scoring::Steady)),
            filters: key_of(|entry| entry.role != Role::Scores),
        }
    }

    fn size(&self) -> usize {
        self.scope.map_or(self.model.nodes.span(), |scope| scope.nodes().len())
    }

    fn node_at(&self, position: usize) -> NodeId {
        self.scope.map_or(NodeId::from_index(position), |scope| scope.nodes()[position])
    }

    fn passes(&self, position: usize) -> bool {
        self.probes.pass(&self.model.nodes[self.node_at(position)])
    }

    fn score(&self, node: NodeId, key: Key) -> OrderedScore {
        let extra = || key.scores.map_or(0.0, |_| self.probes.steady_score(&self.model.nodes[node]) as f32);
        self.scores.score(node).map_or(OrderedScore::ABSENT, |base| OrderedScore::new(base + extra()))
    }

    /// `None` if so much has changed that building the order anew is cheaper.
    fn catch_up(&self, mut order: Order) -> Option<Order> {
        let mut changed = self.model.nodes_changed_since(order.as_of);
        for node in changed.by_ref().take(self.size() / 2) {
            if let Some(position) = self.scope.map_or(Some(node.index()), |it| it.nodes().binary_search(&node).ok()) {
                order.tree.set(position, self.score(node, order.key));
            }
        }
        changed.next().is_none().then_some(Order { as_of: self.model.node_clock(), ..order })
    }

    fn strike_until_pass(&self, tree: &mut MaxTree) -> Option<NodeId> {
        loop {
            let position = tree.best()?;
            if self.passes(position) {
                return Some(self.node_at(position));
            }
            tree.set(position, OrderedScore::ABSENT);
        }
    }
}
