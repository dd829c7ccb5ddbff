//! Builds the `basalt` binary. Cargo has no stable way for one package to depend on another's binary.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::{Json, in_repository, output_of, text};

/// Builds basalt as a user would.
pub fn build(release: bool) -> Result<PathBuf> {
    cargo_build(&["--package", "basalt"], release)
}

/// The binary that `BASALT_BINARY` names, or else an up-to-date build.
pub fn for_tests() -> Result<PathBuf> {
    if let Some(given) = env::var_os("BASALT_BINARY") {
        return Ok(given.into());
    }
    // With a test target selected, cargo picks the features that `cargo test --workspace` does, and reuses its build.
    cargo_build(&["--workspace", "--bin", "basalt", "--test", "e2e"], !cfg!(debug_assertions))
}

fn cargo_build(selection: &[&str], release: bool) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--message-format=json-render-diagnostics"]).args(selection);
    cargo.args(release.then_some("--release")).current_dir(in_repository("")).stderr(Stdio::inherit());
    // Cargo sets these for the program that it runs. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    output_of(&mut cargo)?
        .lines()
        .filter_map(|line| serde_json::from_str::<Json>(line).ok())
        .filter(|message| text(message, "/target/name") == "basalt")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no basalt binary")
}
