//! Which nodes changed since a given moment, in constant space and in time proportional to the answer.

use crate::NodeId;

#[derive(Clone, Copy, Default)]
struct Link {
    stamp: u64,
    older: Option<NodeId>,
    newer: Option<NodeId>,
}

/// A list of nodes, most recently changed first.
#[derive(Clone, Default)]
pub(crate) struct Recency {
    links: Vec<Link>,
    newest: Option<NodeId>,
    clock: u64,
}

impl Recency {
    pub(crate) fn clock(&self) -> u64 {
        self.clock
    }

    pub(crate) fn touch(&mut self, node: NodeId) {
        if self.links.len() <= node.index() {
            self.links.resize(node.index() + 1, Link::default());
        }
        self.clock += 1;
        let Link { older, newer, .. } = self.links[node.index()];
        if self.newest == Some(node) {
            self.links[node.index()].stamp = self.clock;
            return;
        }
        if let Some(newer) = newer {
            self.links[newer.index()].older = older;
        }
        if let Some(older) = older {
            self.links[older.index()].newer = newer;
        }
        if let Some(newest) = self.newest {
            self.links[newest.index()].newer = Some(node);
        }
        self.links[node.index()] = Link { stamp: self.clock, older: self.newest, newer: None };
        self.newest = Some(node);
    }

    pub(crate) fn since(&self, moment: u64) -> impl Iterator<Item = NodeId> + Clone {
        std::iter::successors(self.newest, |node| self.links[node.index()].older)
            .take_while(move |node| self.links[node.index()].stamp > moment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_changed_node_is_listed_once() {
        let mut recency = Recency::default();
        [0, 1, 2, 3].into_iter().for_each(|index| recency.touch(NodeId::from_index(index)));
        let moment = recency.clock();
        [2, 0, 2, 2].into_iter().for_each(|index| recency.touch(NodeId::from_index(index)));
        assert_eq!(recency.since(moment).map(NodeId::index).collect::<Vec<_>>(), [2, 0]);
        assert_eq!(recency.since(0).map(NodeId::index).collect::<Vec<_>>(), [2, 0, 3, 1]);
    }
}
