use basalt_e2e::{bench, playground};
use clap::Parser;

/// Runs basalt on a real Kubernetes control plane on this machine.
#[derive(Parser)]
enum Command {
    /// Start a cluster with fake nodes and basalt, and print its kubeconfig
    Playground(playground::Options),
    /// Measure basalt beside other schedulers, each on a fresh control plane
    Bench(bench::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Playground(options) => playground::run(options),
        Command::Bench(options) => bench::run(options),
    }
}
