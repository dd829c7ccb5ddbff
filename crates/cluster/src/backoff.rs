use std::time::Duration;

/// Delays that double with each failure. They are jittered, so that clients do not return in step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(250);

    pub(crate) fn failures(self) -> u32 {
        self.failures
    }

    pub(crate) fn next(&mut self, longest: Duration) -> Duration {
        let delay = Self::FIRST.saturating_mul(2_u32.saturating_pow(self.failures)).min(longest);
        self.failures = self.failures.saturating_add(1);
        delay.mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}
