//! Volcano's gauges for jobs, read off the model so that a job's series go with it.

use std::collections::BTreeMap;

use basalt_api::Sample;
use basalt_model::Model;

pub(crate) fn add(model: &Model, samples: &mut Vec<Sample>) {
    let mut unplaced: BTreeMap<&str, u32> = BTreeMap::new();
    let mut waiting_jobs = 0;
    for job in model.jobs.values() {
        if job.counts.waiting > 0 && (!job.is_whole() || job.counts.standing() == 0) {
            waiting_jobs += 1;
            *unplaced.entry(&job.key.name).or_default() += job.spec.min_member.saturating_sub(job.counts.standing());
        }
        let last_bind = job.tasks.iter().filter_map(|task| model.tasks[*task].scheduled).max();
        let (Some(last_bind), Some(queue)) = (last_bind, job.spec.queue) else { continue };
        let labels =
            [("job_name", &job.key.name), ("queue", &model.queues[queue].name), ("job_namespace", &job.key.namespace)];
        let labels: Vec<_> = labels.map(|(label, value)| (label, value.to_string())).into();
        let gauges = [
            (
                "volcano_e2e_job_scheduling_duration",
                "Milliseconds from a job's creation to its latest bind.",
                last_bind.since(job.spec.created).as_millis() as f64,
            ),
            (
                "volcano_e2e_job_scheduling_start_time",
                "When a job was created, in Unix seconds.",
                (job.spec.created.millis() / 1000) as f64,
            ),
            (
                "volcano_e2e_job_scheduling_last_time",
                "When a job's latest pod was bound, in Unix seconds.",
                (last_bind.millis() / 1000) as f64,
            ),
        ];
        samples.extend(gauges.map(|(name, help, value)| Sample { name, help, labels: labels.clone(), value }));
    }
    let (name, help) = ("volcano_unschedule_job_count", "Jobs that wait for their minimums.");
    samples.push(Sample { name, help, labels: Vec::new(), value: waiting_jobs.into() });
    let (name, help) = ("volcano_unschedule_task_count", "Pods that a waiting job lacks for its minimum.");
    samples.extend(unplaced.into_iter().map(|(job, pods)| Sample {
        name,
        help,
        labels: vec![("job_id", job.to_owned())],
        value: pods.into(),
    }));
}
