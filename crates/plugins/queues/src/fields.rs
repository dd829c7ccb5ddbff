//! Warns of the fields of a Queue that the policy leaves unread.

use std::collections::BTreeSet;

use basalt_api::{PluginEntry, PolicyError, QueueSpec};
use basalt_model::{Change, Model, QueueId};
use basalt_session::{CycleHooks, EventHandler, Outbox, Plugin, Setup};
use basalt_shares::Warnings;

use crate::sharing::{CAPACITY, PROPORTION, ROOT, SHARE_BY_WEIGHT};

pub(crate) const NAME: &str = "queuefields";

struct Field {
    name: &'static str,
    is_set: fn(&QueueSpec) -> bool,
    is_read_by: fn(&PluginEntry) -> bool,
    /// Completes "the policy lacks …".
    reader: &'static str,
}

const fn of_either_plugin(name: &'static str, is_set: fn(&QueueSpec) -> bool) -> Field {
    let is_read_by = |entry: &PluginEntry| [PROPORTION, CAPACITY].contains(&entry.name.as_str());
    Field { name, is_set, is_read_by, reader: "proportion or capacity" }
}

static FIELDS: [Field; 7] = [
    of_either_plugin("capability", |spec| !spec.capability.is_empty()),
    of_either_plugin("guarantee", |spec| !spec.guarantee.resource.is_empty()),
    of_either_plugin("priority", |spec| spec.priority != 0),
    Field {
        name: "weight",
        is_set: |spec| spec.weight.is_some_and(|weight| weight != 1),
        is_read_by: |entry| {
            entry.name == PROPORTION
                || entry.name == CAPACITY && entry.arguments.boolean(SHARE_BY_WEIGHT, false).is_ok_and(|is_on| is_on)
        },
        reader: "proportion, or capacity with shareByWeight",
    },
    Field {
        name: "deserved",
        is_set: |spec| !spec.deserved.is_empty(),
        is_read_by: |entry| entry.name == CAPACITY,
        reader: CAPACITY,
    },
    Field {
        name: "parent",
        is_set: |spec| !["", ROOT].contains(&spec.parent.as_str()),
        is_read_by: |entry| entry.name == CAPACITY && entry.switches.hierarchy,
        reader: "capacity with enableHierarchy",
    },
    Field {
        name: "affinity",
        is_set: |spec| spec.affinity.as_ref().is_some_and(|affinity| *affinity != Default::default()),
        is_read_by: |entry| entry.name == "nodegroup",
        reader: "nodegroup",
    },
];

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let unread = FIELDS.iter().filter(|field| !setup.policy.tiers.iter().flatten().any(field.is_read_by)).collect();
    Ok(Box::new(UnreadFields { unread, changed: BTreeSet::new(), warnings: Warnings::new("UnreadField") }))
}

#[derive(Clone)]
struct UnreadFields {
    unread: Vec<&'static Field>,
    changed: BTreeSet<QueueId>,
    warnings: Warnings<QueueId>,
}

basalt_session::plugin!(UnreadFields);

impl EventHandler for UnreadFields {
    fn observe(&mut self, _: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::QueueChanged(queue) => drop(self.changed.insert(queue)),
            Change::QueueRemoving(queue) => {
                self.changed.remove(&queue);
                self.warnings.set(queue, BTreeSet::new(), out);
            }
            _ => {}
        }
    }
}

impl CycleHooks for UnreadFields {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        for id in std::mem::take(&mut self.changed) {
            let queue = &model.queues[id];
            let set =
                self.unread.iter().filter(|field| queue.object.as_ref().is_some_and(|it| (field.is_set)(&it.spec)));
            let faults = set.map(|Field { name, reader, .. }| {
                (queue.reference(), format!("spec.{name} has no effect, as the scheduler's policy lacks {reader}"))
            });
            self.warnings.set(id, faults.collect(), out);
        }
    }
}
