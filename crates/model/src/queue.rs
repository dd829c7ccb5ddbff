//! A queue and the books of its own jobs. Plugins sum them up a hierarchy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_api::{self as api, Kind, ObjectRef, Text};

use crate::{JobId, Resources};

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub name: Text,
    /// `None` for a name that only jobs know. The default and root queues always have one, with no UID until stored.
    pub object: Option<Arc<api::Queue>>,
    pub jobs: BTreeSet<JobId>,
    /// By tasks that hold room, the leaving and the nominated included.
    pub allocated: Resources,
    /// The part of `allocated` that is on its way out.
    pub leaving: Resources,
    /// By waiting tasks that could start if there were room.
    pub pending: Resources,
    /// The unmet `minResources` of admitted jobs.
    pub inqueue: Resources,
    /// What jobs hold above their `minResources`.
    pub elastic: Resources,
    /// How many of its jobs hold room, by priority.
    pub priorities: BTreeMap<i32, u32>,
    /// Rises with every change of the above.
    pub version: u64,
}

impl Queue {
    /// An empty state is open.
    pub fn is_open(&self) -> bool {
        self.object.as_ref().is_some_and(|queue| matches!(queue.status.state.as_str(), "" | "Open"))
    }

    /// What it will hold once the leaving have left.
    pub fn staying(&self) -> Resources {
        self.allocated.clone() - &self.leaving
    }

    /// What it holds and what it could use.
    pub fn demand(&self) -> Resources {
        if self.is_open() { self.staying() + &self.pending } else { self.staying() }
    }

    pub fn reference(&self) -> ObjectRef {
        let uid = self.object.as_ref().map(|queue| queue.metadata.uid.clone()).unwrap_or_default();
        ObjectRef { kind: Kind::Queue, namespace: Text::default(), name: self.name.clone(), uid }
    }
}
