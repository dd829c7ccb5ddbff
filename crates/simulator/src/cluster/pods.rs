//! A pod's life, as the API server and a kubelet that never fails would record it.

use std::time::Duration;

use basalt_api::{Kind, ObjectRef, Pod, PodCondition, Text, Time, Wait};
use rustc_hash::FxHashMap;

use super::Waiting;

const DEFAULT_GRACE_SECONDS: i64 = 30;

/// Neither finished nor terminating.
pub(super) fn is_live(pod: &Pod) -> bool {
    !pod.is_finished() && pod.metadata.deletion_timestamp.is_none()
}

pub(super) fn is_ready(pod: &Pod) -> bool {
    is_live(pod) && pod.condition("Ready").map_or(pod.status.phase == "Running", |ready| ready.status == "True")
}

/// For a manifest that has no status: with a node, it is running.
pub(super) fn supply_status(pod: &mut Pod, now: Time) {
    if pod.spec.node_name.is_empty() {
        pod.status.phase = "Pending".into();
    } else {
        let since = pod.status.start_time.or(pod.metadata.creation_timestamp).unwrap_or(now);
        start(pod, &pod.spec.node_name.clone(), since);
    }
}

pub(super) fn start(pod: &mut Pod, node: &Text, now: Time) {
    pod.spec.node_name = node.clone();
    pod.status.phase = "Running".into();
    pod.status.start_time = Some(now);
    pod.status.nominated_node_name = Text::default();
    pod.status.conditions.retain(|condition| condition.r#type != "PodScheduled" && condition.r#type != "Ready");
    pod.status.conditions.extend(["PodScheduled", "Ready"].map(|name| PodCondition {
        r#type: name.into(),
        status: "True".into(),
        last_transition_time: Some(now),
        ..PodCondition::default()
    }));
}

pub(super) fn finish(pod: &mut Pod) {
    pod.status.phase = "Succeeded".into();
    pod.status.conditions.retain(|condition| condition.r#type != "Ready");
}

pub(super) fn terminate(pod: &mut Pod, now: Time) {
    let grace = pod.spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS).max(0);
    pod.metadata.deletion_grace_period_seconds = Some(grace);
    pod.metadata.deletion_timestamp = Some(now + Duration::from_secs(grace.unsigned_abs()));
}

/// The engine does not repeat what the pod's condition already says, and says nothing of a gated pod.
pub(super) fn waiting(pod: &Pod, waits: &FxHashMap<ObjectRef, Wait>) -> Waiting {
    let reference = ObjectRef::of(Kind::Pod, &pod.metadata);
    let gates: Vec<&str> = pod.spec.scheduling_gates.iter().map(|gate| gate.name.as_str()).collect();
    let (reason, message) = match (waits.get(&reference), pod.condition("PodScheduled")) {
        _ if !gates.is_empty() => ("SchedulingGated", format!("held by the scheduling gate {}", gates.join(", "))),
        (Some(wait), _) => (wait.reason.as_str(), wait.message.clone()),
        (None, Some(shown)) => (shown.reason.as_str(), shown.message.to_string()),
        (None, None) => ("Pending", "no action of the policy has tried to place it".to_owned()),
    };
    Waiting { pod: reference, reason: reason.into(), message }
}
