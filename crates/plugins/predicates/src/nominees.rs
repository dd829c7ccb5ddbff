//! Room that another scheduler has nominated for its own waiting pods. If a pod of no higher priority took it, that
//! scheduler would evict again.

use std::collections::BTreeSet;

use basalt_model::{Model, Node, NodeId, Resources, Task, TaskId};
use basalt_session::{Horizon, Probe, Probes, Reason, Role, Verdict};

use crate::verdict::{NAME, full};

/// The nodes that have nominees.
#[derive(Clone, Default)]
pub(crate) struct Nominations(BTreeSet<NodeId>);

struct NominatedRoom<'a> {
    request: &'a Resources,
    priority: i32,
    horizon: Horizon,
}

/// The other scheduler goes by the pod's own priority, which may be lower than its job's.
pub(crate) fn priority_below_job(model: &Model, task: TaskId) -> Option<i32> {
    let own = model.tasks[task].template.priority;
    model.job_of(task).is_some_and(|job| own < job.spec.priority).then_some(own)
}

impl Nominations {
    pub(crate) fn node_changed(&mut self, node: &Node) {
        if node.spec.nominees.is_empty() {
            self.0.remove(&node.id);
        } else {
            self.0.insert(node.id);
        }
    }

    pub(crate) fn probe<'a>(&self, model: &'a Model, id: TaskId, horizon: Horizon, probes: &mut Probes<'a>) {
        if self.0.is_empty() {
            return;
        }
        let task: &Task = &model.tasks[id];
        let of_job = model.job_of(id).map_or(task.template.priority, |job| job.spec.priority);
        probes.add(NominatedRoom { request: task.request(), priority: task.template.priority.min(of_job), horizon });
    }
}

impl Probe for NominatedRoom<'_> {
    fn key(&self) -> u64 {
        self.priority.cast_unsigned().into()
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    fn check(&self, node: &Node) -> Verdict {
        let mut ahead = node.spec.nominees.iter().filter(|nominee| nominee.priority >= self.priority).peekable();
        if ahead.peek().is_none() {
            return Verdict::Fits;
        }
        let kept: Resources = ahead.map(|nominee| &nominee.shape.request).sum();
        if self.request.fits_in(&(node.free.clone() - &kept)) {
            return Verdict::Fits;
        }
        let reason = Reason::fixed(NAME, "node(s) had their room nominated for another scheduler's pod");
        full(reason, self.horizon, node.tasks.iter().copied())
    }
}
