//! A PodGroup's phase, counts and conditions.

use basalt_api::{
    Decision, Kind, Lane, Notice, Object, ObjectRef, Operation, PodGroup, PodGroupCondition, PodGroupStatus, Time,
    Write,
};
use basalt_model::{Counts, History, Job, JobId, Model, fingerprint};
use basalt_owners::KUBERNETES_POD_GROUP;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::kubernetes_groups;

const UNSCHEDULABLE: &str = "Unschedulable";
const SCHEDULED: &str = "Scheduled";

#[derive(Default)]
pub struct GroupController {
    written: FxHashMap<JobId, Written>,
    /// The fingerprint of the last condition that was written to a group of Kubernetes' own.
    conditions: FxHashMap<JobId, u64>,
}

/// Our last write, until the group shows something new.
struct Written {
    uid: u64,
    over: u64,
    status: PodGroupStatus,
}

impl GroupController {
    /// `headline` says why the job waits for its minimums. The job may have been removed.
    pub fn reconcile(&mut self, model: &Model, id: JobId, headline: Option<&str>, decisions: &mut Vec<Decision>) {
        let job = model.jobs.get(id).filter(|job| job.reference().is_some());
        let group = job.and_then(|job| model.objects.get(job.key.kind, &job.key.namespace, &job.key.name));
        let gates = job.filter(|_| headline.is_none() && group.is_some()).and_then(|job| waits_for_gates(model, job));
        let headline = headline.or(gates.as_deref());
        match (job, group) {
            (Some(job), Some(Object::PodGroup(group))) => self.write_status(model, id, job, group, headline, decisions),
            (Some(job), Some(Object::Custom(group))) if job.key.kind == KUBERNETES_POD_GROUP => {
                if let Some((said, write)) = kubernetes_groups::condition_write(group, job, headline, model.now)
                    && self.conditions.insert(id, said) != Some(said)
                {
                    decisions.push(write);
                }
            }
            _ => self.forget(id),
        }
    }

    pub fn forget(&mut self, job: JobId) {
        self.written.remove(&job);
        self.conditions.remove(&job);
    }

    fn write_status(
        &mut self,
        model: &Model,
        id: JobId,
        job: &Job,
        group: &PodGroup,
        headline: Option<&str>,
        decisions: &mut Vec<Decision>,
    ) {
        let (uid, observed) = (fingerprint(&group.metadata.uid), fingerprint(&group.status));
        let written = self.written.get(&id).filter(|written| written.uid == uid);
        // A group that ran and has no pods left may have been another scheduler's.
        let ran_unseen = job.tasks.is_empty()
            && job.spec.has_run()
            && written.is_none_or(|written| written.status.phase == "Completed");
        if job.spec.history == History::Foreign || ran_unseen || job.counts.binding > 0 {
            return;
        }
        let current =
            written.filter(|written| written.over == observed).map_or(&group.status, |written| &written.status);
        let status = wanted(model, job, headline, current);
        if status == *current {
            return;
        }
        let target = ObjectRef::of(Kind::PodGroup, &group.metadata);
        let waits =
            |status: &PodGroupStatus| status.conditions.iter().any(|condition| condition.r#type == UNSCHEDULABLE);
        let is_rewording = waits(&status)
            && waits(current)
            && PodGroupStatus { conditions: current.conditions.clone(), ..status.clone() } == *current;
        if let Some(headline) = headline.filter(|_| waits(&status) && !waits(current)) {
            decisions.push(Decision::from(Notice::warning(target.clone(), UNSCHEDULABLE, headline)));
        }
        let lane = match status.phase.as_str() {
            // Operators create the pods only once they see it.
            "Inqueue" if job.tasks.is_empty() => Lane::Urgent,
            _ if is_rewording => Lane::Rewording,
            _ => Lane::Status,
        };
        let PodGroupStatus { phase, running, succeeded, failed, conditions } = &status;
        let patch = json!({
            "metadata": {"uid": group.metadata.uid},
            "status": {"phase": phase, "running": running, "succeeded": succeeded, "failed": failed, "conditions": conditions},
        });
        decisions.push(Decision::from(Write { target, operation: Operation::Patch(patch), lane, ticket: None }));
        self.written.insert(id, Written { uid, over: observed, status });
    }
}

/// Gated pods are never tried, so nothing else says why their gang waits.
fn waits_for_gates(model: &Model, job: &Job) -> Option<String> {
    let Counts { waiting, gated, .. } = job.counts;
    let gates = if waiting == 0 && !job.is_whole() { job.gates(model)? } else { return None };
    Some(format!(
        "gang {job} has {} of the {} pods that it needs; {gated} more {gates}",
        job.counts.standing(),
        job.spec.min_member
    ))
}

fn wanted(model: &Model, job: &Job, headline: Option<&str>, current: &PodGroupStatus) -> PodGroupStatus {
    let counts = &job.counts;
    let running = job.tasks.iter().filter(|task| model.tasks[**task].running).count();
    let succeeded = counts.succeeded.saturating_add(counts.departed);
    let scheduled = (counts.bound + counts.leaving + counts.failed).saturating_add(succeeded);
    let is_scheduled = scheduled > 0 && scheduled >= job.spec.min_member;
    let headline = headline.filter(|_| !job.is_whole() || scheduled == 0);
    let has_run = matches!(current.phase.as_str(), "Running" | "Unknown");
    let has_lost_members = has_run && !job.is_whole() && counts.bound > 0;
    let phase = match () {
        () if has_lost_members || running > 0 && headline.is_some() => "Unknown",
        () if job.is_finished() && (is_scheduled || current.phase == "Completed") => "Completed",
        () if is_scheduled => "Running",
        () if has_run && job.is_finished() => "Unknown",
        () if job.is_admitted() => "Inqueue",
        () => "Pending",
    };
    let conditions = match headline {
        Some(message) => with_condition(current, Some((UNSCHEDULABLE, "NotEnoughResources", message)), model.now),
        None if is_scheduled && !has_lost_members => {
            with_condition(current, Some((SCHEDULED, "tasks in gang are ready to be scheduled", "")), model.now)
        }
        // Its pods are about to be told why they wait, so what stands may well stay.
        None if counts.waiting > 0 || !job.is_admitted() || phase == "Completed" => current.conditions.clone(),
        None => with_condition(current, None, model.now),
    };
    let [running, succeeded, failed] =
        [running, succeeded as usize, counts.failed as usize].map(|count| i32::try_from(count).unwrap_or(i32::MAX));
    PodGroupStatus { phase: phase.into(), running, succeeded, failed, conditions }
}

/// Of our two conditions only the one that holds is kept. Those of others stay.
fn with_condition(current: &PodGroupStatus, ours: Option<(&str, &str, &str)>, now: Time) -> Vec<PodGroupCondition> {
    let mut conditions = current.conditions.clone();
    conditions.retain(|condition| !matches!(condition.r#type.as_str(), UNSCHEDULABLE | SCHEDULED));
    conditions.extend(ours.map(|(kind, reason, message)| {
        let known = current.conditions.iter().find(|condition| condition.r#type == kind && condition.status == "True");
        let begun = || PodGroupCondition {
            transition_id: format!("{}", now.millis()).into(),
            last_transition_time: Some(now.whole_seconds()),
            ..Default::default()
        };
        PodGroupCondition {
            r#type: kind.into(),
            status: "True".into(),
            reason: reason.into(),
            message: message.into(),
            ..known.cloned().unwrap_or_else(begun)
        }
    }));
    conditions
}
