use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// No cycle takes nearly this long.
const STUCK_AFTER: Duration = Duration::from_secs(60);

/// What the probes ask of the engine's thread. They must not wait for it.
#[derive(Default)]
pub(crate) struct Health {
    busy_since: Mutex<Option<Instant>>,
    ready: AtomicBool,
}

impl Health {
    pub(crate) fn is_stuck(&self) -> bool {
        let since = *self.busy_since.lock().unwrap_or_else(PoisonError::into_inner);
        since.is_some_and(|since| since.elapsed() > STUCK_AFTER)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    pub(super) fn set_busy_since(&self, since: Option<Instant>) {
        *self.busy_since.lock().unwrap_or_else(PoisonError::into_inner) = since;
    }

    pub(super) fn set_ready(&self, ready: bool) {
        self.ready.store(ready, Ordering::Relaxed);
    }
}
