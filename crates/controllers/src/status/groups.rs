//! A PodGroup's phase, counts and conditions.

use basalt_api::{Decision, Kind, Lane, Notice, ObjectRef, Operation, PodGroupCondition, PodGroupStatus, Time, Write};
use basalt_model::{Job, JobId, Model, fingerprint};
use rustc_hash::FxHashMap;
use serde_json::json;

const UNSCHEDULABLE: &str = "Unschedulable";
const SCHEDULED: &str = "Scheduled";

#[derive(Default)]
pub struct GroupController {
    written: FxHashMap<JobId, Written>,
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
        let job = model.jobs.get(id).filter(|job| job.key.kind == Kind::PodGroup);
        let group = job.and_then(|job| model.objects.pod_group(&job.key.namespace, &job.key.name));
        let (Some(job), Some(group)) = (job, group) else {
            self.written.remove(&id);
            return;
        };
        let (uid, observed) = (fingerprint(&group.metadata.uid), fingerprint(&group.status));
        let written = self.written.get(&id).filter(|written| written.uid == uid);
        let is_anothers =
            job.tasks.is_empty() && job.spec.has_run && written.is_none_or(|written| written.status.running == 0);
        if is_anothers || job.counts.binding > 0 {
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
            decisions.push(Decision::Notice(Notice::warning(target.clone(), UNSCHEDULABLE, headline)));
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
        decisions.push(Decision::Write(Write { target, operation: Operation::Patch(patch), lane, ticket: None }));
        self.written.insert(id, Written { uid, over: observed, status });
    }
}

fn wanted(model: &Model, job: &Job, headline: Option<&str>, current: &PodGroupStatus) -> PodGroupStatus {
    let counts = &job.counts;
    let running = job.tasks.iter().filter(|task| model.tasks[**task].running).count();
    let scheduled = counts.bound + counts.leaving + counts.succeeded + counts.failed;
    let is_scheduled = scheduled > 0 && scheduled >= job.spec.min_member;
    let headline = headline.filter(|_| !job.is_whole() || scheduled == 0);
    let phase = match () {
        () if running > 0 && headline.is_some() => "Unknown",
        () if job.is_finished() && (is_scheduled || current.phase == "Completed") => "Completed",
        () if is_scheduled => "Running",
        () if job.admitted => "Inqueue",
        () => "Pending",
    };
    let conditions = match headline {
        Some(message) => with_condition(current, Some((UNSCHEDULABLE, "NotEnoughResources", message)), model.now),
        None if is_scheduled => {
            with_condition(current, Some((SCHEDULED, "tasks in gang are ready to be scheduled", "")), model.now)
        }
        // Its pods are about to be told why they wait, so what stands may well stay.
        None if counts.waiting > 0 || !job.admitted || phase == "Completed" => current.conditions.clone(),
        None => with_condition(current, None, model.now),
    };
    let [running, succeeded, failed] = [running, counts.succeeded as usize, counts.failed as usize]
        .map(|count| i32::try_from(count).unwrap_or(i32::MAX));
    PodGroupStatus { phase: phase.into(), running, succeeded, failed, conditions }
}

/// Of our two conditions only the one that holds is kept. Those of others stay.
fn with_condition(current: &PodGroupStatus, ours: Option<(&str, &str, &str)>, now: Time) -> Vec<PodGroupCondition> {
    let mut conditions = current.conditions.clone();
    conditions.retain(|condition| !matches!(condition.r#type.as_str(), UNSCHEDULABLE | SCHEDULED));
    conditions.extend(ours.map(|(kind, reason, message)| {
        let known = current.conditions.iter().find(|condition| condition.r#type == kind && condition.status == "True");
        // The server keeps whole seconds.
        let since = Time(now.0 - now.0.rem_euclid(1000));
        let begun = || PodGroupCondition {
            transition_id: format!("{}", now.0).into(),
            last_transition_time: Some(since),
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
