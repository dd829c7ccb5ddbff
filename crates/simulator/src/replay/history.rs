//! What happened in a replay, pod by pod.

use basalt_api::{ObjectRef, Text, Time};
use basalt_model::{Model, Resources};
use rustc_hash::FxHashMap;

use crate::Cluster;

#[derive(Default)]
pub(crate) struct History {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) jobs: Vec<JobRecord>,
    pub(crate) stays: Vec<Stay>,
    /// The cluster's total, from each time on.
    pub(crate) capacity: Vec<(Time, Resources)>,
    job_numbers: FxHashMap<(Text, Text), usize>,
    /// Positions in `stays` of the pods that have not ended.
    open: FxHashMap<ObjectRef, usize>,
}

pub(crate) struct JobRecord {
    pub(crate) name: String,
    pub(crate) queue: Text,
    /// Its own pods, not counting those that take the place of others.
    pub(crate) pods: u32,
    pub(crate) request: Resources,
    pub(crate) arrived: Time,
    pub(crate) started: Option<Time>,
    pub(crate) running_on_arrival: bool,
}

/// One pod's time in the cluster.
pub(crate) struct Stay {
    /// `None` for another scheduler's pod.
    pub(crate) job: Option<usize>,
    pub(crate) charge: Resources,
    pub(crate) arrived: Time,
    pub(crate) started: Option<Time>,
    pub(crate) ended: Option<Time>,
    pub(crate) evicted: bool,
}

pub(super) struct Newcomer {
    pub(super) pod: ObjectRef,
    pub(super) running: bool,
    /// The job of the evicted or finished pod that it follows.
    pub(super) continues: Option<usize>,
}

impl History {
    pub(super) fn new(start: Time) -> Self {
        Self { start, end: start, ..Self::default() }
    }

    /// The engine must have seen the pod, as it knows which job and queue the pod belongs to.
    pub(super) fn arrive(&mut self, cluster: &Cluster, newcomer: Newcomer) {
        let (model, now) = (cluster.engine().model(), cluster.now());
        let Some(task) = model.task_named(&newcomer.pod.namespace, &newcomer.pod.name) else { return };
        let charge = model.tasks[task].charge().clone();
        let job = model.job_of(task).map(|job| {
            let number = newcomer.continues.unwrap_or_else(|| self.job_number(model, job, now));
            let record = &mut self.jobs[number];
            record.running_on_arrival |= newcomer.running;
            if newcomer.continues.is_none() {
                record.pods += 1;
                record.request += &charge;
            }
            number
        });
        self.open.insert(newcomer.pod.clone(), self.stays.len());
        self.stays.push(Stay { job, charge, arrived: now, started: None, ended: None, evicted: false });
        self.end = now;
        if newcomer.running {
            self.begin(&newcomer.pod, None, now);
        }
    }

    fn job_number(&mut self, model: &Model, job: &basalt_model::Job, now: Time) -> usize {
        *self.job_numbers.entry((job.key.namespace.clone(), job.key.name.clone())).or_insert_with(|| {
            // An implicit job is named after a UID, which tells a reader nothing.
            let first =
                job.tasks.first().map(|task| &model.tasks[*task]).filter(|_| job.key.name.starts_with("podgroup-"));
            let name = first.map(|task| task.template.owner.as_ref().map_or(&task.name, |owner| &owner.name));
            self.jobs.push(JobRecord {
                name: format!("{}/{}", job.key.namespace, name.unwrap_or(&job.key.name)),
                queue: job.spec.queue.map_or_else(|| "(none)".into(), |queue| model.queues[queue].name.clone()),
                pods: 0,
                request: Resources::ZERO,
                arrived: now,
                started: None,
                running_on_arrival: false,
            });
            self.jobs.len() - 1
        })
    }

    /// `queue` is known by now even if the pod came before its group.
    pub(super) fn begin(&mut self, pod: &ObjectRef, queue: Option<&Text>, now: Time) {
        let Some(stay) = self.open.get(pod).map(|position| &mut self.stays[*position]) else { return };
        stay.started = Some(now);
        if let Some(job) = stay.job.map(|job| &mut self.jobs[job]) {
            job.started.get_or_insert(now);
            job.queue = queue.unwrap_or(&job.queue).clone();
        }
        self.end = now;
    }

    /// Returns the pod's job.
    pub(super) fn leave(&mut self, pod: &ObjectRef, evicted: bool, now: Time) -> Option<usize> {
        let stay = &mut self.stays[self.open.remove(pod)?];
        (stay.ended, stay.evicted) = (Some(now), evicted);
        self.end = now;
        stay.job
    }

    pub(super) fn note_capacity(&mut self, total: &Resources, now: Time) {
        if self.capacity.last().is_none_or(|(_, last)| last != total) {
            self.capacity.push((now, total.clone()));
        }
    }
}
