//! From a question to its answer.

use basalt_api::{Object, Pod};
use basalt_engine::{Cause, Explanation, NearMiss, Obstacle};
use basalt_model::{Job, JobId, Model, Resource, Resources};
use basalt_simulator::Cluster;

use crate::goal::Goal;
use crate::subject::{find_group, find_pod, name_of};
use crate::text::counted;
use crate::{Answer, Blocker, Error, NodeCount, PassedLimit, Place, Placement, Shortfall, Situation, State, Subject};
use crate::{eviction, forecast, search};

const JOBS_AHEAD: usize = 3;

/// Either the whole answer, or what remains to be tried.
enum Standing {
    Plain(State, String),
    Unplaced(Goal),
}

pub fn explain(situation: &Situation, namespace: &str, subject: &Subject) -> Result<Answer, Error> {
    let title = format!("{} {namespace}/{}", subject.kind(), subject.name());
    let answer = Answer { subject: title, now: situation.now, ..Answer::default() };
    let goal = match standing(situation, namespace, subject)? {
        Standing::Plain(state, summary) => return Ok(Answer { state, summary, ..answer }),
        Standing::Unplaced(goal) => goal,
    };
    let cluster = situation.settled()?;
    Ok(if goal.is_met(&cluster) {
        starting(&goal, &cluster, answer)
    } else {
        waiting(situation, &goal, cluster, answer)?
    })
}

fn standing(situation: &Situation, namespace: &str, subject: &Subject) -> Result<Standing, Error> {
    let mut cluster = situation.cluster(situation.objects.iter().cloned())?;
    cluster.take_stock();
    let model = cluster.engine().model();
    let found = match subject {
        Subject::Pod(name) => find_pod(&situation.objects, namespace, name).map(|pod| pod_standing(model, pod)),
        Subject::Group(name) => find_group(model, namespace, name).map(|job| group_standing(situation, model, job)),
    };
    found.ok_or_else(|| subject.not_found(namespace, &situation.objects, model))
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
    if let Some(pod) = foreign_member(situation, job).filter(|_| job.tasks.is_empty()) {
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

fn foreign_member<'a>(situation: &'a Situation, job: &Job) -> Option<&'a Pod> {
    situation.objects.iter().find_map(|object| match object {
        Object::Pod(pod)
            if pod.metadata.namespace == job.key.namespace
                && pod.metadata.annotations.get("scheduling.k8s.io/group-name") == Some(job.key.name.as_str())
                && !situation.settings.scheduler_names.contains(&pod.spec.scheduler_name) =>
        {
            Some(&**pod)
        }
        _ => None,
    })
}

fn starting(goal: &Goal, cluster: &Cluster, answer: Answer) -> Answer {
    let placed = goal.placed(cluster).map(|(pod, node)| Placement { pod: pod.to_string(), node: node.clone() });
    let placements: Vec<_> = placed.collect();
    let (state, summary) = match (placements.len(), goal.pods.len()) {
        (_, 0) => (State::Admitted, "passes admission, and has no pod to place yet".to_owned()),
        (placed, all) if placed == all => (State::WouldStart, "would start now".to_owned()),
        (placed, all) => (State::WouldStart, format!("would start now, with {placed} of its {all} waiting pods")),
    };
    Answer { state, summary, placements, victims: eviction::victims(goal, cluster), ..answer }
}

fn waiting(situation: &Situation, goal: &Goal, mut cluster: Cluster, mut answer: Answer) -> Result<Answer, Error> {
    let obstacles = goal.obstacles(&mut cluster);
    let model = cluster.engine().model();
    let (Some(id), Some(first)) = (goal.job(&cluster), obstacles.first()) else {
        return unblocked(goal, cluster, answer);
    };
    answer.summary = "is waiting".to_owned();
    answer.started_first = cluster.bindings().len().saturating_sub(goal.placed(&cluster).count());
    answer.blockers = obstacles.iter().map(|obstacle| blocker(model, obstacle)).collect();
    answer.queue = place(&cluster, id);
    answer.eviction = eviction::why_not(&situation.policy, model, &model.jobs[id], &obstacles);
    answer.cures = search::cures(situation, goal, &cluster, &obstacles);
    let (nodes, reserved_start) = first.reservation.unwrap_or_default();
    answer.reserved_nodes = nodes;
    answer.expected_start = match reserved_start.filter(|start| *start > situation.now) {
        None if obstacles.iter().any(|obstacle| obstacle.curable) => forecast::start(goal, &mut cluster)?,
        known => known,
    };
    Ok(answer)
}

/// Nothing blocks the job, and yet it is not bound.
fn unblocked(goal: &Goal, mut cluster: Cluster, answer: Answer) -> Result<Answer, Error> {
    let model = cluster.engine().model();
    let held = goal.pods.iter().filter_map(|pod| {
        let task = &model.tasks[model.task_named(&pod.namespace, &pod.name)?];
        Some(Placement {
            pod: pod.to_string(),
            node: model.nodes[task.node().filter(|_| !task.is_bound())?].name.clone(),
        })
    });
    let placements: Vec<_> = held.collect();
    let told = cluster
        .waiting()
        .into_iter()
        .find(|it| goal.pods.iter().any(|pod| pod.name == it.pod.name && pod.namespace == it.pod.namespace));
    let (state, summary) = match (told, placements.is_empty()) {
        (Some(told), false) if told.reason == "Preparing" => {
            (State::Starting, format!("has its room: {}", told.message))
        }
        (_, false) => (State::Starting, "has its room, and starts once the pods that are leaving have gone".to_owned()),
        (Some(told), true) => (State::Waiting, format!("is waiting: {}", told.message)),
        (None, true) => (State::Waiting, "has no pod that stays placed".to_owned()),
    };
    Ok(Answer { state, summary, placements, expected_start: forecast::start(goal, &mut cluster)?, ..answer })
}

fn blocker(model: &Model, explanation: &Explanation) -> Blocker {
    let task = explanation.task.map(|task| &model.tasks[task]);
    let mut request = task.map_or(Resources::ZERO, |task| task.request().clone());
    request.set(&Resource::Pods, 0);
    // The rest of the pod's message is about eviction and reservations, which the answer tells apart.
    let obstacle = explanation.obstacle.to_string();
    let preamble = explanation.message.split_once(&obstacle).map_or("", |(preamble, _)| preamble);
    let mut blocker = Blocker {
        pod: task.map(|task| task.name.clone()),
        reason: explanation.reason.as_str(),
        message: format!("{preamble}{obstacle}"),
        request: request.to_list(),
        ..Blocker::default()
    };
    match &explanation.obstacle {
        Obstacle::NoNode(Some(census)) => {
            // A node with no GPUs at all is not near to running a pod that needs them.
            let is_near = |miss: &&NearMiss| {
                let room = model.node_named(&miss.node).map(|node| &model.nodes[node].spec.allocatable);
                room.is_some_and(|room| miss.lacks.iter().all(|(resource, _)| room.get(resource) > 0))
            };
            let (causes, misses) = (census.causes.iter(), census.near_misses.iter().filter(is_near));
            blocker.causes =
                causes.map(|(cause, nodes)| NodeCount { cause: cause.to_string(), nodes: *nodes }).collect();
            blocker.nearest_misses =
                misses.map(|it| Shortfall { node: it.node.clone(), lacks: it.lacks.to_list() }).collect();
        }
        Obstacle::Refused(reason) => {
            if let Cause::Limit(passed) = &reason.cause {
                let [limit, used, asked] = [passed.limit, passed.used, passed.asked]
                    .map(|amount| passed.resource.quantity(amount).to_string());
                let owner = passed.owner.as_ref().map(|owner| format!("{} {owner}", owner.kind));
                let resource = passed.resource.to_string();
                blocker.limit = Some(PassedLimit { owner, bound: passed.bound, resource, limit, used, asked });
            }
        }
        Obstacle::NoNode(None) => {}
    }
    blocker
}

fn place(cluster: &Cluster, id: JobId) -> Option<Place> {
    let (model, order) = (cluster.engine().model(), cluster.engine().queue_order(id));
    let before = order.iter().position(|job| *job == id)?;
    let ahead = order.iter().take(before.min(JOBS_AHEAD)).map(|job| &model.jobs[*job]);
    Some(Place {
        name: model.queues[model.jobs[id].spec.queue?].name.clone(),
        position: before + 1,
        waiting: order.len(),
        ahead: ahead.map(|job| format!("{}/{}", job.key.namespace, name_of(model, job))).collect(),
    })
}
