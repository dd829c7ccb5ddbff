use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// A limit on requests. A rate of zero or less is no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub per_second: f64,
    pub burst: u32,
}

impl Rate {
    pub const UNLIMITED: Rate = Rate { per_second: 0.0, burst: 0 };
}

/// A token bucket, kept as the time at which it will be full again.
#[derive(Debug)]
pub(crate) struct Limiter {
    interval: Duration,
    /// How long the bucket takes to fill from its last token.
    slack: Duration,
    full_at: Mutex<Instant>,
}

impl Limiter {
    pub(crate) fn new(rate: Rate) -> Self {
        let seconds = if rate.per_second > 0.0 { rate.per_second.recip().min(3600.0) } else { 0.0 };
        let interval = Duration::from_secs_f64(seconds);
        let slack = interval.saturating_mul(rate.burst.saturating_sub(1));
        Self { interval, slack, full_at: Mutex::new(Instant::now()) }
    }

    /// When there will be a token: `now` if there is one.
    pub(crate) fn ready_at(&self, now: Instant) -> Instant {
        now + self.lock().duration_since(now).saturating_sub(self.slack)
    }

    /// Takes a token, on credit if there is none.
    pub(crate) fn take(&self, now: Instant) {
        let mut full_at = self.lock();
        *full_at = now.max(*full_at) + self.interval;
    }

    pub(crate) fn try_take(&self) -> bool {
        let now = Instant::now();
        (self.ready_at(now) == now).then(|| self.take(now)).is_some()
    }

    pub(crate) async fn acquire(&self) {
        let now = Instant::now();
        let ready = self.ready_at(now);
        self.take(now);
        if ready > now {
            sleep_until(ready).await;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Instant> {
        self.full_at.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn time_to_acquire(limiter: &Limiter, tokens: usize) -> Duration {
        let start = Instant::now();
        futures::future::join_all((0..tokens).map(|_| limiter.acquire())).await;
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_free_and_the_rest_is_paced() {
        let limiter = Limiter::new(Rate { per_second: 10.0, burst: 5 });
        assert_eq!(time_to_acquire(&limiter, 5).await, Duration::ZERO);
        assert_eq!(time_to_acquire(&limiter, 20).await, Duration::from_secs(2));
    }

    #[tokio::test(start_paused = true)]
    async fn idle_time_saves_up_no_more_than_one_burst() {
        let limiter = Limiter::new(Rate { per_second: 10.0, burst: 5 });
        tokio::time::sleep(Duration::from_secs(600)).await;
        assert_eq!(time_to_acquire(&limiter, 6).await, Duration::from_millis(100));
    }

    #[tokio::test(start_paused = true)]
    async fn a_rate_that_is_not_positive_is_no_limit() {
        for per_second in [0.0, -1.0, f64::NAN] {
            assert_eq!(time_to_acquire(&Limiter::new(Rate { per_second, burst: 1 }), 100).await, Duration::ZERO);
        }
    }
}
