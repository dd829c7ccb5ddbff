//! What the console knows of the cluster at a moment.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use basalt_api::{Text, Time};
use basalt_explain::{Error, Forecast, Outlook, PastUse, Sandbox, Sight, Situation, USUAL_PERIOD, outlook};
use basalt_views::{JobView, UsageReport};
use rustc_hash::FxHashMap;

use crate::refusal::Refusal;
use crate::summary::Summary;

/// Together they make a day.
const SAMPLE_PERIOD: Duration = Duration::from_secs(60);
const MOST_SAMPLES: usize = 1_440;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Cluster,
    /// They never change.
    Files,
}

pub(crate) struct Picture {
    pub(crate) situation: Arc<Situation>,
    pub(crate) outlook: Outlook,
    pub(crate) summary: Summary,
    pub(crate) warnings: Vec<String>,
    /// `None` if the scheduler stores no use.
    pub(crate) spending: Result<Option<Spending>, Refusal>,
    /// Places in the outlook's jobs, by namespace and name.
    job_places: FxHashMap<(Text, Text), usize>,
}

/// The use of the last weeks.
pub(crate) struct Spending {
    pub(crate) report: UsageReport,
    /// By resource: each queue's seconds on each day.
    pub(crate) daily: BTreeMap<Text, Vec<(Time, Text, f64)>>,
}

/// Amounts of the main resource.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) at: Time,
    pub(crate) allocatable: f64,
    pub(crate) used: f64,
    pub(crate) asked: f64,
}

/// What one request works with.
pub(crate) struct Scene {
    pub(crate) picture: Arc<Picture>,
    /// It may be a little older than the picture. `None` until the first is done.
    pub(crate) forecast: Option<Arc<Forecast>>,
}

/// Where the workers put their results.
pub(crate) struct Stage {
    pub(crate) origin: Origin,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    picture: Option<Arc<Picture>>,
    forecast: Option<Arc<Forecast>>,
    /// Why there is no newer picture.
    failure: Option<String>,
    samples: VecDeque<Sample>,
}

impl Spending {
    fn of(situation: &Situation) -> Result<Option<Self>, Error> {
        let Some(past) = PastUse::of(situation)? else { return Ok(None) };
        let report = past.report(situation.now - USUAL_PERIOD, None)?;
        let mut daily = BTreeMap::new();
        for resource in report.items.iter().map(|item| &item.resource).collect::<BTreeSet<_>>() {
            let mut days = past.daily(resource)?;
            days.retain(|(day, ..)| *day >= report.from);
            daily.insert(resource.clone(), days);
        }
        Ok(Some(Self { report, daily }))
    }
}

impl Picture {
    pub(crate) fn take(situation: Arc<Situation>) -> Result<Self, Error> {
        let sandbox = Sandbox::new(&situation)?;
        let outlook = outlook(&sandbox)?;
        let of_policy = sandbox.warnings().iter().map(ToString::to_string);
        let warnings = situation.warnings.iter().cloned().chain(of_policy).collect();
        let places = outlook.jobs.iter().enumerate();
        let job_places = places.map(|(place, job)| ((job.namespace.clone(), job.name.clone()), place)).collect();
        let spending = Spending::of(&situation).map_err(Refusal::from);
        Ok(Self { summary: Summary::of(&outlook), situation, outlook, warnings, spending, job_places })
    }

    pub(crate) fn job(&self, namespace: &str, name: &str) -> Result<&JobView, Refusal> {
        let job = self.job_places.get(&(namespace.into(), name.into())).and_then(|place| self.outlook.jobs.get(*place));
        let message = || format!("no job {name} runs or waits in namespace {namespace}; it may have finished");
        job.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, message()))
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.situation.sight == Sight::Whole
    }

    /// For what cannot be known from one namespace.
    pub(crate) fn require_whole(&self) -> Result<(), Refusal> {
        let message = "this needs the right to list nodes, queues and all pods; the list of jobs works without it";
        if self.is_whole() { Ok(()) } else { Err(Refusal::new(StatusCode::FORBIDDEN, message)) }
    }
}

impl Scene {
    /// With its expected start.
    pub(crate) fn completed(&self, job: &JobView) -> JobView {
        let mut job = job.clone();
        if let Some(forecast) = &self.forecast {
            forecast.complete(&mut job);
        }
        job
    }

    pub(crate) fn expected_start(&self, job: &JobView) -> Option<Time> {
        self.forecast.as_ref().map_or(job.expected_start, |forecast| forecast.expected_start(job))
    }
}

impl Stage {
    pub(crate) fn new(origin: Origin) -> Self {
        Self { origin, latest: Mutex::default() }
    }

    pub(crate) fn scene(&self) -> Result<Scene, Refusal> {
        let latest = self.latest();
        match (&latest.picture, &latest.failure) {
            (Some(picture), _) => Ok(Scene { picture: picture.clone(), forecast: latest.forecast.clone() }),
            (None, Some(failure)) => Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, failure)),
            (None, None) => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the cluster is still being read")),
        }
    }

    pub(crate) fn failure(&self) -> Option<String> {
        self.latest().failure.clone()
    }

    pub(crate) fn samples(&self) -> Vec<Sample> {
        self.latest().samples.iter().copied().collect()
    }

    pub(crate) fn set_picture(&self, picture: Picture) {
        let (summary, main) = (&picture.summary, &picture.outlook.main_resource);
        let (allocatable, used) = (summary.allocatable.units(main), summary.used.units(main));
        let sample = Sample { at: summary.now, allocatable, used, asked: summary.asked };
        let mut latest = self.latest();
        if latest.picture.as_ref().is_some_and(|old| old.outlook.main_resource != *main) {
            latest.samples.clear();
        }
        if latest.samples.back().is_none_or(|last| last.at + SAMPLE_PERIOD <= sample.at) {
            if latest.samples.len() == MOST_SAMPLES {
                latest.samples.pop_front();
            }
            latest.samples.push_back(sample);
        }
        latest.failure = None;
        let old = latest.picture.replace(Arc::new(picture));
        // Freeing a large picture must not hold up requests.
        drop(latest);
        drop(old);
    }

    pub(crate) fn set_forecast(&self, forecast: Forecast) {
        self.latest().forecast = Some(Arc::new(forecast));
    }

    pub(crate) fn fail(&self, error: String) {
        self.latest().failure = Some(error);
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
