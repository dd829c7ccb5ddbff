//! Phases that choose a node. They change nothing, and may be asked any number of times.

use std::rc::Rc;

use basalt_api::Labels;
use basalt_model::{Model, Node, Shape, TaskId};

use crate::{Domain, DomainQuery, Horizon, NodeSet, Probes, Reason, Verdict};

/// A filter that reads only the node's spec. Switch: `enablePredicate`.
pub trait Filter {
    /// The answer is cached by shape until the spec changes or [`crate::Outbox::refilter`] names the node. No eviction
    /// cures a rejection.
    fn accepts(&self, shape: &Shape, node: &Node) -> Result<(), Reason>;

    /// Labels without any one of which it rejects a node. The nodes that have them are found by an index.
    fn required_labels<'a>(&self, _shape: &'a Shape) -> Option<&'a Labels> {
        None
    }

    /// If no filter does, shapes that differ only in their requests share their answers.
    fn filter_reads_requests(&self) -> bool {
        true
    }
}

/// Switch: `enableNodeOrder`.
pub trait Score {
    /// A weighted score for a node on which the shape fits. It is cached until the node changes or
    /// [`crate::Outbox::rescore`] names it, and is the hottest hook of all.
    fn score(&self, shape: &Shape, node: &Node) -> f64;

    /// No less than [`Self::score`] for any shape in the range. The closer it is, the fewer nodes a new shape scores.
    fn highest_score(&self, _shapes: &ShapeRange, _node: &Node) -> f64 {
        f64::INFINITY
    }

    /// Stands for all that [`Self::score`] reads of the node besides `allocatable`, `free` and `scoring_used`. For a
    /// new shape, nodes that are equal in all four are scored once.
    fn score_basis(&self, node: &Node) -> u64 {
        node.id.index() as u64
    }
}

/// The shapes whose CPU and memory lie between those of two. All ask for the same resources, and for as much of the others.
pub struct ShapeRange {
    /// Only their amounts are set.
    pub least: Shape,
    pub most: Shape,
}

/// Filters and scores that depend on more than a shape and a node. Switches: `enablePredicate`, `enableNodeOrder`.
pub trait PreFilter {
    /// Adds the probes for an unplaced task, or answers for all nodes at once. It runs a few times for each pod, so
    /// return at once for pods that are of no concern.
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict;
}

/// Confines jobs to parts of the network. Only the policy's first such plugin is asked. Without one, a job with a hard
/// topology waits.
pub trait Topology {
    /// The domains in which the tasks may go, best first and lowest tier first. Under a soft limit the last one is
    /// everything.
    fn domains(&self, model: &Model, query: &DomainQuery<'_>) -> Result<Vec<Domain>, Reason>;

    /// Parts of the domain to fill one after the other, before the rest of it.
    fn fill_order(&self, model: &Model, domain: &Domain, query: &DomainQuery<'_>) -> Vec<Rc<NodeSet>>;
}
