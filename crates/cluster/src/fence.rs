use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::time::Instant;

/// The right to write. It lapses by the monotonic clock, so a process that was frozen finds it shut on waking.
/// Once shut it stays shut.
#[derive(Clone, Debug)]
pub struct Fence {
    deadline: Option<Arc<Mutex<Instant>>>,
}

impl Fence {
    /// For a scheduler that runs without an election.
    pub fn always_open() -> Self {
        Self { deadline: None }
    }

    pub(crate) fn until(deadline: Instant) -> Self {
        Self { deadline: Some(Arc::new(Mutex::new(deadline))) }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.lock().is_none_or(|deadline| Instant::now() < *deadline)
    }

    pub(crate) fn move_to(&self, later: Instant) {
        if let Some(mut deadline) = self.lock().filter(|deadline| Instant::now() < **deadline) {
            *deadline = later;
        }
    }

    pub(crate) fn shut(&self) {
        self.move_to(Instant::now());
    }

    /// Waits until the fence is shut.
    pub(crate) async fn lapsed(&self) {
        while self.is_open() {
            match self.lock().map(|deadline| *deadline) {
                Some(deadline) => tokio::time::sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        }
    }

    fn lock(&self) -> Option<MutexGuard<'_, Instant>> {
        self.deadline.as_ref().map(|deadline| deadline.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
