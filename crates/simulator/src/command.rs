//! `basalt simulate`, with the flags that choose a policy.

use std::path::{Path, PathBuf};

use basalt_api::{Object, Policy};
use basalt_engine::DEFAULT_POLICY;

use crate::{Error, Manifests, Scope, Simulation};

const BUILT_IN: &str = "built-in policy";

/// Run the scheduler on manifests, with no cluster
#[derive(Clone, Debug, clap::Args)]
pub struct Simulate {
    /// The policy file [default: the built-in policy]. Give two to compare them in a replay
    #[arg(long, value_name = "FILE")]
    scheduler_conf: Vec<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    simulation: Simulation,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Output {
    Table,
    Json,
}

/// With no path, the built-in policy.
pub fn read_policy(path: Option<&Path>) -> Result<Policy, Error> {
    Ok(path.map_or_else(|| Policy::parse(BUILT_IN, DEFAULT_POLICY), Policy::read)?)
}

pub fn read_manifests(paths: &[PathBuf]) -> Result<Vec<Object>, Error> {
    Ok(Manifests::read(paths)?.objects)
}

impl Simulate {
    pub fn run(self) -> Result<(), Error> {
        let mut policies = Vec::new();
        for path in &self.scheduler_conf {
            policies.push((path.display().to_string(), Policy::read(path)?));
        }
        if policies.is_empty() {
            policies.push((BUILT_IN.to_owned(), read_policy(None)?));
        }
        self.simulation.run(self.simulation.read()?, &policies, &self.scope.settings())
    }
}
