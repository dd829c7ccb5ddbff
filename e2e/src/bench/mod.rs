//! The live benchmark: schedulers side by side, each on a fresh control plane with the same objects.

mod binds;
mod burst;
mod churn;
mod contender;
mod costs;
mod table;
mod usage;
mod workload;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;

use self::churn::Churn;
use self::contender::Contender;
use self::table::{Figure, Row};
use self::workload::{Workload, WorkloadKind};
use crate::{ControlPlane, Json, binary};

/// The plugins that Volcano's chart lists, which basalt and vc-scheduler both have.
const COMMON_POLICY: &str = "
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: priority}, {name: gang}, {name: conformance}]
- plugins: [{name: overcommit}, {name: drf}, {name: predicates}, {name: proportion}, {name: nodeorder}, {name: binpack}]
";

/// The same, with preemption by priority alone.
const CHURN_POLICY: &str = "
actions: enqueue, allocate, preempt, backfill
tiers:
- plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
- plugins:
  - {name: overcommit}
  - {name: drf, enablePreemptable: false}
  - {name: predicates}
  - {name: proportion}
  - {name: nodeorder}
  - {name: binpack}
";

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, value_enum, default_value_t = Case::Gangs)]
    workload: Case,
    /// How often each scheduler is measured. They take turns, so that a drift of the machine favours none
    #[arg(long, default_value_t = 5, value_parser = positive())]
    runs: usize,
    /// [default: 2000 for gangs, 1000 for devices, 500 for churn]
    #[arg(long, value_parser = positive())]
    nodes: Option<usize>,
    /// [default: 10000 for gangs, 8000 for devices, 600 arrivals for churn, 3000 for costs]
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
    /// The basalt binary [default: build it with --profile dist]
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// Gangs of ten pods, of many sizes
    Gangs,
    /// The same, with a ResourceClaim for one device in each pod, on nodes with eight devices
    Devices,
    /// A full cluster, on which urgent pods arrive steadily and evict others
    Churn,
    /// No scheduler: what each kind of write, and each pod in a watch, costs the API server
    Costs,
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
    let basalt = options.basalt.map_or_else(binary::build_for_distribution, Ok)?;
    let crds = options.crds.map_or_else(|| ControlPlane::crds_of(&basalt), |folder| read_crds(&folder))?;
    let backlog =
        |kind| Workload::new(kind, options.nodes, options.pods, options.probes, options.seed).map(Trial::Burst);
    let (trial, usual_policy) = match options.workload {
        Case::Gangs => (backlog(WorkloadKind::Gangs)?, COMMON_POLICY),
        Case::Devices => (backlog(WorkloadKind::Devices)?, COMMON_POLICY),
        Case::Churn => (
            Trial::Churn(Churn { nodes: options.nodes.unwrap_or(500), arrivals: options.pods.unwrap_or(600) }),
            CHURN_POLICY,
        ),
        Case::Costs => return costs::run(&crds, options.pods.unwrap_or(3000), options.runs),
    };
    let policy = options.scheduler_conf.map_or_else(|| Ok(usual_policy.to_owned()), |file| read(&file))?;

    let mut contenders = Vec::new();
    for choice in &options.schedulers {
        contenders.push(match choice {
            Choice::Bare if options.workload == Case::Churn => continue,
            Choice::Bare => ("Bare client", Contender::Bare),
            Choice::KubeScheduler => ("kube-scheduler", Contender::KubeScheduler),
            Choice::Basalt => ("basalt", Contender::WithPolicy { binary: &basalt, policy: &policy }),
        });
    }
    if let Some(binary) = &options.vc_scheduler {
        contenders.push(("vc-scheduler", Contender::WithPolicy { binary, policy: &policy }));
    }

    let mut rows: Vec<Row> = contenders.iter().map(|&(name, _)| Row { name, figures: Vec::new() }).collect();
    for run in 1..=options.runs {
        for ((name, contender), row) in contenders.iter().zip(&mut rows) {
            eprintln!("run {run} of {}: {name}", options.runs);
            let figures = trial.measure(contender, &crds, options.idle_seconds as u64);
            row.figures.extend(figures.with_context(|| format!("measuring {name}"))?);
        }
    }
    println!("{}. Medians of {} runs, with their ranges:\n", trial.title(), options.runs);
    print!("{}", table::render(&rows));
    Ok(())
}

enum Trial {
    Burst(Workload),
    Churn(Churn),
}

impl Trial {
    fn title(&self) -> String {
        match self {
            Self::Burst(workload) => workload.to_string(),
            Self::Churn(churn) => churn.to_string(),
        }
    }

    fn measure(&self, contender: &Contender, crds: &[Json], idle_seconds: u64) -> Result<Vec<Figure>> {
        let plane = ControlPlane::start()?;
        plane.install_crds(crds)?;
        match self {
            Self::Burst(workload) => burst::measure(contender, &plane, workload, idle_seconds),
            Self::Churn(churn) => churn.measure(contender, &plane),
        }
    }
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
