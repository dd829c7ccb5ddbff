//! Why a job waits, in a few words.

use basalt_api::{Object, Pod, PodCondition, Text, Time, WaitReason};
use basalt_engine::{Cause, Explanation, FitErrors, Obstacle};
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Job, JobId, Model, Resource};
use basalt_terminal::plural_unit;
use basalt_views::{WaitCause, WaitView};
use rustc_hash::FxHashMap;

use crate::blockers::{confining_volumes, obstacle_message};

pub(super) const STARTS_NOW: &str = "can start now";
/// Each diagnosis may look at every node. Past this many looks, the pods' own conditions have to do.
const MOST_NODE_VISITS: usize = 20_000_000;
const LONGEST_REASON: usize = 60;

/// Asks the engine once for each cohort of like jobs.
pub(crate) struct Diagnoses {
    pub(crate) settled: FakeCluster,
    by_cohort: FxHashMap<u64, WaitView>,
    node_visits: usize,
}

impl Diagnoses {
    pub(crate) fn new(settled: FakeCluster) -> Self {
        Self { settled, by_cohort: FxHashMap::default(), node_visits: 0 }
    }

    /// `job` may be of another fork.
    pub(crate) fn wait_of(&mut self, job: &Job) -> WaitView {
        let engine = self.settled.engine();
        let Some(id) = engine.model().job_named(&job.key) else { return as_told(&self.settled, job) };
        let (settled, cohort) = (&engine.model().jobs[id], engine.cohort_of(id));
        let counts = settled.counts;
        match cohort {
            _ if counts.bound + counts.binding > job.counts.bound + job.counts.binding => {
                brief(WaitCause::Starting, STARTS_NOW)
            }
            _ if counts.held > 0 => brief(WaitCause::Starting, "has its room, which is being made ready"),
            _ if counts.waiting == 0 && counts.gated > 0 => brief(WaitCause::Incomplete, "behind a scheduling gate"),
            _ if settled.tasks.is_empty() && settled.is_admitted() => {
                brief(WaitCause::Incomplete, "admitted; has no pods yet")
            }
            Some(cohort) => match self.by_cohort.get(&cohort) {
                Some(known) => known.clone(),
                None => {
                    let wait = self.diagnose(id);
                    self.by_cohort.insert(cohort, wait.clone());
                    wait
                }
            },
            None => self.diagnose(id),
        }
    }

    fn diagnose(&mut self, id: JobId) -> WaitView {
        self.node_visits += self.settled.engine().model().nodes.len();
        let explanations =
            if self.node_visits <= MOST_NODE_VISITS { self.settled.engine_mut().explain(id) } else { Vec::new() };
        let model = self.settled.engine().model();
        match explanations.first() {
            Some(explanation) => summarise(model, explanation),
            None => as_told(&self.settled, &model.jobs[id]),
        }
    }
}

fn brief(cause: WaitCause, reason: &'static str) -> WaitView {
    WaitView { cause, reason: Text::new_static(reason), message: Text::new_static(reason) }
}

fn summarise(model: &Model, explanation: &Explanation) -> WaitView {
    let (cause, reason) = match &explanation.obstacle {
        Obstacle::Refused(reason) => match &reason.cause {
            Cause::Limit(limit) => match &limit.owner {
                Some(owner) => {
                    let kind = owner.kind.name().to_lowercase();
                    (WaitCause::Limit, format!("{kind} {} is at its {}", owner.name, limit.bound))
                }
                None => (WaitCause::Room, format!("not enough {} in the cluster", plural_unit(&limit.resource))),
            },
            Cause::Missing(_) => (WaitCause::Incomplete, reason.to_string()),
            _ if reason.hard => (WaitCause::Limit, reason.to_string()),
            _ => (WaitCause::Incomplete, reason.to_string()),
        },
        Obstacle::NoNode(errors) => (WaitCause::Room, lack_of_room(model, explanation, errors.as_deref())),
    };
    WaitView { cause, reason: shortened(&reason), message: obstacle_message(explanation).into() }
}

fn lack_of_room(model: &Model, explanation: &Explanation, errors: Option<&FitErrors>) -> String {
    let volumes = explanation.task.map(|task| confining_volumes(model, &model.tasks[task])).unwrap_or_default();
    if let Some(stranded) = volumes.iter().find(|volume| volume.nodes == 0) {
        return format!("no node left for its volume {}", stranded.place);
    }
    if explanation.domain.is_some() {
        return "no topology domain has room".to_owned();
    }
    // Nodes that are only full are the ones that it waits for, and accelerators are what is scarce there.
    let causes = errors.iter().flat_map(|errors| &errors.causes).map(|(cause, _)| cause);
    let chief = causes.min_by_key(|cause| match cause {
        Cause::Insufficient(resource) if resource.is_accelerator() => 0,
        Cause::Fragmented { .. } => 0,
        Cause::Insufficient(_) => 1,
        _ => 2,
    });
    let lack = match chief {
        Some(Cause::Insufficient(Resource::Pods)) => "no free pod slot".to_owned(),
        Some(Cause::Insufficient(resource)) => format!("not enough free {}", plural_unit(resource)),
        Some(Cause::Fragmented { .. }) => "no one card has enough free".to_owned(),
        Some(other) => other.to_string().replace("node(s)", "nodes"),
        None => "no node has room".to_owned(),
    };
    match explanation.progress {
        Some((placed @ 1.., of)) => format!("{lack}; {placed} of {of} pods fit"),
        _ => lack,
    }
}

/// Cuts at a word.
fn shortened(text: &str) -> Text {
    let Some((end, _)) = text.char_indices().nth(LONGEST_REASON) else { return text.into() };
    let (head, _) = text.split_at(end);
    format!("{}…", head.rsplit_once(' ').map_or(head, |(words, _)| words)).into()
}

/// From the `PodScheduled` conditions of its pods.
pub(super) fn as_told(cluster: &FakeCluster, job: &Job) -> WaitView {
    let model = cluster.engine().model();
    let tasks = job.tasks.iter().filter_map(|task| model.tasks.get(*task)).filter(|task| !task.is_bound());
    let pods = tasks.filter_map(|task| match cluster.object(&task.reference())? {
        Object::Pod(pod) => Some(&**pod),
        _ => None,
    });
    let Some((_, condition)) = told_wait(pods) else {
        return if job.tasks.is_empty() {
            brief(WaitCause::Incomplete, "has no pods yet")
        } else {
            brief(WaitCause::Unknown, "the scheduler has not said why")
        };
    };
    let causes = [
        (WaitReason::Unschedulable, WaitCause::Room),
        (WaitReason::WaitingForQuota, WaitCause::Limit),
        (WaitReason::Preparing, WaitCause::Starting),
    ];
    let cause = causes.iter().find(|(reason, _)| condition.reason == reason.as_str());
    let cause = cause.map_or(WaitCause::Unknown, |(_, cause)| *cause);
    WaitView { cause, reason: shortened(&condition.message), message: condition.message.clone() }
}

/// The members of a gang repeat the message of the one that is blocked, so the shortest is that one's.
pub(crate) fn told_wait<'a>(pods: impl Iterator<Item = &'a Pod>) -> Option<(&'a Pod, &'a PodCondition)> {
    let conditions = pods.filter_map(|pod| Some((pod, pod.condition("PodScheduled")?)));
    let told = conditions.filter(|(_, condition)| condition.status == "False" && !condition.message.is_empty());
    told.min_by_key(|(_, condition)| condition.message.len())
}

/// The start that a pod's message gives for its reservation.
pub(crate) fn told_start(message: &str) -> Option<Time> {
    let (_, rest) = message.split_once("expected start ")?;
    rest.split([' ', ',', ';']).next()?.parse().ok()
}
