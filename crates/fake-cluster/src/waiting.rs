//! Why a pod has no node.

use basalt_api::{Kind, ObjectRef, Pod, Text, Wait};

#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub pod: ObjectRef,
    pub reason: Text,
    pub message: String,
}

impl Waiting {
    /// A pod that the API server will not create.
    pub fn forbidden(pod: ObjectRef, message: String) -> Self {
        Self { pod, reason: "Forbidden".into(), message }
    }

    /// The engine does not repeat what the pod's condition already says, and says nothing of a gated pod.
    pub(crate) fn of(pod: &Pod, last_wait: Option<&Wait>) -> Self {
        let gates: Vec<&str> = pod.spec.scheduling_gates.iter().map(|gate| gate.name.as_str()).collect();
        let (reason, message) = match (last_wait, pod.condition("PodScheduled")) {
            _ if !gates.is_empty() => ("SchedulingGated", format!("held by the scheduling gate {}", gates.join(", "))),
            (Some(wait), _) => (wait.reason.as_str(), wait.message.clone()),
            (None, Some(shown)) => (shown.reason.as_str(), shown.message.to_string()),
            (None, None) => ("Pending", "no action of the policy has tried to place it".to_owned()),
        };
        Self { pod: ObjectRef::of(Kind::Pod, &pod.metadata), reason: reason.into(), message }
    }
}
