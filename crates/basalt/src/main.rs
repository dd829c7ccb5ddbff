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

use clap::CommandFactory;
use cli::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::from_arguments(std::env::args_os()).unwrap_or_else(|error| error.exit());
    logging::init(&cli.logging);
    let result = match cli.command {
        None => {
            // What a list or a burst has freed goes back at once, or the next would come on top of it.
            mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
            scheduler::run(&cli.scheduler, &cli.ignored)
        }
        Some(command) => block_on(command.run(Cli::command())),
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
