//! When jobs start if pods end as expected and nothing new arrives.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{ObjectRef, Text, Time};
use basalt_engine::RELEASE_PATIENCE;
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Job, TaskId};
use basalt_views::{JobState, JobView};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::error::Error;
use crate::sandbox::{Deadline, Sandbox};
use crate::situation::Sight;

const MOST_MOMENTS: usize = 2_000;
/// With more ends than this ahead, those that lie close together are played as one.
const MOST_EXACT_ENDS: usize = 500;
/// Those ends are put off by at most this part of the time that has been played.
const END_COARSENESS: u32 = 50;
/// Most timers only reword messages. After this many moments they are put off too, by a minute and a larger part.
const MOST_EXACT_MOMENTS: usize = 32;
const TIMER_COARSENESS: u32 = 10;
/// Some timers repeat for ever.
const TIMER_HORIZON: Duration = Duration::from_hours(40 * 24);

/// A job's namespace and the name of its group.
pub(crate) type GroupName = (Text, Text);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Start {
    pub(crate) at: Time,
    /// Whether a learnt run time was played on the way.
    pub(crate) is_predicted: bool,
}

/// The starts of all waiting jobs.
#[derive(Clone, Debug, Default)]
pub struct Forecast {
    pub(crate) starts: FxHashMap<GroupName, Start>,
    pub(crate) evictions: Vec<ForecastEviction>,
    /// How far it got, if it ran out of time or steps.
    pub cut_short_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ForecastEviction {
    pub pod: String,
    pub node: Text,
    pub at: Time,
    pub cause: &'static str,
    /// The pod that gets the room.
    pub claimant: Option<String>,
}

pub fn forecast(sandbox: &Sandbox<'_>) -> Result<Forecast, Error> {
    match sandbox.situation.sight {
        Sight::Whole => Forecast::play(sandbox.settled()?, sandbox.deadline),
        Sight::Partial { .. } => Ok(Forecast::default()),
    }
}

pub(crate) fn group_name(job: &Job) -> GroupName {
    (job.key.namespace.clone(), job.key.name.clone())
}

impl Forecast {
    /// What the settled cluster has bound and evicted so far counts as happening now.
    pub(crate) fn play(settled: FakeCluster, deadline: Deadline) -> Result<Self, Error> {
        let jobs = settled.engine().model().jobs.values();
        let has_unbound_pods = |job: &&Job| job.counts.waiting + job.counts.held + job.counts.backing_off > 0;
        let mut waiting: FxHashSet<GroupName> = jobs.filter(has_unbound_pods).map(group_name).collect();
        let (mut forecast, mut playback, mut binds_seen) = (Self::default(), Playback::new(settled), 0);
        loop {
            let (cluster, start) = (&playback.cluster, playback.start());
            let model = cluster.engine().model();
            for bind in cluster.bindings().iter().skip(binds_seen) {
                let task = model.task_named(&bind.pod.namespace, &bind.pod.name);
                if let Some(name) = task.and_then(|task| model.job_of(task)).map(group_name) {
                    waiting.remove(&name);
                    forecast.starts.entry(name).or_insert(start);
                }
            }
            binds_seen = cluster.bindings().len();
            for eviction in cluster.evictions().iter().skip(forecast.evictions.len()) {
                forecast.evictions.push(ForecastEviction {
                    pod: eviction.decision.pod.to_string(),
                    node: eviction.node.clone(),
                    at: start.at,
                    cause: eviction.decision.cause.as_str(),
                    claimant: eviction.decision.claimant.clone(),
                });
            }
            if waiting.is_empty() {
                return Ok(forecast);
            }
            match playback.step(deadline)? {
                Step::Played => {}
                Step::Over => return Ok(forecast),
                Step::CutShort => return Ok(Self { cut_short_at: Some(start.at), ..forecast }),
            }
        }
    }

    /// Of a job that waits.
    pub fn expected_start(&self, job: &JobView) -> Option<Time> {
        job.expected_start.or_else(|| Some(self.start_of(job)?.at))
    }

    /// Fills in the expected start.
    pub fn complete(&self, job: &mut JobView) {
        if let Some(start) = self.start_of(job).filter(|_| job.expected_start.is_none()) {
            (job.expected_start, job.predicted) = (Some(start.at), start.is_predicted);
        }
    }

    fn start_of(&self, job: &JobView) -> Option<&Start> {
        self.starts.get(&(job.namespace.clone(), job.group.clone())).filter(|_| job.state == JobState::Waiting)
    }
}

/// When the condition first holds. `None` if the known ends and the engine's timers do not bring it about.
pub(crate) fn first_moment(
    settled: FakeCluster,
    deadline: Deadline,
    holds: impl Fn(&FakeCluster) -> bool,
) -> Result<Option<Start>, Error> {
    let mut playback = Playback::new(settled);
    while let Step::Played = playback.step(deadline)? {
        if holds(&playback.cluster) {
            return Ok(Some(playback.start()));
        }
    }
    Ok(None)
}

/// Moves a cluster from one end of a pod, or one timer of the engine, to the next.
struct Playback {
    cluster: FakeCluster,
    began: Time,
    ends: BTreeMap<Time, Vec<(ObjectRef, End)>>,
    moments: usize,
    has_played_prediction: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Deleted,
    Declared,
    Predicted,
}

enum Step {
    Played,
    Over,
    CutShort,
}

impl Playback {
    fn new(cluster: FakeCluster) -> Self {
        let tasks: Vec<TaskId> = cluster.engine().model().tasks.ids().collect();
        let mut playback =
            Self { began: cluster.now(), cluster, ends: BTreeMap::new(), moments: 0, has_played_prediction: false };
        for task in tasks {
            playback.note_end(task);
        }
        playback
    }

    fn start(&self) -> Start {
        Start { at: self.cluster.now(), is_predicted: self.has_played_prediction }
    }

    fn note_end(&mut self, id: TaskId) {
        let (model, now) = (self.cluster.engine().model(), self.cluster.now());
        let task = &model.tasks[id];
        let end = match task.leaving {
            _ if !task.is_bound() => None,
            // A pod that is just past its grace period goes at any moment. One that is long past it is stuck.
            Some(gone) => (now < gone + RELEASE_PATIENCE).then_some((gone.max(now), End::Deleted)),
            None => {
                let declared = model.expected_end(task, task.running_since().unwrap_or(now));
                let likely = self.cluster.engine().predicted_end(id).or(declared).filter(|at| *at > now);
                likely.map(|at| (at, if likely == declared { End::Declared } else { End::Predicted }))
            }
        };
        if let Some((at, end)) = end {
            self.ends.entry(at).or_default().push((task.reference(), end));
        }
    }

    fn next_moment(&self) -> Option<Time> {
        let now = self.cluster.now();
        let played = now.since(self.began);
        let mut end = self.ends.first_key_value().map(|(at, _)| *at);
        if self.ends.len() > MOST_EXACT_ENDS {
            end = end
                .and_then(|first| self.ends.range(..=first + played / END_COARSENESS).next_back())
                .map(|(at, _)| *at);
        }
        let timer = self.cluster.engine().next_wake().filter(|wake| *wake > now && *wake < self.began + TIMER_HORIZON);
        let earliest_timer = if self.moments < MOST_EXACT_MOMENTS {
            now
        } else {
            now + Duration::from_mins(1) + played / TIMER_COARSENESS
        };
        end.into_iter().chain(timer.map(|wake| wake.max(earliest_timer))).min()
    }

    fn step(&mut self, deadline: Deadline) -> Result<Step, Error> {
        let Some(moment) = self.next_moment() else { return Ok(Step::Over) };
        if self.moments == MOST_MOMENTS || deadline.has_passed() {
            return Ok(Step::CutShort);
        }
        self.moments += 1;
        let binds_before = self.cluster.bindings().len();
        self.cluster.advance(moment);
        // A job that starves meanwhile has its reservation before the room is freed.
        if self.cluster.engine().next_wake().is_some_and(|wake| wake <= moment) {
            self.cluster.settle()?;
        }
        while let Some(due) = self.ends.first_entry().filter(|entry| *entry.key() <= moment) {
            for (pod, end) in due.remove() {
                self.has_played_prediction |= end == End::Predicted;
                if end == End::Deleted { self.cluster.remove(&pod) } else { self.cluster.finish(&pod) }
            }
        }
        self.cluster.settle()?;
        let (model, binds) = (self.cluster.engine().model(), self.cluster.bindings().iter().skip(binds_before));
        let started: Vec<TaskId> = binds.filter_map(|it| model.task_named(&it.pod.namespace, &it.pod.name)).collect();
        for task in started {
            self.note_end(task);
        }
        Ok(Step::Played)
    }
}
