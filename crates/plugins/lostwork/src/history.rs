//! What has been done to each job, and how it is stored.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_model::{Job, Origin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The most that a job is protected after it is first reclaimed. It doubles each time.
const FIRST_PROTECTION: Duration = Duration::from_secs(4 * 3600);
/// How long the replacement of a moved pod stays where it is.
const SETTLING_TIME: Duration = Duration::from_secs(24 * 3600);
/// How long a job may not pass on what reclaim took from it.
const RESTRAINT: Duration = Duration::from_secs(24 * 3600);
/// Past so many jobs, those that have been left alone for longest are forgotten.
const MOST_JOBS: usize = 1000;
const VERSION: u64 = 1;

#[derive(Clone, Default)]
pub(crate) struct History {
    /// By the UID of the job's group or, in the name of an implicit job, of its owner.
    jobs: BTreeMap<Text, Record>,
    revision: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    updated: Time,
    reclaims: u32,
    protected_seconds: u64,
    /// When it started again after it was last reclaimed.
    restarted: Option<Time>,
    /// The first of the moves that followed each other within the settling time.
    first_move: Option<Time>,
    setback: Option<Setback>,
}

/// What reclaim has taken from a job of late.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Setback {
    until: Time,
    /// How many pods it had started before.
    pods: u32,
    pub(crate) loss: u64,
}

/// The pods that run or have succeeded. The end of a pod's work does not change it.
fn started_pods(job: &Job) -> u32 {
    job.counts.bound + job.counts.binding + job.counts.succeeded + job.counts.departed
}

impl Record {
    fn protected_until(&self) -> Option<Time> {
        Some(self.restarted? + Duration::from_secs(self.protected_seconds))
    }
}

fn key(job: &Job) -> &Text {
    match &job.spec.origin {
        Origin::Declared(uid) => uid,
        _ => &job.key.name,
    }
}

impl History {
    pub(crate) fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    pub(crate) fn reclaimed(&mut self, job: &Job, ran: Duration, now: Time) {
        let record = self.record(job, now);
        // A gang's members are evicted one after the other, and count as one.
        if record.reclaims == 0 || record.restarted.take().is_some() {
            record.reclaims = record.reclaims.saturating_add(1);
        }
        let most = FIRST_PROTECTION.saturating_mul(1 << (record.reclaims - 1).min(16));
        record.protected_seconds = record.protected_seconds.max(ran.saturating_mul(2).min(most).as_secs());
    }

    /// One more pod of the job has been reclaimed. Returns when that stops counting.
    pub(crate) fn set_back(&mut self, job: &Job, loss: u64, now: Time) -> Time {
        let first = Setback { until: now + RESTRAINT, pods: started_pods(job) + 1, loss: 0 };
        let setback = self.setback(job, now).filter(|known| known.pods > first.pods).unwrap_or(first);
        self.record(job, now).setback = Some(Setback { loss: setback.loss.saturating_add(loss), ..setback });
        setback.until
    }

    /// `None` once the job runs as many pods as before.
    pub(crate) fn setback(&self, job: &Job, now: Time) -> Option<Setback> {
        self.jobs.get(key(job))?.setback.filter(|it| it.until > now && started_pods(job) < it.pods)
    }

    pub(crate) fn ends_of_setbacks(&self) -> impl Iterator<Item = Time> {
        self.jobs.values().filter_map(|record| Some(record.setback?.until))
    }

    /// The job runs. Returns when its protection ends, if it has any.
    pub(crate) fn restarted(&mut self, job: &Job, now: Time) -> Option<Time> {
        let record = self.jobs.get_mut(key(job)).filter(|record| record.reclaims > 0)?;
        if record.restarted.is_none() {
            record.restarted = Some(now);
            self.revision += 1;
        }
        self.protected_until(job, now)
    }

    pub(crate) fn protected_until(&self, job: &Job, now: Time) -> Option<Time> {
        self.jobs.get(key(job))?.protected_until().filter(|until| *until > now)
    }

    pub(crate) fn moved(&mut self, job: &Job, now: Time) {
        let is_recent = self.was_moved(job, now, now);
        let record = self.record(job, now);
        record.first_move = record.first_move.filter(|_| is_recent).or(Some(now));
    }

    /// Whether a pod of the job that was created then may stand in for one that was moved.
    pub(crate) fn was_moved(&self, job: &Job, created: Time, now: Time) -> bool {
        // Creation times have whole seconds, and come from another clock.
        const SKEW: Duration = Duration::from_secs(2);
        self.jobs.get(key(job)).is_some_and(|record| {
            record.updated + SETTLING_TIME > now && record.first_move.is_some_and(|moved| created + SKEW >= moved)
        })
    }

    fn record(&mut self, job: &Job, now: Time) -> &mut Record {
        if self.jobs.len() >= MOST_JOBS {
            let mut by_age: Vec<(Time, Text)> = self.jobs.iter().map(|(key, it)| (it.updated, key.clone())).collect();
            by_age.sort_unstable();
            for (_, oldest) in by_age.iter().take(MOST_JOBS / 10) {
                self.jobs.remove(oldest);
            }
        }
        self.revision += 1;
        let record = self.jobs.entry(key(job).clone()).or_default();
        record.updated = now;
        record
    }

    pub(crate) fn to_value(&self) -> Value {
        json!({"version": VERSION, "jobs": self.jobs})
    }

    pub(crate) fn from_value(saved: &Value) -> Result<Self, String> {
        if saved["version"] != VERSION {
            return Err(format!("it has version {}, and this release reads {VERSION}", saved["version"]));
        }
        Ok(Self { jobs: BTreeMap::deserialize(&saved["jobs"]).map_err(|error| error.to_string())?, revision: 0 })
    }
}
