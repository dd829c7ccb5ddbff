use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// How long to rest after a failure that follows `earlier_failures` others. The delays double, and are jittered so
/// that clients do not return in step.
pub(crate) fn delay(earlier_failures: u32, longest: Duration) -> Duration {
    // Jitter may double a delay.
    let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(125)).with_max_delay(longest / 2);
    delays.with_jitter().without_max_times().build().nth(earlier_failures.min(16) as usize).unwrap_or(longest)
}
