//! What the cache keeps about the few jobs that need more than their description.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{ObjectRef, Time};
use basalt_model::JobId;
use rustc_hash::FxHashMap;

/// Pods and owners come on separate watches, and the owner says whether its pods are a gang.
const OWNER_PATIENCE: Duration = Duration::from_secs(5);

/// New jobs whose owner has not been seen, and until when they wait for it. The wait begins with the next cycle.
#[derive(Clone, Default)]
pub(crate) struct OwnerWaits(BTreeMap<JobId, Option<Time>>);

impl OwnerWaits {
    pub(crate) fn begin(&mut self, job: JobId) {
        self.0.insert(job, None);
    }

    pub(crate) fn end(&mut self, job: JobId) {
        self.0.remove(&job);
    }

    pub(crate) fn contains(&self, job: JobId) -> bool {
        self.0.contains_key(&job)
    }

    pub(crate) fn take_overdue(&mut self, now: Time) -> Vec<JobId> {
        let overdue = self.0.extract_if(.., |_, until| *until.get_or_insert(now + OWNER_PATIENCE) <= now);
        overdue.map(|(job, _)| job).collect()
    }

    pub(crate) fn next_end(&self) -> Option<Time> {
        self.0.values().flatten().copied().min()
    }
}

/// The jobs that were read from each object.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    of_job: FxHashMap<JobId, Vec<ObjectRef>>,
    readers: FxHashMap<ObjectRef, BTreeSet<JobId>>,
}

impl Sources {
    pub(crate) fn readers(&self, object: &ObjectRef) -> impl Iterator<Item = JobId> + use<'_> {
        self.readers.get(object).into_iter().flatten().copied()
    }

    pub(crate) fn set(&mut self, job: JobId, sources: Vec<ObjectRef>) {
        for old in self.of_job.remove(&job).unwrap_or_default() {
            if self.readers.get_mut(&old).is_some_and(|readers| readers.remove(&job) && readers.is_empty()) {
                self.readers.remove(&old);
            }
        }
        for source in &sources {
            self.readers.entry(source.clone()).or_default().insert(job);
        }
        if !sources.is_empty() {
            self.of_job.insert(job, sources);
        }
    }
}

/// Each job's warnings. They go out with the next cycle, as an event that is still to come may settle them.
#[derive(Clone, Default)]
pub(crate) struct Warnings {
    current: FxHashMap<JobId, Vec<String>>,
    unsent: BTreeSet<JobId>,
}

impl Warnings {
    pub(crate) fn set(&mut self, job: JobId, warnings: Vec<String>) {
        if warnings.is_empty() {
            self.current.remove(&job);
            self.unsent.remove(&job);
        } else if self.current.get(&job) != Some(&warnings) {
            self.current.insert(job, warnings);
            self.unsent.insert(job);
        }
    }

    pub(crate) fn take_unsent(&mut self) -> Vec<(JobId, String)> {
        let jobs = std::mem::take(&mut self.unsent).into_iter();
        jobs.flat_map(|job| self.current.get(&job).into_iter().flatten().map(move |text| (job, text.clone()))).collect()
    }
}

/// The members that succeeded and whose pods may be gone.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Successes {
    /// Those whose pods are known to be deleted.
    pub(crate) deleted: u32,
    /// All that the owner has counted, deleted or not.
    pub(crate) recorded: u32,
}

impl Successes {
    /// `present` is how many succeeded pods the job still has.
    pub(crate) fn departed(self, present: u32) -> u32 {
        self.deleted.max(self.recorded.saturating_sub(present))
    }
}
