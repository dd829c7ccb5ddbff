//! A pod's life, as the API server and a kubelet would record it.

use std::time::Duration;

use basalt_api::{Pod, PodCondition, Text, Time};

const DEFAULT_GRACE_SECONDS: i64 = 30;

/// Neither finished nor terminating.
pub(crate) fn is_live(pod: &Pod) -> bool {
    !pod.is_finished() && pod.metadata.deletion_timestamp.is_none()
}

pub(crate) fn is_waiting(pod: &Pod) -> bool {
    is_live(pod) && pod.spec.node_name.is_empty()
}

pub(crate) fn is_ready(pod: &Pod) -> bool {
    is_live(pod) && pod.condition("Ready").map_or(pod.status.phase == "Running", |ready| ready.status == "True")
}

/// For a manifest that has no status: with a node, it is running.
pub(crate) fn supply_status(pod: &mut Pod, now: Time) {
    if pod.spec.node_name.is_empty() {
        pod.status.phase = "Pending".into();
    } else {
        let since = pod.status.start_time.or(pod.metadata.creation_timestamp).unwrap_or(now);
        start(pod, &pod.spec.node_name.clone(), since);
    }
}

pub(crate) fn condition(name: &str) -> PodCondition {
    PodCondition { r#type: name.into(), status: "True".into(), ..PodCondition::default() }
}

pub(crate) fn set_condition(pod: &mut Pod, condition: PodCondition) {
    match pod.status.conditions.iter_mut().find(|old| old.r#type == condition.r#type) {
        Some(old) => *old = condition,
        None => pod.status.conditions.push(condition),
    }
}

pub(crate) fn start(pod: &mut Pod, node: &Text, now: Time) {
    pod.spec.node_name = node.clone();
    pod.status.phase = "Running".into();
    pod.status.start_time = Some(now);
    pod.status.nominated_node_name = Text::default();
    for name in ["PodScheduled", "Ready"] {
        set_condition(pod, PodCondition { last_transition_time: Some(now), ..condition(name) });
    }
}

pub(crate) fn finish(pod: &mut Pod) {
    pod.status.phase = "Succeeded".into();
    pod.status.conditions.retain(|condition| condition.r#type != "Ready");
}

pub(crate) fn terminate(pod: &mut Pod, now: Time) {
    let grace = pod.spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS).max(0);
    pod.metadata.deletion_timestamp = Some(now + Duration::from_secs(grace.unsigned_abs()));
}

/// The pod that a controller makes in place of this one. It has no UID yet.
pub fn replacement(pod: &Pod) -> Pod {
    let mut pod = Pod { status: Default::default(), ..pod.clone() };
    pod.spec.node_name = Text::default();
    let metadata = &mut pod.metadata;
    metadata.uid = Text::default();
    (metadata.creation_timestamp, metadata.deletion_timestamp) = (None, None);
    pod
}
