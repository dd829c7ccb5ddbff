//! The live benchmark: schedulers side by side, each on a fresh control plane with the same objects.

mod measure;
mod usage;
mod workload;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;

use self::measure::{Contender, Figures};
use self::workload::{Workload, WorkloadKind};
use crate::{ControlPlane, Json, binary};

/// The plugins that Volcano's chart lists, which basalt and vc-scheduler both have.
const COMMON_POLICY: &str = "
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: priority}, {name: gang}, {name: conformance}]
- plugins: [{name: overcommit}, {name: drf}, {name: predicates}, {name: proportion}, {name: nodeorder}, {name: binpack}]
";

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, value_enum, default_value_t = WorkloadKind::Gangs)]
    workload: WorkloadKind,
    /// [default: 2000 for gangs, 1000 for devices]
    #[arg(long, value_parser = positive())]
    nodes: Option<usize>,
    /// [default: 10000 for gangs, 8000 for devices]
    #[arg(long, value_parser = positive())]
    pods: Option<usize>,
    /// How many more pods are created one at a time, to time each from creation to bind
    #[arg(long, default_value_t = 100, value_parser = positive())]
    probes: usize,
    /// How long idle CPU is measured for
    #[arg(long, default_value_t = 20, value_parser = positive())]
    idle_seconds: usize,
    /// Decides the pods' sizes
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "bare,kube-scheduler,basalt")]
    schedulers: Vec<Choice>,
    /// The basalt binary [default: build it with --release]
    #[arg(long, value_name = "FILE")]
    basalt: Option<PathBuf>,
    /// A vc-scheduler binary to measure as well
    #[arg(long, value_name = "FILE")]
    vc_scheduler: Option<PathBuf>,
    /// A folder of CRD files to install in place of basalt's, as vc-scheduler watches more kinds
    #[arg(long, value_name = "FOLDER")]
    crds: Option<PathBuf>,
    /// The policy of basalt and vc-scheduler [default: the plugins of Volcano's chart]
    #[arg(long, value_name = "FILE")]
    scheduler_conf: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// The ceiling: a client that decides nothing, and only makes the writes that a bind needs
    Bare,
    KubeScheduler,
    Basalt,
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

pub fn run(options: Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads CPU time and memory from /proc, so it needs Linux");
    let workload = Workload::new(options.workload, options.nodes, options.pods, options.probes, options.seed)?;
    let basalt = options.basalt.map_or_else(|| binary::build(true), Ok)?;
    let crds = options.crds.map_or_else(|| ControlPlane::crds_of(&basalt), |folder| read_crds(&folder))?;
    let policy = options.scheduler_conf.map_or_else(|| Ok(COMMON_POLICY.to_owned()), |file| read(&file))?;

    let chosen = options.schedulers.iter().map(|choice| match choice {
        Choice::Bare => ("bare client", Contender::Bare),
        Choice::KubeScheduler => ("kube-scheduler", Contender::KubeScheduler),
        Choice::Basalt => ("basalt", Contender::WithPolicy { binary: &basalt, policy: &policy }),
    });
    let volcano = options.vc_scheduler.as_deref();
    let volcano = volcano.map(|binary| ("vc-scheduler", Contender::WithPolicy { binary, policy: &policy }));

    println!("{workload}\n");
    print_row(&HEADINGS.map(str::to_owned));
    print_row(&HEADINGS.map(|heading| "-".repeat(heading.len())));
    for (name, contender) in chosen.chain(volcano) {
        let figures = measure::measure(&contender, &workload, &crds, options.idle_seconds as u64);
        print_row(&cells(name, &figures.with_context(|| format!("measuring {name}"))?));
    }
    Ok(())
}

const HEADINGS: [&str; 8] =
    ["Scheduler     ", "Pods/s", "CPU ms/pod", "Peak MiB", "Idle CPU %", "Bind p50 ms", "Bind p99 ms", "Writes/pod"];

fn cells(name: &str, figures: &Figures) -> [String; 8] {
    let of_process = |figure: fn(&measure::ProcessFigures) -> f64, digits: usize| {
        figures.process.as_ref().map_or_else(|| "-".to_owned(), |process| format!("{:.digits$}", figure(process)))
    };
    [
        format!("{name:<14}"),
        format!("{:.0}", figures.pods_per_second),
        of_process(|process| process.cpu_ms_per_pod, 2),
        of_process(|process| process.peak_mib, 0),
        of_process(|process| process.idle_cpu_percent, 2),
        of_process(|process| process.median_bind_ms, 1),
        of_process(|process| process.p99_bind_ms, 1),
        format!("{:.2}", figures.writes_per_pod),
    ]
}

fn print_row(cells: &[String; 8]) {
    let padded: Vec<_> =
        cells.iter().zip(HEADINGS).map(|(cell, heading)| format!("{cell:>0$}", heading.len())).collect();
    println!("| {} |", padded.join(" | "));
}

fn read_crds(folder: &Path) -> Result<Vec<Json>> {
    let mut crds = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "yaml") {
            let documents = serde_saphyr::from_multiple::<Json>(&read(&file)?);
            crds.extend(documents.with_context(|| format!("cannot parse {}", file.display()))?);
        }
    }
    Ok(crds)
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}
