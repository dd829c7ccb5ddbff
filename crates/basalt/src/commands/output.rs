//! Answers go to standard output, and what they rest on to standard error.

use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;

use anyhow::Result;
use basalt_explain::{Sandbox, Sight, Situation};
use basalt_terminal::printable;
use clap::ValueEnum;
use serde::Serialize;

use crate::source::describe;

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
}

/// A reader that stops early, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    print_part(text).map(drop)
}

/// Breaks off once nobody reads.
pub(super) fn print_part(text: &str) -> Result<ControlFlow<()>> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

pub(super) fn note(message: &str) {
    say("note", message);
}

pub(super) fn warn(message: &str) {
    say("warning", message);
}

/// Failing to write there does not stop the work.
fn say(level: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "{level}: {}", printable(message));
}

/// Builds the engine, and says what its answers will rest on.
pub(super) fn announced_sandbox(situation: &Situation) -> Result<Sandbox<'_>> {
    let sandbox = Sandbox::new(situation)?;
    if situation.sight == Sight::Whole {
        note(&describe(&situation.policy.origin, &situation.settings));
    }
    for warning in sandbox.warnings().iter().map(ToString::to_string).chain(situation.warnings.iter().cloned()) {
        warn(&warning);
    }
    Ok(sandbox)
}
