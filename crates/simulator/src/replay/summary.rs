//! A replay in figures.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Text, Time};
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Resource, Resources};
use serde::Serialize;

use super::history::{Fate, History, JobRecord, PoolBill, Stay};
use super::usage::Slices;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub(crate) duration_seconds: f64,
    /// For each resource that pods ask for, accelerators first.
    pub(crate) utilisation: Vec<Utilisation>,
    pub(crate) waits: Waits,
    pub(crate) waits_by_queue: Vec<Waits>,
    /// Empty if no job is under a quota.
    pub(crate) waits_by_quota: Vec<Waits>,
    pub(crate) waits_by_size: Vec<Waits>,
    pub(crate) evictions_by_cause: BTreeMap<&'static str, usize>,
    /// The running time of pods that were then evicted.
    pub(crate) lost_pod_seconds: f64,
    pub(crate) accelerator_hours: AcceleratorHours,
    pub(crate) node_faults: usize,
    /// Pods that went with their node, or with an owner that was driven out.
    pub(crate) lost_pods: usize,
    pub(crate) pools: Vec<PoolBill>,
    pub(crate) jobs: Vec<JobRow>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AcceleratorHours {
    pub(crate) held: f64,
    /// The part of `held` whose work was kept.
    pub(crate) useful: f64,
    /// While a waiting job would have fitted, by cause.
    pub(crate) idle: BTreeMap<String, f64>,
    pub(crate) evicted: BTreeMap<String, f64>,
}

/// Times count from the start of the replay.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobRow {
    job: String,
    queue: Text,
    arrival_seconds: f64,
    start_seconds: Option<f64>,
    /// `None` while any of its pods waits or runs.
    end_seconds: Option<f64>,
    evictions: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Utilisation {
    pub(crate) resource: String,
    pub(crate) overall: f64,
    /// Up to the last arrival, which leaves out the cluster running dry. `None` if all jobs arrive at once.
    pub(crate) during_arrivals: Option<f64>,
}

/// From a job's arrival until its minimum runs. The times are `None` if no job started.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Waits {
    pub(crate) name: String,
    pub(crate) jobs: usize,
    pub(crate) never_started: usize,
    pub(crate) mean_seconds: Option<f64>,
    pub(crate) median_seconds: Option<f64>,
    pub(crate) p95_seconds: Option<f64>,
    pub(crate) longest_seconds: Option<f64>,
}

impl Summary {
    pub(crate) fn new(history: &History, cluster: &FakeCluster) -> Self {
        let jobs: Vec<&JobRecord> = history.jobs.iter().filter(|job| !job.running_on_arrival).collect();
        let under_quota: Vec<&JobRecord> = jobs.iter().copied().filter(|job| job.quota.is_some()).collect();
        let mut evictions_by_cause = BTreeMap::new();
        for eviction in cluster.evictions() {
            *evictions_by_cause.entry(eviction.decision.cause.as_str()).or_default() += 1;
        }
        let evicted = history.stays.iter().filter(|stay| stay.fate == Fate::Evicted);
        let lost = evicted.filter_map(|stay| Some(stay.ended?.since(stay.started?).as_secs_f64()));
        Self {
            duration_seconds: history.end.since(history.start).as_secs_f64(),
            utilisation: utilisation(history),
            waits: Waits::of("all jobs".to_owned(), &jobs),
            waits_by_queue: waits_by(&jobs, |job| job.queue.clone(), ToString::to_string),
            waits_by_quota: waits_by(&under_quota, |job| job.quota.clone().unwrap_or_default(), ToString::to_string),
            waits_by_size: waits_by(&jobs, |job| u64::from(job.pods).next_power_of_two(), size_name),
            evictions_by_cause,
            lost_pod_seconds: lost.fold(0.0, |sum, seconds| sum + seconds),
            accelerator_hours: accelerator_hours(history, cluster),
            node_faults: history.node_faults,
            lost_pods: history.stays.iter().filter(|stay| stay.fate == Fate::Lost).count(),
            pools: history.pools.clone(),
            jobs: job_rows(history),
        }
    }
}

fn accelerator_hours(history: &History, cluster: &FakeCluster) -> AcceleratorHours {
    let hours = |time: &dyn Fn(&Stay) -> Duration| {
        let seconds = history.stays.iter().map(|stay| stay.charge.accelerators() * time(stay).as_secs_f64());
        seconds.fold(0.0, |sum, seconds| sum + seconds) / 3600.0
    };
    let samples = cluster.engine().samples();
    let by_cause = |counter: &str| {
        let series = samples.iter().filter(|sample| sample.name == counter && sample.value > 0.0);
        let mut hours = BTreeMap::new();
        for sample in series {
            let cause = sample.labels.iter().find(|(name, _)| *name == "cause").map(|(_, cause)| cause.clone());
            *hours.entry(cause.unwrap_or_default()).or_default() += sample.value / 3600.0;
        }
        hours
    };
    AcceleratorHours {
        held: hours(&|stay| {
            stay.started.map_or(Duration::ZERO, |started| stay.ended.unwrap_or(history.end).since(started))
        }),
        useful: hours(&|stay| stay.useful),
        idle: by_cause("basalt_idle_accelerator_seconds_total"),
        evicted: by_cause("basalt_evicted_accelerator_seconds_total"),
    }
}

fn job_rows(history: &History) -> Vec<JobRow> {
    let seconds = |time: Time| time.since(history.start).as_secs_f64();
    let row = |job: &JobRecord| JobRow {
        job: job.name.clone(),
        queue: job.queue.clone(),
        arrival_seconds: seconds(job.arrived),
        start_seconds: job.started.map(seconds),
        end_seconds: job.started.map(seconds),
        evictions: 0,
    };
    let mut rows: Vec<JobRow> = history.jobs.iter().map(row).collect();
    for stay in &history.stays {
        let Some(row) = stay.job.map(|job| &mut rows[job]) else { continue };
        row.end_seconds = row.end_seconds.zip(stay.ended).map(|(latest, ended)| latest.max(seconds(ended)));
        row.evictions += usize::from(stay.fate == Fate::Evicted);
    }
    rows
}

fn utilisation(history: &History) -> Vec<Utilisation> {
    let asked: Resources = history.stays.iter().map(|stay| &stay.charge).sum();
    let mut resources: Vec<&Resource> = asked.iter().map(|(resource, _)| resource).collect();
    resources.retain(|resource| **resource != Resource::Pods || asked.is_request_free());
    resources.sort_by_key(|resource| !resource.name().contains('/'));
    let last_arrival = Some(history.last_arrival()).filter(|last| *last > history.start);
    let measure = |resource: &Resource| {
        let until = |to: Time| {
            let shares = history.share(history.stays.iter(), resource, Slices { from: history.start, to, count: 1 });
            shares.first().copied().unwrap_or(0.0)
        };
        Utilisation {
            resource: resource.to_string(),
            overall: until(history.end),
            during_arrivals: last_arrival.map(until),
        }
    };
    resources.into_iter().map(measure).collect()
}

fn waits_by<K: Ord>(jobs: &[&JobRecord], key: impl Fn(&JobRecord) -> K, name: impl Fn(&K) -> String) -> Vec<Waits> {
    let mut groups = BTreeMap::<K, Vec<&JobRecord>>::new();
    for job in jobs {
        groups.entry(key(job)).or_default().push(job);
    }
    groups.iter().map(|(key, jobs)| Waits::of(name(key), jobs)).collect()
}

fn size_name(most: &u64) -> String {
    match most {
        1 => "1 pod".to_owned(),
        2 => "2 pods".to_owned(),
        _ => format!("{}-{most} pods", most / 2 + 1),
    }
}

impl Waits {
    fn of(name: String, jobs: &[&JobRecord]) -> Self {
        let mut waits: Vec<_> = jobs.iter().filter_map(|job| Some(job.started?.since(job.arrived))).collect();
        waits.sort();
        let nearest_rank =
            |percent: usize| Some(waits.get((waits.len() * percent).div_ceil(100).checked_sub(1)?)?.as_secs_f64());
        Self {
            name,
            jobs: jobs.len(),
            never_started: jobs.len() - waits.len(),
            mean_seconds: (!waits.is_empty())
                .then(|| waits.iter().sum::<Duration>().as_secs_f64() / waits.len() as f64),
            median_seconds: nearest_rank(50),
            p95_seconds: nearest_rank(95),
            longest_seconds: nearest_rank(100),
        }
    }
}
