//! One scheduler's run.

use std::io::BufRead;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::usage::{cpu_seconds, peak_mib};
use super::workload::Workload;
use crate::kinds::POD;
use crate::{Api, ControlPlane, Json, Process, Scheduler, start_kube_scheduler, text};

const LONGEST_PAUSE_BETWEEN_BINDS: Duration = Duration::from_secs(180);

pub(super) enum Contender<'a> {
    Bare,
    KubeScheduler,
    /// basalt or vc-scheduler.
    WithPolicy {
        binary: &'a Path,
        policy: &'a str,
    },
}

pub(super) struct Figures {
    /// From the start of the process, so with its first lists, to the last bind.
    pub(super) pods_per_second: f64,
    pub(super) writes_per_pod: f64,
    /// The bare client has no process of its own.
    pub(super) process: Option<ProcessFigures>,
}

pub(super) struct ProcessFigures {
    /// Up to the last write, so with the events and status that follow the binds.
    pub(super) cpu_ms_per_pod: f64,
    pub(super) peak_mib: f64,
    pub(super) idle_cpu_percent: f64,
    pub(super) median_bind_ms: f64,
    pub(super) p99_bind_ms: f64,
}

pub(super) fn measure(contender: &Contender, workload: &Workload, crds: &[Json], idle_seconds: u64) -> Result<Figures> {
    let plane = ControlPlane::start()?;
    plane.install_crds(crds)?;
    workload.create(&plane.api)?;
    let pods = plane.api.list(POD)?;
    let binds = Binds::watch(&plane.api)?;
    let writes_before = settled_writes(&plane)?;

    let started = Instant::now();
    let process = match contender {
        Contender::Bare => {
            plane.api.in_parallel(pods.len(), |index| workload.bind_blindly(&plane.api, index, &pods[index]))?;
            None
        }
        Contender::KubeScheduler => Some((start_kube_scheduler(&plane, "basalt")?, "kube-scheduler")),
        Contender::WithPolicy { binary, policy } => {
            let mut command = Scheduler::command(binary, &plane);
            command.arg("--scheduler-conf").arg(plane.write("policy.yaml", policy)?);
            Some((Scheduler::start(&plane, "scheduler", &mut command)?.process, "scheduler"))
        }
    };
    let mut last_bind = started;
    for bound in 0..workload.pods {
        last_bind = binds.next().with_context(|| {
            let log = process.as_ref().map(|(_, name)| plane.log_tail(name)).unwrap_or_default();
            format!("{bound} of {} pods were bound\n{log}", workload.pods)
        })?;
    }
    let writes = settled_writes(&plane)?.saturating_sub(writes_before);
    let process = process.map(|(process, _)| measure_process(&process, &plane.api, &binds, workload, idle_seconds));
    Ok(Figures {
        pods_per_second: workload.pods as f64 / (last_bind - started).as_secs_f64(),
        writes_per_pod: writes as f64 / workload.pods as f64,
        process: process.transpose()?,
    })
}

fn measure_process(
    process: &Process,
    api: &Api,
    binds: &Binds,
    workload: &Workload,
    idle_seconds: u64,
) -> Result<ProcessFigures> {
    let busy = cpu_seconds(process.id())?;
    sleep(Duration::from_secs(idle_seconds));
    let idle = cpu_seconds(process.id())? - busy;

    let mut waits = Vec::new();
    for index in 0..workload.probes {
        let [group, pod] = Workload::probe(index);
        api.create(&group)?;
        // Not a divisor of a second, so that probes meet a periodic scheduler at every point of its cycle.
        sleep(Duration::from_millis(137));
        let created = Instant::now();
        api.create(&pod)?;
        waits.push(binds.next().context("a probe was not bound")?.duration_since(created).as_secs_f64() * 1000.0);
    }
    waits.sort_by(f64::total_cmp);
    let percentile = |percent: usize| waits[(waits.len() * percent).div_ceil(100) - 1];
    Ok(ProcessFigures {
        cpu_ms_per_pod: busy * 1000.0 / workload.pods as f64,
        peak_mib: peak_mib(process.id())?,
        idle_cpu_percent: idle * 100.0 / idle_seconds as f64,
        median_bind_ms: percentile(50),
        p99_bind_ms: percentile(99),
    })
}

/// The count of writes, once it has stood still for a moment.
fn settled_writes(plane: &ControlPlane) -> Result<u64> {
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

/// The moments at which pods are seen bound.
struct Binds(Receiver<Instant>);

impl Binds {
    /// Asks for metadata alone and parses almost nothing, to take as little CPU from the scheduler as it can.
    fn watch(api: &Api) -> Result<Self> {
        let api = api.clone();
        let open = move |since: &str| {
            let path = format!("{}?watch=1&resourceVersion={since}&fieldSelector=spec.nodeName!%3D", POD.path(None));
            api.stream(&path, "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
        };
        let mut stream = open("0")?;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || -> Result<()> {
            let mut last_bind = r#"{"object": {"metadata": {"resourceVersion": "0"}}}"#.to_owned();
            // The server ends a watch that falls behind in a burst. It goes on from the last bind that it showed.
            loop {
                for line in stream.lines() {
                    let line = line?;
                    ensure!(!line.starts_with(r#"{"type":"ERROR""#), "the watch failed: {line}");
                    if line.starts_with(r#"{"type":"ADDED""#) {
                        sender.send(Instant::now())?;
                        last_bind = line;
                    }
                }
                stream = open(text(&serde_json::from_str(&last_bind)?, "/object/metadata/resourceVersion"))?;
            }
        });
        Ok(Self(receiver))
    }

    fn next(&self) -> Result<Instant> {
        self.0.recv_timeout(LONGEST_PAUSE_BETWEEN_BINDS).context("waiting for the next bind")
    }
}
