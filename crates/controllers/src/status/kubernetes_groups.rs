//! The condition of a PodGroup of Kubernetes' own gang API.

use basalt_api::{Condition, CustomObject, Decision, Lane, ObjectRef, Operation, Time, Write};
use basalt_model::{Job, fingerprint};
use basalt_owners::{KUBERNETES_POD_GROUP, kubernetes};
use serde_json::json;

/// The write that brings the condition up to date, and a fingerprint of it. Once it is true it stays so.
pub(super) fn condition_write(
    group: &CustomObject,
    job: &Job,
    headline: Option<&str>,
    now: Time,
) -> Option<(u64, Decision)> {
    let kind = kubernetes::condition_type(group);
    let mut conditions = group.read::<kubernetes::PodGroup>().ok()?.status.conditions;
    let current = conditions.extract_if(.., |condition| condition.r#type == kind).last();
    if job.tasks.is_empty() || current.as_ref().is_some_and(|condition| condition.status == "True") {
        return None;
    }
    let is_scheduled = job.counts.bound + job.counts.succeeded >= job.spec.min_member;
    let (status, reason, message) =
        if is_scheduled { ("True", "Scheduled", "") } else { ("False", "Unschedulable", headline?) };
    let unchanged = current.filter(|condition| condition.status == status);
    if unchanged.as_ref().is_some_and(|condition| condition.message == message) {
        return None;
    }
    let lane = if unchanged.is_some() { Lane::Rewording } else { Lane::Status };
    conditions.push(Condition {
        r#type: kind.into(),
        status: status.into(),
        reason: reason.into(),
        message: message.into(),
        observed_generation: group.metadata.generation,
        last_transition_time: unchanged.and_then(|it| it.last_transition_time).or(Some(now.whole_seconds())),
    });
    let patch = json!({"metadata": {"uid": group.metadata.uid}, "status": {"conditions": conditions}});
    let target = ObjectRef::of(KUBERNETES_POD_GROUP, &group.metadata);
    let write = Write { target, operation: Operation::PatchStatus(patch), lane, ticket: None };
    Some((fingerprint((&group.metadata.uid, status, message)), write.into()))
}
