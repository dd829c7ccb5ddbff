//! Searching, filtering and sorting the jobs. The page and the API take the same query.

use std::cmp::Ordering;

use basalt_api::Text;
use basalt_views::{JobState, JobView, WaitCause};
use serde::{Deserialize, Serialize};

use crate::paging::Paged;
use crate::scene::Scene;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JobQuery {
    /// Words that must all be in the job's namespace, name or queue.
    pub(crate) q: Option<String>,
    pub(crate) namespace: Option<Text>,
    pub(crate) queue: Option<Text>,
    pub(crate) state: Option<JobState>,
    pub(crate) cause: Option<WaitCause>,
    pub(crate) sort: Option<Column>,
    pub(crate) order: Option<Order>,
    pub(crate) offset: Option<usize>,
    pub(crate) limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Column {
    /// The first of every queue, then the second of each, and last the running jobs.
    #[default]
    Place,
    Name,
    Queue,
    Size,
    Waited,
    Start,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Order {
    #[default]
    Asc,
    Desc,
}

impl JobQuery {
    pub(crate) fn is_filtering(&self) -> bool {
        self.q.is_some()
            || self.namespace.is_some()
            || self.queue.is_some()
            || self.state.is_some()
            || self.cause.is_some()
    }

    pub(crate) fn run(&self, scene: &Scene, limit: usize) -> Paged<JobView> {
        let search = self.q.as_deref().unwrap_or_default().to_lowercase();
        let words: Vec<&str> = search.split([' ', '/']).filter(|word| !word.is_empty()).collect();
        let mut jobs: Vec<&JobView> =
            scene.picture.outlook.jobs.iter().filter(|job| self.admits(job, &words)).collect();
        self.sort(scene, &mut jobs);
        Paged::of(jobs, self.offset.unwrap_or(0), limit).map(|job| scene.completed(job))
    }

    fn admits(&self, job: &JobView, words: &[&str]) -> bool {
        // Kubernetes' names are in lower case.
        let mentions =
            |word: &&str| [&job.namespace, &job.name].into_iter().chain(&job.queue).any(|it| it.contains(word));
        self.namespace.as_ref().is_none_or(|namespace| job.namespace == *namespace)
            && (self.queue.is_none() || job.queue == self.queue)
            && self.state.is_none_or(|state| job.state == state)
            && self.cause.is_none_or(|cause| job.wait.as_ref().is_some_and(|wait| wait.cause == cause))
            && words.iter().all(mentions)
    }

    fn sort(&self, scene: &Scene, jobs: &mut [&JobView]) {
        let main = &scene.picture.outlook.main_resource;
        let by_name =
            |a: &&JobView, b: &&JobView| -> Ordering { (&a.name, &a.namespace).cmp(&(&b.name, &b.namespace)) };
        match self.sort.unwrap_or_default() {
            Column::Place => jobs.sort_by_key(|job| (job.state, job.position)),
            Column::Name => jobs.sort_by(by_name),
            Column::Queue => jobs.sort_by(|a, b| a.queue.cmp(&b.queue)),
            Column::Size => jobs.sort_by_cached_key(|job| (job.request.get(main), job.running_pods + job.waiting_pods)),
            Column::Waited => jobs.sort_by_key(|job| job.waited_seconds),
            Column::Start => jobs.sort_by_cached_key(|job| {
                let start = scene.expected_start(job);
                (job.state, start.is_none(), start)
            }),
        }
        if self.order == Some(Order::Desc) {
            jobs.reverse();
        }
    }
}
