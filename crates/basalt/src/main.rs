//! The command line, and the wiring between the engine and a cluster.

mod cli;
mod commands;
mod http;
mod logging;
mod metrics;
mod policy_file;
mod scheduler;
mod source;

use std::process::ExitCode;

use cli::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::from_arguments(std::env::args_os()).unwrap_or_else(|error| error.exit());
    logging::init(&cli.logging);
    let result = match cli.command {
        None => scheduler::run(&cli.scheduler, &cli.ignored),
        Some(Command::Simulate(simulate)) => simulate.run().map_err(Into::into),
        Some(Command::Check { file }) => commands::check(&file),
        Some(Command::Explain { subject, namespace, inquiry }) => commands::explain(&subject, &namespace, &inquiry),
        Some(Command::Queues(inquiry)) => commands::queues(&inquiry),
        Some(Command::Topology(inquiry)) => commands::topology(&inquiry),
        Some(Command::Crds) => commands::crds(),
        Some(Command::Snapshot(source)) => commands::snapshot(&source),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging::fatal(&cli.logging, &error);
            ExitCode::FAILURE
        }
    }
}

/// One thread does all I/O: it is mostly system calls, and handing work between threads would cost more than it.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
