//! The command line.

mod flags;
mod go_style;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;

use basalt_explain::Subject;
use basalt_simulator::Simulate;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
pub(crate) use flags::{Address, SchedulerFlags};

use crate::logging::LogFlags;
use crate::source::{Inquiry, Source};

/// A batch scheduler for Kubernetes. Without a command, it schedules.
#[derive(Parser)]
#[command(name = "basalt", version, args_conflicts_with_subcommands = true, args_override_self = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) scheduler: SchedulerFlags,
    #[command(flatten)]
    pub(crate) logging: LogFlags,
    /// Arguments of Volcano's scheduler that mean nothing here.
    #[arg(skip)]
    pub(crate) ignored: Vec<String>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the scheduler on manifests, with no cluster
    Simulate(Box<Simulate>),
    /// Say why a pod or a group waits, and what would start it
    Explain {
        /// pod/NAME or podgroup/NAME
        subject: Subject,
        /// The namespace of the pod or group
        #[arg(short, long, default_value = "default")]
        namespace: String,
        #[command(flatten)]
        inquiry: Inquiry,
    },
    /// Show the queue and quota trees, with share, use and backlog
    Queues(Inquiry),
    /// Show the network tree, with free and total resources
    Topology(Inquiry),
    /// Check a policy file, with no cluster
    Check {
        /// A policy, as for --scheduler-conf
        file: PathBuf,
    },
    /// Print the CustomResourceDefinitions
    Crds,
    /// Print the objects that scheduling reads, as manifests
    Snapshot(Source),
}

impl Cli {
    pub(crate) fn from_arguments(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let mut arguments: Vec<_> = arguments.into_iter().collect();
        let has_command = arguments.get(1).is_some_and(|word| word.to_str().is_some_and(Command::has_subcommand));
        let ignored = if has_command { Vec::new() } else { go_style::translate(&mut arguments) };
        let cli = Self { ignored, ..Self::try_parse_from(arguments)? };
        cli.scheduler.check().map_err(|message| Self::command().error(ErrorKind::ValueValidation, message))?;
        Ok(cli)
    }
}
