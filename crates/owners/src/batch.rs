//! Kubernetes' Job.

use basalt_api::{Workload, WorkloadSpec};

use crate::gang::count;

/// How many pods the Job creates at once.
pub(crate) fn width(job: &WorkloadSpec) -> u32 {
    let parallelism = job.parallelism.map_or(1, count);
    job.completions.map_or(parallelism, |completions| parallelism.min(count(completions)))
}

/// The minimum of an Indexed Job, whose pods know each other by rank.
pub fn indexed_minimum(job: &Workload) -> Option<u32> {
    (job.spec.completion_mode == "Indexed").then(|| width(&job.spec))
}

/// How many of its pods will never be replaced: they have succeeded, or their index has used up its retries.
pub fn settled(job: &Workload) -> u32 {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?.saturating_add(1))
    };
    job.status.failed_indexes.split(',').filter_map(length).fold(count(job.status.succeeded), u32::saturating_add)
}
