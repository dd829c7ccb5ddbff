//! The small commands.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Result;
use basalt_api::{Object, to_yaml};
use basalt_engine::{Engine, Settings};

use crate::policy_file;
use crate::source::Source;

pub(crate) fn check(file: &Path) -> Result<()> {
    let policy = policy_file::parse(file, &policy_file::read(file)?)?;
    for warning in Engine::new(&policy, Settings::default())?.warnings() {
        eprintln!("warning: {warning}");
    }
    print(&format!("{} is valid\n", file.display()))
}

pub(crate) fn crds() -> Result<()> {
    print(&to_yaml(basalt_api::crds())?)
}

pub(crate) fn snapshot(source: &Source) -> Result<()> {
    print(&to_yaml(source.objects()?.iter().map(Object::to_value))?)
}

/// A reader that stops early, as `head` does, is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
