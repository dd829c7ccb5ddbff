use std::num::NonZeroU32;
use std::time::Duration;

use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use tokio::sync::Mutex;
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

/// tokio's clock, which tests can pause.
struct TokioClock;

impl governor::clock::Clock for TokioClock {
    type Instant = std::time::Instant;

    fn now(&self) -> Self::Instant {
        Instant::now().into_std()
    }
}

pub(crate) struct Limiter {
    bucket: Option<RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<std::time::Instant>>>,
    interval: Duration,
    /// Held by the first of those who wait, so that they are served in order.
    turn: Mutex<()>,
}

impl Limiter {
    pub(crate) fn new(rate: Rate) -> Self {
        let seconds = if rate.per_second > 0.0 { rate.per_second.recip().min(3600.0) } else { 0.0 };
        let interval = Duration::from_secs_f64(seconds);
        // governor counts a whole burst in nanoseconds, which must fit 64 bits.
        let burst = NonZeroU32::new(rate.burst.min(1_000_000)).unwrap_or(NonZeroU32::MIN);
        let quota = Quota::with_period(interval).map(|quota| quota.allow_burst(burst));
        let bucket = quota.map(|quota| RateLimiter::direct_with_clock(quota, TokioClock));
        Self { bucket, interval, turn: Mutex::default() }
    }

    /// Takes a token, or says when to ask again. Those who wait in [`Self::acquire`] go first.
    pub(crate) fn try_take(&self) -> Result<(), Instant> {
        match self.turn.try_lock() {
            Ok(_turn) => self.check(),
            Err(_) => Err(Instant::now() + self.interval.max(Duration::from_millis(1))),
        }
    }

    pub(crate) async fn acquire(&self) {
        let _turn = self.turn.lock().await;
        while let Err(ready) = self.check() {
            sleep_until(ready).await;
        }
    }

    fn check(&self) -> Result<(), Instant> {
        let Some(bucket) = &self.bucket else { return Ok(()) };
        bucket.check().map_err(|refusal| Instant::from_std(refusal.earliest_possible()))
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
