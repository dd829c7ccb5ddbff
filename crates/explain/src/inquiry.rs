//! From a question to its answer.

use basalt_api::{Object, Pod, WaitReason};
use basalt_cache::keys;
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Job, JobId, Model};
use basalt_terminal::counted;

use crate::answer::{Answer, Blocker, Place, Placement, State};
use crate::blockers::blocker;
use crate::error::Error;
use crate::forecast::{Start, first_moment};
use crate::goal::Goal;
use crate::outlook::{told_start, told_wait, waiting_line};
use crate::owners::full_name;
use crate::sandbox::Sandbox;
use crate::situation::{Sight, Situation};
use crate::subject::{Found, Subject};
use crate::{eviction, search};

const JOBS_AHEAD: usize = 3;

/// Either the whole answer, or what remains to be tried.
enum Standing {
    Plain(State, String),
    Unplaced(Goal),
}

pub fn explain(sandbox: &Sandbox<'_>, namespace: &str, subject: &Subject) -> Result<Answer, Error> {
    let (situation, model) = (sandbox.situation, sandbox.model());
    let (title, standing) = match subject.find(situation, model, namespace)? {
        Found::Pod(pod) => (format!("pod {namespace}/{}", pod.metadata.name), pod_standing(model, pod)),
        Found::Job(job) => {
            (format!("{} {namespace}/{}", subject.kind(), subject.name()), group_standing(situation, model, job))
        }
    };
    let answer =
        Answer { subject: title, now: situation.now, policy: situation.policy.origin.clone(), ..Answer::default() };
    let goal = match standing {
        Standing::Plain(state, summary) => return Ok(Answer { state, summary, ..answer }),
        Standing::Unplaced(goal) if situation.sight != Sight::Whole => return Ok(as_told(sandbox, &goal, answer)),
        Standing::Unplaced(goal) => goal,
    };
    let cluster = sandbox.settled()?;
    if goal.is_met(&cluster) {
        return Ok(starting(&goal, &cluster, answer));
    }
    waiting(sandbox, &goal, cluster, answer)
}

fn pod_standing(model: &Model, pod: &Pod) -> Standing {
    let task = model.task_named(&pod.metadata.namespace, &pod.metadata.name);
    let gates: Vec<&str> = pod.spec.scheduling_gates.iter().map(|gate| gate.name.as_str()).collect();
    let (state, summary) = match task.and_then(|task| Some((model.job_of(task)?, &model.tasks[task]))) {
        _ if pod.is_finished() => (State::Finished, format!("has finished: {}", pod.status.phase)),
        _ if pod.metadata.deletion_timestamp.is_some() => (State::Deleting, "is being deleted".to_owned()),
        _ if !pod.spec.node_name.is_empty() => {
            (State::Bound, format!("is already bound to node {}", pod.spec.node_name))
        }
        None => return foreign(pod),
        _ if !gates.is_empty() => (State::Gated, format!("is held by the scheduling gate {}", gates.join(", "))),
        Some((job, task)) => return Standing::Unplaced(Goal::of_pod(job, task)),
    };
    Standing::Plain(state, summary)
}

fn foreign(pod: &Pod) -> Standing {
    let name = Some(pod.spec.scheduler_name.as_str()).filter(|name| !name.is_empty()).unwrap_or("default-scheduler");
    let summary = format!("belongs to scheduler {name}; if that is basalt, add --scheduler-name {name}");
    Standing::Plain(State::OtherScheduler, summary)
}

fn group_standing(situation: &Situation, model: &Model, job: &Job) -> Standing {
    let (goal, counts) = (Goal::of_group(model, job), job.counts);
    let is_foreign_member = |pod: &&Pod| {
        pod.metadata.namespace == job.key.namespace
            && pod.metadata.annotations.get(keys::GROUP) == Some(job.key.name.as_str())
            && !situation.settings.scheduler_names.contains(&pod.spec.scheduler_name)
    };
    if job.tasks.is_empty()
        && let Some(pod) = situation.pods().find(is_foreign_member)
    {
        return foreign(pod);
    }
    let (state, summary) = match goal.pods.len() {
        _ if job.is_finished() => (State::Finished, "has finished".to_owned()),
        0 if counts.bound > 0 => {
            (State::Bound, format!("has {} bound, and none that waits", counted(counts.bound as usize, "pod")))
        }
        pods @ 1.. if pods == counts.gated as usize => {
            (State::Gated, format!("has {} behind scheduling gates", counted(pods, "pod")))
        }
        _ => return Standing::Unplaced(goal),
    };
    Standing::Plain(state, summary)
}

/// Repeats what the scheduler wrote on the pods.
fn as_told(sandbox: &Sandbox<'_>, goal: &Goal, answer: Answer) -> Answer {
    let pods = goal.pods.iter().filter_map(|pod| match sandbox.present.object(pod)? {
        Object::Pod(pod) => Some(&**pod),
        _ => None,
    });
    let Some((pod, condition)) = told_wait(pods) else {
        return Answer { summary: "is waiting, and the scheduler has not said why".to_owned(), ..answer };
    };
    let blocker = Blocker {
        pod: Some(pod.metadata.name.clone()),
        reason: condition.reason.clone(),
        message: condition.message.to_string(),
        ..Blocker::default()
    };
    let summary = "is waiting, by the scheduler's last word".to_owned();
    Answer { summary, blockers: vec![blocker], expected_start: told_start(&condition.message), ..answer }
}

fn starting(goal: &Goal, cluster: &FakeCluster, answer: Answer) -> Answer {
    let placed = goal.placed(cluster).map(|(pod, node)| Placement { pod: pod.to_string(), node: node.clone() });
    let placements: Vec<_> = placed.collect();
    let (state, summary) = match (placements.len(), goal.pods.len()) {
        (_, 0) => (State::Admitted, "passes admission, and has no pod to place yet".to_owned()),
        (placed, all) if placed == all => (State::WouldStart, "would start now".to_owned()),
        (placed, all) => (State::WouldStart, format!("would start now, with {placed} of its {all} waiting pods")),
    };
    Answer { state, summary, placements, victims: eviction::victims(goal, cluster), ..answer }
}

fn waiting(sandbox: &Sandbox<'_>, goal: &Goal, mut cluster: FakeCluster, mut answer: Answer) -> Result<Answer, Error> {
    let obstacles = goal.obstacles(&mut cluster);
    let model = cluster.engine().model();
    let mut reserved = None;
    if let (Some(id), Some(first)) = (goal.job(&cluster), obstacles.first()) {
        answer.summary = "is waiting".to_owned();
        answer.started_first = cluster.bindings().len().saturating_sub(goal.placed(&cluster).count());
        answer.blockers = obstacles.iter().map(|obstacle| blocker(model, obstacle)).collect();
        answer.queue = goal.job(&sandbox.present).and_then(|job| place(&sandbox.present, job));
        answer.eviction = eviction::why_not(&sandbox.policy, model, &model.jobs[id], &obstacles);
        let deadline = sandbox.deadline.halved();
        answer.cures = Some(search::cures(sandbox, deadline, goal, &cluster, &obstacles));
        answer.cut_short = deadline.has_passed();
        reserved = first.reserved_room;
        answer.reserved_nodes = reserved.map_or(0, |room| room.nodes);
    } else {
        answer = unblocked(goal, &cluster, answer);
    }
    let of_reservation = reserved.and_then(|room| Some(Start { at: room.start?, is_predicted: room.is_predicted }));
    let played = first_moment(cluster, sandbox.deadline, |cluster| goal.is_met(cluster))?;
    if let Some(start) = played.or(of_reservation.filter(|start| start.at > answer.now)) {
        (answer.expected_start, answer.predicted) = (Some(start.at), start.is_predicted);
    }
    answer.cut_short |= sandbox.deadline.has_passed();
    Ok(answer)
}

/// Nothing blocks the job, and yet it is not bound.
fn unblocked(goal: &Goal, cluster: &FakeCluster, answer: Answer) -> Answer {
    let model = cluster.engine().model();
    let held = goal.pods.iter().filter_map(|pod| {
        let task = &model.tasks[model.task_named(&pod.namespace, &pod.name)?];
        let node = task.node().filter(|_| !task.is_bound())?;
        Some(Placement { pod: pod.to_string(), node: model.nodes[node].name.clone() })
    });
    let placements: Vec<_> = held.collect();
    let told = cluster
        .waiting()
        .into_iter()
        .find(|it| goal.pods.iter().any(|pod| pod.name == it.pod.name && pod.namespace == it.pod.namespace));
    let (state, summary) = match (told, placements.is_empty()) {
        (Some(told), false) if told.reason == WaitReason::Preparing.as_str() => {
            (State::Starting, format!("has its room: {}", told.message))
        }
        (_, false) => (State::Starting, "has its room, and starts once the pods that are leaving have gone".to_owned()),
        (Some(told), true) => (State::Waiting, format!("is waiting: {}", told.message)),
        (None, true) => (State::Waiting, "has no pod that stays placed".to_owned()),
    };
    Answer { state, summary, placements, ..answer }
}

fn place(cluster: &FakeCluster, id: JobId) -> Option<Place> {
    let model = cluster.engine().model();
    let queue = &model.queues[model.jobs[id].spec.queue?];
    let line = waiting_line(cluster, queue.jobs.iter().copied());
    let before = line.iter().position(|job| *job == id)?;
    let ahead = line.iter().take(before.min(JOBS_AHEAD)).map(|job| full_name(model, &model.jobs[*job]));
    Some(Place { name: queue.name.clone(), position: before + 1, waiting: line.len(), ahead: ahead.collect() })
}
