//! The command line.

mod flags;
mod go_style;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::Path;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
pub(crate) use flags::{Address, SchedulerFlags};

use crate::commands::Command;
use crate::logging::LogFlags;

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

/// The same commands under the name that kubectl looks for. It never schedules.
#[derive(Parser)]
#[command(name = "kubectl-basalt", bin_name = "kubectl basalt", version, arg_required_else_help = true)]
#[command(about = "Look at a cluster as its batch scheduler does", long_about = None)]
struct KubectlPlugin {
    #[command(subcommand)]
    command: Command,
}

impl Cli {
    pub(crate) fn from_arguments(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let mut arguments: Vec<_> = arguments.into_iter().collect();
        if arguments.first().is_some_and(|program| Path::new(program).file_stem() == Some("kubectl-basalt".as_ref())) {
            let plugin = KubectlPlugin::try_parse_from(arguments)?;
            return Ok(Self { command: Some(plugin.command), ..Self::try_parse_from(["basalt"])? });
        }
        let has_command = arguments.get(1).is_some_and(|word| word.to_str().is_some_and(Command::has_subcommand));
        let ignored = if has_command { Vec::new() } else { go_style::translate(&mut arguments) };
        let cli = Self { ignored, ..Self::try_parse_from(arguments)? };
        cli.scheduler.check().map_err(|message| Self::command().error(ErrorKind::ValueValidation, message))?;
        Ok(cli)
    }
}
