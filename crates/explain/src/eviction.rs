//! Whom a job evicts, or why it evicts nobody.

use std::collections::BTreeSet;

use basalt_api::Policy;
use basalt_engine::{Cause, Explanation, Obstacle};
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Job, Model};
use basalt_terminal::counted;

use crate::goal::Goal;

pub(crate) fn victims(goal: &Goal, cluster: &FakeCluster) -> Vec<String> {
    let model = cluster.engine().model();
    let members = goal.job(cluster).into_iter().flat_map(|job| &model.jobs[job].tasks);
    let members: BTreeSet<String> = members.map(|task| model.tasks[*task].to_string()).collect();
    let evictions = cluster.evictions().iter().map(|eviction| &eviction.decision);
    evictions
        .filter(|it| it.claimant.as_ref().is_some_and(|pod| members.contains(pod)))
        .map(|it| it.pod.to_string())
        .collect()
}

pub(crate) fn why_not(policy: &Policy, model: &Model, job: &Job, obstacles: &[Explanation]) -> Vec<String> {
    let has = |action: &str| policy.actions.iter().any(|listed| listed.name.ends_with(action));
    let Some(curable) = obstacles.iter().find(|obstacle| obstacle.curable) else {
        return vec!["no eviction would remove this obstacle".to_owned()];
    };
    if !has("preempt") && !has("reclaim") {
        return vec!["the policy has neither the preempt nor the reclaim action".to_owned()];
    }
    if job.counts.waiting == 0 {
        return vec!["it has no pod yet to evict for".to_owned()];
    }
    if !job.spec.may_preempt || job.waiting_tasks().any(|task| !model.tasks[task].template.may_preempt) {
        return vec!["it has preemptionPolicy: Never".to_owned()];
    }
    let running = |wanted: &dyn Fn(&Job) -> bool| -> usize {
        model.jobs.values().filter(|other| wanted(other)).map(|other| other.counts.bound as usize).sum()
    };
    let lower = running(&|other| other.spec.queue == job.spec.queue && other.spec.priority < job.spec.priority);
    let preempt = match lower {
        _ if !has("preempt") => "the policy lacks the preempt action".to_owned(),
        0 => format!("no pod in its queue has a priority below its {}", job.spec.priority),
        _ => {
            format!("its queue runs {} of lower priority, and those that may go free too little", counted(lower, "pod"))
        }
    };
    let reclaim = match running(&|other| other.spec.queue != job.spec.queue) {
        _ if !has("reclaim") => "the policy lacks the reclaim action",
        _ if is_at_own_capability(model, job, curable) => "reclaim does not lift a queue's capability",
        0 => "no other queue runs a pod",
        _ => "its share does not let it reclaim enough from other queues",
    };
    let protections = curable.protections.iter().map(|(pods, why)| format!("{pods} pod(s) {why}"));
    protections.chain([preempt, reclaim.to_owned()]).collect()
}

fn is_at_own_capability(model: &Model, job: &Job, explanation: &Explanation) -> bool {
    let Obstacle::Refused(reason) = &explanation.obstacle else { return false };
    let Cause::Limit(limit) = &reason.cause else { return false };
    let queue = job.spec.queue.map(|queue| &model.queues[queue].name);
    limit.bound == "capability" && limit.owner.as_ref().map(|owner| &owner.name) == queue
}
