//! The flags of `basalt simulate`, but for those that choose the policy and the scheduler's settings.

use std::path::PathBuf;
use std::time::Duration;

use basalt_api::{Quantity, parse_duration};
use basalt_manifests::{Column, DateOrder, JobTables, Manifests, NodeShape};

use crate::Error;

#[derive(Clone, Debug, clap::Args)]
pub struct Simulation {
    /// Files or folders of YAML or JSON manifests, or `-` for standard input. A .csv or .tsv file is a job table
    #[arg(value_name = "PATH", required_unless_present = "jobs")]
    paths: Vec<PathBuf>,

    /// The form of the report
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    pub(crate) output: Format,

    /// Let jobs arrive, run and end on a virtual clock
    #[arg(long)]
    pub(crate) replay: bool,

    /// Replay, and write a page of charts to this file
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,

    #[command(flatten)]
    table: TableFlags,

    #[command(flatten)]
    pub(crate) faults: FaultFlags,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
}

#[derive(Clone, Debug, clap::Args)]
struct TableFlags {
    /// Replay a job table: CSV with named columns, or the output of Slurm's sacct; may be repeated
    #[arg(long, value_name = "FILE", help_heading = TABLES)]
    jobs: Vec<PathBuf>,

    /// The heading of a column, as in `submit=Queued at`; may be repeated
    #[arg(long, value_name = "COLUMN=HEADING", value_parser = heading, help_heading = TABLES)]
    column: Vec<(Column, String)>,

    /// Whether 01/02/2025 has the day first (dmy) or the month (mdy)
    #[arg(long, value_name = "ORDER", help_heading = TABLES)]
    date_order: Option<DateOrder>,

    /// Add this many equal nodes
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=100_000), help_heading = TABLES)]
    nodes: Option<u32>,

    /// The GPUs of each
    #[arg(long, value_name = "COUNT", default_value_t = 8, requires = "nodes", help_heading = TABLES)]
    node_gpus: u32,

    /// The CPUs of each [default: CPUs are not counted]
    #[arg(long, value_name = "COUNT", requires = "nodes", help_heading = TABLES)]
    node_cpus: Option<Quantity>,

    /// The memory of each, as in 512Gi [default: memory is not counted]
    #[arg(long, value_name = "SIZE", requires = "nodes", help_heading = TABLES)]
    node_memory: Option<Quantity>,
}

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct FaultFlags {
    /// Replay, and break nodes as this log says
    #[arg(long = "faults", value_name = "FILE", conflicts_with = "rate", help_heading = FAULTS)]
    pub(crate) log: Option<PathBuf>,

    /// Replay, and break nodes at random, this often in 1,000 node-days
    #[arg(long = "fault-rate", value_name = "FAULTS", value_parser = rate, help_heading = FAULTS)]
    pub(crate) rate: Option<f64>,

    /// How long such a node stays down
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = parse_duration, help_heading = FAULTS)]
    pub(crate) repair_time: Duration,

    /// How often pods save their work, unless they say [default: never]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = FAULTS)]
    pub(crate) checkpoint: Option<Duration>,

    /// For random faults, and the loss of spot nodes
    #[arg(long, default_value_t = 1, help_heading = FAULTS)]
    pub(crate) seed: u64,
}

const TABLES: &str = "Job tables";
const FAULTS: &str = "Faults";

impl Simulation {
    /// Reads the manifests and the job tables.
    pub fn read(&self) -> Result<Manifests, Error> {
        let is_table = |path: &PathBuf| {
            path.extension().is_some_and(|ending| ["csv", "tsv"].iter().any(|it| ending.eq_ignore_ascii_case(it)))
        };
        let (named_tables, paths): (Vec<_>, Vec<_>) = self.paths.iter().cloned().partition(is_table);
        let flags = &self.table;
        let shape =
            |count| NodeShape { count, gpus: flags.node_gpus, cpus: flags.node_cpus, memory: flags.node_memory };
        let tables = JobTables {
            paths: [named_tables, flags.jobs.clone()].concat(),
            headings: flags.column.clone(),
            date_order: flags.date_order,
            nodes: flags.nodes.map(shape),
        };
        Ok(Manifests::read_with(&paths, &tables)?)
    }
}

fn heading(text: &str) -> Result<(Column, String), String> {
    let (column, heading) = text.split_once('=').ok_or("write it as COLUMN=HEADING")?;
    Ok((column.parse()?, heading.to_owned()))
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.0..=100_000.0).contains(rate)).ok_or("write a number from 0 to 100000")
}
