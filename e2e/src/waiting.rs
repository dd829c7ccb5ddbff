//! Waiting for conditions. A check is a closure that fails with what it saw instead.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Only a failing test waits this long, so it can suit the slowest machine.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn eventually<T>(check: impl FnMut() -> Result<T>) -> Result<T> {
    within(PATIENCE, check)
}

pub fn within<T>(limit: Duration, mut check: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        let tried = Instant::now();
        match check() {
            Err(_) if start.elapsed() < limit => sleep(pause_after(tried)),
            result => return result.with_context(|| format!("still not so after {limit:?}")),
        }
    }
}

/// Requires that a check passes now and keeps passing.
pub fn holds_for(seconds: u64, mut check: impl FnMut() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    loop {
        let tried = Instant::now();
        check().context("a state did not last")?;
        if start.elapsed().as_secs() >= seconds {
            return Ok(());
        }
        sleep(pause_after(tried));
    }
}

/// A costly check runs more rarely, to leave the processor to what it waits for.
fn pause_after(tried: Instant) -> Duration {
    (tried.elapsed() * 3).clamp(Duration::from_millis(100), Duration::from_secs(3))
}
