//! How many of a job's pods may be evicted now.

use basalt_model::Job;

pub(crate) const MIN_AVAILABLE: &str = "volcano.sh/jdb-min-available";
pub(crate) const MAX_UNAVAILABLE: &str = "volcano.sh/jdb-max-unavailable";

/// `Ok(None)` if the job sets no budget. Pods that a plan has lifted count as unavailable.
pub(crate) fn allowance(job: &Job) -> Result<Option<u32>, String> {
    let pods = (job.tasks.len() as u32).saturating_sub(job.counts.succeeded + job.counts.failed);
    let available = job.counts.bound + job.counts.binding;
    let read = |key| {
        let Some(text) = job.spec.annotations.get(key).map(str::trim) else { return Ok(None) };
        let count = match text.strip_suffix('%') {
            Some(percent) => percent.parse::<u8>().map(|percent| pods.saturating_mul(percent.into()).div_ceil(100)),
            None => text.parse(),
        };
        count.map(Some).map_err(|_| format!("{key} is {text:.100?}, which is neither a count nor a percentage"))
    };
    if let Some(least) = read(MIN_AVAILABLE)? {
        return Ok(Some(available.saturating_sub(least)));
    }
    Ok(read(MAX_UNAVAILABLE)?.map(|most: u32| most.saturating_sub(pods.saturating_sub(available))))
}
