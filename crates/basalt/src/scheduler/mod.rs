//! The live scheduler: the engine on one thread, and the cluster's I/O on another.

mod driver;
mod handle;
mod health;
mod policies;
mod shadow;
mod supervisor;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::Result;
use basalt_api::Policy;
use basalt_cluster::{Election, Rate, Reporter};
use basalt_engine::{DEFAULT_POLICY, Engine};
use driver::Setup;
pub(crate) use handle::EngineHandle;
pub(crate) use health::Health;
use policies::Policies;
use supervisor::{Authority, Supervisor};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::SchedulerFlags;
use crate::http::Endpoints;
use crate::metrics::Metrics;
use crate::policy_file::PolicyFile;

pub(crate) fn run(flags: &SchedulerFlags, ignored: &[String]) -> Result<()> {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), scheduler = flags.first_name(), "starting basalt");
    for argument in ignored {
        tracing::info!(argument, "ignoring an argument that means nothing to basalt");
    }
    crate::block_on(schedule(flags))
}

async fn schedule(flags: &SchedulerFlags) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (file, policy) = match flags.policy_path() {
        Some(path) => PolicyFile::open(path).map(|(file, policy)| (Some(file), policy))?,
        None => (None, Policy::parse("the built-in policy", DEFAULT_POLICY)?),
    };
    // A bad policy is named even where there is no cluster.
    Engine::new(&policy, flags.settings("default"))?;
    let access = flags.cluster.access().await?;
    let settings = flags.settings(access.namespace());
    let policies = Policies::follow(&policy, file, settings.clone())?;
    let metrics = Arc::new(Metrics::new(flags.default_queue.clone(), flags.shadow)?);
    let health = Arc::new(Health::default());
    let setup =
        Setup { policy, settings, period: flags.schedule_period, metrics: metrics.clone(), health: health.clone() };
    let (engine, engine_ended) = driver::spawn(setup).await?;
    for (address, with_metrics) in flags.serving.listeners() {
        let endpoints = Endpoints { engine: engine.clone(), health: health.clone(), metrics: metrics.clone() };
        endpoints.serve(address, with_metrics).await?;
    }
    let identity = identity();
    let authority = match (flags.shadow, flags.election.leader_elect) {
        (true, _) => Authority::Shadow,
        (false, false) => Authority::Sole,
        (false, true) => {
            let lease = flags.lease(access.namespace(), identity.clone());
            tracing::info!(namespace = lease.namespace, name = lease.name, identity, "will contend for a lease");
            Authority::Elected(Box::new(Election::new(&access.connect(Rate::UNLIMITED, metrics.clone())?, lease)))
        }
    };
    let api = access.connect(flags.rate(), metrics.clone())?;
    let reporter = Reporter { scheduler_name: flags.first_name().to_owned(), instance: identity };
    let mut supervisor = Supervisor { api, authority, policies, reporter, engine, metrics, writer: None };

    let result = tokio::select! {
        () = supervisor.run() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = engine_ended => Err(anyhow::anyhow!("the scheduling loop failed")),
    };
    tracing::info!("shutting down");
    supervisor.shut_down().await;
    result
}

/// Names this process in the lease and in events.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "basalt".to_owned());
    format!("{host}_{:016x}", RandomState::new().hash_one(std::process::id()))
}
