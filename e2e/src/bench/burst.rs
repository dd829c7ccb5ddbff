//! One scheduler's run on a backlog that all fits.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::binds::Binds;
use super::contender::Contender;
use super::table::{Figure, percentile};
use super::usage::{cpu_seconds, peak_mib, settled_writes};
use super::workload::Workload;
use crate::kinds::POD;
use crate::{Api, ControlPlane};

pub(super) fn measure(
    contender: &Contender,
    plane: &ControlPlane,
    workload: &Workload,
    idle_seconds: u64,
) -> Result<Vec<Figure>> {
    workload.create(&plane.api)?;
    let pods = plane.api.list(POD)?;
    let binds = Binds::watch(&plane.api)?;
    let writes_before = settled_writes(plane)?;

    // The rate counts from the start of the process, so with its first lists.
    let started = Instant::now();
    let process = contender.start(plane)?;
    if process.is_none() {
        plane.api.in_parallel(pods.len(), |index| workload.bind_blindly(&plane.api, index, &pods[index]))?;
    }
    let mut last_bind = started;
    for bound in 0..workload.pods {
        let failure = || format!("{bound} of {} pods were bound\n{}", workload.pods, contender.log_tail(plane));
        (_, last_bind) = binds.next().with_context(failure)?;
    }
    let count = workload.pods as f64;
    let mut figures = vec![
        Figure::new("Pods/s", 0, count / (last_bind - started).as_secs_f64()),
        Figure::new("Writes/pod", 2, settled_writes(plane)?.saturating_sub(writes_before) as f64 / count),
    ];
    let Some(process) = process else { return Ok(figures) };

    // By now it includes the events and status that follow the binds.
    let busy = cpu_seconds(process.id())?;
    sleep(Duration::from_secs(idle_seconds));
    let idle = cpu_seconds(process.id())? - busy;
    let waits = probe(&plane.api, &binds, workload.probes)?;
    figures.extend([
        Figure::new("CPU ms/pod", 2, busy * 1000.0 / count),
        Figure::new("Peak MiB", 0, peak_mib(process.id())?),
        Figure::new("Idle CPU %", 2, idle * 100.0 / idle_seconds as f64),
        Figure::new("Bind p50 ms", 1, percentile(&waits, 50)),
        Figure::new("Bind p99 ms", 1, percentile(&waits, 99)),
    ]);
    Ok(figures)
}

/// The milliseconds from creation to bind, for pods that come one at a time.
fn probe(api: &Api, binds: &Binds, count: usize) -> Result<Vec<f64>> {
    let mut waits = Vec::new();
    for index in 0..count {
        let [group, pod] = Workload::probe(index);
        api.create(&group)?;
        // Not a divisor of a second, so that probes meet a periodic scheduler at every point of its cycle.
        sleep(Duration::from_millis(137));
        let created = Instant::now();
        api.create(&pod)?;
        let (_, bound) = binds.next().context("a probe was not bound")?;
        waits.push(bound.duration_since(created).as_secs_f64() * 1000.0);
    }
    Ok(waits)
}
