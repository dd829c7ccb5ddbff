//! What each queue holds together with the queues below it, kept up to date by differences.

use std::collections::BTreeSet;

use basalt_api::Text;
use basalt_model::{Model, Queue, QueueId, Resources};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct Holdings {
    queues: FxHashMap<QueueId, Holding>,
    /// Every name that has been some queue's parent since the last recount.
    parents: FxHashSet<Text>,
}

#[derive(Default)]
struct Holding {
    parent: Option<Text>,
    own: Resources,
    in_all: Resources,
}

fn parent_name(queue: &Queue) -> Option<&str> {
    let name = &queue.object.as_ref()?.spec.parent;
    Some(if name.is_empty() { "root" } else { name })
}

/// The queue and those above it, each once even in a cycle.
fn lineage(model: &Model, queue: QueueId) -> Vec<QueueId> {
    let parent = |child: QueueId| model.queue_named(parent_name(&model.queues[child])?);
    let mut line = vec![queue];
    while let Some(next) = line.last().and_then(|child| parent(*child)).filter(|next| !line.contains(next)) {
        line.push(next);
    }
    line
}

impl Holdings {
    pub(super) fn of(&self, queue: QueueId) -> Resources {
        self.queues.get(&queue).map(|holding| holding.in_all.clone()).unwrap_or_default()
    }

    /// Takes in the queues that changed, and returns those whose sums may have.
    pub(super) fn update(&mut self, model: &Model, mut changed: Vec<QueueId>) -> BTreeSet<QueueId> {
        let added = changed.iter().filter(|id| !self.queues.contains_key(id)).count();
        let any_removed = self.queues.len() + added > model.queues.len();
        if any_removed || changed.iter().any(|id| self.reshapes_the_tree(*id, &model.queues[*id])) {
            *self = Self::default();
            changed = model.queues.ids().collect();
        }
        let mut affected = BTreeSet::new();
        for id in changed {
            let (queue, holding) = (&model.queues[id], self.queues.entry(id).or_default());
            holding.parent = parent_name(queue).map(Text::from);
            self.parents.extend(holding.parent.clone());
            let gained = queue.allocated.clone() - &std::mem::replace(&mut holding.own, queue.allocated.clone());
            affected.insert(id);
            if gained.is_zero() {
                continue;
            }
            for above in lineage(model, id) {
                self.queues.entry(above).or_default().in_all += &gained;
                affected.insert(above);
            }
        }
        affected
    }

    /// Whether amounts that are already counted now belong to other ancestors.
    fn reshapes_the_tree(&self, id: QueueId, queue: &Queue) -> bool {
        match self.queues.get(&id) {
            Some(known) => known.parent.as_deref() != parent_name(queue) && !known.in_all.is_zero(),
            None => self.parents.contains(&queue.name),
        }
    }
}
