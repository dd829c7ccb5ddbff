//! What happened in a replay, pod by pod.

use std::time::Duration;

use basalt_api::{ObjectRef, Text, Time};
use basalt_engine::Engine;
use basalt_model::{Job, JobKey, Model, Resources, TaskId};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::stages::name_of;

const NO_QUEUE: &str = "(none)";

#[derive(Default)]
pub(crate) struct History {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) jobs: Vec<JobRecord>,
    pub(crate) stays: Vec<Stay>,
    /// The cluster's total, from each time on.
    pub(crate) capacity: Vec<(Time, Resources)>,
    pub(crate) pools: Vec<PoolBill>,
    pub(crate) node_faults: usize,
    job_numbers: FxHashMap<JobKey, usize>,
    /// By name, the jobs of pods that will take the place of others.
    successors: FxHashMap<ObjectRef, usize>,
    /// Positions in `stays` of the pods that have not ended.
    open: FxHashMap<ObjectRef, usize>,
}

#[derive(Default)]
pub(crate) struct JobRecord {
    pub(crate) name: String,
    pub(crate) queue: Text,
    pub(crate) quota: Option<Text>,
    /// Its own pods, not counting those that take the place of others.
    pub(crate) pods: u32,
    pub(crate) request: Resources,
    pub(crate) arrived: Time,
    /// When its minimum first ran.
    pub(crate) started: Option<Time>,
    pub(crate) running_on_arrival: bool,
    /// The pods that have started and were not driven out, and what they ask for.
    standing: (u32, Resources),
    /// When it first had as many of them as it ever did.
    peak: (u32, Time),
}

/// One pod's time in the cluster.
pub(crate) struct Stay {
    /// `None` for another scheduler's pod.
    pub(crate) job: Option<usize>,
    pub(crate) charge: Resources,
    pub(crate) arrived: Time,
    pub(crate) started: Option<Time>,
    pub(crate) ended: Option<Time>,
    pub(crate) fate: Fate,
    /// The part of its running time whose work was kept.
    pub(crate) useful: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Undisturbed,
    Evicted,
    /// It went with its node, or with an owner that was driven out.
    Lost,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PoolBill {
    pub(crate) name: Text,
    /// From each node's order to its removal.
    pub(crate) node_hours: f64,
    pub(crate) nodes_bought: usize,
    pub(crate) nodes_lost: usize,
    pub(crate) most_nodes: usize,
}

impl History {
    pub(super) fn new(start: Time) -> Self {
        Self { start, end: start, ..Self::default() }
    }

    /// The engine must have seen the pod, as it knows which job and queue the pod belongs to.
    pub(super) fn arrive(&mut self, engine: &Engine, pod: &ObjectRef, arrived: Time) {
        let model = engine.model();
        let Some(task) = model.task_named(&pod.namespace, &pod.name) else { return };
        let charge = model.tasks[task].charge().clone();
        let job = model.job_of(task).map(|job| {
            self.successors.remove(&name_of(pod)).unwrap_or_else(|| {
                let number = self.job_number(engine, job, task, arrived);
                self.jobs[number].pods += 1;
                self.jobs[number].request += &charge;
                number
            })
        });
        self.open.insert(pod.clone(), self.stays.len());
        let (fate, useful) = (Fate::Undisturbed, Duration::ZERO);
        self.stays.push(Stay { job, charge, arrived, started: None, ended: None, fate, useful });
        self.end = self.end.max(arrived);
    }

    fn job_number(&mut self, engine: &Engine, job: &Job, task: TaskId, arrived: Time) -> usize {
        let model = engine.model();
        *self.job_numbers.entry(job.key.clone()).or_insert_with(|| {
            // An implicit job is named after a UID, which tells a reader nothing.
            let task = &model.tasks[task];
            let own_name = task.template.owner.as_ref().map_or(&task.name, |owner| &owner.name);
            let name = if job.key.name.starts_with("podgroup-") { own_name } else { &job.key.name };
            let name = format!("{}/{name}", job.key.namespace);
            self.jobs.push(JobRecord {
                name,
                queue: queue_of(model, job),
                quota: task.job.and_then(|job| engine.quota_of(job)),
                arrived,
                ..JobRecord::default()
            });
            self.jobs.len() - 1
        })
    }

    /// A job none of whose pods the API server let in.
    pub(super) fn turn_away(&mut self, name: String, pods: u32, arrived: Time) {
        self.jobs.push(JobRecord { name, queue: NO_QUEUE.into(), pods, arrived, ..JobRecord::default() });
    }

    /// The next pod of this name belongs to the job, and does not make it larger.
    pub(super) fn expect_successor(&mut self, pod: &ObjectRef, job: Option<usize>) {
        if let Some(job) = job {
            self.successors.insert(name_of(pod), job);
        }
    }

    pub(super) fn job_of(&self, pod: &ObjectRef) -> Option<usize> {
        self.stays[*self.open.get(pod)?].job
    }

    /// Returns the pod's job, and how many pods that needs.
    pub(super) fn begin(&mut self, engine: &Engine, pod: &ObjectRef, now: Time) -> Option<(usize, u32)> {
        let (model, stay) = (engine.model(), &mut self.stays[*self.open.get(pod)?]);
        stay.started = Some(now);
        self.end = now;
        let (number, task) = (stay.job?, model.task_named(&pod.namespace, &pod.name)?);
        let (record, job) = (&mut self.jobs[number], model.job_of(task)?);
        record.standing.0 += 1;
        record.standing.1 += &stay.charge;
        if record.standing.0 > record.peak.0 {
            record.peak = (record.standing.0, now);
        }
        let has_room = job.spec.min_resources.as_ref().is_none_or(|least| least.fits_in(&record.standing.1));
        if record.started.is_none() && record.standing.0 >= job.spec.min_member && has_room {
            record.started = Some(now);
        }
        // The queue is known by now even if the pod came before its group.
        record.queue = queue_of(model, job);
        Some((number, job.spec.min_member))
    }

    pub(super) fn note_running_on_arrival(&mut self, pod: &ObjectRef) {
        if let Some(job) = self.job_of(pod) {
            self.jobs[job].running_on_arrival = true;
        }
    }

    pub(super) fn credit(&mut self, pod: &ObjectRef, useful: Duration, now: Time) {
        if let Some(stay) = self.open.get(pod).map(|position| &mut self.stays[*position]) {
            // Work from before the replay does not count.
            stay.useful = (stay.useful + useful).min(now.since(stay.started.unwrap_or(now)));
        }
    }

    pub(super) fn leave(&mut self, pod: &ObjectRef, fate: Fate, now: Time) {
        let Some(stay) = self.open.remove(pod).map(|position| &mut self.stays[position]) else { return };
        (stay.ended, stay.fate) = (Some(now), fate);
        if let Some(job) = stay.job.filter(|_| fate != Fate::Undisturbed && stay.started.is_some()) {
            let (pods, request) = &mut self.jobs[job].standing;
            *pods = pods.saturating_sub(1);
            *request -= &stay.charge;
        }
        self.end = now;
    }

    /// A job that declared more than it ever asked for has waited only until all of its pods ran.
    pub(super) fn close(&mut self) {
        for job in self.jobs.iter_mut().filter(|job| job.started.is_none() && job.peak.0 >= job.pods) {
            job.started = Some(job.peak.1);
        }
    }

    pub(super) fn note_capacity(&mut self, total: &Resources, now: Time) {
        if self.capacity.last().is_none_or(|(_, last)| last != total) {
            self.capacity.push((now, total.clone()));
        }
    }
}

fn queue_of(model: &Model, job: &Job) -> Text {
    job.spec.queue.map_or_else(|| NO_QUEUE.into(), |queue| model.queues[queue].name.clone())
}
