//! `runtimes`: learns how long jobs run, lets small and short ones go first, and says when a reservation pays.

mod congestion;
mod history;
mod profile;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{EvictionCause, PolicyError, Time};
use basalt_model::{Change, Job, JobId, Model, QueueId, Resources, State, Table, TaskId};
use basalt_session::{
    CycleHooks, Deferral, EventHandler, JobOrder, Outbox, OutcomeHandler, Plugin, Predict, Remember, Setup,
};
use rustc_hash::FxHashMap;
use serde_json::Value;

use self::congestion::{Applicant, Congestion};
use self::history::History;
use self::profile::Profile;
use crate::need::still_needed;

const DEFAULT_STRETCH: f64 = 200.0;
const MOST_STRETCH: f64 = 1e6;
const DEFAULT_MAX_DEFERRAL: Duration = Duration::from_secs(14 * 24 * 3600);

#[derive(Clone, Default)]
struct Runtimes {
    stretch: f64,
    max_deferral: Duration,
    history: History,
    /// How many runs have been learned.
    revision: u64,
    forecasts: Table<JobId, Forecast>,
    congestion: FxHashMap<Line, Congestion>,
    outdated: BTreeSet<JobId>,
    /// Events carry no time, so these are timed when the next cycle opens.
    ended: Vec<EndedPod>,
    /// The cluster's total when the shares were last all computed.
    total: Resources,
    last_total: Resources,
}

/// A queue and a priority.
type Line = (Option<QueueId>, i32);

#[derive(Clone)]
struct Forecast {
    profile: Profile,
    /// It is made once, so that the job keeps its place in line.
    run_time: Option<Duration>,
    share: f64,
    /// Where it is counted while it waits to start.
    line: Option<Line>,
    backlog_found: Option<Duration>,
    /// Its controller keeps it running for good.
    is_service: bool,
    /// A run that was cut short says nothing about the next.
    was_evicted: bool,
}

impl Forecast {
    /// How long the whole cluster would take to run it.
    fn work(&self) -> Duration {
        self.run_time.unwrap_or_default().mul_f64(self.share)
    }
}

#[derive(Clone)]
struct EndedPod {
    task: TaskId,
    job: JobId,
    serial: u64,
    profile: Profile,
    started: Time,
}

pub(crate) fn build(Setup { arguments, .. }: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let stretch = arguments.float("stretch", DEFAULT_STRETCH)?;
    if !(0.0..=MOST_STRETCH).contains(&stretch) {
        return Err(arguments.problem("stretch", format!("stretch must be from 0 to {MOST_STRETCH}, not {stretch}")));
    }
    let max_deferral = arguments.duration("maxDeferral", DEFAULT_MAX_DEFERRAL)?;
    Ok(Box::new(Runtimes { stretch, max_deferral, ..Runtimes::default() }))
}

fn is_in_line(job: &Job) -> bool {
    job.counts.placed() == 0 && job.counts.waiting > job.counts.hopeless
}

/// Whether some amount has changed by a quarter. Smaller changes are not worth a pass over all jobs.
fn has_drifted(before: &Resources, after: &Resources) -> bool {
    !before.zip_with(after, |before, after| i128::from(4 * (before - after).abs() > before)).is_zero()
}

impl Runtimes {
    fn note_end(&mut self, model: &Model, id: TaskId) {
        let task = &model.tasks[id];
        let (Some(job), Some(started)) = (task.job, task.running_since()) else { return };
        if let Some(forecast) = self.forecasts.get(job).filter(|it| !it.was_evicted && !it.is_service) {
            let (serial, profile) = (model.jobs[job].serial, forecast.profile);
            self.ended.push(EndedPod { task: id, job, serial, profile, started });
        }
    }

    /// A job gives one sample, when its last pod ends.
    fn learn(&mut self, model: &Model) {
        let mut runs = BTreeMap::new();
        for pod in self.ended.drain(..) {
            if model.jobs.get(pod.job).is_none_or(|job| job.serial != pod.serial || job.counts.placed() == 0) {
                let (_, started) = runs.entry(pod.serial).or_insert((pod.profile, pod.started));
                *started = pod.started.min(*started);
            }
        }
        for (profile, started) in runs.into_values() {
            self.history.learn(&profile, model.now.since(started));
            self.revision += 1;
        }
    }

    fn forget(&mut self, job: JobId) -> Option<Forecast> {
        let forecast = self.forecasts.remove(job)?;
        if let Some(line) = forecast.line
            && let Some(congestion) = self.congestion.get_mut(&line)
        {
            congestion.jobs -= 1;
            congestion.backlog -= forecast.work();
            if congestion.jobs == 0 {
                self.congestion.remove(&line);
            }
        }
        Some(forecast)
    }

    fn foresee(&mut self, model: &Model, id: JobId) {
        let (known, job) = (self.forget(id), &model.jobs[id]);
        let Some(task) = job.waiting_tasks().next().or(job.tasks.first().copied()) else { return };
        let profile = match &known {
            Some(known) if job.counts.waiting == 0 || job.counts.placed() > 0 => known.profile,
            _ => Profile::of(job, &model.tasks[task]),
        };
        let known = known.filter(|known| known.profile == profile);
        let mut forecast = Forecast {
            profile,
            run_time: known.as_ref().and_then(|known| known.run_time).or_else(|| self.history.predict(&profile)),
            share: still_needed(model, job).dominant_share(&model.total).min(1.0),
            line: is_in_line(job).then_some((job.spec.queue, job.spec.priority)),
            backlog_found: None,
            is_service: model.tasks[task].never_ends() || known.as_ref().is_some_and(|known| known.is_service),
            was_evicted: job.counts.leaving > 0 && known.as_ref().is_some_and(|known| known.was_evicted),
        };
        if let Some(line) = forecast.line {
            let congestion = self.congestion.entry(line).or_default();
            congestion.jobs += 1;
            congestion.backlog += forecast.work();
            forecast.backlog_found = known.and_then(|known| known.backlog_found).or(Some(congestion.backlog));
        }
        self.forecasts.insert(id, forecast);
    }
}

basalt_session::plugin!(Runtimes);

impl EventHandler for Runtimes {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        match change {
            Change::JobChanged(job) => _ = self.outdated.insert(job),
            Change::JobRemoving(job) => {
                self.outdated.remove(&job);
                self.forget(job);
            }
            // A standby has no clock, and the leader learns from the run.
            Change::TaskEnding { .. } | Change::TaskRemoving(_) if model.now == Time::default() => {}
            Change::TaskEnding { task, .. } | Change::TaskRemoving(task) => self.note_end(model, task),
            // A pod that only changed is removed and added in one breath.
            Change::TaskAdded(task) => _ = self.ended.pop_if(|pod| pod.task == task && model.tasks[task].is_bound()),
            Change::Placed(task, _) | Change::Unplaced(task, _) | Change::DemandChanged(task) => {
                let task = &model.tasks[task];
                if !matches!(task.state, State::Bound) {
                    self.outdated.extend(task.job);
                }
            }
            _ => {}
        }
    }
}

impl OutcomeHandler for Runtimes {
    fn evicted(&mut self, model: &Model, task: TaskId, _: EvictionCause, _: &mut Outbox) {
        if let Some(forecast) = model.tasks[task].job.and_then(|job| self.forecasts.get_mut(job)) {
            forecast.was_evicted = true;
        }
    }
}

impl CycleHooks for Runtimes {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.learn(model);
        if std::mem::replace(&mut self.last_total, model.total.clone()) != model.total
            && has_drifted(&self.total, &model.total)
        {
            self.total = model.total.clone();
            self.outdated.extend(model.jobs.ids());
            out.reorder();
        }
        let mut outdated: Vec<JobId> = std::mem::take(&mut self.outdated).into_iter().collect();
        // After a restart, each job finds the backlog of those that are older.
        outdated.sort_unstable_by_key(|job| (model.jobs[*job].spec.created, model.jobs[*job].serial));
        for job in outdated {
            self.foresee(model, job);
        }
    }
}

impl JobOrder for Runtimes {
    /// A virtual deadline: a job gives way to those that come soon after it, for longer the more work it is. It never
    /// changes as time passes, and in the end no newcomer is ahead of it.
    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        let work = self.forecasts.get(job).map(Forecast::work).unwrap_or_default();
        Some((model.jobs[job].spec.created + work.mul_f64(self.stretch)).millis())
    }
}

impl Predict for Runtimes {
    fn likely_run_time(&self, job: JobId) -> Option<Duration> {
        self.forecasts.get(job)?.run_time.or_else(|| self.history.typical())
    }

    fn deferral(&self, model: &Model, job: JobId) -> Option<Deferral> {
        let forecast = self.forecasts.get(job)?;
        let is_gang = model.jobs[job].spec.min_member > 1;
        let applicant = Applicant { share: forecast.share, is_gang, found: forecast.backlog_found? };
        Some(self.congestion.get(&forecast.line?)?.deferral(&applicant, self.history.typical()?, self.max_deferral))
    }
}

impl Remember for Runtimes {
    fn revision(&self) -> u64 {
        self.revision
    }

    fn save(&self, _: &Model) -> Value {
        self.history.save()
    }

    fn restore(&mut self, _: &Model, saved: &Value, _: &mut Outbox) -> Result<(), String> {
        self.history = History::load(saved)?;
        Ok(())
    }
}
