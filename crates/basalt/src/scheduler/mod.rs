//! The live scheduler: the engine on one thread, and the cluster's I/O on another.

mod calls;
mod driver;
mod handle;
mod health;
mod policies;
mod profile;
mod rehearsal;
mod rights;
mod shadow;
mod supervisor;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::Result;
use basalt_cluster::{Election, Rate, Reporter};
use basalt_engine::{DEFAULT_POLICY, Engine};
use basalt_outside::Outside;
use driver::Setup;
pub(crate) use handle::EngineHandle;
pub(crate) use health::Health;
use policies::Policies;
use rights::{Duty, RightsCheck};
use supervisor::{Authority, Leadership, Supervisor};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::SchedulerFlags;
use crate::http::Endpoints;
use crate::metrics::Metrics;
use crate::policy_file::{PolicyFile, PolicyVersion};

pub(crate) fn run(flags: &SchedulerFlags, ignored: &[String]) -> Result<()> {
    tracing::info!(version = env!("CARGO_PKG_VERSION"), scheduler = flags.first_name(), "starting basalt");
    for argument in ignored {
        tracing::info!(argument, "ignoring an argument that means nothing to basalt");
    }
    crate::block_on(schedule(flags))
}

async fn schedule(flags: &SchedulerFlags) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (file, version) = match flags.policy_path() {
        Some(path) => PolicyFile::open(path)?,
        None => (None, PolicyVersion::parse("the built-in policy".as_ref(), DEFAULT_POLICY.to_owned())?),
    };
    // A bad policy is named even where there is no cluster.
    Engine::new(&version.policy, flags.settings("default"))?;
    let access = flags.cluster.access().await?;
    let (settings, identity) = (flags.settings(access.namespace()), identity());
    let metrics = Arc::new(Metrics::new(flags.default_queue.clone(), flags.shadow)?);
    let api = access.connect(flags.rate(), metrics.clone())?;

    let schedule_under = |leases| Duty::Schedule { leases, profile: profile::place(&settings) };
    let (authority, duty) = match (flags.shadow, flags.election.leader_elect) {
        (true, _) => (Authority::Shadow, Duty::Shadow),
        (false, false) => (Authority::Sole, schedule_under(BTreeSet::new())),
        (false, true) => {
            let terms = flags.lease(access.namespace(), identity.clone());
            let leases: Vec<String> = terms.leases.iter().map(ToString::to_string).collect();
            tracing::info!(leases = leases.join(", "), identity, "will contend for leadership");
            let duty = schedule_under(terms.leases.clone());
            let election = Election::new(&access.connect(Rate::UNLIMITED, metrics.clone())?, terms);
            (Authority::Elected(Box::new(election)), duty)
        }
    };
    let policies = Policies::follow(&version, file, settings.clone(), RightsCheck { api: api.clone(), duty })?;

    let health = Arc::new(Health::default());
    let setup =
        Setup { version, settings, period: flags.schedule_period, metrics: metrics.clone(), health: health.clone() };
    let (engine, engine_ended) = driver::spawn(setup, Outside::new(api.client())).await?;
    for (address, exposure) in flags.serving.listeners() {
        let endpoints =
            Endpoints { engine: engine.clone(), health: health.clone(), metrics: metrics.clone(), exposure };
        endpoints.serve(address).await?;
    }
    let reporter = Reporter { scheduler_name: flags.first_name().to_owned(), instance: identity };
    let leadership = Leadership { api, reporter, engine, metrics, writer: None };
    let mut supervisor = Supervisor { authority, policies, leadership };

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
