//! Builds the `basalt` binary. Cargo has no stable way for one package to depend on another's binary.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::{Json, in_repository, output_of, text};

/// The profile with which this program was built.
const OWN_PROFILE: &str = if cfg!(debug_assertions) { "dev" } else { "release" };

/// Builds basalt as a user would.
pub fn build() -> Result<PathBuf> {
    cargo_build(&["--package", "basalt"], OWN_PROFILE)
}

pub fn build_for_distribution() -> Result<PathBuf> {
    cargo_build(&["--package", "basalt"], "dist")
}

/// The binary that `BASALT_BINARY` names, or else an up-to-date build.
pub fn for_tests() -> Result<PathBuf> {
    if let Some(given) = env::var_os("BASALT_BINARY") {
        return Ok(given.into());
    }
    // With a test target selected, cargo picks the features that `cargo test --workspace` does, and reuses its build.
    cargo_build(&["--workspace", "--bin", "basalt", "--test", "e2e"], OWN_PROFILE)
}

fn cargo_build(selection: &[&str], profile: &str) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--message-format=json-render-diagnostics"]).args(selection);
    cargo.args(["--profile", profile]).current_dir(in_repository("")).stderr(Stdio::inherit());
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
