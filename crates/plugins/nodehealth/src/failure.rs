//! What a pod's failure says about its node.

use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::{JobKey, Model, Node, Shape, Task};

/// A pod that fails later than this after its bind had started well.
const EARLY: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// The kubelet could not give the pod its devices. No tenant can bring that about on a sound node.
    Node,
    /// The pod may be at fault, or its tenant may have aimed it at the node.
    Unclear,
}

#[derive(Clone)]
pub(crate) struct Failure {
    pub(crate) node: Text,
    pub(crate) job: JobKey,
    pub(crate) blame: Blame,
    pub(crate) bound_at: Time,
    /// The pod's `status.reason`.
    pub(crate) reason: Text,
}

impl Failure {
    /// `None` if the reason is the pod's own, such as its deadline or its use of disk.
    pub(crate) fn of(model: &Model, task: &Task, reason: &str) -> Option<Self> {
        let node = &model.nodes[task.node().filter(|_| task.leaving.is_none())?];
        let blame = match reason {
            "UnexpectedAdmissionError" if has_a_choice(model, task.shape(), node) => Blame::Node,
            "UnexpectedAdmissionError" | "" | "Error" => Blame::Unclear,
            reason if reason.starts_with("OutOf") => Blame::Unclear,
            _ => return None,
        };
        let job = model.jobs[task.job?].key.clone();
        Some(Self { node: node.name.clone(), job, blame, bound_at: task.scheduled?, reason: reason.into() })
    }

    pub(crate) fn is_early(&self, now: Time) -> bool {
        now <= self.bound_at + EARLY
    }
}

/// Whether the pod's selectors would have let it run on another node.
fn has_a_choice(model: &Model, shape: &Shape, chosen: &Node) -> bool {
    let selects = |node: &Node| {
        node.spec.labels.includes(&shape.node_selector)
            && shape
                .node_affinity
                .required
                .as_ref()
                .is_none_or(|required| required.matches(&node.name, &node.spec.labels))
    };
    model.nodes.values().any(|node| node.id != chosen.id && node.spec.is_ours() && selects(node))
}
