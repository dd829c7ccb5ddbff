//! The commands other than scheduling.

mod check;
mod console;
mod explain;
mod jobs;
mod output;
mod simulate;
mod snapshot;
mod trees;
mod usage;

use std::path::PathBuf;

use anyhow::Result;
use basalt_api::to_yaml;
use clap::Subcommand;
use clap_complete::Shell;

use crate::source::Source;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List running and waiting jobs, with their place in line
    Jobs(jobs::Jobs),
    /// Say why a job or a pod waits, and what would start it
    Explain(explain::Explain),
    /// Show the queue and quota trees, with share, use and backlog
    Queues(trees::Trees),
    /// Show the network tree, with free and total resources
    Topology(trees::Trees),
    /// Show resource-hours by queue and namespace, and what is left of budgets
    Usage(usage::Usage),
    /// Serve pages and a JSON API on jobs, queues and nodes
    Console(console::Console),
    /// Run the scheduler on manifests, with no cluster
    Simulate(Box<simulate::Simulate>),
    /// Print the objects that scheduling reads, as manifests
    Snapshot(Source),
    /// Check a policy file, with no cluster
    Check {
        /// A policy, as for --scheduler-conf, or - for standard input
        file: PathBuf,
    },
    /// Print the CustomResourceDefinitions
    Crds,
    /// Print a script that completes these commands in a shell
    Completions { shell: Shell },
}

impl Command {
    /// `grammar` is that of the whole command line.
    pub(crate) async fn run(self, mut grammar: clap::Command) -> Result<()> {
        match self {
            Self::Jobs(jobs) => jobs.run().await,
            Self::Explain(explain) => explain.run().await,
            Self::Queues(trees) => trees.queues().await,
            Self::Topology(trees) => trees.topology().await,
            Self::Usage(usage) => usage.run().await,
            Self::Console(console) => console.run().await,
            Self::Simulate(simulate) => simulate.run(),
            Self::Snapshot(source) => snapshot::run(&source).await,
            Self::Check { file } => check::run(&file),
            Self::Crds => output::print(&to_yaml(basalt_api::crds())?),
            Self::Completions { shell } => {
                let (name, mut script) = (grammar.get_name().to_owned(), Vec::new());
                clap_complete::generate(shell, &mut grammar, name, &mut script);
                output::print(&String::from_utf8(script)?)
            }
        }
    }
}
