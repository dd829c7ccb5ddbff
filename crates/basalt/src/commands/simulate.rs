//! `basalt simulate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use basalt_api::Policy;
use basalt_simulator::Simulation;
use clap::Args;

use super::output::{note, warn};
use crate::source::{Provenance, ScopeFlags, Setup, describe, read_policy};

#[derive(Args)]
pub(crate) struct Simulate {
    /// The policy file [default: a snapshot's own, or else the built-in policy]. Give two to compare them in a replay
    #[arg(long, value_name = "FILE")]
    scheduler_conf: Vec<PathBuf>,
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    scope: ScopeFlags,
}

impl Simulate {
    pub(super) fn run(self) -> Result<()> {
        ensure!(self.scheduler_conf.len() <= 2, "--scheduler-conf may be given at most twice");
        let mut given =
            self.scheduler_conf.iter().map(|path| read_policy(path)).collect::<Result<Vec<_>>>()?.into_iter();
        let input = self.simulation.read()?;
        let provenance = Provenance::of_files(&input.objects);
        let Setup { policy, settings, warnings } = Setup::find(&input.objects, provenance, given.next(), &self.scope);
        if provenance != Provenance::Handwritten || settings.state_namespace.is_some() {
            note(&describe(&policy.origin, &settings));
        }
        for warning in warnings {
            warn(&warning);
        }
        let mut policies: Vec<(String, Policy)> = Vec::new();
        for policy in std::iter::once(policy).chain(given) {
            policies.push((policy.origin.trim_start_matches("the ").to_owned(), policy.parse()?));
        }
        Ok(self.simulation.run(input, &policies, &settings)?)
    }
}
