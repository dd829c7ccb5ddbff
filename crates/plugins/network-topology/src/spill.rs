//! The order in which to fill a domain, so that the pods spread over as few of its parts as they can.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use basalt_model::Model;
use basalt_session::{Domain, DomainQuery, NodeSet};

use crate::room::{Rooms, Slots};
use crate::tree::Tree;

/// Lists every part, not only those that should suffice: a filter that the count ignores may push pods further.
pub(crate) fn fill_order(
    tree: &Tree,
    rooms: &mut Rooms,
    model: &Model,
    domain: &Domain,
    query: &DomainQuery<'_>,
) -> Vec<Rc<NodeSet>> {
    let Some(top) = tree.find(&domain.name).filter(|top| !tree.switches[*top].children.is_empty()) else {
        return Vec::new();
    };
    let room = rooms.measure(tree, model, query);
    let mut spill = Spill {
        tree,
        slots: room.slots,
        keeps_full: !query.needs_free_room,
        taken: BTreeMap::new(),
        order: Vec::new(),
    };

    // Switches that already hold members cost nothing more, wherever they are.
    let mut homes: BTreeMap<usize, usize> = BTreeMap::new();
    for home in query.anchors.iter().filter_map(|node| tree.home(*node)) {
        *homes.entry(home).or_default() += 1;
    }
    let mut homes: Vec<(usize, usize)> = homes.into_iter().filter(|(home, _)| tree.meet(*home, top) == top).collect();
    homes.sort_by_key(|(_, members)| Reverse(*members));
    for (home, _) in homes {
        spill.take_home(home);
    }

    let near = spill.taken.get(&top).copied().unwrap_or(0);
    spill.descend(top, room.wanted.saturating_sub(near));
    spill.order
}

struct Spill<'a> {
    tree: &'a Tree,
    slots: &'a [Slots],
    /// Whether parts with no room are listed too.
    keeps_full: bool,
    /// For the switches above members: how many slots are in parts that are already listed.
    taken: BTreeMap<usize, u64>,
    order: Vec<Rc<NodeSet>>,
}

impl Spill<'_> {
    fn take_home(&mut self, home: usize) {
        let mut slots = self.slots[home];
        for child in &self.tree.switches[home].children {
            slots -= &self.slots[*child];
        }
        // Nodes outside the tree are near to nothing.
        if home != self.tree.root() {
            for index in self.tree.upwards(Some(home)) {
                *self.taken.entry(index).or_default() += slots.likely;
            }
            self.list(home);
        }
    }

    fn left(&self, index: usize) -> u64 {
        self.slots[index].likely - self.taken.get(&index).copied().unwrap_or(0)
    }

    /// Children that hold members first. Then the largest, until one can take all the rest, and then the tightest such.
    fn descend(&mut self, index: usize, mut wanted: u64) {
        let mut children = self.tree.switches[index].children.clone();
        children.retain(|child| self.keeps_full || self.slots[*child].most > 0);
        children.sort_by_cached_key(|child| (!self.taken.contains_key(child), Reverse(self.left(*child))));
        for next in 0..children.len() {
            let rest = &mut children[next..];
            if wanted > 0 && self.left(rest[0]) >= wanted {
                let holds_members = |child: &usize| self.taken.contains_key(child);
                let peers = rest.iter().take_while(|child| holds_members(child) == holds_members(&rest[0]));
                let enough = peers.map(|child| self.left(*child)).enumerate().filter(|(_, left)| *left >= wanted);
                let tightest = enough.min_by_key(|(_, left)| *left).map_or(0, |(position, _)| position);
                rest[..=tightest].rotate_right(1);
            }
            let share = wanted.min(self.left(rest[0]));
            self.descend(rest[0], share);
            wanted -= share;
        }
        self.list(index);
    }

    fn list(&mut self, index: usize) {
        let own = self.tree.switches[index].member_set();
        let is_listed = self.taken.contains_key(&index) && self.order.iter().any(|part| Rc::ptr_eq(part, own));
        if !own.nodes().is_empty() && !is_listed {
            self.order.push(Rc::clone(own));
        }
    }
}
