//! What a scheduler has used: its CPU time and memory, from Linux's `/proc`, and its writes.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::ControlPlane;

/// Linux reports CPU time to programs in hundredths of a second, whatever its own tick.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("unexpected format of /proc/PID/stat")?;
    let user_and_system = after_name.split_whitespace().skip(11).take(2);
    Ok(user_and_system.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

pub(super) fn peak_mib(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(kib.context("the process has ended")?.trim().parse::<f64>()? / 1024.0)
}

/// The count of writes, once it has stood still for a moment.
pub(super) fn settled_writes(plane: &ControlPlane) -> Result<u64> {
    let started = Instant::now();
    let mut before = plane.writes_served()?;
    loop {
        sleep(Duration::from_secs(2));
        let now = plane.writes_served()?;
        if now == before {
            return Ok(now);
        }
        ensure!(started.elapsed() < Duration::from_secs(600), "writes went on for ten minutes after the last bind");
        before = now;
    }
}
