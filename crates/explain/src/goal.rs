//! What it means for the subject to start.

use basalt_api::{Object, ObjectRef, Text};
use basalt_engine::Explanation;
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Job, JobId, JobKey, Model, Task};

pub(crate) struct Goal {
    key: JobKey,
    /// The pods asked about that have no node.
    pub(crate) pods: Vec<ObjectRef>,
    need: Need,
}

enum Need {
    EveryPod,
    Minimum,
    /// Its controller makes pods only after that.
    Admission,
}

impl Goal {
    pub(crate) fn of_pod(job: &Job, task: &Task) -> Self {
        Self { key: job.key.clone(), pods: vec![unversioned(task)], need: Need::EveryPod }
    }

    pub(crate) fn of_group(model: &Model, job: &Job) -> Self {
        let tasks = job.tasks.iter().map(|task| &model.tasks[*task]);
        let mut pods: Vec<_> = tasks.filter(|task| !task.is_bound() && !task.is_finished()).map(unversioned).collect();
        pods.sort();
        let need = match (pods.is_empty(), job.counts.bound > 0 && job.is_whole()) {
            (true, _) => Need::Admission,
            (false, true) => Need::EveryPod,
            (false, false) => Need::Minimum,
        };
        Self { key: job.key.clone(), pods, need }
    }

    pub(crate) fn job(&self, cluster: &FakeCluster) -> Option<JobId> {
        let model = cluster.engine().model();
        let by_pod = self.pods.iter().find_map(|pod| model.tasks[model.task_named(&pod.namespace, &pod.name)?].job);
        by_pod.or_else(|| model.job_named(&self.key))
    }

    /// Its pods that have a node by now.
    pub(crate) fn placed<'a>(&'a self, cluster: &'a FakeCluster) -> impl Iterator<Item = (&'a ObjectRef, &'a Text)> {
        self.pods.iter().filter_map(|reference| match cluster.object(reference)? {
            Object::Pod(pod) if !pod.spec.node_name.is_empty() => Some((reference, &pod.spec.node_name)),
            _ => None,
        })
    }

    pub(crate) fn is_met(&self, cluster: &FakeCluster) -> bool {
        let job = self.job(cluster).map(|job| &cluster.engine().model().jobs[job]);
        match self.need {
            Need::EveryPod => self.placed(cluster).count() == self.pods.len(),
            // A gang's pods are bound only once it has its minimum.
            Need::Minimum => self.placed(cluster).next().is_some(),
            Need::Admission => job.is_some_and(|job| job.is_admitted()),
        }
    }

    /// Of the pods asked about, if the engine tells them apart from the job's others.
    pub(crate) fn obstacles(&self, cluster: &mut FakeCluster) -> Vec<Explanation> {
        let all = self.job(cluster).map(|job| cluster.engine_mut().explain(job)).unwrap_or_default();
        let [pod] = self.pods.as_slice() else { return all };
        let model = cluster.engine().model();
        let Some(task) = model.task_named(&pod.namespace, &pod.name) else { return all };
        let is_alike = |other| model.tasks[other].shape() == model.tasks[task].shape();
        let own =
            all.iter().find(|it| it.task == Some(task)).or_else(|| all.iter().find(|it| it.task.is_some_and(is_alike)));
        own.map(|own| vec![own.clone()]).unwrap_or(all)
    }
}

/// A manifest with no UID may get another one in each trial.
fn unversioned(task: &Task) -> ObjectRef {
    ObjectRef { uid: Text::default(), ..task.reference() }
}
