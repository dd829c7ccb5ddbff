//! One term's books: how they change, and what probes read from them.

use std::rc::Rc;

use basalt_model::{Model, Node, NodeId, TaskId, Template, fingerprint};
use basalt_session::{Outbox, QueueingHint};

use super::index::Anchor;
use super::partition::{DomainId, Partition};
use super::shared::Serial;
use super::tally::Tally;
use super::term::{Purpose, Term};

/// A change in a term's books that could let a waiting pod in.
#[derive(Clone, Copy, Hash)]
pub enum Relief {
    /// The pods that it selects moved in a way that helps its purpose.
    Matches,
    NoMatchLeft,
    /// The last pod that imposes it left a domain.
    Imposers,
}

#[derive(Clone)]
pub(super) struct TermCounts {
    pub(super) term: Rc<Term>,
    pub(super) partition: Serial,
    pub(super) anchor: Option<Anchor>,
    serial: Serial,
    fingerprint: u64,
    matches: Tally,
    imposers: Tally,
    /// Rises with each relief that reaches past the node on which it happened.
    eased: u64,
}

impl TermCounts {
    pub(super) fn new(serial: Serial, term: Rc<Term>, partition: Serial, anchor: Option<Anchor>) -> Self {
        let (matches, imposers) = Default::default();
        Self { fingerprint: fingerprint(&term), term, partition, anchor, serial, matches, imposers, eased: 0 }
    }

    pub(super) fn is_imposed(&self) -> bool {
        !self.imposers.is_empty()
    }

    /// `candidates` must hold every placed pod that the term selects.
    pub(super) fn recount(&mut self, model: &Model, partition: &Partition, candidates: Vec<TaskId>) {
        self.matches = Tally::default();
        self.eased += 1;
        for task in candidates {
            if let Some(domain) = model.tasks[task].node().and_then(|node| partition.domain_of(node))
                && self.counts(model, task)
            {
                self.matches.book(domain, task, 1, true);
            }
        }
    }

    pub(super) fn raise_all(&self, out: &mut Outbox) {
        for relief in [Relief::Matches, Relief::NoMatchLeft, Relief::Imposers] {
            out.raise(self.topic(relief));
        }
    }

    pub(super) fn book_match(&mut self, model: &Model, partition: &Partition, step: Step, out: &mut Outbox) {
        let Some(domain) = partition.domain_of(step.node).filter(|_| self.counts(model, step.task)) else { return };
        let fewest = self.matches.fewest(partition.domains());
        let count = self.matches.book(domain, step.task, 1, step.present);
        // A pod that leaves a domain of one node needs no topic: waiting pods are checked against that node.
        let is_wide = !partition.is_single_node(domain);
        let (relief, eases_others) = match (self.term.purpose, step.present) {
            (Purpose::Affinity, true) if count == 1 => (Relief::Matches, is_wide),
            (Purpose::Affinity, false) if self.matches.is_empty() => (Relief::NoMatchLeft, false),
            (Purpose::AntiAffinity, false) if count == 0 && is_wide => (Relief::Matches, true),
            (Purpose::Spread, true) if self.matches.fewest(partition.domains()) > fewest => (Relief::Matches, false),
            (Purpose::Spread, false) => (Relief::Matches, is_wide),
            _ => return,
        };
        self.eased += u64::from(eases_others);
        out.raise(self.topic(relief));
    }

    pub(super) fn book_imposer(&mut self, partition: &Partition, step: Step, weight: i32, out: &mut Outbox) {
        let Some(domain) = partition.domain_of(step.node) else { return };
        let count = self.imposers.book(domain, step.task, weight, step.present);
        if count == 0 && self.term.purpose == Purpose::AntiAffinity && !partition.is_single_node(domain) {
            self.eased += 1;
            out.raise(self.topic(Relief::Imposers));
        }
    }

    fn counts(&self, model: &Model, task: TaskId) -> bool {
        let task = &model.tasks[task];
        (self.term.counts_leaving || task.leaving.is_none()) && self.term.selects(model, &task.template)
    }

    fn topic(&self, relief: Relief) -> QueueingHint {
        QueueingHint::new("Pod", (self.fingerprint, relief))
    }
}

/// A task comes to a node, or goes from it.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) task: TaskId,
    pub(super) node: NodeId,
    pub(super) present: bool,
}

/// Where a term's pods are. "Near" a node means in its domain.
#[derive(Clone, Copy)]
pub struct Count<'a> {
    pub(super) books: &'a TermCounts,
    pub(super) partition: &'a Partition,
}

impl<'a> Count<'a> {
    /// The placed pods that the term selects.
    pub fn matches_near(&self, node: &Node) -> &'a [TaskId] {
        self.books.matches.tasks(self.domain_of(node))
    }

    pub fn has_matches(&self) -> bool {
        !self.books.matches.is_empty()
    }

    /// The sum of [`super::Rule::imposes`] over the placed pods that carry the term.
    pub fn weight_near(&self, node: &Node) -> i64 {
        self.books.imposers.weight(self.domain_of(node))
    }

    pub fn has_key(&self, node: &Node) -> bool {
        self.partition.has_key(node)
    }

    pub fn domains(&self) -> usize {
        self.partition.domains()
    }

    pub fn imposers_near(&self, node: &Node) -> &'a [TaskId] {
        self.books.imposers.tasks(self.domain_of(node))
    }

    pub fn fewest_matches(&self) -> usize {
        self.books.matches.fewest(self.domains())
    }

    pub fn selects(&self, model: &Model, pod: &Template) -> bool {
        self.books.term.selects(model, pod)
    }

    pub fn is_per_node(&self) -> bool {
        self.partition.is_per_node()
    }

    /// Names the term, and differs after any change that could help a node other than the one that changed.
    pub fn version(&self) -> (u64, u64) {
        (self.books.serial, self.books.eased)
    }

    pub fn topic(&self, relief: Relief) -> QueueingHint {
        self.books.topic(relief)
    }

    pub fn domain_gained(&self) -> QueueingHint {
        self.partition.domain_gained()
    }

    pub fn domain_lost(&self) -> QueueingHint {
        self.partition.domain_lost()
    }

    fn domain_of(&self, node: &Node) -> Option<DomainId> {
        self.partition.domain_around(node)
    }
}
