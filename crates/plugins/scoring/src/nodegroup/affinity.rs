//! The node groups that a queue's pods may use, and those that they prefer.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{QueueAffinity, Text};
use basalt_model::{Model, Node, Queue, QueueId, fingerprint};
use basalt_session::{Outbox, Probe, Probes, QueueingHint, Reason, Role, Scoring, Verdict};

use super::{NAME, group_of};

const ROOT_QUEUE: &str = "root";
const REQUIRED_SCORE: f64 = 100.0;
const PREFERRED_SCORE: f64 = 50.0;
const AVOIDED_SCORE: f64 = -1.0;

#[derive(Clone)]
pub(super) struct Options {
    /// Whether a queue with no affinity is kept off unlabelled nodes too.
    pub(super) strict: bool,
    /// Whether a group is only for the queues that name it. If not, only what a queue requires restricts it.
    pub(super) exclusive: bool,
    /// Whether an earlier preferred group beats a later one.
    pub(super) ordered: bool,
    pub(super) inherits: bool,
}

#[derive(Clone)]
pub(super) struct Affinities {
    options: Options,
    /// Only the queues that name some group.
    by_queue: BTreeMap<QueueId, Groups>,
    outdated: bool,
}

#[derive(Clone, PartialEq)]
struct Groups {
    /// Of the groups that the queue may use.
    scores: BTreeMap<Text, f64>,
    /// Empty if the queue requires none.
    required: BTreeSet<Text>,
    forbidden: Vec<Text>,
    key: u64,
}

impl Affinities {
    pub(super) fn new(options: Options) -> Self {
        Self { options, by_queue: BTreeMap::new(), outdated: false }
    }

    pub(super) fn queue_changed(&mut self, queue: &Queue) {
        let has_affinity = queue.object.as_ref().is_some_and(|object| object.spec.affinity.is_some());
        // An affinity that names no group still hides an ancestor's, which is then in `by_queue`.
        self.outdated |= has_affinity || !self.by_queue.is_empty();
    }

    pub(super) fn refresh(&mut self, model: &Model, out: &mut Outbox) {
        if !std::mem::take(&mut self.outdated) {
            return;
        }
        let before = std::mem::take(&mut self.by_queue);
        for (id, queue) in model.queues.iter() {
            let groups =
                self.affinity_of(model, queue).and_then(|affinity| Groups::new(affinity, self.options.ordered));
            if groups.as_ref() != before.get(&id) {
                out.raise(changed(id));
            }
            if let Some(groups) = groups {
                self.by_queue.insert(id, groups);
            }
        }
    }

    pub(super) fn probe<'a>(&'a self, queue: QueueId, probes: &mut Probes<'a>) {
        let groups = self.by_queue.get(&queue);
        if groups.is_some() || self.options.exclusive {
            probes.add(Membership { queue, groups, options: &self.options });
        }
    }

    /// The queue's own, or that of its nearest ancestor that has one.
    fn affinity_of<'a>(&self, model: &'a Model, queue: &'a Queue) -> Option<&'a QueueAffinity> {
        let lineage = std::iter::successors(queue.object.as_ref(), |child| {
            let parent = if child.spec.parent.is_empty() { ROOT_QUEUE } else { &child.spec.parent };
            model.queues[model.queue_named(parent)?].object.as_ref().filter(|_| child.metadata.name != ROOT_QUEUE)
        });
        // Parents may form a cycle.
        let depth = if self.options.inherits { model.queues.len() } else { 1 };
        lineage.take(depth).find_map(|queue| queue.spec.affinity.as_ref())
    }
}

impl Groups {
    fn new(affinity: &QueueAffinity, ordered: bool) -> Option<Self> {
        let sought = affinity.node_group_affinity.clone().unwrap_or_default();
        let shunned = affinity.node_group_anti_affinity.clone().unwrap_or_default();
        if [&sought.required, &sought.preferred, &shunned.required, &shunned.preferred].iter().all(|it| it.is_empty()) {
            return None;
        }
        let mut scores = BTreeMap::new();
        for (rank, group) in sought.preferred.iter().enumerate() {
            let discount = if ordered { rank as f64 / sought.preferred.len() as f64 } else { 0.0 };
            scores.entry(group.clone()).or_insert(PREFERRED_SCORE * (1.0 - discount));
        }
        let required: BTreeSet<Text> = sought.required.into_iter().collect();
        for group in &required {
            *scores.entry(group.clone()).or_default() += REQUIRED_SCORE;
        }
        scores.extend(shunned.preferred.into_iter().map(|group| (group, AVOIDED_SCORE)));
        for group in &shunned.required {
            scores.remove(group);
        }
        Some(Self { scores, required, forbidden: shunned.required, key: fingerprint(affinity) })
    }

    fn requirements_allow(&self, group: Option<&str>) -> bool {
        let is_required = self.required.is_empty() || group.is_some_and(|group| self.required.contains(group));
        is_required && self.forbidden.iter().all(|forbidden| Some(forbidden.as_str()) != group)
    }
}

fn changed(queue: QueueId) -> QueueingHint {
    QueueingHint::new("Queue", (NAME, queue))
}

struct Membership<'a> {
    queue: QueueId,
    groups: Option<&'a Groups>,
    options: &'a Options,
}

impl Probe for Membership<'_> {
    fn key(&self) -> u64 {
        self.groups.map_or(0, |groups| groups.key)
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    fn check(&self, node: &Node) -> Verdict {
        let text = match (group_of(&node.spec), self.groups) {
            (None, None) if !self.options.strict => return Verdict::Fits,
            (group, Some(groups)) if !self.options.exclusive && groups.requirements_allow(group) => {
                return Verdict::Fits;
            }
            (Some(group), Some(groups)) if self.options.exclusive && groups.scores.contains_key(group) => {
                return Verdict::Fits;
            }
            (None, _) => "node(s) had no node group label",
            (Some(_), None) => "node(s) were in a node group, and the queue has no node group affinity",
            (Some(_), Some(_)) => "node(s) didn't match the queue's node group affinity",
        };
        Verdict::Never(Reason::fixed(NAME, text))
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.push(changed(self.queue));
    }

    fn scoring(&self) -> Scoring {
        if self.groups.is_some() { Scoring::Steady } else { Scoring::None }
    }

    fn score(&self, node: &Node) -> f64 {
        group_of(&node.spec).and_then(|group| self.groups?.scores.get(group)).copied().unwrap_or(0.0)
    }
}
