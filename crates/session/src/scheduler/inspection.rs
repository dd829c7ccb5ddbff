//! Questions to the scheduler that change nothing in the cluster.

use std::collections::BTreeMap;

use basalt_api::{EvictionCause, ObjectRef, Sample, Text, Time, WaitReason};
use basalt_model::{JobId, NodeId, State, TaskId, fingerprint};
use basalt_views::Views;

use super::Scheduler;
use crate::session::Session;
use crate::waiting::{Diagnosis, OrderKey};
use crate::{CORE, Explanation, Horizon, LoadedPlugin, Reason};

impl Scheduler {
    /// The constraint that binding the waiting pod to the node would break.
    pub fn audit(&mut self, pod: &ObjectRef, node: &str) -> Option<String> {
        let model = &self.cycle.session.model;
        let task = self.task(pod).filter(|task| model.tasks[*task].is_waiting())?;
        let (job, node) =
            (model.tasks[task].job?, model.node_named(node).filter(|node| model.nodes[*node].spec.is_ours())?);
        self.cycle.session.breach(job, task, node).map(|reason| reason.to_string())
    }

    /// What blocks the job now. It is empty if the job has no waiting pod or could be placed.
    pub fn explain(&mut self, job: JobId) -> Vec<Explanation> {
        let cohort = self.cycle.backlog.cohort_of(job).and_then(|cohort| self.cycle.backlog.cohorts.get(&cohort));
        let protections = cohort.map(|cohort| cohort.protections()).unwrap_or_default();
        let diagnosis = Diagnosis::of(&mut self.cycle.session, job, &self.cycle.options, &protections);
        diagnosis.map(|diagnosis| diagnosis.explanations(&self.cycle.session, job).collect()).unwrap_or_default()
    }

    /// Sorts the jobs of one queue into the order in which they are tried.
    pub fn sort_in_line(&self, jobs: &mut [JobId]) {
        let session = &self.cycle.session;
        jobs.sort_by_cached_key(|job| (session.framework.lane_rank(&session.model, *job), OrderKey::of(session, *job)));
    }

    /// Equal for sleeping jobs that wait for the same reason.
    pub fn cohort_of(&self, job: JobId) -> Option<u64> {
        self.cycle.backlog.cohort_of(job).map(fingerprint)
    }

    /// Each reservation's job, nodes and expected start.
    pub fn reserved_nodes(&self) -> Vec<(JobId, Vec<NodeId>, Option<Time>)> {
        let reservations = self.cycle.session.reservations.all.iter();
        reservations.map(|it| (it.job, it.room.keys().copied().collect(), it.start)).collect()
    }

    /// Why the job's group waits for its minimums.
    pub fn headline(&self, job: JobId) -> Option<&str> {
        self.cycle.reporter.headlines.get(&job).map(|headline| &**headline)
    }

    pub fn predicted_end(&self, task: TaskId) -> Option<Time> {
        crate::reservation::predicted_end(self.model(), &self.cycle.session.framework, task)
    }

    pub fn quota_of(&self, job: JobId) -> Option<Text> {
        self.cycle.session.framework.quota_of(self.model(), job)
    }

    pub fn views(&self) -> Views {
        let mut views = Views::default();
        for report in self.plugins().iter().filter_map(|loaded| loaded.plugin.as_report()) {
            report.view(&self.cycle.session.model, &mut views);
        }
        views
    }

    pub fn plugins(&self) -> &[LoadedPlugin] {
        &self.cycle.session.framework.plugins
    }

    pub fn samples(&self) -> Vec<Sample> {
        let (model, mut samples) = (&self.cycle.session.model, Vec::new());
        let mut add = |name, help, labels, value: f64| samples.push(Sample { name, help, labels, value });
        add(
            "basalt_attempts_total",
            "Times that a waiting job was tried.",
            Vec::new(),
            self.cycle.backlog.attempts as f64,
        );
        add(
            "basalt_reservations",
            "Jobs for which room is reserved.",
            Vec::new(),
            self.cycle.session.reservations.all.len() as f64,
        );
        for ((event, plugin), count) in &self.cycle.backlog.wake_ups {
            let labels = vec![("event", (*event).to_owned()), ("plugin", (*plugin).to_owned())];
            add("basalt_wakeups_total", "Times that an event woke a group of like jobs.", labels, *count as f64);
        }
        for cause in EvictionCause::ALL {
            let (labels, lost) = (vec![("cause", cause.as_str().to_owned())], self.cycle.session.lost_work.get(&cause));
            let help = "Accelerator time that evicted pods had run.";
            add("basalt_evicted_accelerator_seconds_total", help, labels, lost.copied().unwrap_or(0.0));
        }
        let mut waiting: BTreeMap<(&str, Text, &str), u32> = BTreeMap::new();
        for (id, task) in
            model.tasks.iter().filter(|(_, task)| task.job.is_some() && !task.is_bound() && !task.is_finished())
        {
            let queue = model.queue_of(id).map_or("", |queue| &model.queues[queue].name);
            let reason = task.shown.map_or(WaitReason::Unschedulable, |(reason, _)| reason).as_str();
            *waiting
                .entry((
                    queue,
                    task.job.and_then(|job| self.quota_of(job)).unwrap_or_default(),
                    if task.template.gated { "SchedulingGated" } else { reason },
                ))
                .or_default() += 1;
        }
        for ((queue, quota, reason), pods) in waiting {
            let labels = vec![("queue", queue.to_owned()), ("quota", quota.to_string()), ("reason", reason.to_owned())];
            add("basalt_waiting_pods", "Pods that have no node yet.", labels, pods.into());
        }
        for report in self.plugins().iter().filter_map(|loaded| loaded.plugin.as_report()) {
            report.samples(model, &mut samples);
        }
        samples.extend(self.idle.samples());
        samples
    }
}

impl Session {
    fn breach(&mut self, job: JobId, task: TaskId, node: NodeId) -> Option<Reason> {
        let limit = self.framework.admit(&self.model, job, &[task], self.model.tasks[task].charge(), Horizon::Now);
        let reason = self.check_promised(task, node, Horizon::Now).into_reason();
        reason.or(limit.into_reason().filter(|reason| reason.hard)).or_else(|| {
            let is_within = self.suppose(|session| {
                session.place(task, node, State::Planned);
                session.is_within_topology(job, &[task])
            });
            (!is_within).then(|| Reason::fixed(CORE, "the node is outside the job's topology limit"))
        })
    }
}
