//! Structured logs, on standard error.

use std::io::{IsTerminal, stderr};

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[command(next_help_heading = "Logs")]
pub(crate) struct LogFlags {
    /// How log lines are written
    #[arg(long, alias = "logging-format", value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// 4 adds every bind and retry, and 6 the libraries' own lines
    #[arg(short, long = "v", value_name = "LEVEL", default_value_t = 0)]
    verbosity: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) fn init(flags: &LogFlags) {
    let (own, libraries) = match flags.verbosity {
        0..4 => (Level::INFO, Level::WARN),
        4..6 => (Level::DEBUG, Level::WARN),
        6.. => (Level::DEBUG, Level::DEBUG),
    };
    // kube reports each failed request, which we report ourselves, and more sparingly.
    let kube = if libraries == Level::DEBUG { LevelFilter::DEBUG } else { LevelFilter::OFF };
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let lines = match flags.log_format {
        Format::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    let levels = Targets::new().with_default(libraries).with_target("basalt", own).with_target("kube", kube);
    tracing_subscriber::registry().with(lines).with(levels).init();
}

/// Says why the process ends.
pub(crate) fn fatal(flags: &LogFlags, error: &anyhow::Error) {
    match flags.log_format {
        Format::Text => eprintln!("error: {error:#}"),
        Format::Json => tracing::error!(error = format!("{error:#}"), "exiting"),
    }
}
