//! The list of jobs.

use basalt_api::{Kind, Pod, Text};
use basalt_cache::keys;
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Job, JobId, Model, Resources, State, Task};
use basalt_views::{Amounts, EvictionView, JobState, JobView, PodView, WaitView};
use rustc_hash::{FxHashMap, FxHashSet};

use super::waits::{STARTS_NOW, told_start};
use crate::owners::name_of;
use crate::sandbox::Sandbox;
use crate::situation::{Sight, Situation};

/// Evictions by namespace and by what ties the pod to its job: its group, or else its owner's UID or its own.
type Evictions<'a> = FxHashMap<(&'a str, &'a str), Vec<EvictionView>>;

fn running_pods(job: &Job) -> u32 {
    job.counts.bound + job.counts.binding
}

fn waiting_pods(job: &Job) -> u32 {
    job.counts.waiting + job.counts.gated + job.counts.backing_off + job.counts.held
}

/// `None` once it has no pod left to run. A gang that lacks a member waits.
fn state(job: &Job) -> Option<JobState> {
    match (running_pods(job), waiting_pods(job)) {
        (0, 0) if job.tasks.is_empty() && !job.is_finished() => Some(JobState::Waiting),
        (0, 0) => None,
        (_, 0) => Some(JobState::Running),
        (1.., _) if job.is_whole() => Some(JobState::Running),
        _ => Some(JobState::Waiting),
    }
}

/// Those of the jobs that wait, in the order in which the scheduler tries them.
pub(crate) fn waiting_line(cluster: &FakeCluster, jobs: impl Iterator<Item = JobId>) -> Vec<JobId> {
    let model = cluster.engine().model();
    let mut line: Vec<JobId> = jobs.filter(|job| state(&model.jobs[*job]) == Some(JobState::Waiting)).collect();
    let with_pods = groups_with_pods(cluster);
    line.retain(|job| {
        let Job { tasks, key, .. } = &model.jobs[*job];
        !tasks.is_empty() || !with_pods.contains(&(key.namespace.as_str(), key.name.as_str()))
    });
    cluster.engine().sort_in_line(&mut line);
    line
}

/// If such a group has no task, its pods are another scheduler's.
fn groups_with_pods(cluster: &FakeCluster) -> FxHashSet<(&str, &str)> {
    let pods = cluster.objects().filter(|object| object.kind() == Kind::Pod).map(|pod| pod.metadata());
    pods.filter_map(|pod| Some((pod.namespace.as_str(), pod.annotations.get(keys::GROUP)?))).collect()
}

pub(super) fn views(sandbox: &Sandbox<'_>, wait_of: &mut dyn FnMut(&Job) -> WaitView) -> Vec<JobView> {
    let (situation, model) = (sandbox.situation, sandbox.model());
    let evictions = evictions(situation);
    let mut places: FxHashMap<Option<Text>, usize> = FxHashMap::default();
    let running = model.jobs.iter().filter(|(_, job)| state(job) == Some(JobState::Running)).map(|(id, _)| id);
    let mut jobs = Vec::new();
    for id in waiting_line(&sandbox.present, model.jobs.ids()).into_iter().chain(running) {
        let job = &model.jobs[id];
        let mut view = view(model, job, &evictions);
        if view.state == JobState::Waiting || view.waiting_pods > 0 {
            view.wait = Some(wait_of(job));
        }
        match (view.state, &view.wait, &situation.sight) {
            (JobState::Waiting, Some(wait), Sight::Partial { .. }) => view.expected_start = told_start(&wait.message),
            (JobState::Waiting, wait, _) => {
                let place = places.entry(view.queue.clone()).or_default();
                *place += 1;
                view.position = Some(*place);
                if wait.as_ref().is_some_and(|wait| wait.reason == STARTS_NOW) {
                    view.expected_start = Some(situation.now);
                }
            }
            (JobState::Running, ..) => {}
        }
        jobs.push(view);
    }
    jobs.sort_by_cached_key(|job| {
        let queue = job.queue.clone().filter(|_| job.state == JobState::Waiting);
        (job.state, queue, job.position, job.namespace.clone(), job.name.clone(), job.group.clone())
    });
    tell_namesakes_apart(&mut jobs);
    jobs
}

/// Jobs that would share a name go by their groups' names.
fn tell_namesakes_apart(jobs: &mut [JobView]) {
    let mut bearers: FxHashMap<(Text, Text), usize> = FxHashMap::default();
    for job in &*jobs {
        *bearers.entry((job.namespace.clone(), job.name.clone())).or_default() += 1;
    }
    for job in jobs {
        if bearers.get(&(job.namespace.clone(), job.name.clone())).is_some_and(|count| *count > 1) {
            job.name = job.group.clone();
        }
    }
}

fn view(model: &Model, job: &Job, evictions: &Evictions<'_>) -> JobView {
    let tasks = || job.tasks.iter().map(|task| &model.tasks[*task]);
    let live = || tasks().filter(|task| !task.is_finished() && task.leaving.is_none());
    let state = state(job).unwrap_or_default();
    let request: Resources = if job.tasks.is_empty() { job.unmet_resources() } else { live().map(Task::charge).sum() };
    let starts = tasks().filter_map(|task| task.scheduled.or(task.started));
    let started = starts.min().filter(|_| state == JobState::Running);
    let waited_until = if state == JobState::Waiting { model.now } else { started.unwrap_or(job.spec.created) };
    let mut pods: Vec<PodView> = tasks().map(|task| pod_view(model, task)).collect();
    pods.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
    let mut ties = vec![&job.key.name];
    if let Some(task) = tasks().next() {
        ties.push(task.template.owner.as_ref().map_or(&task.uid, |owner| &owner.uid));
    }
    ties.dedup();
    let evicted = ties.iter().filter_map(|tie| evictions.get(&(job.key.namespace.as_str(), tie.as_str())));
    JobView {
        namespace: job.key.namespace.clone(),
        name: name_of(model, job).clone(),
        group: job.key.name.clone(),
        queue: job.spec.queue.map(|queue| model.queues[queue].name.clone()),
        state,
        priority: job.spec.priority,
        min_member: job.spec.min_member,
        running_pods: running_pods(job),
        waiting_pods: waiting_pods(job),
        request: Amounts::from(&request),
        created: job.spec.created,
        started,
        waited_seconds: waited_until.since(job.spec.created).as_secs(),
        pods,
        evictions: evicted.flatten().cloned().collect(),
        ..JobView::default()
    }
}

fn pod_view(model: &Model, task: &Task) -> PodView {
    let state = match task.state {
        State::Succeeded => "Succeeded",
        State::Failed => "Failed",
        _ if task.leaving.is_some() => "Terminating",
        _ if task.is_bound() && task.running => "Running",
        _ if task.is_bound() => "Starting",
        _ if task.template.gated => "Gated",
        _ => "Waiting",
    };
    let node = task.node().filter(|_| task.is_bound()).map(|node| model.nodes[node].name.clone());
    PodView { name: task.name.clone(), state, node }
}

fn evictions(situation: &Situation) -> Evictions<'_> {
    let mut evictions = Evictions::default();
    for pod in situation.evicted.iter().map(|pod| &**pod).chain(situation.pods()) {
        let Some(condition) = Situation::eviction_of(pod) else { continue };
        let Pod { metadata, spec, .. } = pod;
        let owner = metadata.controller().map_or(&metadata.uid, |owner| &owner.uid);
        let tie = metadata.annotations.get(keys::GROUP).unwrap_or(owner);
        evictions.entry((&metadata.namespace, tie)).or_default().push(EvictionView {
            pod: metadata.name.clone(),
            node: spec.node_name.clone(),
            at: condition.last_transition_time,
            reason: condition.reason.clone(),
            message: condition.message.clone(),
        });
    }
    evictions
}
