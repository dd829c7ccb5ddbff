//! Filters and scores that depend on more than a shape and one node.

use basalt_model::{Node, NodeId, TaskId, fingerprint};
use smallvec::SmallVec;

use crate::{QueueingHint, Verdict};

/// One task's question to nodes. It lives only while nothing changes, so it may precompute freely.
///
/// Nodes are walked from the best cached score down, and checked only until one passes.
#[expect(unused_variables, reason = "the defaults show the parameters' names")]
pub trait Probe {
    /// Probes with equal keys, for tasks of one shape, promise each other that a node which one rejected stays
    /// rejected, and keeps its steady score, until that node changes. So hash what the answers depend on, but not the
    /// pod's own names, and add a counter that rises whenever a change elsewhere could turn a rejection into a pass.
    /// A pass need not last.
    fn key(&self) -> u64;

    fn role(&self) -> Role;

    /// Equal for tasks of one shape that will get the same answers and reasons from now on, until one of their own hints
    /// is raised. Their jobs then sleep together, though the probe is not [`Role::Shared`]. Leave counters out of it.
    fn anonymous_key(&self) -> Option<u64> {
        None
    }

    /// Asked only of nodes that accept the shape, but also of those that lack the room.
    fn check(&self, node: &Node) -> Verdict {
        Verdict::Fits
    }

    /// If it rejects all but a few nodes: those. They are then compared directly, and no ranking is cached.
    fn only(&self) -> Option<&[NodeId]> {
        None
    }

    /// Sets of holders of which it is enough to thin out one, such as the users of each card, each with the holder that
    /// frees most first. The victim search tries each, and takes the cheapest.
    fn alternatives(&self, node: &Node) -> Vec<Vec<TaskId>> {
        Vec::new()
    }

    /// What could turn a rejection into a pass, other than a change on the rejected node itself.
    fn hints(&self, hints: &mut Vec<QueueingHint>) {}

    fn scoring(&self) -> Scoring {
        Scoring::None
    }

    fn score(&self, node: &Node) -> f64 {
        0.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It rejects no node.
    Scores,
    /// It answers alike for all pods of one queue, priority, shape and [`crate::Classify::class_of`].
    Shared,
    /// Its answer for a node depends on the pod, and on the pods of that node only.
    Local,
    /// Its answer for a node depends on pods elsewhere too.
    Global,
}

#[derive(Clone, Copy, Debug)]
pub enum Scoring {
    None,
    /// A weighted score that the key and the node determine. It costs nothing per pod.
    Steady,
    /// A raw score, and the function from `(raw, lowest, highest)` over the nodes that fit to 0..=100. A raw score
    /// that is NaN gets 0. It costs a scan of all nodes per pod.
    Relative {
        weight: f64,
        normalise: fn(f64, f64, f64) -> f64,
    },
}

/// The probes of all plugins for one task.
#[derive(Default)]
pub struct Probes<'a> {
    pub(crate) all: SmallVec<[Entry<'a>; 4]>,
    /// The name and switches of the plugin that is being asked.
    pub(crate) asking: (&'static str, bool, bool),
}

pub(crate) struct Entry<'a> {
    pub(crate) plugin: &'static str,
    pub(crate) probe: Box<dyn Probe + 'a>,
    pub(crate) role: Role,
    pub(crate) scoring: Scoring,
}

impl<'a> Probes<'a> {
    pub fn add(&mut self, probe: impl Probe + 'a) {
        let (plugin, filters, scores) = self.asking;
        let role = if filters { probe.role() } else { Role::Scores };
        let scoring = if scores { probe.scoring() } else { Scoring::None };
        if role != Role::Scores || !matches!(scoring, Scoring::None) {
            self.all.push(Entry { plugin, probe: Box::new(probe), role, scoring });
        }
    }

    pub(crate) fn filters(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.all.iter().filter(|entry| entry.role != Role::Scores)
    }

    /// Whether another pod of the same shape could get another answer.
    pub(crate) fn are_personal(&self) -> bool {
        self.all.iter().any(|entry| matches!(entry.role, Role::Local | Role::Global))
    }

    /// Equal for tasks of one shape that the personal probes treat alike. `None` if any of those may tell them apart.
    pub(crate) fn anonymous_key(&self) -> Option<u64> {
        let mut personal = self.all.iter().filter(|entry| matches!(entry.role, Role::Local | Role::Global));
        personal.try_fold(0, |key, entry| Some(fingerprint((key, entry.plugin, entry.probe.anonymous_key()?))))
    }

    pub(crate) fn only(&self) -> Option<&[NodeId]> {
        self.filters().find_map(|entry| entry.probe.only())
    }

    pub(crate) fn pass(&self, node: &Node) -> bool {
        self.filters().all(|entry| entry.probe.check(node).fits())
    }

    /// A final rejection comes before one that eviction could hint.
    pub(crate) fn check(&self, node: &Node) -> Verdict {
        let mut worst = Verdict::Fits;
        for entry in self.filters() {
            match entry.probe.check(node) {
                never @ Verdict::Never(_) => return never,
                full if worst.fits() => worst = full,
                _ => {}
            }
        }
        worst
    }

    pub(crate) fn steady_score(&self, node: &Node) -> f64 {
        let steady = self.all.iter().filter(|entry| matches!(entry.scoring, Scoring::Steady));
        steady.map(|entry| entry.probe.score(node)).sum()
    }
}
